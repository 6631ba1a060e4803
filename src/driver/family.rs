//! The processes of a trial: the server, its descendants, and the host that stands above it.

use super::plan::{HOST_PID, Launch};
use crate::model::{Abandoned, Footprint, Process, SignalName, Status, Target};
use crate::sys::procs::{self, Member, State, Thread};
use crate::sys::reaper::{Reaped, Reaper};
use crate::sys::{Pid, spawn};
use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::time::Duration;
use wildmatch::WildMatch;

const MOST_COUNTED: usize = 100_000;
const MOST_LISTED: usize = 20;

pub struct Family<'a> {
    pub reaper: &'a Reaper,
    /// Each is `Some` only until it is reaped, after which its pid may be a stranger's.
    pub server: Option<Pid>,
    pub host: Option<Pid>,
    pub started: bool,
    /// No process is left.
    pub empty: bool,
    /// As of the last look, without the host.
    pub members: Vec<Member>,
    descendants: HashSet<Pid>,
    group: Pid,
}

impl<'a> Family<'a> {
    pub fn new(reaper: &'a Reaper) -> Self {
        Self {
            reaper,
            server: None,
            host: None,
            started: false,
            empty: false,
            members: Vec::new(),
            descendants: HashSet::new(),
            group: 0,
        }
    }

    pub fn start(&mut self, launch: &Launch, stdio: [OwnedFd; 3], with_host: bool) -> Result<Pid, Abandoned> {
        let command = || {
            let fill = |text: &String| text.replace(HOST_PID, &procs::own_pid().to_string());
            let mut command = Command::new(&launch.command[0]);
            command.args(launch.command[1..].iter().map(fill));
            command.envs(launch.env.iter().map(|(name, value)| (name, fill(value))));
            if let Some(cwd) = &launch.cwd {
                command.current_dir(cwd);
            }
            command
        };
        let spawned = spawn::spawn(command, stdio, with_host).map_err(|error| cannot_spawn(launch, &error))?;
        (self.server, self.host, self.started) = (Some(spawned.server), spawned.host, true);
        self.group = spawned.server;
        Ok(spawned.server)
    }

    pub fn look(&mut self) {
        self.members = procs::tree();
        self.members.retain(|member| Some(member.pid) != self.host);
        if self.descendants.len() < MOST_COUNTED {
            self.descendants
                .extend(self.members.iter().map(|member| member.pid).filter(|pid| Some(*pid) != self.server));
        }
    }

    pub fn thread_count(&self) -> usize {
        self.members.iter().map(|member| member.threads.len()).sum()
    }

    /// With one that stands for all that this process has reaped.
    pub fn threads(&self) -> impl Iterator<Item = Thread> {
        let (ran, waited, reaped) = (Duration::ZERO, Duration::ZERO, procs::reaped_time());
        let reaper = Thread { id: procs::own_pid(), state: State::Dead, ran, waited, reaped };
        self.members.iter().flat_map(|member| member.threads.iter().copied()).chain([reaper])
    }

    pub fn footprint(&self) -> Footprint {
        let memory_bytes = self.members.iter().map(|member| procs::resident_bytes(member.pid)).sum();
        Footprint { memory_bytes, threads: self.thread_count() }
    }

    pub fn descendants_seen(&self) -> usize {
        self.descendants.len()
    }

    /// Returns the server's status if it has just exited.
    pub fn reap(&mut self) -> Option<Status> {
        let mut exited = None;
        while self.started && !self.empty {
            match self.reaper.reap() {
                Reaped::Child(pid, status) if Some(pid) == self.server => (self.server, exited) = (None, Some(status)),
                Reaped::Child(pid, _) => self.host = self.host.filter(|host| *host != pid),
                Reaped::OthersAlive => break,
                Reaped::NoneLeft => self.empty = true,
            }
        }
        exited
    }

    /// Says whether there was still a server to signal.
    pub fn signal(&self, target: Target, signal: SignalName) -> bool {
        self.server.inspect(|server| self.reaper.signal(*server, target, signal)).is_some()
    }

    pub fn kill_host(&self) {
        self.host.inspect(|host| self.reaper.signal(*host, Target::Pid, SignalName::Kill));
    }

    /// SIGSTOP takes effect later than `kill` returns. Processes of other groups only have to sleep.
    pub fn is_frozen(&self) -> bool {
        procs::tree().iter().all(|member| {
            let all = |state| member.threads.iter().all(|thread| thread.state == state || thread.state == State::Dead);
            all(State::Stopped) || (Some(member.pid) != self.server && all(State::Asleep))
        })
    }

    /// A child that is not reaped yet keeps its group's id from passing to a stranger.
    pub fn has_its_group(&self) -> bool {
        self.server.is_some()
            || procs::own_children().into_iter().any(|child| procs::group_of(child) == Some(self.group))
    }

    pub fn signal_group(&self, signal: SignalName) {
        if self.has_its_group() {
            self.reaper.signal(self.group, Target::Group, signal);
        }
    }

    fn alive(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.threads.iter().any(|thread| thread.state != State::Dead))
    }

    /// Parents first.
    pub fn everyone(&self) -> Vec<Process> {
        self.alive().take(MOST_LISTED).map(|member| procs::describe(member.pid)).collect()
    }

    /// The top of each subtree that is still alive, but for those that match a pattern.
    pub fn tops(&self, excused: &[String]) -> Vec<Process> {
        let alive: HashSet<Pid> = self.alive().map(|member| member.pid).collect();
        let tops =
            self.alive().filter(|member| !alive.contains(&member.parent)).map(|member| procs::describe(member.pid));
        let patterns: Vec<_> = excused.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let is_excused =
            |top: &Process| patterns.iter().any(|pattern| pattern.matches(&top.name) || pattern.matches(&top.command));
        tops.filter(|top| !is_excused(top)).take(MOST_LISTED).collect()
    }

    pub fn is_down_to(&self, excused: &[String]) -> bool {
        self.empty || (!excused.is_empty() && self.alive().next().is_some() && self.tops(excused).is_empty())
    }
}

fn cannot_spawn(launch: &Launch, error: &io::Error) -> Abandoned {
    let program = &launch.command[0];
    let path = launch.cwd.clone().unwrap_or_default().join(program);
    let cause = match error.kind() {
        _ if spawn::is_exhaustion(error) => return Abandoned::Harness(format!("cannot start a process: {error}")),
        _ if launch.cwd.as_ref().is_some_and(|cwd| !cwd.is_dir()) => "the folder given to --cwd does not exist".into(),
        _ if path.is_dir() && program.contains('/') => "it is a folder".into(),
        io::ErrorKind::NotFound if path.is_file() && program.contains('/') => {
            "its interpreter was not found (check the #! line, and that it has no CRLF ending)".into()
        }
        io::ErrorKind::NotFound if path.is_file() => format!("it is not on PATH; for the file here, write ./{program}"),
        io::ErrorKind::NotFound if program.contains(' ') => {
            "command not found; give the command and its arguments as separate words, without quotes around them all"
                .into()
        }
        io::ErrorKind::NotFound => "command not found".into(),
        io::ErrorKind::PermissionDenied => "it is not executable (permission denied)".into(),
        _ => error.to_string(),
    };
    Abandoned::CannotSpawn(format!("cannot run `{program}`: {cause}"))
}

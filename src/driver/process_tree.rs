//! The processes of a trial and the time that is charged to them.

use super::clock::Clock;
use super::progress::Progress;
use super::spec::{HOST_PID, Launch};
use crate::model::{Abandoned, Footprint, Platform, Process, SignalName, Status, Target};
use crate::sys::forks::{Fork, Forks};
use crate::sys::streams::ChildEnd;
use crate::sys::tree::{Member, NativeTree, Reaped, Spawned, State, Thread, TreeControl};
use crate::sys::write_filter::WriteFilter;
use crate::sys::{Pid, machine, procs};
use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use wildmatch::WildMatch;

const MOST_COUNTED: usize = 100_000;
const MOST_LISTED: usize = 20;
/// What is not dead by then is left to the full sweep, which spares nothing.
const SPARING_SWEEP_LIMIT: Duration = Duration::from_secs(10);

/// `C` is the operating system's side of it, or a fake in tests.
pub struct ProcessTree<'a, C = NativeTree> {
    pub control: &'a C,
    /// The process that the command started. It is `Some` only until it is reaped, when its pid may pass to a stranger.
    pub leader: Option<Pid>,
    /// The leader's parent in a trial with a host death, likewise until it is reaped.
    pub host: Option<Pid>,
    /// As of the last look, without the host.
    pub members: Vec<Member>,
    pub clock: Clock,
    /// A fork server's fork that waits to become the server, in a warm start.
    pub fork: Option<Fork>,
    /// Set before the start, in a trial that watches the server's changes to files.
    pub filter: Option<WriteFilter>,
    life: Life,
    sampled: Instant,
    descendants: HashSet<Pid>,
    group: Pid,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    NotStarted,
    Running,
    Frozen,
    /// The sweep has left only excused daemons.
    Spared,
    Empty,
}

impl ProcessTree<'_> {
    pub fn start(&mut self, launch: &Launch, stdio: [ChildEnd; 3], with_host: bool) -> Progress<Pid> {
        let command = |parent: Pid| {
            let fill = |text: &String| text.replace(HOST_PID, &parent.to_string());
            let mut command = Command::new(&launch.command[0]);
            command.args(launch.command[1..].iter().map(fill));
            for name in &launch.unset {
                command.env_remove(name);
            }
            command.envs(launch.env.iter().map(|(name, value)| (name, fill(value))));
            if let Some(cwd) = &launch.cwd {
                command.current_dir(cwd);
            }
            self.filter.iter().for_each(|filter| filter.put_on(&mut command));
            command
        };
        let spawned = match self.fork.take() {
            Some(fork) => fork.start(command, stdio, with_host)?,
            None => self.control.spawn(command, stdio, with_host).map_err(|error| cannot_spawn(launch, &error))?,
        };
        self.take_charge_of(&spawned);
        Ok(spawned.pid)
    }
}

impl<'a, C: TreeControl> ProcessTree<'a, C> {
    pub fn new(control: &'a C) -> Self {
        Self {
            control,
            leader: None,
            host: None,
            members: Vec::new(),
            clock: Clock::default(),
            fork: None,
            filter: None,
            life: Life::NotStarted,
            sampled: control.now(),
            descendants: HashSet::new(),
            group: 0,
        }
    }

    /// Keeps the daemons that match a pattern out of the leader's group, where they cannot leave it by themselves.
    pub fn excuse(&self, patterns: &[String]) {
        let patterns = patterns.to_vec();
        self.control.excuse(move |pid| !patterns.is_empty() && matches_any(&patterns, &procs::describe(pid)));
    }

    /// Takes on a server that has just been started, with its host if it has one.
    pub fn take_charge_of(&mut self, spawned: &Spawned) {
        (self.leader, self.host, self.group, self.life) = (Some(spawned.pid), spawned.host, spawned.pid, Life::Running);
    }

    /// Makes a swept tree ready for another command.
    pub fn begin_again(&mut self) {
        *self = Self::new(self.control);
    }

    pub fn has_started(&self) -> bool {
        self.life != Life::NotStarted
    }

    /// Whether it has started and no process is left.
    pub fn is_empty(&self) -> bool {
        self.life == Life::Empty
    }

    pub fn has_spared_a_daemon(&self) -> bool {
        self.life == Life::Spared
    }

    pub fn look(&mut self) {
        self.members = self.control.members();
        self.members.retain(|member| Some(member.pid) != self.host);
        if self.descendants.len() < MOST_COUNTED {
            self.descendants
                .extend(self.members.iter().map(|member| member.pid).filter(|pid| Some(*pid) != self.leader));
        }
    }

    /// Looks at the tree and advances the clock. With `charges_stops`, a stopped thread counts as asleep.
    pub fn sample(&mut self, charges_stops: bool) {
        self.sample_with(charges_stops, None);
    }

    /// The same, where one thread is held by the filter. Once it has had a signal, it looks as if it waited for a disk.
    pub fn sample_with(&mut self, charges_stops: bool, held: Option<Pid>) {
        self.look();
        let now = self.control.now();
        let interval = now - std::mem::replace(&mut self.sampled, now);
        let threads = self.members.iter().flat_map(|member| &member.threads).map(|thread| match thread.state {
            State::Stopped if charges_stops => Thread { state: State::Asleep, ..*thread },
            State::Busy if Some(thread.id) == held => Thread { state: State::Asleep, ..*thread },
            _ => *thread,
        });
        // This one stands for all the processes that the worker has reaped.
        let (ran, waited, reaped) = (Duration::ZERO, Duration::ZERO, self.control.reaped_time());
        let worker = Thread { id: procs::own_pid(), state: State::Dead, ran, waited, reaped };
        self.clock.advance(interval, threads.chain([worker]));
    }

    pub fn since_the_last_sample(&self) -> Duration {
        self.control.now() - self.sampled
    }

    pub fn thread_count(&self) -> usize {
        self.members.iter().map(|member| member.threads.len()).sum()
    }

    pub fn footprint(&self) -> Footprint {
        let memory_bytes = self.members.iter().map(|member| procs::resident_bytes(member.pid)).sum();
        Footprint { memory_bytes, threads: self.thread_count() }
    }

    pub fn descendants_seen(&self) -> usize {
        self.descendants.len()
    }

    /// Returns the leader's status if it has just exited.
    pub fn reap(&mut self) -> Option<Status> {
        let mut exited = None;
        while self.has_started() && !self.is_empty() {
            match self.control.reap() {
                Reaped::Child(pid, status) if Some(pid) == self.leader => (self.leader, exited) = (None, Some(status)),
                Reaped::Child(pid, _) => self.host = self.host.filter(|host| *host != pid),
                Reaped::OthersAlive => break,
                Reaped::NoneLeft => self.life = Life::Empty,
            }
        }
        exited
    }

    /// Says whether there was still a leader to signal.
    pub fn signal(&self, target: Target, signal: SignalName) -> bool {
        self.leader.inspect(|leader| self.control.signal(*leader, target, signal)).is_some()
    }

    pub fn has_its_group(&self) -> bool {
        self.leader.is_some() || self.control.has_group(self.group)
    }

    /// Signals the leader's group, also after the leader has gone.
    pub fn signal_group(&self, signal: SignalName) {
        if self.has_its_group() {
            self.control.signal(self.group, Target::Group, signal);
        }
    }

    pub fn kill_host(&self) {
        self.host.inspect(|host| self.control.signal(*host, Target::Pid, SignalName::Kill));
    }

    pub fn set_frozen(&mut self, frozen: bool) {
        if matches!(self.life, Life::Running | Life::Frozen) && frozen != self.is_frozen() {
            let was_sent = self.leader.inspect(|leader| self.control.set_frozen(*leader, frozen)).is_some();
            self.life = if frozen && was_sent { Life::Frozen } else { Life::Running };
        }
    }

    pub fn is_frozen(&self) -> bool {
        self.life == Life::Frozen
    }

    /// Whether a freeze has taken effect. Processes of other groups only have to sleep.
    pub fn is_still(&self) -> bool {
        self.control.members().iter().all(|member| {
            let all = |state| member.threads.iter().all(|thread| thread.state == state || thread.state == State::Dead);
            all(State::Stopped) || (Some(member.pid) != self.leader && all(State::Asleep))
        })
    }

    pub fn alive(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.threads.iter().any(|thread| thread.state != State::Dead))
    }

    /// The leader and all that still descend from it, parents first, without the excused subtrees, as of the last look.
    pub fn leader_and_descendants(&self, excused: &[String]) -> Vec<Pid> {
        let is_excused = |pid| !excused.is_empty() && matches_any(excused, &self.control.describe(pid));
        let mut found = Vec::from_iter(self.leader);
        for member in &self.members {
            if found.contains(&member.parent) && !is_excused(member.pid) {
                found.push(member.pid);
            }
        }
        found
    }

    /// Signals every process of the last look, in whichever group it is, but for the excused subtrees.
    pub fn signal_all_but(&self, excused: &[String], signal: SignalName) {
        let mut spared = HashSet::new();
        for member in self.alive() {
            if spared.contains(&member.parent) || matches_any(excused, &self.control.describe(member.pid)) {
                spared.insert(member.pid);
            }
        }
        for member in self.alive().filter(|member| !spared.contains(&member.pid)) {
            // It may have exited by now.
            let _ = self.control.signal_descendant(member.pid, signal);
        }
    }

    /// Parents first.
    pub fn everyone(&self) -> Vec<Process> {
        self.alive().take(MOST_LISTED).map(|member| self.control.describe(member.pid)).collect()
    }

    /// The root of each subtree that is still alive, but for those that match a pattern.
    pub fn roots(&self, excused: &[String]) -> Vec<Process> {
        let alive: HashSet<Pid> = self.alive().map(|member| member.pid).collect();
        let roots = self.alive().filter(|member| !alive.contains(&member.parent));
        let roots = roots.map(|member| self.control.describe(member.pid));
        roots.filter(|root| !matches_any(excused, root)).take(MOST_LISTED).collect()
    }

    /// Whether every process that is left is excused.
    pub fn is_down_to(&self, excused: &[String]) -> bool {
        self.is_empty() || (!excused.is_empty() && self.alive().next().is_some() && self.roots(excused).is_empty())
    }

    /// Kills every process but the daemons that match a pattern, which other trials may be using.
    pub fn sweep(&mut self, excused: &[String]) -> io::Result<()> {
        let began = self.control.now();
        while !excused.is_empty() && self.has_started() && self.control.now() - began < SPARING_SWEEP_LIMIT {
            self.reap();
            if self.is_empty() {
                break;
            }
            let is_doomed = |pid| {
                [self.leader, self.host].contains(&Some(pid)) || !matches_any(excused, &self.control.describe(pid))
            };
            if !self.control.kill_roots(is_doomed) {
                self.life = Life::Spared;
                return Ok(());
            }
            if self.control.wait(&[], false, Duration::from_millis(1)).is_err() {
                break;
            }
        }
        self.control.sweep()
    }
}

pub fn matches_any(patterns: &[String], process: &Process) -> bool {
    let mut patterns = patterns.iter().map(|pattern| WildMatch::new(pattern));
    patterns.any(|pattern| pattern.matches(&process.name) || pattern.matches(&process.command))
}

fn is_foreign(program: &Path) -> bool {
    program.extension().is_none_or(|own| !["exe", "com", "cmd", "bat"].iter().any(|it| own.eq_ignore_ascii_case(it)))
}

pub fn cannot_spawn(launch: &Launch, error: &io::Error) -> Abandoned {
    let program = &launch.command[0];
    let path = launch.cwd.clone().unwrap_or_default().join(program);
    let is_a_path = program.contains(std::path::is_separator);
    let cause = match error.kind() {
        _ if machine::is_exhaustion(error) => return Abandoned::Harness(format!("cannot start a process: {error}")),
        _ if launch.cwd.as_ref().is_some_and(|cwd| !cwd.is_dir()) => "the folder given to --cwd does not exist".into(),
        _ if path.is_dir() && is_a_path => "it is a folder".into(),
        _ if path.is_file() && Platform::CURRENT.is_windows() && is_foreign(&path) => {
            "Windows runs only .exe, .com, .cmd and .bat files; put its interpreter in front of it".into()
        }
        io::ErrorKind::NotFound if path.is_file() && is_a_path => {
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

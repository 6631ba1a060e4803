//! The server's processes: which of them a signal goes to, whether the server is still there, and its clock.

use super::speaker::Speaker;
use crate::driver::{Launch, ProcessTree, cannot_spawn, matches_any};
use crate::model::{SignalName, Status};
use crate::sys::activity::ChannelId;
use crate::sys::streams::ChildEnd;
use crate::sys::tree::{NativeTree, Reaped, State, TreeControl};
use crate::sys::{Pid, backend, guard, procs};
use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::time::Duration;

const SAMPLE_PERIOD: Duration = Duration::from_millis(20);
/// The clock runs at least this fraction of the wall clock's pace, so that even a starved server is ended.
const SLOWEST_PACE: u32 = 10;

pub struct Processes<'a> {
    tree: ProcessTree<'a>,
    excused: &'a [String],
    speaker: Speaker,
    /// That of the process that was started, or of the server if it outlived that one.
    pub status: Option<Status>,
    is_empty: bool,
    /// Those that have had SIGTERM from the guard or through it.
    terminated: HashSet<Pid>,
    /// Charged time, counted from the first sample.
    now: Option<Duration>,
}

impl<'a> Processes<'a> {
    pub fn new(control: &'a NativeTree, excused: &'a [String]) -> Self {
        let (tree, speaker) = (ProcessTree::new(control), Speaker::default());
        Self { tree, excused, speaker, status: None, is_empty: false, terminated: HashSet::new(), now: None }
    }

    pub fn start(&mut self, words: &[OsString], stdio: [ChildEnd; 3], stdin: Option<ChannelId>) -> Result<(), String> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let leader = guard::spawn(self.tree.control, command, stdio).map_err(|error| {
            let launch = Launch { command: vec![words[0].to_string_lossy().into_owned()], env: Vec::new(), cwd: None };
            cannot_spawn(&launch, &error).to_string()
        })?;
        self.tree.adopt(Some(leader));
        self.speaker = Speaker::reading(stdin);
        Ok(())
    }

    /// Takes over processes of which none is known to be the server.
    pub fn inherit(&mut self) {
        self.tree.adopt(None);
        self.status = Some(Status::Unknown);
    }

    pub fn reap(&mut self) {
        while !self.is_empty {
            match self.tree.control.reap() {
                Reaped::Child(pid, status) if Some(pid) == self.tree.leader => {
                    (self.tree.leader, self.status) = (None, Some(status));
                }
                Reaped::Child(pid, status) if Some(pid) == self.speaker.pid && self.has_lost_its_leader() => {
                    self.status = Some(status);
                }
                Reaped::Child(..) => {}
                Reaped::OthersAlive => break,
                Reaped::NoneLeft => self.is_empty = true,
            }
        }
    }

    pub fn has_lost_its_leader(&self) -> bool {
        self.tree.leader.is_none()
    }

    /// Whether the server has gone. It can outlive a launcher, which may even exit before the server has spoken.
    pub fn has_no_server(&mut self, may_yet_speak: bool) -> bool {
        if !self.has_lost_its_leader() || self.is_empty {
            return self.is_empty;
        }
        self.tree.look();
        match self.speaker.pid {
            Some(speaker) => !self.is_alive(speaker),
            None => !(may_yet_speak && self.status == Some(Status::SUCCESS)),
        }
    }

    /// Whether only excused daemons are left, as of the last sample.
    pub fn is_clear(&self) -> bool {
        self.is_empty || (self.has_lost_its_leader() && self.tree.is_down_to(self.excused))
    }

    pub fn look_for_the_speaker(&mut self, consumed: impl FnOnce() -> Option<u64>) {
        if self.speaker.is_worth_a_look() {
            self.tree.look();
            self.speaker.look(&self.tree.members, consumed());
        }
    }

    /// Call it before stdin closes, after which nobody reads it.
    pub fn settle_the_speaker(&mut self, consumed: Option<u64>) {
        if self.speaker.pid.is_none() {
            self.tree.look();
            self.speaker.settle(&self.tree.members, consumed);
        }
    }

    /// The charged time. The tree is sampled if that is due.
    pub fn now(&mut self) -> Duration {
        let (before, wall) = (self.tree.clock.charged, self.tree.since_the_last_sample());
        match self.now {
            Some(now) if wall < self.sample_period() => return now,
            _ => self.tree.sample(true),
        }
        let passed = (self.tree.clock.charged - before).max(wall / SLOWEST_PACE);
        *self.now.insert(self.now.map_or(Duration::ZERO, |now| now + passed))
    }

    pub fn until_the_next_sample(&self) -> Duration {
        self.sample_period().saturating_sub(self.tree.since_the_last_sample())
    }

    fn sample_period(&self) -> Duration {
        (SAMPLE_PERIOD + SAMPLE_PERIOD * self.tree.thread_count() as u32 / 50).min(SAMPLE_PERIOD * 10)
    }

    /// How many bytes the processes have read, where the system tells.
    pub fn bytes_read(&self) -> u64 {
        let members = self.tree.members.iter().filter(|_| backend::sees_reads());
        members.filter_map(|member| procs::intake(member.pid)).sum()
    }

    /// Signals the server alone: a launcher might pass the signal on a second time, and a helper may be needed
    /// for the cleanup.
    pub fn forward(&mut self, signal: SignalName) {
        self.server().into_iter().for_each(|pid| self.send(pid, signal));
    }

    /// Says whether the server had not had SIGTERM yet.
    pub fn terminate_the_server(&mut self) -> bool {
        let server = self.server();
        self.terminate(server)
    }

    /// Says whether there was a process that had not had SIGTERM yet.
    pub fn terminate_all(&mut self) -> bool {
        self.tree.look();
        self.terminate(self.unexcused())
    }

    /// Kills and reaps all but the excused daemons.
    pub fn sweep(&mut self) -> io::Result<()> {
        if self.is_empty {
            return Ok(());
        }
        self.tree.look();
        // The sweep would spare a server that happens to match a pattern.
        self.chain().into_iter().for_each(|pid| self.send(pid, SignalName::Kill));
        let swept = self.tree.sweep(self.excused);
        (self.tree.leader, self.is_empty) = (None, true);
        swept
    }

    fn terminate(&mut self, mut pids: Vec<Pid>) -> bool {
        pids.retain(|pid| !self.terminated.contains(pid));
        pids.iter().for_each(|pid| self.send(*pid, SignalName::Term));
        !pids.is_empty()
    }

    fn send(&mut self, pid: Pid, signal: SignalName) {
        if signal == SignalName::Term {
            self.terminated.insert(pid);
        }
        let is_stopped = self.has_a_thread(pid, |state| state == State::Stopped);
        for signal in [Some(signal), is_stopped.then_some(SignalName::Cont)].into_iter().flatten() {
            // It may have exited by now.
            let _ = self.tree.control.signal_descendant(pid, signal);
        }
    }

    /// The speaker. While that is not known, or only its launcher is left, it is every process.
    fn server(&mut self) -> Vec<Pid> {
        self.tree.look();
        self.speaker.pid.filter(|pid| self.is_alive(*pid)).map_or_else(|| self.unexcused(), |speaker| vec![speaker])
    }

    /// The speaker and the launchers above it.
    fn chain(&self) -> Vec<Pid> {
        let member = |pid: Pid| self.tree.members.iter().find(|member| member.pid == pid);
        let chain = std::iter::successors(self.speaker.pid.and_then(member), |child| member(child.parent));
        chain.map(|member| member.pid).chain(self.tree.leader).collect()
    }

    /// Parents first.
    fn unexcused(&self) -> Vec<Pid> {
        let (chain, mut spared) = (self.chain(), HashSet::new());
        let matches = |pid| !self.excused.is_empty() && matches_any(self.excused, &procs::describe(pid));
        for member in &self.tree.members {
            if !chain.contains(&member.pid) && (spared.contains(&member.parent) || matches(member.pid)) {
                spared.insert(member.pid);
            }
        }
        self.tree.members.iter().map(|member| member.pid).filter(|pid| !spared.contains(pid)).collect()
    }

    fn is_alive(&self, pid: Pid) -> bool {
        self.has_a_thread(pid, |state| state != State::Dead)
    }

    fn has_a_thread(&self, pid: Pid, wanted: impl Fn(State) -> bool) -> bool {
        let member = self.tree.members.iter().find(|member| member.pid == pid);
        member.is_some_and(|member| member.threads.iter().any(|thread| wanted(thread.state)))
    }
}

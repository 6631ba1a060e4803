//! The server's processes: which of them are the guard's to end, and which gets SIGTERM first.
//!
//! A process that is *detached* means to stay: it has left the server's session, as tmux and a browser do, or runs under
//! `nohup`. It is spared, unless it is a *helper*: one that takes its orders through a *tether*, which is an unnamed pipe
//! or a socket pair from the server. A helper is of no use without the server. In any doubt a process is spared.

use super::ending::Action;
use super::speaker::Speaker;
use crate::driver::matches_any;
use crate::model::{Platform, SignalName};
use crate::sys::activity::{self, ChannelId};
use crate::sys::guard::{self, Family, Relative};
use crate::sys::tree::{Member, State, Thread};
use crate::sys::{Pid, procs};
use itertools::Itertools;
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// A process in uninterruptible sleep, or one of another user, can outlast SIGKILL.
const KILL_LIMIT: Duration = Duration::from_secs(10);
const KILL_PERIOD: Duration = Duration::from_millis(2);

/// Which processes may outlive the server.
#[derive(Clone)]
pub struct Spared {
    /// Those whose name or command line matches, with their children.
    pub patterns: Vec<String>,
    /// Those that are detached, but for the server's helpers.
    pub detached: bool,
}

pub struct Processes {
    family: Family,
    spared: Spared,
    leader: Option<Pid>,
    speaker: Speaker,
    /// The sessions that the server has been in.
    sessions: HashSet<Pid>,
    /// The server does not ignore SIGHUP, so a process that does has not merely inherited that.
    heeds_hangups: bool,
    tethers: HashSet<ChannelId>,
    /// Those that match a pattern, and their children, which stay excused once they are orphans.
    excused: HashSet<Pid>,
    /// Those that are not spared, as of the last look. Parents come first.
    own: Vec<Member>,
    terminated: HashSet<Pid>,
}

impl Processes {
    pub fn new(family: Family, spared: Spared, leader: Option<Pid>, speaker: Speaker, heeds_hangups: bool) -> Self {
        let sessions = family.first_sessions().into_iter().collect();
        let (tethers, excused, own, terminated) = Default::default();
        Self { family, spared, leader, speaker, sessions, heeds_hangups, tethers, excused, own, terminated }
    }

    /// Spares these and their children, whatever they are.
    pub fn excuse(&mut self, pids: &[Pid]) {
        self.excused.extend(pids);
    }

    /// Whether only spared processes were left at the last look.
    pub fn is_clear(&self) -> bool {
        self.own.is_empty()
    }

    pub fn threads(&self) -> impl Iterator<Item = Thread> {
        self.own.iter().flat_map(|member| &member.threads).copied()
    }

    pub fn look(&mut self) {
        let relatives = self.family.look();
        self.sort(relatives);
    }

    /// A look that also learns what only a working server shows: which process it is, and which are its helpers.
    /// `consumed` is how much it has been given, if it has answered and has read all of that.
    pub fn study(&mut self, consumed: Option<u64>) {
        let relatives = self.family.look();
        // A shared daemon, such as ssh's master, may read a stdin that it was only lent, and is not the server.
        let may_speak = |it: &&Relative| self.sessions.contains(&it.session) || self.speaker.may_be(it.member.pid);
        let candidates = relatives.iter().filter(may_speak).map(|it| it.member.pid).collect_vec();
        self.speaker.look(&candidates, consumed);
        if let Some(server) = self.speaker.pid {
            self.heeds_hangups = !activity::ignores(server, SignalName::Hup);
        }
        self.follow_the_server(&relatives);
        self.find_tethers(&relatives);
        self.sort(relatives);
    }

    /// Sends the action's signal, if it has one. Returns that, and the names of the processes that it reached.
    pub fn take(&mut self, action: Action) -> Option<(SignalName, Vec<String>)> {
        self.look();
        let (signal, names) = match action {
            Action::CloseStdin => return None,
            // A launcher might pass the signal on a second time, and a helper may be needed for the cleanup. If the
            // server is not known, or has gone, every process gets it.
            Action::TerminateTheServer => {
                let speaker = self.speaker.pid.filter(|pid| self.own.iter().any(|member| member.pid == *pid));
                self.terminate(|pid| speaker.is_none_or(|speaker| speaker == pid))
            }
            Action::TerminateAll => self.terminate(|_| true),
            Action::KillAll => (SignalName::Kill, self.kill_all()),
        };
        (!names.is_empty()).then_some((signal, names))
    }

    /// Goes on until none is left, since one may fork meanwhile. Returns the names of those that it ended.
    fn kill_all(&mut self) -> Vec<String> {
        let (mut killed, began) = (Vec::new(), Instant::now());
        while !self.is_clear() && began.elapsed() < KILL_LIMIT {
            let named = self.own.iter().map(|member| (member.pid, name_of(member))).collect_vec();
            killed.extend(named.into_iter().filter(|(pid, _)| self.family.signal(*pid, SignalName::Kill)));
            std::thread::sleep(KILL_PERIOD);
            self.look();
        }
        killed.retain(|(pid, _)| self.own.iter().all(|member| member.pid != *pid));
        killed.into_iter().unique().map(|(_, name)| name).collect()
    }

    /// No process gets it twice, because many take the second as "skip the cleanup".
    fn terminate(&mut self, is_wanted: impl Fn(Pid) -> bool) -> (SignalName, Vec<String>) {
        let chosen = self.own.iter().filter(|it| is_wanted(it.pid) && self.terminated.insert(it.pid));
        let mut named = chosen.map(|member| (member, name_of(member))).collect_vec();
        named.retain(|(member, _)| self.family.signal(member.pid, SignalName::Term));
        for (member, _) in &named {
            if member.threads.iter().any(|thread| thread.state == State::Stopped) {
                self.family.signal(member.pid, SignalName::Cont);
            }
        }
        (Platform::CURRENT.stop_signal().name(), named.into_iter().map(|(_, name)| name).collect())
    }

    /// A server may start a session of its own, and what it then starts has not left it.
    fn follow_the_server(&mut self, relatives: &[Relative]) {
        let is_the_server = |it: &&Relative| [self.leader, self.speaker.pid].contains(&Some(it.member.pid));
        self.sessions.extend(relatives.iter().filter(is_the_server).map(|it| it.session));
    }

    /// A tether stays known after the server has gone. An end that a process in the server's session holds as well is
    /// none: that is how a client of tmux or ssh lends its stdin to a daemon that others share.
    fn find_tethers(&mut self, relatives: &[Relative]) {
        let (near, far): (Vec<_>, Vec<_>) = relatives.iter().partition(|it| self.sessions.contains(&it.session));
        if !self.spared.detached || far.is_empty() {
            return;
        }
        let inputs = |those: &[&Relative]| -> HashSet<ChannelId> {
            those.iter().flat_map(|it| guard::inputs_of(it.member.pid)).collect()
        };
        self.tethers.extend(near.iter().flat_map(|it| guard::inputs_fed_by(it.member.pid)));
        let private = &inputs(&far) - &inputs(&near);
        self.tethers.retain(|tether| private.contains(tether));
    }

    /// One that others can connect to is no helper, whatever it holds: tmux keeps a socket pair to its first client.
    fn sessions_of_helpers(&self, relatives: &[Relative]) -> HashSet<Pid> {
        let is_in_doubt = |it: &&Relative| !self.tethers.is_empty() && !self.sessions.contains(&it.session);
        let is_tethered = |it: &&Relative| guard::inputs_of(it.member.pid).iter().any(|end| self.tethers.contains(end));
        let tethered = relatives.iter().filter(is_in_doubt).filter(is_tethered);
        tethered.filter(|it| !guard::takes_clients(it.member.pid)).map(|it| it.session).collect()
    }

    fn sort(&mut self, relatives: Vec<Relative>) {
        let member = |pid: Pid| relatives.iter().map(|it| &it.member).find(|member| member.pid == pid);
        self.leader = self.leader.filter(|leader| member(*leader).is_some());
        self.excused.retain(|pid| member(*pid).is_some());
        // The server and the launchers above it are never spared, whatever they are called.
        let chain = std::iter::successors(self.speaker.pid.and_then(member), |child| member(child.parent));
        let chain: Vec<Pid> = chain.take(relatives.len()).map(|member| member.pid).chain(self.leader).collect();
        self.follow_the_server(&relatives);
        let sessions = &self.sessions | &self.sessions_of_helpers(&relatives);
        let Spared { patterns, detached } = &self.spared;
        let matches = |pid| !patterns.is_empty() && matches_any(patterns, &procs::describe(pid));
        let is_under_nohup = |pid| self.heeds_hangups && activity::ignores(pid, SignalName::Hup);
        self.own.clear();
        for Relative { member, session } in relatives {
            let pid = member.pid;
            if chain.contains(&pid) {
                self.excused.remove(&pid);
                self.own.push(member);
            } else if self.excused.contains(&pid) || self.excused.contains(&member.parent) || matches(pid) {
                self.excused.insert(pid);
            } else if !detached || (sessions.contains(&session) && !is_under_nohup(pid)) {
                self.own.push(member);
            }
        }
    }
}

fn name_of(member: &Member) -> String {
    procs::describe(member.pid).name
}

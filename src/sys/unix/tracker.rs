//! Follows a trial's processes where orphans cannot be adopted, for the portable back end.
//!
//! A process belongs to the trial if its parent does, if it is in the trial's session (and so in one
//! of its groups), or if it is an orphan with the trial's marker in its environment. Once seen, it
//! stays known by its pid and start time.

use super::Pid;
use super::listing::{self, LiveProcess};
use super::procs::{own_pid, session_of};
use super::reaper;
use crate::model::{SignalName, Status, Target};
use crate::sys::tree::Reaped;
use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{self, PipeReader, Read};

pub const MARKER: &str = "HALFCLOSE_TRIAL";
/// Strangers come and go too, so a busy machine may never hold still for a scan.
const MOST_SCANS: usize = 20;

thread_local! {
    static TRACKER: RefCell<Option<Tracker>> = const { RefCell::new(None) };
}

pub struct Tracker {
    own: LiveProcess,
    /// The worker's.
    pub session: Pid,
    pub marker: String,
    /// Where an orphan can land: init, or a subreaper above us.
    adopters: HashSet<Pid>,
    members: Vec<LiveProcess>,
    /// Each is read once, which keeps a scan cheap.
    strangers: HashSet<Pid>,
    /// A server that is its host's child, and the pipe on which the host tells its status.
    hosted: Option<(Pid, PipeReader)>,
}

/// Only for a session leader with a single thread.
pub fn install() -> io::Result<()> {
    let own = listing::entry(own_pid()).ok_or_else(|| io::Error::other("processes cannot be listed"))?;
    let ancestors = std::iter::successors(Some(own.parent), |pid| Some(listing::entry(*pid)?.parent));
    // A worker keeps the marker of the supervisor that forked it, so that either can sweep.
    let marker = TRACKER.take().map_or_else(|| format!("{}-{}", own.pid, own.started), |supervisor| supervisor.marker);
    TRACKER.set(Some(Tracker {
        own,
        session: own.pid,
        marker,
        adopters: ancestors.take_while(|pid| *pid > 1).chain([1]).collect(),
        members: Vec::new(),
        strangers: HashSet::new(),
        hosted: None,
    }));
    Ok(())
}

/// `None` unless this process is tracking a trial.
pub fn with<T>(work: impl FnOnce(&mut Tracker) -> T) -> Option<T> {
    TRACKER.with_borrow_mut(|tracker| tracker.as_mut().map(work))
}

impl Tracker {
    /// Those that are alive now, parents first.
    pub fn look(&mut self) -> &[LiveProcess] {
        for _ in 0..MOST_SCANS {
            if self.scan() || !self.members.is_empty() {
                break;
            }
        }
        &self.members
    }

    /// Says whether it can be trusted: a process that left meanwhile may have forked after the listing.
    fn scan(&mut self) -> bool {
        let mut pids: HashSet<Pid> = listing::pids().into_iter().collect();
        self.strangers.retain(|stranger| pids.remove(stranger));
        pids.remove(&self.own.pid);
        let known = std::mem::take(&mut self.members);
        self.members = known.iter().filter_map(still_alive).collect();
        for member in &self.members {
            pids.remove(&member.pid);
        }
        let mut settled = self.members.len() == known.len();

        let (mut newcomers, mut unreadable) = (Vec::new(), Vec::new());
        for pid in pids {
            match listing::entry(pid) {
                Some(entry) => newcomers.push(entry),
                None => unreadable.push(pid),
            }
        }
        newcomers.sort_by_key(|entry| (entry.started, entry.pid));
        for entry in newcomers {
            match self.belongs(&entry) {
                Some(true) => self.members.push(entry),
                Some(false) => drop(self.strangers.insert(entry.pid)),
                None => settled = false,
            }
        }
        // Last, or the child of one that has just died would pass for a stranger's.
        settled &= unreadable.is_empty();
        self.strangers.extend(unreadable.into_iter().filter(|pid| session_of(*pid) != Some(self.session)));
        settled
    }

    /// `None` while that cannot be told.
    fn belongs(&self, entry: &LiveProcess) -> Option<bool> {
        if entry.session == self.session || entry.parent == self.own.pid || self.has(entry.parent) {
            return Some(true);
        }
        if entry.started < self.own.started || entry.parent == 0 {
            return Some(false);
        }
        if !self.adopters.contains(&entry.parent) {
            return self.strangers.contains(&entry.parent).then_some(false);
        }
        let (environment, marked) = (listing::environment(entry.pid), format!("{MARKER}={}", self.marker));
        // It is empty in the middle of an exec too.
        (!environment.is_empty()).then(|| environment.split(|byte| *byte == 0).any(|pair| pair == marked.as_bytes()))
    }

    fn has(&self, pid: Pid) -> bool {
        self.members.iter().any(|member| member.pid == pid)
    }

    /// Those that a subreaper would have as its children.
    pub fn tops(&mut self) -> Vec<Pid> {
        self.look();
        self.members.iter().filter(|member| !self.has(member.parent)).map(|member| member.pid).collect()
    }

    /// Whether the id still names a process or a group of the trial, and not a stranger.
    pub fn owns(&mut self, id: Pid, target: Target) -> bool {
        let id_of = |entry: &LiveProcess| if target == Target::Group { entry.group } else { entry.pid };
        let named = self.look().iter().filter(|member| id_of(member) == id);
        named.filter_map(still_alive).any(|member| id_of(&member) == id)
    }

    /// All in one go, because a child that is found through its parent is lost with it.
    pub fn kill_all(&mut self) -> Vec<Pid> {
        self.look();
        for member in self.members.iter().filter_map(still_alive) {
            // A signal to the group also catches what is being forked in this instant.
            let whole_group = member.session == self.session && member.group != self.own.group;
            match whole_group {
                true => reaper::send(member.group, Target::Group, SignalName::Kill),
                false => reaper::send(member.pid, Target::Pid, SignalName::Kill),
            }
        }
        self.members.iter().map(|member| member.pid).collect()
    }

    pub fn expect_status(&mut self, server: Pid, from_host: PipeReader) {
        self.hosted = Some((server, from_host));
    }

    /// For a process without children. A host has gone by then, so its pipe cannot block.
    pub fn notice_exits(&mut self) -> Reaped {
        self.look();
        let has_left = self.hosted.as_ref().is_some_and(|(server, _)| !self.has(*server));
        if let Some((server, mut from_host)) = self.hosted.take_if(|_| has_left) {
            let mut raw = [0; 4];
            let told = from_host.read_exact(&mut raw).map(|()| reaper::decode(i32::from_ne_bytes(raw)));
            return Reaped::Child(server, told.unwrap_or(Status::Unknown));
        }
        if self.members.is_empty() { Reaped::NoneLeft } else { Reaped::OthersAlive }
    }
}

/// The start time tells it from a stranger that has been given the same pid.
fn still_alive(known: &LiveProcess) -> Option<LiveProcess> {
    listing::entry(known.pid).filter(|now| now.started == known.started)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_with_another_start_time_is_not_the_same_process() {
        let own = listing::entry(own_pid()).unwrap();
        assert!(still_alive(&own).is_some());
        assert!(still_alive(&LiveProcess { started: own.started + 1, ..own }).is_none());
    }
}

//! Follows a server's processes from outside: by their parents, and by the [`Mark`] once they are orphans.

use super::mark::Mark;
use super::watched::{Watched, still_alive};
use crate::model::SignalName;
use crate::sys::guard::Relative;
use crate::sys::tree::Member;
use crate::sys::unix::listing::{self, LiveProcess};
use crate::sys::unix::{Pid, procs};
use std::collections::HashSet;

/// Strangers come and go too, so a busy machine may never hold still for a scan.
const MOST_SCANS: usize = 8;

pub struct Family {
    /// Each stays known by its pid and start time. Parents come first.
    members: Vec<LiveProcess>,
    mark: Option<Mark>,
    /// No member is older.
    started: u64,
    /// The sessions that the first members were in.
    sessions: Vec<Pid>,
    /// Those that the last scan listed and could not read, such as zombies.
    unreadable: HashSet<Pid>,
    /// Without a mark to rule them out cheaply, those that an earlier scan has read and found to be no members.
    strangers: HashSet<Pid>,
}

impl Family {
    pub(super) fn new(members: Vec<LiveProcess>, mark: Option<Mark>) -> Self {
        let started = members.iter().map(|member| member.started).min().unwrap_or(u64::MAX);
        let sessions = members.iter().map(|member| member.session).collect();
        Self { members, mark, started, sessions, unreadable: HashSet::new(), strangers: HashSet::new() }
    }

    /// Processes that no guard has started, with their descendants. `None` if all have gone.
    pub fn of(pids: &[Pid]) -> Option<Self> {
        let mut members: Vec<LiveProcess> = pids.iter().copied().filter_map(listing::entry).collect();
        members.sort_by_key(|entry| (entry.started, entry.pid));
        (!members.is_empty()).then(|| Self::new(members, None))
    }

    /// The sessions that the server was started in.
    pub fn first_sessions(&self) -> Vec<Pid> {
        self.sessions.clone()
    }

    /// Those that are alive now, parents first.
    pub fn look(&mut self) -> Vec<Relative> {
        (0..MOST_SCANS).any(|_| self.scan());
        let relative = |&LiveProcess { pid, parent, session, .. }: &LiveProcess| Relative {
            member: Member { pid, parent, threads: listing::threads(pid) },
            session,
        };
        self.members.iter().map(relative).collect()
    }

    /// Signals one that the last look found, and never a stranger that has taken over its pid. Says whether it did.
    pub fn signal(&self, pid: Pid, signal: SignalName) -> bool {
        self.members.iter().any(|member| member.pid == pid && Watched::of(*member).signal(signal))
    }

    /// Says whether it can be trusted: a process that left meanwhile may have forked after the listing.
    fn scan(&mut self) -> bool {
        let (pids, before) = (listing::pids(), std::mem::take(&mut self.unreadable));
        // A listing that lacks this process has run out of something, and proves nothing.
        if listing::entry(procs::own_pid()).is_none() {
            return false;
        }
        self.members = self.members.iter().filter_map(still_alive).collect();
        let mut known: HashSet<Pid> = self.members.iter().map(|member| member.pid).collect();
        let is_a_stranger = |pid: Pid| match &self.mark {
            _ if pid == procs::own_pid() => true,
            Some(mark) => mark.rules_out(pid),
            None => self.strangers.contains(&pid),
        };
        let mut newcomers = Vec::new();
        for pid in pids.iter().copied().filter(|pid| !known.contains(pid) && !is_a_stranger(*pid)) {
            match listing::entry(pid) {
                Some(entry) => newcomers.extend(Some(entry).filter(|entry| entry.started >= self.started)),
                None => drop(self.unreadable.insert(pid)),
            }
        }
        newcomers.sort_by_key(|entry| (entry.started, entry.pid));
        for entry in newcomers {
            if known.contains(&entry.parent) || self.mark.as_ref().is_some_and(|mark| mark.is_on(&entry)) {
                known.insert(entry.pid);
                self.members.push(entry);
            }
        }
        if self.mark.is_none() {
            self.strangers = pids.into_iter().filter(|pid| !known.contains(pid)).collect();
        }
        self.unreadable.is_subset(&before)
    }
}

//! Finds the server proper, below any launchers and above its own helpers: the highest process that reads stdin.

use crate::sys::activity::{self, ChannelId};
use crate::sys::{Pid, procs};
use std::collections::HashMap;

#[derive(Default)]
pub struct Speaker {
    pub pid: Option<Pid>,
    channel: Option<ChannelId>,
    /// What each process had read after the first answer, and how much had been delivered.
    counts: Option<(HashMap<Pid, u64>, u64)>,
}

impl Speaker {
    pub fn reading(channel: ChannelId) -> Self {
        Self { channel: Some(channel), ..Self::default() }
    }

    pub fn known(pid: Pid) -> Self {
        Self { pid: Some(pid), ..Self::default() }
    }

    /// Whether the process is known to be the server, or was started with its stdin.
    pub fn may_be(&self, pid: Pid) -> bool {
        self.pid == Some(pid) || (self.channel.is_some() && activity::stdin_of(pid) == self.channel)
    }

    /// Parents come first in `pids`. `consumed` is how much the server has been given, if it has answered and has read
    /// all of that. Before an answer, a launcher may still be reading files of its own.
    pub fn look(&mut self, pids: &[Pid], consumed: Option<u64>) {
        let is_waiting = |pid: &Pid| self.channel.is_some_and(|channel| activity::awaits_input_from(*pid, channel));
        self.pid = self.pid.filter(|pid| pids.contains(pid)).or_else(|| pids.iter().copied().find(is_waiting));
        self.pid = self.pid.or_else(|| self.find_by_intake(pids, consumed?));
    }

    /// For a server that is busy, or whose way of waiting does not show what for.
    fn find_by_intake(&mut self, pids: &[Pid], consumed: u64) -> Option<Pid> {
        let counts = || pids.iter().filter_map(|pid| Some((*pid, procs::intake(*pid)?))).collect();
        let (before, then) = self.counts.get_or_insert_with(|| (counts(), consumed));
        let due = (consumed > *then).then(|| procs::intake_of((consumed - *then) as usize))?;
        let has_read = |pid: &Pid| Some(procs::intake(*pid)? >= before.get(pid)? + due);
        pids.iter().copied().find(|pid| has_read(pid) == Some(true))
    }
}

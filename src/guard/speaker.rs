//! Finds the server proper, below any launchers and above its own helpers: the highest process that reads stdin.

use crate::sys::activity::{self, ChannelId};
use crate::sys::tree::Member;
use crate::sys::{Pid, procs};
use std::collections::HashMap;

/// Each look reads a file for every process, so a search that keeps failing is left until a signal needs it.
const MOST_LOOKS: usize = 16;

#[derive(Default)]
pub struct Speaker {
    pub pid: Option<Pid>,
    channel: Option<ChannelId>,
    /// What each process had read at the first answer, and how much had been delivered.
    counts: Option<(HashMap<Pid, u64>, u64)>,
    looks: usize,
}

impl Speaker {
    pub fn reading(channel: Option<ChannelId>) -> Self {
        Self { channel, ..Self::default() }
    }

    pub fn is_worth_a_look(&self) -> bool {
        self.pid.is_none() && self.looks < MOST_LOOKS
    }

    /// Call it after an answer. `consumed` is how much the server has been given, if it has read all of that.
    pub fn look(&mut self, members: &[Member], consumed: Option<u64>) {
        self.looks += 1;
        let Some(consumed) = consumed else { return };
        match &self.counts {
            Some((before, then)) if consumed > *then => {
                let due = procs::intake_of((consumed - then) as usize);
                let has_read = |pid: &Pid| Some(procs::intake(*pid)? >= before.get(pid)? + due);
                self.pid = members.iter().map(|member| member.pid).find(|pid| has_read(pid) == Some(true));
            }
            Some(_) => {}
            None => {
                let counts = members.iter().filter_map(|member| Some((member.pid, procs::intake(member.pid)?)));
                self.counts = Some((counts.collect(), consumed));
            }
        }
    }

    /// The last try, before a signal has to go somewhere.
    pub fn settle(&mut self, members: &[Member], consumed: Option<u64>) {
        if self.pid.is_none() && self.counts.is_some() {
            self.look(members, consumed);
        }
        if let (None, Some(channel)) = (self.pid, self.channel) {
            self.pid = members.iter().map(|member| member.pid).find(|pid| activity::awaits_input_from(*pid, channel));
        }
    }
}

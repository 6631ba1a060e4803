//! A server's processes, which are those in the keeper's job.

use crate::model::SignalName;
use crate::sys::activity::ChannelId;
use crate::sys::guard::Relative;
use crate::sys::tree::{Member, Reaped, TreeControl};
use crate::sys::windows::job::Job;
use crate::sys::windows::{Pid, console, procs};

pub struct Family(pub(super) Job);

impl Family {
    /// Only a job tells a family, and a process that runs already has children outside any new one.
    pub fn of(_: &[Pid]) -> Option<Self> {
        None
    }

    /// The keeper's pid stands for the console that it shares with the server.
    pub fn first_sessions(&self) -> Vec<Pid> {
        vec![procs::own_pid()]
    }

    /// Those that are alive now, parents first.
    pub fn look(&mut self) -> Vec<Relative> {
        while matches!(self.0.reap(), Reaped::Child(..)) {}
        let (members, attached) = (self.0.members(), console::attached());
        let session_of = |member: &Member| if attached.contains(&member.pid) { procs::own_pid() } else { member.pid };
        members.into_iter().map(|member| Relative { session: session_of(&member), member }).collect()
    }

    /// Says whether it was sent.
    pub fn signal(&self, pid: Pid, signal: SignalName) -> bool {
        self.0.signal_descendant(pid, signal).is_ok()
    }
}

/// Only Linux tells.
pub fn inputs_of(_: Pid) -> Vec<ChannelId> {
    Vec::new()
}

/// Only Linux tells.
pub fn takes_clients(_: Pid) -> bool {
    false
}

//! The interface to all of this user's processes, which are no descendants of ours. Looking disturbs none of them.

use super::Pid;
use super::activity::ChannelId;
use std::path::PathBuf;
use std::time::Duration;

pub use super::platform::census::{has_lost_its_writer, processes, variables};

#[derive(Clone, Debug)]
pub struct UserProcess {
    pub pid: Pid,
    pub parent: Pid,
    /// In the system's own unit. With the pid it names one process for good.
    pub started: u64,
    pub age: Duration,
    pub resident_bytes: u64,
    /// Never empty.
    pub command: Vec<String>,
    /// Only Linux tells this and the next two.
    pub cwd: Option<PathBuf>,
    /// Set if it is an unnamed pipe or a socket.
    pub stdin: Option<ChannelId>,
    pub stdout: Option<ChannelId>,
}

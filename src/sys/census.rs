//! The interface to all of this user's processes, which are no descendants of ours. Looking disturbs none of them.

use super::Pid;
use super::activity::ChannelId;
use std::path::PathBuf;
use std::time::Duration;

pub use super::platform::census::{has_lost_its_writer, is_guarded, processes, variables};
#[cfg(target_os = "linux")]
pub use super::platform::stdout_watch::StdoutWatch;

/// Only Linux shows that a server is abandoned, so no other system has one to watch.
#[cfg(not(target_os = "linux"))]
pub struct StdoutWatch;

#[cfg(not(target_os = "linux"))]
impl StdoutWatch {
    pub fn new() -> Self {
        Self
    }

    pub fn sees_a_write(&self, _: Pid, wait: impl FnOnce()) -> bool {
        wait();
        false
    }
}

#[derive(Clone, Debug)]
pub struct UserProcess {
    pub pid: Pid,
    pub parent: Pid,
    pub session: Pid,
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

//! What the system tells about its processes. Each system's file has the same functions.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;

use super::Pid;
use procfs_core::FromRead;
use procfs_core::process::FDTarget;

/// A process that is alive, and not a zombie.
#[derive(Clone, Copy, Debug)]
pub struct LiveProcess {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    /// In the system's own unit. With the pid it names one process for good.
    pub started: u64,
}

pub fn numbered_entries(folder: &str) -> Vec<i32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Parses a file of `/proc`, or gives `None` if the process has gone or the system has no such file.
pub fn parse<T: FromRead>(path: String) -> Option<T> {
    T::from_file(path).ok()
}

/// What one of a process's descriptors refers to.
pub fn descriptor_target(pid: Pid, fd: i32) -> Option<FDTarget> {
    std::fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?.to_str()?.parse().ok()
}

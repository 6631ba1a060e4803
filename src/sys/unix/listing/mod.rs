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

/// A process that is alive, and not a zombie.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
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

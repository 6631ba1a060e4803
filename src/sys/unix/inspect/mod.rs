//! Looks inside a process through `/proc`, without disturbing it. Where there is no `/proc`, nothing is found.

#[cfg(target_os = "linux")]
mod descriptors;
mod syscall;

use super::Pid;
use super::listing::numbered_entries;
use crate::sys::activity::{Activity, ThreadActivity};
use std::fs;

const MOST_THREADS: usize = 500;

/// The main thread comes first.
pub fn threads(pid: Pid) -> Vec<ThreadActivity> {
    let mut ids = numbered_entries(&format!("/proc/{pid}/task"));
    ids.sort_by_key(|id| (*id != pid, *id));
    let thread = |id| {
        let read = |file| fs::read_to_string(format!("/proc/{pid}/task/{id}/{file}")).ok();
        let activity = read("syscall").map_or(Activity::Unknown, |line| syscall::activity(pid, &line));
        Some(ThreadActivity { id, name: read("comm")?.trim_end().into(), activity })
    };
    ids.into_iter().take(MOST_THREADS).filter_map(thread).collect()
}

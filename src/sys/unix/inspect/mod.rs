//! Looks inside a process through `/proc`, without disturbing it. Where there is no `/proc`, nothing is found.

mod descriptors;
mod program;
mod sockets;
mod syscall;

pub use descriptors::{can_write_to, stdin_of};
pub use program::program;
pub use sockets::sockets;

use super::Pid;
use super::listing::numbered_entries;
use super::signal_numbers::number_of;
use crate::model::SignalName;
use crate::sys::activity::{Activity, IoCounts, ThreadActivity};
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

pub fn io_counts(pid: Pid) -> IoCounts {
    let io = fs::read_to_string(format!("/proc/{pid}/io")).unwrap_or_default();
    let count = |name| field(&io, name).and_then(|count| count.parse().ok()).unwrap_or(0);
    IoCounts {
        reads: count("syscr:"),
        bytes_read: count("rchar:"),
        writes: count("syscw:"),
        bytes_written: count("wchar:"),
    }
}

pub fn catches(pid: Pid, signal: SignalName) -> bool {
    is_in_mask(pid, "SigCgt:", signal)
}

pub fn ignores(pid: Pid, signal: SignalName) -> bool {
    is_in_mask(pid, "SigIgn:", signal)
}

fn is_in_mask(pid: Pid, name: &str, signal: SignalName) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let mask = field(&status, name).and_then(|mask| u64::from_str_radix(mask, 16).ok());
    mask.is_some_and(|mask| mask >> (number_of(signal) - 1) & 1 == 1)
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

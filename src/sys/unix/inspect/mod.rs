//! Looks inside a process through `/proc`, without disturbing it. Where there is no `/proc`, nothing is found.

mod descriptors;
mod program;
mod sockets;
mod syscall;

pub use descriptors::{can_write_to, channel, stdin_of};
pub use program::{invocation, program};
pub use sockets::{sees_no_address_or_lock, sockets};

use super::Pid;
use super::listing::{numbered_entries, parse};
use super::signal_numbers::number_of;
use crate::model::SignalName;
use crate::sys::activity::{Activity, IoCounts, ThreadActivity};
use procfs_core::process::{Io, Status};
use std::fs;

const MOST_THREADS: usize = 500;

/// The main thread comes first.
pub fn threads(pid: Pid) -> Vec<ThreadActivity> {
    let mut ids = numbered_entries(&format!("/proc/{pid}/task"));
    ids.sort_by_key(|id| (*id != pid, *id));
    let thread = |id| {
        let name = fs::read_to_string(format!("/proc/{pid}/task/{id}/comm")).ok()?.trim_end().into();
        let call = parse(format!("/proc/{pid}/task/{id}/syscall"));
        Some(ThreadActivity { id, name, activity: call.map_or(Activity::Unknown, |call| syscall::activity(pid, call)) })
    };
    ids.into_iter().take(MOST_THREADS).filter_map(thread).collect()
}

pub fn descriptor_count(pid: Pid) -> usize {
    numbered_entries(&format!("/proc/{pid}/fd")).len()
}

pub fn io_counts(pid: Pid) -> IoCounts {
    let counts = |io: Io| IoCounts { reads: io.syscr, bytes_read: io.rchar, writes: io.syscw, bytes_written: io.wchar };
    parse(format!("/proc/{pid}/io")).map(counts).unwrap_or_default()
}

pub fn catches(pid: Pid, signal: SignalName) -> bool {
    is_in_mask(pid, |status| status.sigcgt, signal)
}

pub fn ignores(pid: Pid, signal: SignalName) -> bool {
    is_in_mask(pid, |status| status.sigign, signal)
}

fn is_in_mask(pid: Pid, mask: fn(Status) -> u64, signal: SignalName) -> bool {
    parse(format!("/proc/{pid}/status")).is_some_and(|status| mask(status) >> (number_of(signal) - 1) & 1 == 1)
}

//! Looks at the processes below this one.

use super::{Pid, listing, tracker};
use crate::model::{Process, SignalName};
use crate::sys::tree::Member;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use std::time::Duration;

/// A launcher that is late in going to sleep leaves its CPU once. A server does for each request.
const SWITCHES_OF_A_READER: u64 = 3;

pub fn own_pid() -> Pid {
    std::process::id() as Pid
}

/// Only Linux counts more than one.
pub fn own_thread_count() -> usize {
    listing::threads(own_pid()).len()
}

/// The CPU time of all the children that this process has waited for.
pub(super) fn reaped_time() -> Duration {
    let time = |time: TimeVal| Duration::from_micros(time.num_microseconds().max(0) as u64);
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN);
    usage.map(|usage| time(usage.user_time()) + time(usage.system_time())).unwrap_or_default()
}

pub fn user_id() -> u32 {
    // SAFETY: `getuid` touches no memory and cannot fail.
    unsafe { libc::getuid() }
}

/// Only for a single-threaded process. It includes the orphans that this process has, or would have, adopted.
pub(super) fn own_children() -> Vec<Pid> {
    #[cfg(target_os = "linux")]
    if super::backend::adopts_orphans() {
        return listing::own_children();
    }
    tracker::with(|tracker| tracker.tops()).unwrap_or_default()
}

/// Every descendant of this process, parents first. A snapshot: it races with fork and exit.
pub(super) fn tree() -> Vec<Member> {
    #[cfg(target_os = "linux")]
    if super::backend::adopts_orphans() {
        return listing::own_descendants();
    }
    let member = |entry: &listing::LiveProcess| Member {
        pid: entry.pid,
        parent: entry.parent,
        threads: listing::threads(entry.pid),
    };
    tracker::with(|tracker| tracker.look().iter().map(member).collect()).unwrap_or_default()
}

pub(super) fn group_of(pid: Pid) -> Option<Pid> {
    nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid))).ok().map(nix::unistd::Pid::as_raw)
}

pub(super) fn session_of(pid: Pid) -> Option<Pid> {
    nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(pid))).ok().map(nix::unistd::Pid::as_raw)
}

pub fn describe(pid: Pid) -> Process {
    let command = String::from_utf8_lossy(&listing::arguments(pid)).replace('\0', " ").trim().to_owned();
    let program = command.split_whitespace().next().and_then(|path| path.rsplit('/').next());
    let name = program.map(String::from).or_else(|| listing::short_name(pid));
    Process { pid, name: name.map_or("unknown".into(), |name| name.trim().to_owned()), command }
}

/// Whether it can only be the launcher of a server. Any program here may be a server, even a shell.
pub fn is_never_a_server(_: Pid) -> bool {
    false
}

/// A count that grows as the process reads: its bytes, or where those are not told, its context switches.
pub fn intake(pid: Pid) -> Option<u64> {
    #[cfg(target_os = "linux")]
    if !super::backend::chosen().portable {
        return listing::bytes_read(pid);
    }
    listing::context_switches(pid)
}

/// The least that [`intake`] grows by in reading several messages of this total size, one at a time.
pub fn intake_of(bytes: usize) -> u64 {
    if super::backend::chosen().portable { SWITCHES_OF_A_READER } else { bytes as u64 }
}

/// Whether a signal was sent to the process and not taken yet. Only Linux tells.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn has_pending(pid: Pid, signal: SignalName) -> bool {
    #[cfg(target_os = "linux")]
    if let Some(pending) = listing::pending_signals(pid) {
        return pending >> (super::signal_numbers::number_of(signal) - 1) & 1 == 1;
    }
    false
}

/// Only Linux tells.
pub fn has_a_file_as_stderr(pid: Pid) -> bool {
    std::fs::read_link(format!("/proc/{pid}/fd/2")).is_ok_and(|target| target.is_absolute())
}

pub fn resident_bytes(pid: Pid) -> u64 {
    listing::resident_bytes(pid)
}

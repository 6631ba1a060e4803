//! Looks at the processes below this one.

use super::Pid;
use super::handles::check;
use super::process::Process;
use crate::model::{self, SignalName};
use std::path::PathBuf;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{GetProcessIoCounters, IO_COUNTERS};

pub fn own_pid() -> Pid {
    std::process::id() as Pid
}

/// Only Linux counts more than one.
pub fn own_thread_count() -> usize {
    1
}

/// It only keeps users' temporary files apart, and here each user has a folder for them.
pub fn user_id() -> u32 {
    0
}

pub fn describe(pid: Pid) -> model::Process {
    let process = Process::open(pid, 0).ok();
    let name = process.as_ref().and_then(Process::name).unwrap_or("unknown".into());
    model::Process { pid, name, command: process.and_then(|it| it.command_line()).unwrap_or_default().trim().into() }
}

/// Whether it can only be the launcher of a server. `cmd.exe` stays as the parent of whatever a `.cmd` file runs.
pub fn is_never_a_server(pid: Pid) -> bool {
    Process::open(pid, 0).is_ok_and(|process| process.name().is_some_and(|name| name == "cmd"))
}

/// The executable's real path, and one by which to open it.
pub fn executable(pid: Pid) -> Option<(PathBuf, PathBuf)> {
    Process::open(pid, 0).ok()?.executable().map(|path| (path.clone(), path))
}

/// How many bytes the process has read.
pub fn intake(pid: Pid) -> Option<u64> {
    let (process, mut counts) = (Process::open(pid, 0).ok()?, IO_COUNTERS::default());
    // SAFETY: `counts` outlives the call.
    check(unsafe { GetProcessIoCounters(process.raw(), &mut counts) }).ok().map(|()| counts.ReadTransferCount)
}

/// The least that [`intake`] grows by in reading several messages of this total size.
pub fn intake_of(bytes: usize) -> u64 {
    bytes as u64
}

/// Each Ctrl-C gets a thread of its own, so none waits for another.
pub fn has_pending(_: Pid, _: SignalName) -> bool {
    false
}

/// Only Linux tells.
pub fn has_a_file_as_stderr(_: Pid) -> bool {
    false
}

pub fn resident_bytes(pid: Pid) -> u64 {
    let mut counts = PROCESS_MEMORY_COUNTERS::default();
    if let Ok(process) = Process::open(pid, 0) {
        // SAFETY: the size is that of `counts`, which the call leaves alone if it fails.
        unsafe { K32GetProcessMemoryInfo(process.raw(), &mut counts, size_of_val(&counts) as u32) };
    }
    counts.WorkingSetSize as u64
}

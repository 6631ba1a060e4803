//! Forks a worker and outlives it, because a server can stop or kill its own parent, and nobody would sweep.

use super::reaper::Reaper;
use crate::sys::private_copy::{self, CopyId};
use crate::sys::tree::{TreeControl, WorkerEnd};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Only for a single-threaded process, which `supervisor` has made a reaper.
pub fn run_worker(
    supervisor: &Reaper,
    copy: Option<CopyId>,
    worker: impl FnOnce(io::Result<&Reaper>) -> WorkerEnd,
) -> io::Result<WorkerEnd> {
    // SAFETY: the caller is single-threaded, so the child may do anything.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        let run = || match copy.map_or(Ok(()), private_copy::join).and_then(|()| Reaper::install()) {
            Ok(reaper) => worker(Ok(&reaper)),
            Err(error) => worker(Err(error)),
        };
        // The child must never return into the supervisor's code.
        std::process::exit(catch_unwind(AssertUnwindSafe(run)).unwrap_or(WorkerEnd::Panicked) as i32)
    };
    let end = loop {
        match waitpid(child, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => kill(child, Signal::SIGCONT)?,
            Err(nix::Error::EINTR) => {}
            // A worker that reported its trial has swept, or has said that it could not.
            Ok(WaitStatus::Exited(_, code)) if code == WorkerEnd::Finished as i32 => return Ok(WorkerEnd::Finished),
            Ok(WaitStatus::Exited(_, code)) if code == WorkerEnd::Retired as i32 => return Ok(WorkerEnd::Retired),
            Ok(WaitStatus::Exited(..)) => break WorkerEnd::Panicked,
            _ => break WorkerEnd::Killed,
        }
    };
    super::tracker::with(|tracker| tracker.session = child.as_raw());
    supervisor.sweep().map(|()| end)
}

//! Forks a warden and outlives it, because a server can stop or kill its own parent, and nobody would sweep.

use super::reaper::Reaper;
use crate::sys::tree::{TreeControl, WardenEnd};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Only for a single-threaded process, which `guardian` has made a reaper.
pub fn run_warden(guardian: &Reaper, warden: impl FnOnce(io::Result<&Reaper>) -> WardenEnd) -> io::Result<WardenEnd> {
    // SAFETY: the caller is single-threaded, so the child may do anything.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        let run = || match Reaper::install() {
            Ok(reaper) => warden(Ok(&reaper)),
            Err(error) => warden(Err(error)),
        };
        // The child must never return into the guardian's code.
        std::process::exit(catch_unwind(AssertUnwindSafe(run)).unwrap_or(WardenEnd::Panicked) as i32)
    };
    let end = loop {
        match waitpid(child, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => kill(child, Signal::SIGCONT)?,
            Err(nix::Error::EINTR) => {}
            // A warden that reported its trial has swept, or has said that it could not.
            Ok(WaitStatus::Exited(_, code)) if code == WardenEnd::Finished as i32 => return Ok(WardenEnd::Finished),
            Ok(WaitStatus::Exited(_, code)) if code == WardenEnd::Retired as i32 => return Ok(WardenEnd::Retired),
            Ok(WaitStatus::Exited(..)) => break WardenEnd::Panicked,
            _ => break WardenEnd::Killed,
        }
    };
    super::tracker::with(|tracker| tracker.session = child.as_raw());
    guardian.sweep().map(|()| end)
}

//! A parent for the warden, because a server can stop or kill its own parent, and nobody would sweep.

use super::reaper::Reaper;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use std::io;

pub enum Role {
    /// The new process, which is to run the trial.
    Warden,
    /// The old one, once the warden and all below it have gone.
    Guardian { warden_was_killed: bool },
}

/// Only for a single-threaded process, which `reaper` has made a guardian.
pub fn fork_a_warden(reaper: &Reaper) -> io::Result<Role> {
    // SAFETY: the caller is single-threaded, so the child may do anything.
    let ForkResult::Parent { child } = unsafe { fork() }? else { return Ok(Role::Warden) };
    let warden_was_killed = loop {
        match waitpid(child, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => kill(child, Signal::SIGCONT)?,
            Err(nix::Error::EINTR) => {}
            status => break !matches!(status, Ok(WaitStatus::Exited(..))),
        }
    };
    // A warden that exits by itself has swept, and has reported it if that failed.
    if warden_was_killed {
        super::tracker::with(|tracker| tracker.session = child.as_raw());
        reaper.sweep()?;
    }
    Ok(Role::Guardian { warden_was_killed })
}

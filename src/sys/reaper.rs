//! Makes this process the one that inherits, signals, reaps and finally sweeps a process tree.

use super::signal_numbers::{name_of, number_of};
use super::signals::Signals;
use super::tracker::{self, Tracker};
use super::{Pid, backend, procs};
use crate::model::{SignalName, Status, Target};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

/// A process in uninterruptible sleep, or one of another user, can outlast SIGKILL.
const SWEEP_LIMIT: Duration = Duration::from_secs(10);

#[cfg(target_os = "linux")]
const EVERY_KIND_OF_CHILD: i32 = libc::__WALL;
#[cfg(not(target_os = "linux"))]
const EVERY_KIND_OF_CHILD: i32 = 0;

/// It sweeps during a panic, so that a bug of ours leaves nothing behind either.
pub struct Reaper {
    signals: Signals,
}

pub enum Reaped {
    Child(Pid, Status),
    OthersAlive,
    NoneLeft,
}

impl Reaper {
    pub fn install() -> io::Result<Self> {
        // A session of our own keeps the terminal's Ctrl-C away from the trial.
        nix::unistd::setsid()?;
        #[cfg(target_os = "linux")]
        {
            nix::sys::prctl::set_child_subreaper(backend::adopts_orphans())?;
            nix::sys::prctl::set_name(c"halfclose")?;
        }
        if !backend::adopts_orphans() {
            tracker::install()?;
        }
        Ok(Self { signals: Signals::watch()? })
    }

    /// Readable when a child has changed state or we were asked to stop.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.signals.fd()
    }

    /// Consumes the waiting signals, and says whether one of them asks us to stop.
    pub fn take_stop_request(&self) -> io::Result<bool> {
        let mut stop = false;
        while let Some(number) = self.signals.take()? {
            stop |= number != libc::SIGCHLD;
        }
        Ok(stop)
    }

    pub fn reap(&self) -> Reaped {
        let mut status = 0;
        // SAFETY: `status` outlives the call. nix's wrapper loses deaths by real-time signals.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | EVERY_KIND_OF_CHILD) } {
            0 => Reaped::OthersAlive,
            // Only ECHILD proves that nothing is left: a walk through /proc races with fork.
            -1 if nix::Error::last() == nix::Error::ECHILD => {
                tracker::with(Tracker::notice_exits).unwrap_or(Reaped::NoneLeft)
            }
            -1 => Reaped::OthersAlive,
            pid => Reaped::Child(pid, decode(status)),
        }
    }

    /// `pid` must not have been reaped yet: only then can it not belong to a stranger.
    pub fn signal(&self, pid: Pid, target: Target, signal: SignalName) {
        // Without adoption, someone else may have reaped it.
        if tracker::with(|tracker| tracker.owns(pid, target)).unwrap_or(true) {
            send(pid, target, signal);
        }
    }

    /// Kills children until none is left. Each round adopts the next generation.
    pub fn sweep(&self) -> io::Result<()> {
        let began = Instant::now();
        loop {
            match self.reap() {
                Reaped::NoneLeft => return Ok(()),
                Reaped::Child(..) => continue,
                Reaped::OthersAlive => {}
            }
            let killed = tracker::with(Tracker::kill_all).unwrap_or_else(kill_own_children);
            if began.elapsed() > SWEEP_LIMIT {
                return Err(io::Error::other(format!("processes {killed:?} could not be killed")));
            }
            super::wait::for_any([Some(super::wait::Interest::Read(self.fd()))], Duration::from_millis(1))?;
            self.take_stop_request()?;
        }
    }
}

fn kill_own_children() -> Vec<Pid> {
    let children = procs::own_children();
    children.iter().for_each(|&child| send(child, Target::Pid, SignalName::Kill));
    children
}

pub(super) fn send(pid: Pid, target: Target, signal: SignalName) {
    assert!(pid > 1, "only a process of the trial may be signalled");
    // SAFETY: `kill` touches no memory. It fails only if the process has gone or changed user.
    unsafe { libc::kill(if target == Target::Group { -pid } else { pid }, number_of(signal)) };
}

pub(super) fn decode(status: i32) -> Status {
    if libc::WIFSIGNALED(status) {
        Status::Signal(name_of(libc::WTERMSIG(status)))
    } else {
        Status::Code(libc::WEXITSTATUS(status))
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.sweep();
        }
    }
}

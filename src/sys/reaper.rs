//! Makes this process the one that inherits, signals, reaps and finally sweeps a process tree.

use super::{Pid, procs};
use crate::model::{Status, Target};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// A process in uninterruptible sleep, or one of another user, can outlast SIGKILL.
const SWEEP_LIMIT: Duration = Duration::from_secs(10);

pub const KILL: i32 = libc::SIGKILL;
pub const TERMINATE: i32 = libc::SIGTERM;
pub const STOP: i32 = libc::SIGSTOP;
pub const CONTINUE: i32 = libc::SIGCONT;

/// It sweeps during a panic, so that a bug of ours leaves nothing behind either.
pub struct Reaper {
    signals: SignalFd,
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
        nix::sys::prctl::set_child_subreaper(true)?;
        nix::sys::prctl::set_name(c"halfclose")?;
        // SAFETY: the default action needs no handler. An inherited "ignore" would discard statuses.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let watched = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
        // Servers tell their parent things with SIGUSR1 and the like; none of that may end us.
        SigSet::all().thread_block()?;
        Ok(Self { signals: SignalFd::with_flags(&watched, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)? })
    }

    /// Readable when a child has changed state or we were asked to stop.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.signals.as_fd()
    }

    /// Consumes the waiting signals, and says whether one of them asks us to stop.
    pub fn take_stop_request(&self) -> io::Result<bool> {
        let mut stop = false;
        while let Some(info) = self.signals.read_signal()? {
            stop |= info.ssi_signo != libc::SIGCHLD as u32;
        }
        Ok(stop)
    }

    pub fn reap(&self) -> Reaped {
        let mut status = 0;
        // SAFETY: `status` outlives the call. nix's wrapper loses deaths by real-time signals.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) } {
            0 => Reaped::OthersAlive,
            // Only ECHILD proves that nothing is left: a walk through /proc races with fork.
            -1 if nix::Error::last() == nix::Error::ECHILD => Reaped::NoneLeft,
            -1 => Reaped::OthersAlive,
            pid if libc::WIFSIGNALED(status) => Reaped::Child(pid, Status::Signal(libc::WTERMSIG(status))),
            pid => Reaped::Child(pid, Status::Code(libc::WEXITSTATUS(status))),
        }
    }

    /// `pid` must not have been reaped yet: only then can it not belong to a stranger.
    pub fn signal(&self, pid: Pid, target: Target, number: i32) {
        assert!(pid > 1, "only a process of the trial may be signalled");
        // SAFETY: `kill` touches no memory. It fails only if the process has gone or changed user.
        unsafe { libc::kill(if target == Target::Group { -pid } else { pid }, number) };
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
            let children = procs::own_children();
            if began.elapsed() > SWEEP_LIMIT {
                return Err(io::Error::other(format!("processes {children:?} could not be killed")));
            }
            children.iter().for_each(|&child| self.signal(child, Target::Pid, KILL));
            super::wait::for_any([Some(super::wait::Interest::Read(self.fd()))], Duration::from_millis(1))?;
            self.take_stop_request()?;
        }
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.sweep();
        }
    }
}

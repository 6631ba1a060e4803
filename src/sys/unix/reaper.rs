//! Makes this process the one that inherits, signals, reaps and finally sweeps a process tree.

use super::signal_numbers::{name_of, number_of};
use super::signals::Signals;
use super::tracker::{self, Tracker};
use super::{ChildEnd, Pid, Waitable, backend, lineage, procs, spawn, supervisor, wait};
use crate::model::{SignalName, Status, Target};
use crate::sys::private_copy::CopyId;
use crate::sys::tree::{Member, Reaped, Spawned, TreeControl, Wakeup, WorkerEnd};
use std::io;
use std::os::fd::AsFd;
use std::process::Command;
use std::time::{Duration, Instant};

/// A process in uninterruptible sleep, or one of another user, can outlast SIGKILL.
const SWEEP_LIMIT: Duration = Duration::from_secs(10);

#[cfg(target_os = "linux")]
const EVERY_KIND_OF_CHILD: i32 = libc::__WALL;
#[cfg(not(target_os = "linux"))]
const EVERY_KIND_OF_CHILD: i32 = 0;

/// It sweeps during a panic, so that a bug of ours leaves nothing behind either.
pub struct Reaper {
    pub(super) signals: Signals,
}

impl TreeControl for Reaper {
    fn install() -> io::Result<Self> {
        // A session of our own keeps the terminal's Ctrl-C away from the trial.
        nix::unistd::setsid()?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_name(c"halfclose")?;
        spawn::mark_stray_descriptors();
        Self::with(Signals::watch()?)
    }

    fn run_worker(
        &self,
        copy: Option<CopyId>,
        worker: impl FnOnce(io::Result<&Self>) -> WorkerEnd,
    ) -> io::Result<WorkerEnd> {
        supervisor::run_worker(self, copy, worker)
    }

    fn spawn(
        &self,
        command: impl FnOnce(Pid) -> Command,
        stdio: [ChildEnd; 3],
        with_host: bool,
    ) -> io::Result<Spawned> {
        spawn::spawn(command, stdio, with_host)
    }

    fn members(&self) -> Vec<Member> {
        procs::tree()
    }

    fn reaped_time(&self) -> Duration {
        procs::reaped_time()
    }

    fn reap(&self) -> Reaped {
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

    fn signal(&self, pid: Pid, target: Target, signal: SignalName) {
        // Without adoption, someone else may have reaped it.
        if tracker::with(|tracker| tracker.owns(pid, target)).unwrap_or(true) {
            send(pid, target, signal);
        }
    }

    fn signal_descendant(&self, pid: Pid, signal: SignalName) -> io::Result<()> {
        lineage::signal_descendant(pid, signal)
    }

    fn set_frozen(&self, leader: Pid, frozen: bool) {
        self.signal(leader, Target::Group, if frozen { SignalName::Stop } else { SignalName::Cont });
    }

    fn has_group(&self, leader: Pid) -> bool {
        procs::own_children().into_iter().any(|child| procs::group_of(child) == Some(leader))
    }

    fn kill_roots(&self, doomed: impl Fn(Pid) -> bool) -> bool {
        let mut roots = procs::own_children();
        roots.retain(|root| doomed(*root));
        roots.iter().for_each(|root| self.signal(*root, Target::Pid, SignalName::Kill));
        !roots.is_empty()
    }

    /// Each round kills this process's own children, and so adopts the next generation.
    fn sweep(&self) -> io::Result<()> {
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
            self.wait(&[], false, Duration::from_millis(1))?;
        }
    }

    fn wait(&self, streams: &[Option<Waitable>], lifeline: bool, timeout: Duration) -> io::Result<Wakeup> {
        let stdin = io::stdin();
        let own = [lifeline.then(|| Waitable::read(stdin.as_fd())), Some(Waitable::read(self.signals.fd()))];
        Ok(match wait::for_any(&[&own, streams].concat(), timeout)?[..] {
            [true, ..] => Wakeup::Lifeline,
            [_, true, ..] if self.take_stop_request()? => Wakeup::StopRequest,
            _ => Wakeup::Other,
        })
    }
}

impl Reaper {
    /// Takes charge of this process's descendants, and changes nothing else about it.
    pub(super) fn with(signals: Signals) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(backend::adopts_orphans())?;
        if !backend::adopts_orphans() {
            tracker::install()?;
        }
        Ok(Self { signals })
    }

    /// Consumes the waiting signals, and says whether one of them asks us to stop.
    fn take_stop_request(&self) -> io::Result<bool> {
        let mut stop = false;
        while let Some(number) = self.signals.take()? {
            stop |= number != libc::SIGCHLD;
        }
        Ok(stop)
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

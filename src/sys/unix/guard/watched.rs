//! Notices the death of a process that is no child of ours: the guard's starter, or the server's leader.

use crate::model::SignalName;
use crate::sys::unix::listing::{self, LiveProcess};
use crate::sys::unix::signal_numbers::number_of;
use crate::sys::unix::{Pid, Waitable, backend, procs};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

pub(super) struct Watched {
    entry: LiveProcess,
    /// It names the process itself, and not its pid.
    handle: Option<OwnedFd>,
}

impl Watched {
    pub fn of(entry: LiveProcess) -> Self {
        #[cfg(target_os = "linux")]
        let handle = crate::sys::unix::lineage::open_pidfd(entry.pid).filter(|_| still_alive(&entry).is_some());
        #[cfg(not(target_os = "linux"))]
        let handle = None;
        Self { entry, handle }
    }

    /// Says whether it was sent: the process may have exited by now, or be another user's.
    pub fn signal(&self, signal: SignalName) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(handle) = &self.handle {
            return crate::sys::unix::lineage::signal_pidfd(handle, number_of(signal)).is_ok();
        }
        // Without a handle, the pid would have to pass to a stranger between these two calls.
        // SAFETY: `kill` touches no memory.
        still_alive(&self.entry).is_some() && unsafe { libc::kill(self.entry.pid, number_of(signal)) } == 0
    }

    fn is_dead(&self) -> bool {
        // A listing that fails for this process too has run out of something, and proves nothing.
        still_alive(&self.entry).is_none() && listing::entry(procs::own_pid()).is_some()
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        self.handle.as_ref().map(|handle| Waitable::read(handle.as_fd()))
    }
}

/// The start time tells it from a stranger that has been given the same pid.
pub(super) fn still_alive(known: &LiveProcess) -> Option<LiveProcess> {
    listing::entry(known.pid).filter(|now| now.started == known.started)
}

/// The process that made the guard's streams. It is the host, unless it has handed their other ends on.
pub struct Starter(Watched);

impl Starter {
    /// The nearest ancestor that is no launcher. Call it while this process still has its stdin and stdout.
    pub fn find() -> Option<Self> {
        let own = listing::entry(procs::own_pid())?;
        // A younger parent is a stranger that has been given the pid of the real one.
        let parent =
            |child: &LiveProcess| listing::entry(child.parent).filter(|parent| parent.started <= child.started);
        let entry = std::iter::successors(parent(&own), parent).find(|ancestor| !is_launcher(ancestor.pid))?;
        Some(Self(Watched::of(entry)))
    }

    pub fn is_dead(&self) -> bool {
        self.0.is_dead()
    }

    /// Ready once it has died. Without it, [`Self::is_dead`] has to be asked on a timer.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.0.waitable()
    }
}

/// A launcher hands on its own stdin or stdout, where a host makes new ones. The portable back end cannot tell.
fn is_launcher(pid: Pid) -> bool {
    let stream = |pid: Pid, fd| std::fs::metadata(format!("/proc/{pid}/fd/{fd}")).ok().map(|it| (it.dev(), it.ino()));
    let is_shared = |fd| stream(pid, fd).is_some_and(|theirs| Some(theirs) == stream(procs::own_pid(), fd));
    !backend::chosen().portable && (is_shared(0) || is_shared(1))
}

pub struct Leader(Watched);

impl Leader {
    pub(super) fn of(entry: LiveProcess) -> Self {
        Self(Watched::of(entry))
    }

    pub fn pid(&self) -> Pid {
        self.0.entry.pid
    }

    /// Ready once [`Self::is_dead`] is worth asking. Without it, that has to be asked on a timer.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.0.waitable()
    }

    pub fn is_dead(&mut self) -> bool {
        self.0.is_dead()
    }

    /// The host has had the leader's status from the kernel.
    pub fn report_its_status(&mut self) {}

    /// The host has no way to end the keeper.
    pub fn takes_the_keeper_with_it(&self) -> bool {
        false
    }
}

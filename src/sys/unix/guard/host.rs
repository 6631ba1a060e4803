//! Finds the host among this process's ancestors, and notices its death.

use crate::sys::unix::listing::{self, Entry};
use crate::sys::unix::{Pid, Waitable, backend, procs};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

pub struct Host {
    entry: Entry,
    /// It names the process itself, and not its pid.
    handle: Option<OwnedFd>,
}

impl Host {
    /// The nearest ancestor that is no launcher. Call it while this process still has its stdin and stdout.
    pub fn find() -> Option<Self> {
        let own = listing::entry(procs::own_pid())?;
        // A younger parent is a stranger that has been given the pid of the real one.
        let parent = |child: &Entry| listing::entry(child.parent).filter(|parent| parent.started <= child.started);
        let entry = std::iter::successors(parent(&own), parent).find(|ancestor| !is_launcher(ancestor.pid))?;
        #[cfg(target_os = "linux")]
        let handle = crate::sys::unix::lineage::open_pidfd(entry.pid).filter(|_| is_alive(&entry));
        #[cfg(not(target_os = "linux"))]
        let handle = None;
        Some(Self { entry, handle })
    }

    pub fn is_dead(&self) -> bool {
        // A listing that fails for this process too has run out of something, and proves nothing.
        !is_alive(&self.entry) && listing::entry(procs::own_pid()).is_some()
    }

    /// Ready once the host has died. Without it, [`Self::is_dead`] has to be asked on a timer.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.handle.as_ref().map(|handle| Waitable::read(handle.as_fd()))
    }
}

fn is_alive(known: &Entry) -> bool {
    listing::entry(known.pid).is_some_and(|now| now.started == known.started)
}

/// A launcher hands on its own stdin or stdout, where a host makes new ones. The portable back end cannot tell.
fn is_launcher(pid: Pid) -> bool {
    let stream = |pid: Pid, fd| std::fs::metadata(format!("/proc/{pid}/fd/{fd}")).ok().map(|it| (it.dev(), it.ino()));
    let is_shared = |fd| stream(pid, fd).is_some_and(|theirs| Some(theirs) == stream(procs::own_pid(), fd));
    !backend::chosen().portable && (is_shared(0) || is_shared(1))
}

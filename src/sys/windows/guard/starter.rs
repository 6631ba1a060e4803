//! Finds the guard's starter among this process's ancestors, and notices its death.

use crate::sys::windows::Waitable;
use crate::sys::windows::process::Process;

/// The process that made the guard's streams. It is the host, unless it has handed their other ends on.
pub struct Starter(Process);

impl Starter {
    /// The nearest ancestor that is no launcher: a launcher hands on its own stdin or stdout, where a host makes new
    /// ones. Call it while this process and the front still have theirs.
    pub fn find() -> Option<Self> {
        let mut ancestors = std::iter::successors(Process::own().ok(), Process::parent).skip(1);
        // One that has gone already may have been a launcher, and proves nothing.
        ancestors.find(|it| !it.shares_our(0) && !it.shares_our(1)).filter(|it| !it.has_ended()).map(Self)
    }

    pub fn is_dead(&self) -> bool {
        self.0.has_ended()
    }

    /// Ready once it has died.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        Some(Waitable::object(&self.0.handle))
    }
}

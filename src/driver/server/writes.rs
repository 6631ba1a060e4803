//! Tells for how long no process of a tree has written anything.
//!
//! The kernel counts each process's calls to write, whether to a file or a stream. So a server that only logs never
//! looks quiet, which costs time and no data. A change through a memory map is not counted.

use crate::driver::process_tree::ProcessTree;
use crate::sys::Pid;
use crate::sys::tree::TreeControl;
use std::time::Duration;

#[derive(Default)]
pub struct WriteWatch {
    /// The count of each living process at the last look. `None` if one of them could not be read.
    counts: Option<Vec<(Pid, u64)>>,
    /// In charged time.
    changed_at: Duration,
}

impl WriteWatch {
    /// Looks at a tree that has just been sampled. A process that comes or goes, or has no count, is taken to write.
    pub fn quiet_for(&mut self, tree: &ProcessTree<impl TreeControl>) -> Duration {
        let counts = tree.alive().map(|member| Some((member.pid, tree.control.write_calls(member.pid)?))).collect();
        if self.counts.is_none() || self.counts != counts {
            (self.counts, self.changed_at) = (counts, tree.clock.charged);
        }
        tree.clock.charged - self.changed_at
    }
}

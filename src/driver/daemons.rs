//! Keeps the excused daemons that a trial has spared, because other trials may be using them, and then ends them.
//!
//! A daemon on the user's real files gets the same time as any other process there: no SIGTERM until `signals_after`
//! has been charged since its trial ended, and as long again before SIGKILL.

use super::process_tree::ProcessTree;
use crate::model::SignalName;
use crate::sys::tree::TreeControl;
use std::io;
use std::time::Duration;

/// The portable back end is not woken when a daemon exits.
const POLL: Duration = Duration::from_secs(1);
/// The charged clock advances only if it is sampled often.
const SAMPLE_PERIOD: Duration = Duration::from_millis(100);

/// Returns once no process is left. `is_needed` waits for at most the given time, and says whether the run goes on.
pub fn keep<C: TreeControl>(
    tree: &mut ProcessTree<C>,
    signals_after: Option<Duration>,
    mut is_needed: impl FnMut(&ProcessTree<C>, Duration) -> bool,
) -> io::Result<()> {
    let Some(length) = signals_after else {
        while !tree.is_empty() && is_needed(tree, POLL) {
            tree.reap();
        }
        return tree.control.sweep();
    };
    tree.sample(true);
    let due = tree.clock.charged + length;
    while !tree.is_empty() && is_needed(tree, SAMPLE_PERIOD) {
        tree.reap();
        tree.sample(true);
    }
    await_the_exits(tree, due);
    // The last wait may have ended without a sample, and the time before SIGTERM must not count as time after it.
    tree.sample(true);
    tree.signal_all_but(&[], SignalName::Term);
    await_the_exits(tree, tree.clock.charged + length);
    tree.control.sweep()
}

/// Waits until the tree is empty or the charged time is `due`, unless it gets no CPU. No request to stop cuts it short.
fn await_the_exits(tree: &mut ProcessTree<impl TreeControl>, due: Duration) {
    let (began, before) = (tree.control.now(), tree.clock.charged);
    while !tree.is_empty()
        && tree.clock.charged < due
        && !super::clock::is_starved(
            due.saturating_sub(before),
            tree.control.now() - began,
            tree.clock.charged - before,
        )
    {
        let _ = tree.control.wait(&[], false, SAMPLE_PERIOD);
        tree.reap();
        tree.sample(true);
    }
}

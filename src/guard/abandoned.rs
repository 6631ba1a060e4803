//! Ends a server that no guard has started, by the guard's rules.

use super::ending::{Cause, Ending, Limits, Situation};
use super::processes::{Processes, Spared};
use super::speaker::Speaker;
use super::stopwatch::{Stopwatch, TICK};
use crate::sys::Pid;
use crate::sys::guard::Family;
use std::time::Duration;

/// A server whose stdin has ended, with its launchers and descendants. Each is known by its pid and its start time, so
/// a pid that passes to a stranger later on, as while a user thinks a question over, is safe.
pub struct Abandoned(Processes);

impl Abandoned {
    /// `others` are those of its processes that are not below the server: launchers, and orphans. `None` if all have
    /// gone, and on Windows.
    pub fn find(server: Pid, others: &[Pid]) -> Option<Self> {
        let pids = Vec::from_iter(others.iter().copied().filter(|pid| *pid != server).chain([server]));
        let spared = Spared { patterns: Vec::new(), detached: true };
        let mut processes = Processes::new(Family::of(&pids)?, spared, None, Speaker::known(server));
        processes.study(None);
        Some(Self(processes))
    }

    /// Waits for `patience`, in case the server is still saving. Then it gets SIGTERM, the others get theirs after half
    /// the grace, and SIGKILL follows after the other half. Returns as soon as none is left, and says whether none is.
    pub fn end(mut self, patience: Duration, grace: Duration) -> bool {
        let (mut ending, mut stopwatch) = (Ending::new(Limits { grace, hold: Duration::ZERO }), Stopwatch::new());
        // The ending starts so late that only the patience is left of its first grace.
        let head_start = grace.saturating_sub(patience);
        ending.add(Cause::Eof, Situation::default());
        ending.next(Situation::default());
        loop {
            self.0.look();
            stopwatch.advance(self.0.threads(), true);
            while let Some(action) = ending.next(Situation { now: head_start + stopwatch.now, ..Situation::default() })
            {
                self.0.take(action);
            }
            if self.0.is_clear() || ending.is_over() {
                return self.0.is_clear();
            }
            std::thread::sleep(TICK);
        }
    }
}

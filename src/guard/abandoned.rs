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
    /// `others` are those of its processes that are not below the server: launchers, and orphans. `kept` are spared with
    /// their children, even below it. `None` if all have gone, and on Windows.
    pub fn find(server: Pid, others: &[Pid], kept: &[Pid]) -> Option<Self> {
        let pids = Vec::from_iter(others.iter().copied().filter(|pid| *pid != server).chain([server]));
        let spared = Spared { patterns: Vec::new(), detached: true };
        let mut processes = Processes::new(Family::of(&pids)?, spared, None, Speaker::known(server), false);
        processes.excuse(kept);
        processes.study(None);
        Some(Self(processes))
    }

    /// Waits, in case the server is still saving, and says whether all have left by themselves.
    pub fn leaves_within(&mut self, patience: Duration) -> bool {
        self.watch(|_, now| now < patience)
    }

    /// The server gets SIGTERM now, the others get theirs after half the grace, and SIGKILL follows after the other
    /// half. Returns as soon as none is left, and says whether none is.
    pub fn end(mut self, grace: Duration) -> bool {
        let mut ending = Ending::new(Limits { grace, hold: Duration::ZERO });
        ending.add(Cause::Eof, Situation::default());
        ending.next(Situation::default());
        self.watch(|processes, now| {
            // The ending's first grace has passed already.
            while let Some(action) = ending.next(Situation { now: grace + now, ..Situation::default() }) {
                processes.take(action);
            }
            !ending.is_over()
        })
    }

    /// Gives `goes_on` the time at each tick, until it says no or no process is left. Says whether none is.
    fn watch(&mut self, mut goes_on: impl FnMut(&mut Processes, Duration) -> bool) -> bool {
        let mut stopwatch = Stopwatch::new();
        loop {
            self.0.look();
            stopwatch.advance(self.0.threads(), true);
            if !goes_on(&mut self.0, stopwatch.now) || self.0.is_clear() {
                return self.0.is_clear();
            }
            std::thread::sleep(TICK);
        }
    }
}

//! The time that counts against a server's grace.
//!
//! It is a check's charged time, so a wait for a CPU and a paused machine are free. It also stands still while the
//! host leaves output unread, because the server may then be waiting for the host.

use crate::driver::Clock;
use crate::sys::tree::Thread;
use std::time::{Duration, Instant};

/// How often it has to be read.
pub const TICK: Duration = Duration::from_millis(100);
/// Each tick counts for at least this fraction, so that even a starved or stopped server is ended.
const SLOWEST_PACE: u32 = 10;

pub struct Stopwatch {
    pub now: Duration,
    clock: Clock,
    read: Instant,
    was_running: bool,
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { now: Duration::ZERO, clock: Clock::default(), read: Instant::now(), was_running: false }
    }

    pub fn until_the_next_tick(&self) -> Duration {
        TICK.saturating_sub(self.read.elapsed())
    }

    /// The time since the last reading counts only if it was running at both.
    pub fn advance(&mut self, threads: impl IntoIterator<Item = Thread>, is_running: bool) {
        let (wall, before) = (std::mem::replace(&mut self.read, Instant::now()).elapsed(), self.clock.charged);
        self.clock.advance(wall, threads);
        if std::mem::replace(&mut self.was_running, is_running) && is_running {
            self.now += (self.clock.charged - before).max(wall.min(TICK) / SLOWEST_PACE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a gap adds for a server that sleeps.
    fn counted(gap: Duration, is_running: bool) -> Duration {
        let mut stopwatch = Stopwatch::new();
        stopwatch.advance([], true);
        stopwatch.read -= gap;
        stopwatch.advance([], is_running);
        stopwatch.now
    }

    #[test]
    fn a_paused_machine_and_a_host_that_does_not_read_cost_no_grace() {
        assert_eq!(counted(Duration::from_secs(5), true), TICK / SLOWEST_PACE);
        assert_eq!(counted(TICK, false), Duration::ZERO);
    }
}

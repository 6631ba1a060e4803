//! Charged time: what a server spent running or asleep, but never waiting for a CPU.

use crate::sys::Pid;
use crate::sys::tree::{State, Thread};
use std::collections::HashMap;
use std::time::Duration;

/// A longer gap between samples means that we were held up ourselves, as in a paused machine.
const LONGEST_TRUSTED_GAP: Duration = Duration::from_millis(300);
const LOAD_WINDOW: Duration = Duration::from_millis(500);

/// So much output between two samples can fill a pipe, and then the server waits for us.
const FLOOD_BYTES: usize = 32 * 1024;
/// A flood is charged as if read at 16 MB/s, so that one without end is a hang however slowly we read.
const TIME_PER_BYTE: Duration = Duration::from_nanos(60);

#[derive(Default)]
pub struct Clock {
    pub charged: Duration,
    /// The CPU time of all its processes.
    pub ran: Duration,
    /// For how long the server has been asleep, timers aside.
    pub quiet: Duration,
    /// Between two samples.
    pub longest_gap: Duration,
    /// Output that was read since the last sample.
    pub output_bytes: usize,
    threads: HashMap<Pid, Thread>,
    was_busy: bool,
    /// CPU time that was charged to threads which have since gone. It comes back in their reaper's sum.
    counted_already: Duration,
    /// Whether it used a CPU for most of the last whole window, if there was one.
    spun: Option<bool>,
    window_charged: Duration,
    window_ran: Duration,
}

impl Clock {
    /// Errs low. "Wall time minus waiting time" would not: the kernel books a wait only once it is
    /// over, and the waits of several threads overlap.
    pub fn advance(&mut self, interval: Duration, threads: impl IntoIterator<Item = Thread>) {
        let threads: HashMap<Pid, Thread> = threads.into_iter().map(|thread| (thread.id, thread)).collect();
        let grown = |time: fn(&Thread) -> Duration| -> Duration {
            let before = |id| self.threads.get(id).map(time).unwrap_or_default();
            threads.iter().map(|(id, thread)| time(thread).saturating_sub(before(id))).sum()
        };
        let (ran, waited) = (grown(|thread| thread.ran), grown(|thread| thread.waited));
        // Processes that live and die between two samples show only in what their parents have reaped.
        let reaped = grown(|thread| thread.reaped);
        let gone = self.threads.values().filter(|thread| !threads.contains_key(&thread.id));
        let counted = self.counted_already + gone.map(|thread| thread.ran + thread.reaped).sum();
        let ran = ran + reaped.saturating_sub(counted);
        self.counted_already = counted.saturating_sub(reaped);
        let flood = Some(std::mem::take(&mut self.output_bytes)).filter(|bytes| *bytes >= FLOOD_BYTES);
        let ran = ran.max(TIME_PER_BYTE.mul_f64(flood.unwrap_or(0) as f64)).min(interval);
        let busy =
            flood.is_some() || threads.values().any(|thread| matches!(thread.state, State::Busy | State::Stopped));
        let slept = !(busy || self.was_busy || interval > LONGEST_TRUSTED_GAP);
        let charge = if slept { ran.max(interval.saturating_sub(waited)) } else { ran };

        self.charged += charge;
        self.ran += ran;
        self.longest_gap = interval.max(self.longest_gap);
        self.quiet = match ran < interval / 10 {
            true if slept => self.quiet + charge,
            true => self.quiet,
            false => Duration::ZERO,
        };
        self.window_charged += charge;
        self.window_ran += ran;
        if self.window_charged >= LOAD_WINDOW {
            let spun = self.spins_in_this_window();
            self.forget_the_load();
            self.spun = Some(spun);
        }
        (self.threads, self.was_busy) = (threads, busy);
    }

    /// What it did before a fault says nothing of how it hangs.
    pub fn forget_the_load(&mut self) {
        (self.spun, self.window_ran, self.window_charged) = Default::default();
    }

    pub fn is_spinning(&self) -> bool {
        self.spun.unwrap_or_else(|| self.spins_in_this_window())
    }

    fn spins_in_this_window(&self) -> bool {
        self.window_ran > self.window_charged * 3 / 4
    }
}

/// Whether a wait for `limit` of charged time should give up on a server that gets next to no CPU. It has lasted for
/// `waited` on the wall clock, and `charged` of that was the server's. One that is only slowed down gets its verdict.
pub fn is_starved(limit: Duration, waited: Duration, charged: Duration) -> bool {
    waited > limit * 10 + Duration::from_secs(10) && charged < waited / 100
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thread(id: Pid, state: State, [ran, waited, reaped]: [u64; 3]) -> Thread {
        let [ran, waited, reaped] = [ran, waited, reaped].map(Duration::from_millis);
        Thread { id, state, ran, waited, reaped }
    }

    /// A hundred samples of one thread, which in each ran and waited for so many milliseconds.
    fn after(interval: u64, state: State, ran: u64, waited: u64) -> Clock {
        let (mut clock, ms) = (Clock::default(), Duration::from_millis);
        for sample in 1..=100 {
            clock.advance(ms(interval), [thread(7, state, [ran * sample, waited * sample, 0])]);
        }
        clock
    }

    #[test]
    fn sleep_and_cpu_time_are_charged_and_told_apart() {
        let (asleep, spinning) = (after(10, State::Asleep, 0, 0), after(10, State::Busy, 10, 0));
        assert_eq!((asleep.charged.as_millis(), asleep.quiet.as_millis(), asleep.is_spinning()), (1000, 1000, false));
        assert_eq!((spinning.charged.as_millis(), spinning.quiet.as_millis(), spinning.is_spinning()), (1000, 0, true));
    }

    #[test]
    fn waiting_for_a_cpu_is_free_whether_or_not_it_is_booked_yet() {
        assert_eq!(after(10, State::Busy, 0, 0).charged, Duration::ZERO);
        assert_eq!(after(10, State::Asleep, 1, 8).charged.as_millis(), 200);
    }

    #[test]
    fn a_flood_is_charged_by_its_size_and_not_by_how_slowly_it_is_read() {
        let mut clock = Clock { output_bytes: 1_000_000, ..Clock::default() };
        let blocked = thread(7, State::Asleep, [0; 3]);
        clock.advance(Duration::from_millis(200), [blocked]);
        assert_eq!(clock.charged.as_millis(), 60);
    }

    #[test]
    fn a_spin_shorter_than_a_window_is_told_from_the_sleep_before_it() {
        let mut clock = after(10, State::Asleep, 0, 0);
        clock.forget_the_load();
        clock.advance(Duration::from_millis(100), [thread(7, State::Busy, [100, 0, 0])]);
        assert!(clock.is_spinning());
    }

    #[test]
    fn children_are_charged_once_whether_or_not_a_sample_saw_them() {
        let (mut clock, interval) = (Clock::default(), Duration::from_millis(100));
        clock.advance(interval, [thread(7, State::Busy, [0; 3]), thread(8, State::Busy, [30, 0, 0])]);
        clock.advance(interval, [thread(7, State::Busy, [0, 0, 80])]);
        assert_eq!(clock.charged.as_millis(), 80);
    }

    #[test]
    fn a_wait_goes_on_while_the_server_gets_a_hundredth_of_a_cpu() {
        let starved = |waited, charged| {
            is_starved(Duration::from_secs(4), Duration::from_secs(waited), Duration::from_secs(charged))
        };
        assert_eq!([starved(40, 0), starved(60, 0), starved(60, 2), starved(300, 2)], [false, true, false, true]);
    }

    #[test]
    fn a_paused_machine_is_not_sleep() {
        assert_eq!(after(5000, State::Asleep, 0, 0).charged, Duration::ZERO);
    }
}

//! The keeper's loop: it relays, tells the ending what it sees, and takes the ending's actions.

use super::Settings;
use super::ending::{Action, Cause, Ending, Limits, Situation};
use super::journal::{Note, Sent};
use super::processes::Processes;
use super::relay::{Relay, STREAMS};
use super::speaker::Speaker;
use super::stopper::Stopper;
use super::stopwatch::{Stopwatch, TICK};
use crate::container::Container;
use crate::sys::guard::{self, FOR_EVER, Leader, Started, Starter};
use crate::sys::streams::WriteEnd;
use std::io;
use std::time::{Duration, Instant};

/// Where nothing wakes the keeper when a process dies.
const POLL_PERIOD: Duration = Duration::from_secs(1);
/// While messages flow, the processes are studied this often, and once more after the last.
const STUDY_PERIOD: Duration = Duration::from_millis(200);

pub struct Watch<'a> {
    settings: &'a Settings,
    relay: Relay,
    processes: Processes,
    stopper: Stopper,
    ending: Ending,
    stopwatch: Stopwatch,
    leader: Leader,
    has_leader: bool,
    /// `None` once it has died.
    starter: Option<Starter>,
    has_eof: bool,
    polled: Instant,
    /// When the processes were last studied, and the traffic until then.
    studied: (Instant, u64),
}

impl<'a> Watch<'a> {
    pub fn new(
        settings: &'a Settings,
        started: Started,
        starter: Option<Starter>,
        container: Option<Container>,
    ) -> Self {
        let Started { leader, family, stdin, stdout, heeds_hangups } = started;
        // A job ends without warning, and an EOF that was being held back would never arrive.
        let hold = if leader.takes_the_keeper_with_it() { Duration::ZERO } else { settings.limits.hold };
        let speaker = Speaker::reading(stdin.channel());
        Self {
            settings,
            processes: Processes::new(family, settings.spared.clone(), Some(leader.pid()), speaker, heeds_hangups),
            relay: Relay::new(stdin, stdout),
            ending: Ending::new(Limits { hold, ..settings.limits }),
            stopper: Stopper::new(container),
            stopwatch: Stopwatch::new(),
            leader,
            has_leader: true,
            starter,
            has_eof: false,
            polled: Instant::now(),
            studied: (Instant::now(), 0),
        }
    }

    /// Returns once no process is left to end, and none can write to the host any more.
    pub fn run(mut self) -> io::Result<()> {
        loop {
            self.wait()?;
            if let Some((sent, to)) = self.stopper.finish(self.ending.is_over() || !self.has_processes()) {
                self.report(sent, to);
            }
            let situation = self.situation();
            while let Some(action) = self.ending.next(situation) {
                self.take(action);
            }
            if !self.has_leader && self.relay.is_silent() {
                self.relay.log.take_the_whole_buffer();
            }
            if !self.has_leader && self.relay.is_flushed() {
                self.leader.report_its_status();
                let is_silent = self.relay.leave_if_silent();
                if is_silent && self.relay.conversation.answers > 0 {
                    self.stopper.forget_if_stopped();
                }
                if is_silent && !self.has_work() {
                    return Ok(());
                }
            }
        }
    }

    fn has_processes(&self) -> bool {
        self.has_leader || !(self.processes.is_clear() || self.ending.is_over())
    }

    fn has_work(&self) -> bool {
        self.has_processes() || self.stopper.may_be_running()
    }

    /// Waits for one thing to happen, and takes note of it.
    fn wait(&mut self) -> io::Result<()> {
        let [a, b, c, d, e] = self.relay.waitables();
        let leader = self.leader.waitable().filter(|_| self.has_leader);
        let sources = [a, b, c, d, e, leader, self.starter.as_ref().and_then(Starter::waitable)];
        let ready = guard::wait_for_any(&sources, self.timeout())?;
        let was_silent = self.relay.is_silent();
        self.relay.pump(std::array::from_fn(|index| ready[index]));

        let is_ticking = self.ending.is_underway() && self.stopwatch.until_the_next_tick().is_zero();
        let is_polling = self.polled.elapsed() >= POLL_PERIOD || is_ticking || was_silent != self.relay.is_silent();
        if self.relay.has_eof && !std::mem::replace(&mut self.has_eof, true) {
            self.add(Cause::Eof);
        }
        if self.has_leader && (ready[STREAMS] || is_polling) && self.leader.is_dead() {
            self.has_leader = false;
            self.add(Cause::LeaderGone);
        }
        if self.starter.take_if(|starter| ready[STREAMS + 1] || (is_polling && starter.is_dead())).is_some() {
            self.add(Cause::StarterGone);
        }
        if is_polling {
            self.polled = Instant::now();
            if is_ticking || !self.has_leader {
                self.tick();
            }
        }
        if self.until_the_next_study().is_some_and(|time| time.is_zero()) {
            self.study();
        }
        Ok(())
    }

    fn timeout(&self) -> Duration {
        let is_blind = self.starter.as_ref().is_some_and(|starter| starter.waitable().is_none())
            || self.leader.waitable().is_none()
            || !self.has_leader;
        let timeouts = [
            (self.has_work() && is_blind).then(|| POLL_PERIOD.saturating_sub(self.polled.elapsed())),
            (self.has_work() && self.ending.is_underway()).then(|| self.stopwatch.until_the_next_tick()),
            self.stopper.is_busy().then_some(TICK),
            self.until_the_next_study(),
            self.relay.log.timeout(),
        ];
        timeouts.into_iter().flatten().min().unwrap_or(FOR_EVER)
    }

    fn until_the_next_study(&self) -> Option<Duration> {
        let (time, traffic) = self.studied;
        (traffic != self.relay.traffic).then(|| STUDY_PERIOD.saturating_sub(time.elapsed()))
    }

    fn study(&mut self) {
        let has_read_all = self.relay.conversation.answers > 0 && self.relay.is_consumed();
        self.processes.study(has_read_all.then_some(self.relay.delivered));
        self.studied = (Instant::now(), self.relay.traffic);
    }

    fn tick(&mut self) {
        self.processes.look();
        let is_held_up = self.relay.awaits_a_reader() || self.stopper.is_busy();
        let is_running = self.ending.is_underway() && self.has_work() && !is_held_up;
        self.stopwatch.advance(self.processes.threads(), is_running);
    }

    fn add(&mut self, cause: Cause) {
        // What was written before a death is no sign of life.
        if cause != Cause::Eof {
            self.relay.catch_up();
            self.tick();
        }
        self.ending.add(cause, self.situation());
    }

    fn situation(&self) -> Situation {
        let (relay, conversation) = (&self.relay, &self.relay.conversation);
        Situation {
            now: self.stopwatch.now,
            traffic: relay.traffic,
            progress: conversation.answers + relay.delivered + relay.written_past_us(),
            owes_answers: relay.is_heard() && (!conversation.owed.is_empty() || relay.has_undelivered_input()),
            awaits_the_host: !conversation.asked.is_empty(),
        }
    }

    fn take(&mut self, action: Action) {
        let grace = self.settings.limits.grace;
        if action == Action::CloseStdin {
            return self.close_stdin();
        }
        // The engine's client would pass a SIGTERM on, as a second one.
        if action == Action::TerminateTheServer && self.stopper.begin(grace) {
            return;
        }
        if let Some((signal, names)) = self.processes.take(action) {
            self.report(Sent::Signal(signal.to_string()), names);
        }
        if action == Action::KillAll {
            self.stopper.begin(grace);
        }
    }

    fn close_stdin(&mut self) {
        // The last chance: after EOF nobody reads stdin, and the server may soon have gone.
        self.study();
        self.relay.close_stdin();
        if self.ending.cause != Cause::Eof && self.has_processes() {
            self.report(Sent::Eof, Vec::new());
        }
        self.tick();
    }

    fn report(&mut self, sent: Sent, names: Vec<String>) {
        let note = Note::new(&self.settings.command, self.ending.cause, sent, names);
        // A home that cannot be written to is no reason to let a server leak.
        let _ = note.append();
        self.relay.log.say(&note.sentence());
        self.relay.log.flush();
    }
}

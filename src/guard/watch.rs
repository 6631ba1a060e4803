//! The keeper's loop: it relays until there is a reason to end the server, and then takes the ending's actions.

use super::ending::{Action, Cause, Ending, Limits, Situation};
use super::processes::Processes;
use super::relay::{Relay, STREAMS};
use super::verdict::Record;
use crate::model::Status;
use crate::sys::guard::{self, FOR_EVER, Host, Keeper, News};
use std::io;
use std::time::{Duration, Instant};

/// Where nothing wakes the keeper when the host or an orphan dies.
const POLL_PERIOD: Duration = Duration::from_secs(1);
/// A server that reads this much before its first answer is still loading, and not hanging.
const LOADING_BYTES: u64 = 64 << 10;

pub struct Watch<'a> {
    limits: Limits,
    processes: Processes<'a>,
    relay: Relay,
    /// `None` once the front has its status, and in a rescue.
    front: Option<&'a Keeper>,
    /// `None` once it has died.
    host: Option<Host>,
    host_polled: Instant,
    ending: Option<Underway>,
    record: Record,
    has_no_server: bool,
    /// The server's last output has been taken, and only the host's reading of it is left.
    is_parting: bool,
    /// The keeper itself, which goes on hearing of its children after the front has gone.
    keeper: Option<&'a Keeper>,
}

struct Underway {
    ending: Ending,
    began: Instant,
    /// When the server last moved on, and the counts that showed it.
    progress: Duration,
    counts: (u64, u64),
    loaded: u64,
    /// The last wait was for the host to read, which is not the server's time.
    was_paused: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        limits: Limits,
        processes: Processes<'a>,
        relay: Relay,
        keeper: Option<&'a Keeper>,
        host: Option<Host>,
    ) -> Self {
        Self {
            limits,
            processes,
            relay,
            front: keeper,
            host,
            host_polled: Instant::now(),
            ending: None,
            record: Record::default(),
            has_no_server: false,
            is_parting: false,
            keeper,
        }
    }

    /// Returns the status for the front, once no process is left and the host has had all output.
    pub fn run(mut self) -> io::Result<Status> {
        self.check_the_server();
        loop {
            self.wait()?;
            if self.ending.is_some() {
                self.advance();
                if let Some(status) = self.part() {
                    return Ok(status);
                }
            }
        }
    }

    /// Waits for one thing to happen, and deals with it.
    fn wait(&mut self) -> io::Result<()> {
        let [link, signals] = self.keeper.map(Keeper::waitables).unwrap_or_default();
        let [a, b, c, d, e, f] = self.relay.waitables();
        let sources = [a, b, c, d, e, f, link, signals, self.host.as_ref().and_then(Host::waitable)];
        let ready = guard::wait_for_any(&sources, self.timeout())?;
        let (has_news, has_host_died) = (ready[STREAMS] || ready[STREAMS + 1], ready[STREAMS + 2]);

        let answers = self.relay.conversation.answers;
        self.relay.pump(std::array::from_fn(|index| ready[index]));
        if self.relay.conversation.answers > answers {
            let relay = &self.relay;
            self.processes.look_for_the_speaker(|| relay.is_consumed().then_some(relay.delivered));
        }
        let has_host_died = has_host_died || self.poll_the_host();
        let has_eof = self.relay.has_eof && !self.record.has(Cause::Eof);
        if let Some(keeper) = self.keeper.filter(|_| has_news || has_eof || has_host_died) {
            let news = if has_eof || has_host_died { keeper.all_news()? } else { keeper.news()? };
            news.into_iter().for_each(|news| self.hear(news));
        }
        if self.relay.conversation.has_exit_request && !self.record.has(Cause::ExitRequest) {
            self.add(Cause::ExitRequest);
        }
        if has_eof {
            self.add(Cause::Eof);
        }
        if has_host_died {
            self.host = None;
            self.add(Cause::HostDeath);
            self.relay.lose_the_host();
        }
        // Taking the news also takes the sign that a child has ended.
        if has_news || self.ending.is_some() || (self.processes.has_lost_its_leader() && !ready.contains(&true)) {
            self.check_the_server();
        }
        Ok(())
    }

    fn timeout(&self) -> Duration {
        let is_polling =
            self.processes.has_lost_its_leader() || self.host.as_ref().is_some_and(|host| host.waitable().is_none());
        let is_timed = self.ending.as_ref().is_some_and(|underway| !underway.was_paused);
        let timeouts = [
            is_polling.then_some(POLL_PERIOD),
            is_timed.then(|| self.processes.until_the_next_sample()),
            self.relay.log.back_pressure(),
        ];
        timeouts.into_iter().flatten().min().unwrap_or(FOR_EVER)
    }

    /// Says whether a host that cannot be waited for has died.
    fn poll_the_host(&mut self) -> bool {
        let Some(host) = self.host.as_ref().filter(|host| host.waitable().is_none()) else { return false };
        self.host_polled.elapsed() >= POLL_PERIOD / 2 && {
            self.host_polled = Instant::now();
            host.is_dead()
        }
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Signal(signal) if guard::ends_a_process(signal) => self.add(Cause::Signal(signal)),
            News::Signal(signal) => {
                self.settle_the_speaker();
                self.processes.forward(signal);
            }
            News::Broadcast(signal) if guard::ends_a_process(signal) => self.add(Cause::Broadcast(signal)),
            News::Broadcast(_) => {}
            News::FrontKilled => {
                self.add(Cause::GuardKilled);
                self.relay.lose_the_host();
            }
        }
    }

    fn settle_the_speaker(&mut self) {
        self.processes.settle_the_speaker(self.relay.is_consumed().then_some(self.relay.delivered));
    }

    fn check_the_server(&mut self) {
        self.processes.reap();
        if self.has_no_server || !self.processes.has_lost_its_leader() {
            return;
        }
        self.settle_the_speaker();
        let may_yet_speak = self.relay.conversation.answers == 0 && self.relay.can_hear_the_server();
        if self.processes.has_no_server(may_yet_speak) {
            // It may have ended in this instant, with a status that has to come through.
            self.processes.reap();
            self.has_no_server = true;
            self.begin_the_ending();
        }
    }

    fn begin_the_ending(&mut self) -> &mut Underway {
        let now = self.processes.now();
        self.ending.get_or_insert_with(|| Underway {
            ending: Ending::new(self.limits, now),
            began: Instant::now(),
            progress: now,
            counts: (self.relay.conversation.answers, self.relay.delivered),
            loaded: self.processes.bytes_read(),
            was_paused: false,
        })
    }

    fn add(&mut self, cause: Cause) {
        self.settle_the_speaker();
        self.record.add(cause);
        let now = self.processes.now();
        self.begin_the_ending().ending.add(cause, now);
    }

    /// Takes every action that is due.
    fn advance(&mut self) {
        let Some(situation) = self.situation() else { return };
        while let Some(action) = self.ending.as_mut().and_then(|underway| underway.ending.next(situation)) {
            let had_effect = match action {
                Action::Forward(signal) => {
                    self.processes.forward(signal);
                    true
                }
                Action::CloseStdin => {
                    self.settle_the_speaker();
                    self.relay.close_stdin();
                    true
                }
                Action::TerminateTheServer => self.processes.terminate_the_server(),
                Action::TerminateAll => self.processes.terminate_all(),
                Action::KillAll => self.sweep(),
            };
            if had_effect {
                self.record.note(action, !self.has_no_server);
            }
        }
    }

    /// Says whether there was anything to kill.
    fn sweep(&mut self) -> bool {
        let was_clear = self.processes.is_clear();
        if let Err(error) = self.processes.sweep() {
            self.relay.say(&error.to_string());
        }
        !was_clear
    }

    fn situation(&mut self) -> Option<Situation> {
        let (now, relay, conversation) = (self.processes.now(), &self.relay, &self.relay.conversation);
        let underway = self.ending.as_mut()?;
        let counts = (conversation.answers, relay.delivered);
        let may_be_loading = conversation.answers == 0 && now < self.limits.patience();
        let loaded = if may_be_loading { self.processes.bytes_read() } else { 0 };
        if underway.was_paused || counts != underway.counts || loaded > underway.loaded + LOADING_BYTES {
            (underway.progress, underway.counts, underway.loaded) = (now, counts, loaded);
        }
        let newest = conversation.owed.newest();
        let has_work = newest.is_some() || relay.has_undelivered_input();
        let is_fresh = |sent| underway.began.saturating_duration_since(sent) < self.limits.hold;
        underway.was_paused = has_work && relay.is_stalled() && underway.ending.may_wait_for_answers();
        Some(Situation {
            now,
            progress: underway.progress,
            owes_answers: has_work,
            has_fresh_work: newest.is_some_and(is_fresh) || relay.has_undelivered_input(),
            awaits_the_host: conversation.asked.newest().is_some(),
            is_heard: relay.is_heard(),
            has_no_server: self.has_no_server,
        })
    }

    /// Takes leave of the host once the server has gone. Returns the status when nothing is left to do.
    ///
    /// The front stays for the server's descendants too, but no longer than a host would wait for the server.
    fn part(&mut self) -> Option<Status> {
        let is_clear = self.processes.is_clear();
        let now = self.processes.now();
        let underway = self.ending.as_mut().filter(|_| self.has_no_server)?;
        if !self.is_parting && (is_clear || now >= self.limits.grace) {
            self.is_parting = true;
            self.relay.take_last_output();
            self.record.explanation().inspect(|line| self.relay.say(line));
        }
        let awaits_a_reader = self.relay.is_stalled() && !underway.ending.is_urgent();
        underway.was_paused = awaits_a_reader && is_clear;
        if !self.is_parting || awaits_a_reader || self.relay.log.patience().is_some() {
            return None;
        }
        let has_shutdown = self.relay.conversation.has_shutdown;
        let status = self.record.status(self.processes.status, has_shutdown);
        if is_clear {
            // A look at the tree races with fork. Only a sweep proves that nothing is left.
            self.sweep();
            return Some(status);
        }
        if let Some(front) = self.front.take() {
            self.relay.leave_the_host();
            front.release_the_front(status, false);
        }
        None
    }
}

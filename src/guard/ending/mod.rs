//! When the server gets EOF and each signal, as a state machine without I/O. Every time here is charged time.

#[cfg(test)]
mod tests;

use crate::model::SignalName;
use std::collections::VecDeque;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Limits {
    /// From EOF to SIGTERM.
    pub grace: Duration,
    /// How long EOF is held back for the next answer.
    pub hold: Duration,
}

impl Limits {
    /// The grace is inside the 2 s that the least patient hosts wait after EOF.
    pub const USUAL: Self = Self { grace: Duration::from_millis(1500), hold: Duration::from_secs(7) };

    /// How long a process is left alone with one reason to exit, before it gets the next.
    fn head_start(self) -> Duration {
        self.grace * 2 / 3
    }

    /// How long SIGTERM waits for the next answer, once the server has had EOF.
    pub fn patience(self) -> Duration {
        self.hold * 3
    }
}

/// A reason to end the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Eof,
    /// LSP's `exit`.
    ExitRequest,
    HostDeath,
    /// The server has yet to get it.
    Signal(SignalName),
    /// The server has most likely had it already.
    Broadcast(SignalName),
    GuardKilled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Forward(SignalName),
    CloseStdin,
    /// SIGTERM, unless it has had one.
    TerminateTheServer,
    /// SIGTERM to each process that has not had one.
    TerminateAll,
    KillAll,
}

/// What the streams and the processes show at one moment.
#[derive(Clone, Copy, Default)]
pub struct Situation {
    pub now: Duration,
    /// When the server last answered or took input.
    pub progress: Duration,
    pub owes_answers: bool,
    /// Input is undelivered, or a request is open that was younger than the hold when the ending began.
    pub has_fresh_work: bool,
    /// The server waits for an answer from the host, which can no longer come.
    pub awaits_the_host: bool,
    /// The host would get an answer.
    pub is_heard: bool,
    pub has_no_server: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// The server knows nothing yet, and finishes its work.
    Holding,
    /// The server has had a signal or an exit request, and stdin is still open.
    Told,
    Closed,
    Terminated,
    /// The server has gone, and its descendants may follow it.
    Following,
    Clearing {
        kill_at: Duration,
    },
    Over,
}

pub struct Ending {
    limits: Limits,
    stage: Stage,
    since: Duration,
    /// When the host's input ended, by EOF or by the loss of the host.
    input_ended: Option<Duration>,
    stdin_closed: Option<Duration>,
    /// The host wants the server gone now, so that no work is waited for.
    is_urgent: bool,
    /// The guard's own SIGTERM has come first, and stands for the host's.
    has_preempted_sigterm: bool,
    signals: VecDeque<(Duration, SignalName)>,
}

impl Ending {
    pub fn new(limits: Limits, now: Duration) -> Self {
        Self {
            limits,
            stage: Stage::Holding,
            since: now,
            input_ended: None,
            stdin_closed: None,
            is_urgent: false,
            has_preempted_sigterm: false,
            signals: VecDeque::new(),
        }
    }

    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// Whether the server is being left to work, as opposed to being told to exit.
    pub fn may_wait_for_answers(&self) -> bool {
        !self.is_urgent && matches!(self.stage, Stage::Holding | Stage::Closed)
    }

    pub fn add(&mut self, cause: Cause, now: Duration) {
        match cause {
            Cause::ExitRequest => {}
            Cause::Eof | Cause::HostDeath => drop(self.input_ended.get_or_insert(now)),
            Cause::GuardKilled => (self.input_ended, self.is_urgent) = (self.input_ended.or(Some(now)), true),
            Cause::Broadcast(_) => self.hurry(now),
            Cause::Signal(SignalName::Term) if std::mem::take(&mut self.has_preempted_sigterm) => {}
            Cause::Signal(signal) => {
                let due = self.due_time_of_a_signal(now);
                self.signals.push_back((due, signal));
                self.hurry(now);
            }
        }
    }

    /// A server whose EOF was held back gets the time between EOF and the signal that the host meant it to have.
    /// Otherwise one that saves only at EOF would lose its data to the guard.
    fn due_time_of_a_signal(&self, now: Duration) -> Duration {
        let Some(ended) = self.input_ended else { return now };
        self.stdin_closed.unwrap_or(now) + (now - ended).min(self.limits.head_start())
    }

    fn hurry(&mut self, now: Duration) {
        if !self.is_urgent && self.stage == Stage::Closed {
            self.since = now;
        }
        self.is_urgent = true;
    }

    /// Call it until it returns `None`.
    pub fn next(&mut self, situation: Situation) -> Option<Action> {
        let Situation { now, progress, .. } = situation;
        let Limits { grace, .. } = self.limits;
        let has_server = matches!(self.stage, Stage::Holding | Stage::Told | Stage::Closed | Stage::Terminated);
        if situation.has_no_server && has_server {
            return self.enter(Stage::Following, now, Some(Action::CloseStdin));
        }
        if let Some(&(_, signal)) = self.signals.front().filter(|(due, _)| has_server && *due <= now) {
            self.signals.pop_front();
            return Some(Action::Forward(signal));
        }
        let quiet_since = if self.is_urgent { self.since } else { self.since.max(progress) };
        let has_waited = |limit| now >= self.since + limit;
        match self.stage {
            Stage::Holding if self.is_urgent || now >= quiet_since + self.hold(situation) => {
                self.enter(Stage::Told, now, None).or_else(|| self.next(situation))
            }
            Stage::Told if self.input_ended.is_some() || has_waited(self.limits.head_start()) => {
                self.stdin_closed = Some(now);
                // Editors give a server 2 s from its exit request, so that grace is already running.
                let since = if self.input_ended.is_none() && !self.is_urgent { self.since } else { now };
                self.enter(Stage::Closed, since, Some(Action::CloseStdin))
            }
            Stage::Closed if now >= quiet_since + self.grace(situation) => {
                self.has_preempted_sigterm = !self.is_urgent;
                self.enter(Stage::Terminated, now, Some(Action::TerminateTheServer))
            }
            Stage::Terminated if has_waited(grace) => {
                self.enter(Stage::Clearing { kill_at: now + grace }, now, Some(Action::TerminateAll))
            }
            Stage::Following if has_waited(self.limits.head_start()) => {
                self.enter(Stage::Clearing { kill_at: now + grace * 2 }, now, Some(Action::TerminateAll))
            }
            Stage::Clearing { kill_at } if now >= kill_at => self.enter(Stage::Over, now, Some(Action::KillAll)),
            _ => None,
        }
    }

    fn enter(&mut self, stage: Stage, since: Duration, action: Option<Action>) -> Option<Action> {
        (self.stage, self.since) = (stage, since);
        action
    }

    fn hold(&self, situation: Situation) -> Duration {
        match situation {
            Situation { has_fresh_work: false, .. } => Duration::ZERO,
            Situation { awaits_the_host: true, .. } => self.limits.hold.min(self.limits.head_start()),
            Situation { is_heard: false, .. } => self.limits.hold / 2,
            _ => self.limits.hold,
        }
    }

    /// A server may well finish a long call after EOF, and its host is still there to end it sooner.
    fn grace(&self, situation: Situation) -> Duration {
        let is_working = situation.owes_answers && situation.is_heard && !situation.awaits_the_host;
        match is_working && !self.is_urgent && self.input_ended.is_some() {
            true => self.limits.grace.max(self.limits.patience()),
            false => self.limits.grace,
        }
    }
}

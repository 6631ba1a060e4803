//! When the server gets EOF and each signal of the guard's own, as a state machine without I/O.
//!
//! ```text
//! serving ─► (watching) ─► (holding) ─► closed ─► terminated ─► all terminated ─► over
//!                                      EOF     SIGTERM       SIGTERM          SIGKILL
//! ```
//!
//! The only way to a signal is through EOF and a whole grace after it. A host's own signals play no part, because they
//! go straight to the server. Every time here is the [`super::stopwatch`]'s.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A server that waits for an answer from the host cannot get one any more, so its own answer is unlikely to come.
const HOLD_FOR_A_STUCK_SERVER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Limits {
    /// From EOF to SIGTERM, and from there to SIGKILL.
    pub grace: Duration,
    /// How long EOF is held back for the next answer.
    pub hold: Duration,
}

impl Limits {
    pub const USUAL: Self = Self { grace: Duration::from_secs(30), hold: Duration::ZERO };
}

/// A sign that the host has finished with the server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Eof,
    /// The process that started the guard has gone. It may have handed the streams on.
    StarterGone,
    /// The process that the host knows has gone. It may have been a launcher.
    LeaderGone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    CloseStdin,
    TerminateTheServer,
    /// SIGTERM to each process that has not had one.
    TerminateAll,
    KillAll,
}

/// What the streams show at one moment.
#[derive(Clone, Copy, Default)]
pub struct Situation {
    pub now: Duration,
    /// A count that grows with any message, in either direction.
    pub traffic: u64,
    /// A count that grows as the server takes input or answers a request.
    pub progress: u64,
    /// The server has work to do whose result the host would still get.
    pub owes_answers: bool,
    /// The server waits for an answer from the host.
    pub awaits_the_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Serving,
    /// Stdin is open, but the host may have gone. Any traffic beyond this count shows that it has not.
    Watching(u64),
    Holding,
    Closed,
    Terminated,
    AllTerminated,
    Over,
}

pub struct Ending {
    limits: Limits,
    stage: Stage,
    since: Duration,
    progress: u64,
    /// What began the ending.
    pub cause: Cause,
}

impl Ending {
    pub fn new(limits: Limits) -> Self {
        Self { limits, stage: Stage::Serving, since: Duration::ZERO, progress: 0, cause: Cause::Eof }
    }

    /// Whether time matters.
    pub fn is_underway(&self) -> bool {
        !matches!(self.stage, Stage::Serving | Stage::Over)
    }

    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    pub fn add(&mut self, cause: Cause, situation: Situation) {
        if matches!(self.stage, Stage::Serving | Stage::Watching(_)) {
            self.stage = if cause == Cause::Eof { Stage::Holding } else { Stage::Watching(situation.traffic) };
            (self.cause, self.since) = (cause, situation.now);
        }
    }

    /// Call it until it returns `None`.
    pub fn next(&mut self, situation: Situation) -> Option<Action> {
        let has_moved_on = std::mem::replace(&mut self.progress, situation.progress) != situation.progress;
        if has_moved_on && matches!(self.stage, Stage::Holding | Stage::Closed) {
            self.since = situation.now;
        }
        let (waited, grace) = (situation.now.saturating_sub(self.since), self.limits.grace);
        let (stage, action) = match self.stage {
            Stage::Watching(traffic) if traffic != situation.traffic => (Stage::Serving, None),
            Stage::Watching(_) if waited >= grace => (Stage::Closed, Some(Action::CloseStdin)),
            Stage::Holding if waited >= self.hold(situation) => (Stage::Closed, Some(Action::CloseStdin)),
            Stage::Closed if waited >= grace => (Stage::Terminated, Some(Action::TerminateTheServer)),
            Stage::Terminated if waited >= grace / 2 => (Stage::AllTerminated, Some(Action::TerminateAll)),
            Stage::AllTerminated if waited >= grace / 2 => (Stage::Over, Some(Action::KillAll)),
            _ => return None,
        };
        (self.stage, self.since) = (stage, situation.now);
        action
    }

    fn hold(&self, situation: Situation) -> Duration {
        match situation {
            Situation { owes_answers: false, .. } => Duration::ZERO,
            Situation { awaits_the_host: true, .. } => self.limits.hold.min(HOLD_FOR_A_STUCK_SERVER),
            _ => self.limits.hold,
        }
    }
}

//! The deadlines of a trial, as pure functions. Every time here is a reading of the charged clock.

use crate::model::{Baseline, Id, RequestKind};
use std::time::Duration;

/// The least wait for an answer, because one measurement says little about a request that uses a network or a cache.
const ANSWER_WAIT: Duration = Duration::from_secs(8);
const LIST_WAIT: Duration = Duration::from_secs(15);
/// A server that is known to hang gets this part of the grace.
const PART_FOR_A_KNOWN_HANG: u32 = 4;

/// A request that has no response yet.
pub struct OpenRequest {
    pub id: Id,
    /// `None` for the handshake and for LSP's `shutdown`.
    pub kind: Option<RequestKind>,
    pub answer: Answer,
}

/// What the host expects of an open request.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    /// An answer is owed while stdin is open.
    Awaited,
    /// The request lacks its newline, so only EOF completes it.
    AfterEof,
    /// It was cancelled, in a protocol that then owes no answer.
    Cancelled,
    /// The host has already waited for it in vain.
    GivenUp,
}

/// All that the deadlines depend on, at one moment of a trial.
#[derive(Clone, Copy)]
pub struct Deadlines<'a> {
    pub baseline: &'a Baseline,
    pub grace: Duration,
    pub startup_timeout: Duration,
    /// Added to the grace where only a watchdog that polls can notice the fault.
    pub leeway: Duration,
    /// The later of the last answer and the server's last reason or chance to exit.
    pub since: Duration,
    /// The handshake has been answered.
    pub greeted: bool,
    /// A request after the handshake has been answered. Many servers finish starting only then.
    pub has_served: bool,
    pub open: &'a [OpenRequest],
    /// The host has neither closed nor stalled stdout.
    pub sees_answers: bool,
    pub signalled: bool,
    /// The server keeps a CPU busy after a broken output or a bad frame.
    pub spins: bool,
}

impl OpenRequest {
    pub fn is_awaited(&self) -> bool {
        self.answer == Answer::Awaited
    }

    pub fn is_handshake(&self) -> bool {
        self.id == Id::Number(1) && self.kind.is_none()
    }

    /// One of the user's calls, or their read.
    pub fn is_the_users(&self) -> bool {
        matches!(self.kind, Some(RequestKind::Slow | RequestKind::Read))
    }

    /// A request of the user's, or LSP's `shutdown`.
    fn does_real_work(&self) -> bool {
        self.is_the_users() || (self.kind.is_none() && !self.is_handshake())
    }
}

impl Deadlines<'_> {
    /// The same deadlines for a wait that begins at `now`.
    pub fn starting_at(self, now: Duration) -> Self {
        Self { since: self.since.max(now), ..self }
    }

    /// When the server can have done all that it was asked, by the times of the control run.
    pub fn work_done(&self) -> Duration {
        let startup = if self.greeted { Duration::ZERO } else { self.baseline.startup * 3 / 2 };
        let late_startup =
            if self.has_served { Duration::ZERO } else { self.baseline.service_time(RequestKind::Cheap) };
        let kinds = self.open.iter().filter_map(|open| open.kind);
        self.since.max(startup) + late_startup + kinds.map(|kind| self.baseline.service_time(kind)).sum()
    }

    /// Extra time for a server that may still be starting, or working on a request. A signal tells it to stop that work.
    fn slack(&self) -> Duration {
        let slack_for = |open: &OpenRequest| match open.answer {
            _ if self.signalled => Duration::ZERO,
            Answer::GivenUp => Duration::ZERO,
            // No answer will tell when the work ends, so a server that hangs is waited for in full.
            Answer::Cancelled => self.grace * 2,
            _ if !self.sees_answers => self.grace * 2,
            _ if open.does_real_work() => ANSWER_WAIT.max(self.grace * 4),
            _ => self.grace * 4,
        };
        // One start says little about the next, which may have to renew a token or wait for a disk.
        let for_starting = if self.greeted { Duration::ZERO } else { self.grace * 2 };
        self.open.iter().map(slack_for).fold(for_starting, Duration::max)
    }

    fn grace_start(&self) -> Duration {
        self.work_done() + self.slack()
    }

    /// When a server that is still running is overdue.
    pub fn exit(&self) -> Duration {
        self.grace_start() + self.grace + self.leeway
    }

    /// The same for the wait after the last step. It is short for a server that is known to hang, and owes nothing.
    pub fn last_wait(&self) -> Duration {
        let is_brief = self.baseline.is_known_to_hang && self.greeted && self.open.is_empty();
        if is_brief { self.grace_start() + self.grace / PART_FOR_A_KNOWN_HANG + self.leeway } else { self.exit() }
    }

    /// When the descendants of a server that has exited are orphans.
    pub fn orphans(&self) -> Duration {
        self.work_done() + self.grace + self.leeway
    }

    /// When the host gives up on the awaited answers, while stdin is open.
    pub fn answers(&self) -> Duration {
        // A call may wait for a network or a rate limit, but not in a server that spins or has already fallen silent.
        let is_stuck = self.spins || self.open.iter().any(|open| open.answer == Answer::GivenUp);
        let wait_for = |open: &OpenRequest| match open.kind {
            _ if open.is_the_users() && !is_stuck => self.startup_timeout,
            Some(RequestKind::List) => LIST_WAIT,
            _ => ANSWER_WAIT,
        };
        let longest = self.open.iter().filter(|open| open.is_awaited()).map(wait_for).max().unwrap_or_default();
        self.work_done() + longest.max(ANSWER_WAIT).max(self.grace)
    }

    /// How much of its grace a server has used that is found gone at `now`.
    ///
    /// The clock moves in steps, and the last one can overshoot a deadline that the server met.
    pub fn exit_time(&self, now: Duration, was_overdue: bool) -> Duration {
        let exited = if was_overdue { now } else { now.min(self.exit()) };
        exited.saturating_sub(self.grace_start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use RequestKind::{Cheap, List, Slow};
    use std::sync::LazyLock;

    static BASELINE: LazyLock<Baseline> = LazyLock::new(|| Baseline {
        startup: secs(20),
        service: [(Cheap, Duration::ZERO), (Slow, secs(1))].into(),
        ..Baseline::default()
    });

    fn secs(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    fn open(kind: Option<RequestKind>, answer: Answer) -> [OpenRequest; 1] {
        [OpenRequest { id: Id::Number(2), kind, answer }]
    }

    /// A server with a grace of 2 s, which has served a request and met EOF at 10 s.
    fn after_eof(open: &[OpenRequest]) -> Deadlines<'_> {
        Deadlines {
            baseline: &BASELINE,
            grace: secs(2),
            startup_timeout: secs(60),
            leeway: Duration::ZERO,
            since: secs(10),
            greeted: true,
            has_served: true,
            open,
            sees_answers: true,
            signalled: false,
            spins: false,
        }
    }

    #[test]
    fn an_idle_server_has_the_grace_and_any_start_up_that_is_owed() {
        assert_eq!(after_eof(&[]).exit(), secs(12));
        assert_eq!(Deadlines { leeway: secs(3), ..after_eof(&[]) }.exit(), secs(15));
        assert_eq!(Deadlines { greeted: false, ..after_eof(&[]) }.exit(), secs(36));
    }

    #[test]
    fn slack_depends_on_the_request_and_on_whether_its_answer_can_be_seen() {
        let slack = |kind, answer, sees_answers| {
            Deadlines { grace: secs(1), sees_answers, ..after_eof(&open(kind, answer)) }.slack().as_secs()
        };
        assert_eq!([Some(Slow), None, Some(List)].map(|kind| slack(kind, Answer::Awaited, true)), [8, 8, 4]);
        assert_eq!([Some(Slow), None, Some(List)].map(|kind| slack(kind, Answer::Awaited, false)), [2, 2, 2]);
        let answers = [Answer::AfterEof, Answer::Cancelled, Answer::GivenUp];
        assert_eq!(answers.map(|answer| slack(Some(List), answer, true)), [4, 2, 0]);
    }

    #[test]
    fn slack_extends_neither_the_deadline_after_a_signal_nor_that_for_orphans() {
        let call = open(Some(Slow), Answer::Awaited);
        assert_eq!(after_eof(&call).exit(), secs(21));
        assert_eq!(after_eof(&call).orphans(), secs(13));
        assert_eq!(Deadlines { signalled: true, ..after_eof(&call) }.exit(), secs(13));
    }

    #[test]
    fn an_exit_time_is_over_the_grace_only_if_the_server_was_overdue() {
        let call = open(Some(Slow), Answer::Awaited);
        let time = |now, was_overdue| after_eof(&call).exit_time(secs(now), was_overdue).as_secs();
        assert_eq!([time(15, false), time(20, false), time(22, false), time(22, true)], [0, 1, 2, 3]);
    }

    #[test]
    fn every_answer_is_waited_for_at_least_eight_seconds() {
        let wait = |kind| {
            let request = open(kind, Answer::Awaited);
            let deadlines = Deadlines { grace: Duration::ZERO, ..after_eof(&request) };
            (deadlines.starting_at(secs(100)).answers() - secs(100)).as_secs()
        };
        assert_eq!([None, Some(Cheap), Some(List), Some(Slow)].map(wait), [8, 8, 15, 61]);
        let call = open(Some(Slow), Answer::Awaited);
        assert_eq!(Deadlines { startup_timeout: secs(1), ..after_eof(&call) }.answers(), secs(19));
    }
}

//! Waits for named orderings, and records whether they came about.

use super::session::Session;
use crate::driver::Progress;
use crate::driver::deadline::{Answer, OpenRequest};
use crate::driver::output::Mode;
use crate::driver::plan::Notice;
use crate::model::{EventKind, Signal, Symptom, When};
use crate::sys::{backend, procs};
use std::time::Duration;

/// A server that has slept for this long has done what it can.
const SETTLED: Duration = Duration::from_millis(50);
/// A server that sleeps for this long beyond its usual time, behind a full stderr, is blocked on it.
const BLOCKED_AFTER: Duration = Duration::from_millis(500);
/// Half of a stalled pipe. A write that does not fit in the rest blocks.
const FULL: usize = 2048;

impl Session<'_, '_> {
    pub fn reach(&mut self, when: When) -> Progress {
        let reached = match when {
            When::Now => return Ok(()),
            When::Queued => {
                self.stdin.is_flushed() && (!self.tree.has_started() || (self.tree.is_frozen() && self.tree.is_still()))
            }
            When::Consumed if !backend::sees_reads() => self.wait_for_a_likely_read().map(|()| false)?,
            When::Consumed => self.wait_for(|session| session.stdin.is_consumed())?,
            When::Replying => self.wait_for_a_reply()?,
            When::Answered => self.wait_for_answers()?,
            When::Idle => self.wait_for_answers()? && self.wait_for_rest()?,
            When::Blocked => self.wait_for_work()? && self.is_blocked(),
        };
        self.recorder.record(EventKind::Ordering { when, reached });
        Ok(())
    }

    /// Says whether the moment came. It gives up at the deadline, or as soon as the moment cannot come.
    fn wait_for(&mut self, moment: impl Fn(&Self) -> bool) -> Progress<bool> {
        // The wait has a deadline of its own, which must not move that of the server's exit.
        let since = self.charged_at_most();
        let deadline = |session: &Self| {
            if session.phase.is_ending() {
                session.exit_deadline()
            } else {
                session.deadlines().starting_at(since).exit()
            }
        };
        self.wait(deadline, |session| moment(session) || session.is_stuck() || session.is_over())?;
        Ok(moment(self))
    }

    /// Stands in where reads cannot be seen: a server that answers, or sleeps after a write, has most likely read.
    fn wait_for_a_likely_read(&mut self) -> Progress {
        let open = self.conversation.open.len();
        self.tree.clock.quiet = Duration::ZERO;
        let has_read = |session: &Self| !session.tree.clock.quiet.is_zero() || session.conversation.open.len() < open;
        self.wait_for(|session| session.stdin.is_flushed() && has_read(session)).map(drop)
    }

    fn wait_for_a_reply(&mut self) -> Progress<bool> {
        let is_open = self.stdout.output.is_read() || self.stdout.output.mode == Mode::Stalled;
        if !is_open || !self.conversation.awaits_answers() {
            return Ok(false);
        }
        let has_begun = |session: &Self| session.stdout.output.unread_bytes() > 0;
        self.holding_stdout(|session| session.wait_or_give_up(has_begun, |_| true))?;
        Ok(has_begun(self))
    }

    pub fn wait_for_answers(&mut self) -> Progress<bool> {
        match self.stdout.output.is_read() || !self.conversation.awaits_answers() {
            true if self.stderr.output.mode == Mode::Stalled => self.wait_behind_stderr(),
            true => self.wait_for_answers_to(|_| true),
            false => self.wait_for_work(),
        }
    }

    /// Waits for the answers while stderr is stalled, and records it if that is what holds them up.
    fn wait_behind_stderr(&mut self) -> Progress<bool> {
        self.wait_for_answers_to(|_| true)?;
        let limit = self.deadlines().work_done().max(self.charged()) + BLOCKED_AFTER;
        let is_settled = self.wait(|_| limit, |session| !session.conversation.awaits_answers() || session.is_over())?;
        if !is_settled && self.tree.clock.quiet >= BLOCKED_AFTER / 2 && self.stderr.output.unread_bytes() >= FULL {
            self.recorder.record(EventKind::BlockedOnStderr);
        }
        Ok(!self.conversation.awaits_answers())
    }

    /// Says whether each of these requests that is owed an answer has one.
    pub fn wait_for_answers_to(&mut self, wanted: impl Fn(&OpenRequest) -> bool) -> Progress<bool> {
        let any_is =
            |session: &Self, answer| session.conversation.open.iter().any(|open| wanted(open) && open.answer == answer);
        self.wait_or_give_up(|session| !any_is(session, Answer::Awaited), &wanted)?;
        Ok(!any_is(self, Answer::Awaited) && !any_is(self, Answer::GivenUp))
    }

    /// Waits for a sign of an answer. Before the ending, a wait in vain gives up on the `wanted` requests.
    fn wait_or_give_up(&mut self, has_come: impl Fn(&Self) -> bool, wanted: impl Fn(&OpenRequest) -> bool) -> Progress {
        if self.phase.is_ending() || self.stdin.is_closing() {
            return self.wait_for(has_come).map(drop);
        }
        let began = self.charged_at_most();
        let deadline = |session: &Self| session.deadlines().starting_at(began).answers();
        let is_settled = |session: &Self| has_come(session) || session.is_stuck() || session.is_over();
        self.wait(deadline, |session| is_settled(session) || session.watch_stdin())?;
        if is_settled(self) {
            return Ok(());
        }
        let waited = self.charged().saturating_sub(self.deadlines().starting_at(began).since);
        // The silence is evidence only if nothing that the host did can explain it.
        let could_answer = self.deadlines().sees_answers && !self.is_stalled() && !self.stdin.withholds_answers();
        let is_evidence = could_answer && !self.has_exited();
        if is_evidence {
            self.record_what_was_swallowed();
        }
        for open in self.conversation.open.iter_mut().filter(|open| open.is_awaited() && wanted(open)) {
            open.answer = Answer::GivenUp;
            if is_evidence && self.recorder.has_room_for("unanswered") {
                self.recorder.record(EventKind::Unanswered { id: open.id.clone(), waited });
            }
        }
        if is_evidence { self.diagnose(Symptom::Silent) } else { Ok(()) }
    }

    /// Waits until the server sleeps. Just after an answer it may not be reading yet, and takes a signal differently.
    pub fn wait_for_rest(&mut self) -> Progress<bool> {
        self.tree.clock.quiet = Duration::ZERO;
        self.wait_for(|session| session.tree.clock.quiet >= SETTLED)
    }

    /// Stands in where replies cannot be seen: waits until the server has read all, has had its time, and sleeps.
    fn wait_for_work(&mut self) -> Progress<bool> {
        self.wait_for(|session| session.stdin.is_consumed())?;
        self.lifeline.tell_once(Notice::Idle);
        let deadlines = self.deadlines();
        let due = self.charged() + (deadlines.work_done() - deadlines.since);
        let worked = self.wait_for(|session| session.charged() >= due && session.tree.clock.quiet >= SETTLED)?;
        // A server that leaves because its reply could not be written has tried to write it.
        Ok(worked || self.is_stuck() || self.is_over())
    }

    /// Waits until the server has taken an equal signal, because the kernel would merge the two.
    pub fn await_delivery(&mut self, signal: Signal) -> Progress {
        let is_pending =
            |session: &Self| session.tree.leader.is_some_and(|server| procs::has_pending(server, signal.name()));
        if self.phase.is_ending() && !self.tree.is_frozen() {
            let limit = self.charged_at_most() + SETTLED;
            self.wait(|_| limit, |session| !is_pending(session))?;
        }
        Ok(())
    }

    pub fn is_stalled(&self) -> bool {
        self.stdout.output.mode == Mode::Stalled || self.stderr.output.mode == Mode::Stalled
    }

    /// Whether the server sleeps behind output that the host does not take.
    pub fn is_stuck(&self) -> bool {
        let backed_up = [&self.stdout.output, &self.stderr.output]
            .iter()
            .any(|output| output.mode == Mode::Stalled && output.unread_bytes() > 0);
        backed_up && self.tree.clock.quiet >= SETTLED
    }

    fn is_blocked(&self) -> bool {
        let kinds = self.conversation.open.iter().filter(|open| open.is_awaited()).filter_map(|open| open.kind);
        let owed: usize = kinds.filter_map(|kind| self.plan.baseline.reply_bytes.get(&kind)).sum();
        self.is_stuck() && self.stdout.output.unread_bytes() < owed
    }
}

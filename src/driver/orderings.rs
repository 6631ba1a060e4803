//! Waits for named orderings, and records whether they came about.

use super::deadline::{Answer, OpenRequest};
use super::trial::{Progress, Trial};
use crate::model::{EventKind, Signal, SignalName, Target, When};
use crate::sys::{procs, stdio};
use std::time::{Duration, Instant};

/// A server that has slept for this long has done what it can.
const SETTLED: Duration = Duration::from_millis(50);
const FREEZE_LIMIT: Duration = Duration::from_secs(2);

impl Trial<'_> {
    pub fn reach(&mut self, when: When) -> Progress {
        let reached = match when {
            When::Now => return Ok(()),
            When::Queued => {
                self.outbox.is_flushed() && (!self.family.started || (self.frozen && self.family.is_frozen()))
            }
            When::Consumed if !stdio::sees_reads() => self.wait_for_a_likely_read().map(|()| false)?,
            When::Consumed => self.wait_for(|trial| trial.outbox.is_consumed())?,
            When::Replying => self.wait_for_a_reply()?,
            When::Answered => self.wait_for_answers()?,
            When::Idle => self.wait_for_answers()? && self.wait_for_rest()?,
            When::Blocked => self.wait_for_work()? && self.is_blocked(),
        };
        self.recorder.record(EventKind::Ordering { when, reached });
        Ok(())
    }

    /// Gives up at the deadline, or as soon as the moment cannot come.
    fn wait_for(&mut self, moment: impl Fn(&Self) -> bool) -> Progress<bool> {
        // The wait has a deadline of its own, which must not move that of the server's exit.
        let since = self.clock.charged + self.unsampled();
        let deadline =
            |trial: &Self| if trial.ended { trial.deadline() } else { trial.deadlines().starting_at(since).exit() };
        self.wait(deadline, |trial| moment(trial) || trial.is_stuck() || trial.is_over())?;
        Ok(moment(self))
    }

    /// A server that answers, or is seen asleep after a write, has most likely read it.
    fn wait_for_a_likely_read(&mut self) -> Progress {
        let open = self.conversation.open.len();
        self.clock.quiet = Duration::ZERO;
        let has_read = |trial: &Self| !trial.clock.quiet.is_zero() || trial.conversation.open.len() < open;
        self.wait_for(|trial| trial.outbox.is_flushed() && has_read(trial)).map(drop)
    }

    fn wait_for_a_reply(&mut self) -> Progress<bool> {
        let is_open = self.stdout.output.is_read() || self.stdout.output.stalled;
        if !is_open || !self.conversation.awaits_answers() {
            return Ok(false);
        }
        let stalled = std::mem::replace(&mut self.stdout.output.stalled, true);
        let has_begun = |trial: &Self| trial.stdout.output.unread_bytes() > 0;
        let waited = self.wait_patiently(has_begun);
        self.stdout.output.stalled = stalled;
        self.give_up_after(waited?, |_| true);
        Ok(has_begun(self))
    }

    pub fn wait_for_answers(&mut self) -> Progress<bool> {
        match self.stdout.output.is_read() || !self.conversation.awaits_answers() {
            true => self.wait_for_answers_to(|_| true),
            false => self.wait_for_work(),
        }
    }

    /// Says whether each of these requests that is owed an answer has one.
    pub fn wait_for_answers_to(&mut self, wanted: impl Fn(&OpenRequest) -> bool) -> Progress<bool> {
        let any_is =
            |trial: &Self, answer| trial.conversation.open.iter().any(|open| wanted(open) && open.answer == answer);
        let waited = self.wait_patiently(|trial| !any_is(trial, Answer::Awaited))?;
        self.give_up_after(waited, &wanted);
        Ok(!any_is(self, Answer::Awaited) && !any_is(self, Answer::GivenUp))
    }

    /// Waits for a sign of an answer. Returns the charged time spent, if the whole wait for answers was in vain.
    fn wait_patiently(&mut self, has_come: impl Fn(&Self) -> bool) -> Progress<Option<Duration>> {
        if self.ended || self.closing {
            return self.wait_for(has_come).map(|_| None);
        }
        let began = self.clock.charged + self.unsampled();
        let deadline = |trial: &Self| trial.deadlines().starting_at(began).answers();
        let in_time = self.wait(deadline, |trial| has_come(trial) || trial.is_stuck() || trial.is_over())?;
        Ok((!in_time).then(|| self.clock.charged - self.deadlines().starting_at(began).since))
    }

    /// Records the silence only if nothing that the host did can explain it.
    fn give_up_after(&mut self, waited: Option<Duration>, wanted: impl Fn(&OpenRequest) -> bool) {
        let Some(waited) = waited else { return };
        let could_answer = self.deadlines().sees_answers && !self.is_stalled() && !self.outbox.withholds_answers();
        let is_evidence = could_answer && self.family.server.is_some();
        for open in self.conversation.open.iter_mut().filter(|open| open.is_awaited() && wanted(open)) {
            open.answer = Answer::GivenUp;
            if is_evidence && self.recorder.has_room_for("unanswered") {
                self.recorder.record(EventKind::Unanswered { id: open.id.clone(), waited });
            }
        }
    }

    /// A server that has just answered may not be back in its read yet, and then takes a signal differently.
    fn wait_for_rest(&mut self) -> Progress<bool> {
        self.clock.quiet = Duration::ZERO;
        self.wait_for(|trial| trial.clock.quiet >= SETTLED)
    }

    /// Where replies cannot be seen: until the server has read all, had its time, and sleeps.
    fn wait_for_work(&mut self) -> Progress<bool> {
        self.wait_for(|trial| trial.outbox.is_consumed())?;
        self.release_the_cpu();
        let deadlines = self.deadlines();
        let due = self.clock.charged + (deadlines.work_done() - deadlines.since);
        let worked = self.wait_for(|trial| trial.clock.charged >= due && trial.clock.quiet >= SETTLED)?;
        // A server that leaves because its reply could not be written has tried to write it.
        Ok(worked || self.is_stuck() || self.is_over())
    }

    /// The kernel merges a signal with an equal one that the server has not taken yet.
    pub fn await_delivery(&mut self, signal: Signal) -> Progress {
        let is_pending =
            |trial: &Self| trial.family.server.is_some_and(|server| procs::has_pending(server, signal.name()));
        if self.ended && !self.frozen {
            let limit = self.clock.charged + self.unsampled() + SETTLED;
            self.wait(|_| limit, |trial| !is_pending(trial))?;
        }
        Ok(())
    }

    pub fn is_stalled(&self) -> bool {
        self.stdout.output.stalled || self.stderr.output.stalled
    }

    /// The server sleeps behind output that the host does not take.
    pub fn is_stuck(&self) -> bool {
        let backed_up =
            [&self.stdout.output, &self.stderr.output].iter().any(|output| output.stalled && output.unread_bytes() > 0);
        backed_up && self.clock.quiet >= SETTLED
    }

    fn is_blocked(&self) -> bool {
        let kinds = self.conversation.open.iter().filter(|open| open.is_awaited()).filter_map(|open| open.kind);
        let owed: usize = kinds.filter_map(|kind| self.plan.baseline.reply_bytes.get(&kind)).sum();
        self.is_stuck() && self.stdout.output.unread_bytes() < owed
    }

    pub fn set_frozen(&mut self, frozen: bool) -> Progress {
        if frozen == self.frozen {
            return Ok(());
        }
        let signalled = self.family.signal(Target::Group, if frozen { SignalName::Stop } else { SignalName::Cont });
        self.frozen = frozen && signalled;
        let began = Instant::now();
        while self.frozen && !self.family.is_frozen() && began.elapsed() < FREEZE_LIMIT {
            self.pump(began.elapsed() / 4)?;
        }
        Ok(())
    }
}

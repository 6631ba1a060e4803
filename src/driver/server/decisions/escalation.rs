//! One step of a real host's escalation: it waits for a time, then signals what is still there.

use super::phase::Phase;
use super::policy::{Action, Limit, Policy, Seen, Until};
use crate::model::{Force, Scope};
use std::time::Duration;

pub struct HostEscalation {
    grace: Duration,
    after: Duration,
    force: Force,
    to: Scope,
    /// What has to be gone for the host to send nothing.
    watch: Scope,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Begin,
    JudgeExit,
    Wait,
    Signal,
    End,
}

impl HostEscalation {
    pub fn new(grace: Duration, after: Duration, force: Force, to: Scope, watch: Scope) -> Self {
        Self { grace, after, force, to, watch, stage: Stage::Begin }
    }

    fn wait(&self, seen: &Seen) -> Action {
        let until = if self.watch == Scope::Pid { Until::Exited } else { Until::GroupGone };
        Action::Await(until, Limit::At(if self.after.is_zero() { self.after } else { seen.work_done + self.after }))
    }
}

impl Policy for HostEscalation {
    fn next(&mut self, seen: &Seen) -> Option<Action> {
        use Stage::*;
        let (action, stage) = match self.stage {
            Begin if seen.phase == Phase::HostSatisfied => return None,
            Begin if !seen.phase.is_ending() => (Action::RestartTheGrace, Wait),
            // A host that waits for longer than the grace leaves time to judge the exit first.
            Begin if self.after >= self.grace => (Action::Await(Until::Exited, Limit::Exit), JudgeExit),
            JudgeExit if !seen.was_done() => (Action::RecordOverdue, Wait),
            Begin | JudgeExit | Wait => (self.wait(seen), Signal),
            Signal if !seen.was_done() => (Action::EscalateAsHost(self.force, self.to), End),
            Signal if seen.phase.is_ending() => (Action::Advance(Phase::HostSatisfied), End),
            Signal | End => return None,
        };
        self.stage = stage;
        Some(action)
    }
}

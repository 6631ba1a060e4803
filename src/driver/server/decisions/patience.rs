//! Ends a trial on the user's real files, where a signal in the middle of a save would cost data.
//!
//! It runs once the trial has been judged or abandoned, and no other part signals in such a trial. Nothing gets SIGTERM
//! until `Spec::signals_after` has passed since EOF, or SIGKILL until as long after its SIGTERM. The server's group goes
//! first, if the server itself may still be in it. Then come the other processes that are not excused, and their
//! SIGKILL is the sweep.
//!
//! What the server does with this extra time stays out of the history, so that the verdicts are those of a usual trial.

use super::phase::Phase;
use super::policy::{Action, Limit, Policy, Seen, Until};
use crate::driver::spec::Spec;
use crate::model::{Force, SignalName};
use std::time::Duration;

pub struct Patience<'a> {
    spec: &'a Spec,
    length: Duration,
    was_abandoned: bool,
    stage: Stage,
}

/// Why the whole group has to go, even a process in it that looks like an excused daemon.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Abandoned,
    Overdue,
    OutlivedItsLauncher,
}

#[derive(Clone, Copy)]
enum Stage {
    IgnoreTheChecker,
    IgnoreOutput,
    IgnoreExits,
    EndStdin,
    ReportWhenSettled,
    Sample,
    AwaitGroup,
    TerminateGroup(Reason),
    AwaitTerminatedGroup(Reason),
    RecordLeftovers,
    KillGroup(Reason),
    AwaitKilledGroup,
    AwaitOthers,
    TerminateOthers,
    AwaitTerminatedOthers,
    End,
}

impl<'a> Patience<'a> {
    /// `None` unless the spec asks for it.
    pub fn of(spec: &'a Spec, was_abandoned: bool) -> Option<Self> {
        Some(Self { spec, length: spec.signals_after?, was_abandoned, stage: Stage::IgnoreTheChecker })
    }

    fn reason_to_end_the_group(&self, seen: &Seen) -> Option<Reason> {
        if self.was_abandoned {
            Some(Reason::Abandoned)
        } else if seen.phase == Phase::Overdue {
            Some(Reason::Overdue)
        } else {
            let has_launchers = !self.spec.baseline.launchers.is_empty();
            (has_launchers && !seen.is_down_to_excused).then_some(Reason::OutlivedItsLauncher)
        }
    }

    /// What the current stage does, if anything, and the stage after it.
    fn step(&self, seen: &Seen) -> (Option<Action>, Stage) {
        use Stage::*;
        let wait = |until, from: Duration| Some(Action::Await(until, Limit::NotBefore(from + self.length)));
        let (now, eof) = (seen.charged_at_most, seen.stdin_closed_at.unwrap_or(seen.charged_at_most));
        let signal = |reason, force, name| {
            Some(if reason == Reason::Overdue { Action::Escalate(force) } else { Action::SignalGroup(name) })
        };
        match self.stage {
            IgnoreTheChecker if !seen.has_processes => (None, End),
            IgnoreTheChecker => (Some(Action::IgnoreTheChecker), IgnoreOutput),
            IgnoreOutput => (Some(Action::IgnoreOutput), IgnoreExits),
            IgnoreExits => (Some(Action::IgnoreExits), EndStdin),
            EndStdin => (Some(Action::EndStdin), ReportWhenSettled),
            ReportWhenSettled => (Some(Action::ReportWhenSettled), Sample),
            Sample => (Some(Action::Sample), AwaitGroup),

            AwaitGroup => match self.reason_to_end_the_group(seen) {
                Some(reason) => (wait(Until::GroupGone, eof), TerminateGroup(reason)),
                None => (None, AwaitOthers),
            },
            TerminateGroup(_) | KillGroup(_) if !seen.has_its_group => (None, AwaitOthers),
            TerminateGroup(reason) => (signal(reason, Force::Term, SignalName::Term), AwaitTerminatedGroup(reason)),
            AwaitTerminatedGroup(Reason::OutlivedItsLauncher) => (wait(Until::GroupGone, now), RecordLeftovers),
            AwaitTerminatedGroup(reason) => (wait(Until::GroupGone, now), KillGroup(reason)),
            RecordLeftovers => {
                let record = Action::RecordTerminatedLeftovers { in_time: seen.was_done() };
                (Some(record), KillGroup(Reason::OutlivedItsLauncher))
            }
            KillGroup(reason) => (signal(reason, Force::Kill, SignalName::Kill), AwaitKilledGroup),
            AwaitKilledGroup => (Some(Action::Await(Until::GroupGone, Limit::At(now + self.spec.grace))), AwaitOthers),

            AwaitOthers => (wait(Until::AllGone, eof), TerminateOthers),
            TerminateOthers if seen.was_done() => (None, End),
            TerminateOthers => (Some(Action::TerminateEveryone), AwaitTerminatedOthers),
            AwaitTerminatedOthers => (wait(Until::AllGone, now), End),
            End => (None, End),
        }
    }
}

impl Policy for Patience<'_> {
    fn next(&mut self, seen: &Seen) -> Option<Action> {
        let mut action = None;
        while action.is_none() && !matches!(self.stage, Stage::End) {
            (action, self.stage) = self.step(seen);
        }
        action
    }
}

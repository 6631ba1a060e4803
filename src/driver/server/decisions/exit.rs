//! What follows the last step: the server's exit and its descendants' exits, or the ladder that forces them.
//!
//! ```text
//! tell it to exit ─► await the exit ─┬─► await the orphans ─► (EOF ─► await them again) ─┬─► end the leftovers
//!                                    └─► overdue ─► (EOF) ─► SIGTERM ─► SIGKILL ─────────┘
//! ```

use super::policy::{Action, Limit, Policy, Seen, Until};
use crate::driver::spec::Spec;
use crate::model::{Force, SignalName, Stdio};
use std::collections::BTreeSet;

pub struct Exit<'a> {
    spec: &'a Spec,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    ResumeOutputs,
    AwaitAnswers,
    CloseStdin,
    AwaitExit,
    JudgeExit,

    AwaitOrphans { after_eof: bool },
    JudgeOrphans { after_eof: bool },
    EofForOrphans,

    LadderEof,
    AwaitLadderEof,
    LadderSignal(Force),
    AwaitLadderSignal(Force),

    CatchUp,
    FindLeftovers,
    TerminateLeftovers,
    AwaitLeftovers,
    RecordLeftovers,
    RecordDescendants,
    End,
}

impl<'a> Exit<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self { spec, stage: Stage::ResumeOutputs }
    }

    /// In a trial on the user's real files, [`super::Patience`] sends the signals afterwards.
    fn may_signal(&self) -> bool {
        self.spec.signals_after.is_none()
    }

    fn may_outlive_its_launcher(&self, seen: &Seen) -> bool {
        !self.spec.baseline.launchers.is_empty() && seen.has_its_group
    }

    /// A launcher dies of a signal at once, while the server behind it is still cleaning up.
    fn await_the_group(&self, seen: &Seen) -> Action {
        Action::Await(Until::GroupGone, Limit::At(seen.charged + self.spec.grace))
    }

    /// Those that outlived EOF in the control run. There are none where a verdict rests on the wait after EOF: behind
    /// a launcher, before `--verify`, and for the hosts that use sockets.
    fn orphans_that_ignore_eof(&self) -> BTreeSet<String> {
        let Spec { baseline, verify, scenario, .. } = self.spec;
        let is_judged = !baseline.launchers.is_empty() || verify.is_some() || scenario.stdio == Stdio::Socket;
        if is_judged { BTreeSet::new() } else { baseline.orphans.clone() }
    }

    /// What the current stage does, if anything, and the stage after it.
    fn step(&self, seen: &Seen) -> (Option<Action>, Stage) {
        use Stage::*;
        let after_the_rung = |force| if force == Force::Term { LadderSignal(Force::Kill) } else { CatchUp };
        match self.stage {
            ResumeOutputs => (Some(Action::ResumeOutputs), AwaitAnswers),
            AwaitAnswers => {
                let is_serving = !seen.is_over && !seen.phase.is_ending() && !seen.is_stdin_closing;
                (is_serving.then_some(Action::AwaitAnswers), CloseStdin)
            }
            CloseStdin => {
                let needs_eof = !seen.is_over && (!seen.phase.is_ending() || seen.is_stdin_closing);
                (needs_eof.then_some(Action::CloseStdin), AwaitExit)
            }
            AwaitExit => (Some(Action::Await(Until::Exited, Limit::LastWait)), JudgeExit),
            JudgeExit if seen.was_done() => (None, AwaitOrphans { after_eof: false }),
            JudgeExit => (Some(Action::RecordOverdue), LadderEof),

            AwaitOrphans { after_eof } => {
                let known = if after_eof { self.orphans_that_ignore_eof() } else { self.spec.known_orphans.clone() };
                (Some(Action::Await(Until::OrphansGone { known }, Limit::Orphans)), JudgeOrphans { after_eof })
            }
            JudgeOrphans { .. } if seen.was_done() && seen.is_down_to_excused => (None, CatchUp),
            JudgeOrphans { after_eof } => {
                (Some(Action::RecordLeftBehind), if after_eof { CatchUp } else { EofForOrphans })
            }
            EofForOrphans if seen.was_done() || !seen.is_stdin_open() => (None, CatchUp),
            EofForOrphans => (Some(Action::EscalateToEof), AwaitOrphans { after_eof: true }),

            LadderEof if seen.is_stdin_open() => (Some(Action::EscalateToEof), AwaitLadderEof),
            LadderEof => (None, LadderSignal(Force::Term)),
            AwaitLadderEof => (Some(Action::Await(Until::AllGone, Limit::Exit)), LadderSignal(Force::Term)),
            LadderSignal(force) if self.may_signal() && (!seen.has_exited || self.may_outlive_its_launcher(seen)) => {
                (Some(Action::Escalate(force)), AwaitLadderSignal(force))
            }
            LadderSignal(force) => (None, after_the_rung(force)),
            AwaitLadderSignal(force) => (Some(self.await_the_group(seen)), after_the_rung(force)),

            CatchUp => (Some(Action::CatchUp), FindLeftovers),
            // The server may have outlived its launcher, and the sweep's SIGKILL could strand its lock.
            FindLeftovers if self.may_signal() && self.may_outlive_its_launcher(seen) && !seen.is_down_to_excused => {
                (Some(Action::IgnoreOutput), TerminateLeftovers)
            }
            FindLeftovers => (None, RecordDescendants),
            TerminateLeftovers => (Some(Action::SignalGroup(SignalName::Term)), AwaitLeftovers),
            AwaitLeftovers => (Some(self.await_the_group(seen)), RecordLeftovers),
            RecordLeftovers => {
                (Some(Action::RecordTerminatedLeftovers { in_time: seen.was_done() }), RecordDescendants)
            }
            RecordDescendants => (Some(Action::RecordDescendants), End),
            End => (None, End),
        }
    }
}

impl Policy for Exit<'_> {
    fn next(&mut self, seen: &Seen) -> Option<Action> {
        let mut action = None;
        while action.is_none() && !matches!(self.stage, Stage::End) {
            (action, self.stage) = self.step(seen);
        }
        action
    }
}

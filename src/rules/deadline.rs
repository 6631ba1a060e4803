//! What `parent-watch` and the four `exit-on-…` rules share: one deadline, charged to one of them.

use super::launcher;
use super::rule::Rule;
use super::sign::Sign;
use super::trial::{Trial, in_words};
use super::violation::{Outcome, Violation};
use crate::model::{EscalationStep, EventKind, Fault, Faults, Fix, FixKind, Level, Lingering, seconds, shorten};

pub const NEVER_RETRY_A_WRITE: &str = "never retry or log a write that failed. Ignore a failed write to stderr, and treat \
                                       a broken stdout like the end of stdin";

/// What told the server to exit. Each cue has one rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    /// The host died, and every stream stayed open.
    ParentDeath,
    HostDeath,
    Eof,
    ExitRequest,
    Signal,
}

/// How one rule reports a missed deadline.
pub struct Hang {
    pub rule: &'static Rule,
    pub cue: Cue,
    pub level: Level,
    pub fix_asleep: &'static str,
    pub fix_spinning: &'static str,
}

impl Hang {
    pub fn signature_and_fix(&self, lingering: &Lingering) -> (&'static str, Fix) {
        match lingering.spinning {
            true => ("spinning", FixKind::StopSpinning.worded(self.fix_spinning)),
            false => ("asleep", FixKind::Cleanup.worded(self.fix_asleep)),
        }
    }
}

/// Where a trial gave several cues, the deadline is charged to the first one in this order.
fn cue(trial: &Trial, faults: &Faults) -> Option<Cue> {
    if trial.has(|event| *event == EventKind::ParentKilled) && *faults == Faults::from([Fault::HostDeath]) {
        Some(Cue::ParentDeath)
    } else if faults.contains(&Fault::HostDeath) {
        Some(Cue::HostDeath)
    } else if faults.contains(&Fault::Eof) {
        Some(Cue::Eof)
    } else if faults.contains(&Fault::ExitRequest) {
        Some(Cue::ExitRequest)
    } else {
        faults.iter().any(Fault::is_signal).then_some(Cue::Signal)
    }
}

pub fn check(trial: &Trial, hang: Hang) -> Option<Outcome> {
    if let Some((position, exit)) = trial.own_exit {
        let faults = trial.faults_before(position);
        let met = cue(trial, &faults) == Some(hang.cue) && !faults.iter().any(Fault::permits_an_exit);
        return met.then(|| Outcome { took: Some(exit.after), ..Outcome::default() });
    }
    let (faults, lingering) = trial.events().find_map(|(position, event)| match event {
        EventKind::Overdue(lingering) => Some((trial.faults_before(position), lingering)),
        _ => None,
    })?;
    (cue(trial, &faults) == Some(hang.cue)).then(|| Outcome::of([missed(trial, hang, faults, lingering)]))
}

/// It does not say "spinning", because an endless loop and a long piece of work look alike from outside.
fn activity(lingering: &Lingering) -> &'static str {
    if lingering.spinning { "busy on a CPU" } else { "asleep" }
}

fn missed(trial: &Trial, hang: Hang, faults: Faults, lingering: &Lingering) -> Violation {
    let (state, Fix { text: fix, kind }) = hang.signature_and_fix(lingering);
    let has_a_dead_output = faults.iter().any(Fault::breaks_an_output);
    let fix = if lingering.spinning && has_a_dead_output { NEVER_RETRY_A_WRITE } else { &fix };
    let fix = match trial.last_escalation() {
        Some(EscalationStep::CloseStdin) => fix.into(),
        _ if lingering.spinning => {
            format!("if it has work to finish, a longer --grace shows how long that takes. If it is in a loop, {fix}")
        }
        _ => format!("{fix}. If it is only slow to leave, a longer --grace shows how slow"),
    };
    let stop = crate::model::Platform::CURRENT.stop_signal();
    let ending = match trial.last_escalation() {
        Some(EscalationStep::CloseStdin) => "it left only once stdin closed",
        Some(EscalationStep::Terminate) => &format!("halfclose then ended it with {stop}"),
        Some(EscalationStep::Kill) if !trial.was_sent_sigterm() => "halfclose then ended it with SIGKILL",
        Some(EscalationStep::Kill) => &format!("{stop} did not end it, so it took SIGKILL"),
        Some(EscalationStep::TerminateDescendants) => "halfclose then sent SIGTERM to its descendants",
        None => "it left just afterwards",
    };
    let mut message = format!(
        "The server was still there, {}, {} after {} ({} on the clock); {ending}.{}",
        activity(lingering),
        seconds(lingering.charged),
        in_words(faults.iter().copied()),
        seconds(lingering.wall),
        launcher::who_hung(trial.baseline, lingering).map(|who| format!(" {who}")).unwrap_or_default(),
    );
    let unanswered = trial.events().find_map(|(_, event)| match event {
        EventKind::Asked { method, answered: false } => Some(shorten(method, 60)),
        _ => None,
    });
    message
        .extend(unanswered.map(|method| {
            format!(" It may be waiting for an answer to its own `{method}`, which can no longer come.")
        }));
    Violation {
        level: hang.level,
        needs_confirming: true,
        ..Violation::convention(hang.rule, faults, state, message, kind.worded(fix)).shown_by(Sign::Stays)
    }
}

//! The rules for a client: pure functions from a cell's history to violations, one file each.
//!
//! The matrix asks how a client stops a server that works, and five rules judge it. The cells in which the server fails
//! are judged by the other six alone, because there the client may end with any status and may wait for a live server.
//! Some questions need more than one cell. For example, a client that does not fall back to `initialize` is at fault
//! only if it can speak that revision at all. [`Habits`] holds what the other cells have shown.

mod cancels;
mod client_exits;
mod closes_stdin_first;
mod drains_stderr;
mod escalates;
mod evidence;
mod habits;
mod negotiates;
mod no_crash;
mod no_orphans;
mod no_pile_up;
mod restarts;
mod settles;
#[cfg(test)]
mod tests;

pub use evidence::Evidence;
pub use habits::Habits;

use super::rule::Rule;
use super::violation::{Judgement, Outcome};
use crate::model::{Cell, Ending, Instance, Observation, Protocol, RuleId, ServerFailure, SkippedCase};

pub const CANCELS: RuleId = cancels::RULE.id;
pub const CLIENT_EXITS: RuleId = client_exits::RULE.id;
pub const CLOSES_STDIN_FIRST: RuleId = closes_stdin_first::RULE.id;
pub const DRAINS_STDERR: RuleId = drains_stderr::RULE.id;
pub const ESCALATES: RuleId = escalates::RULE.id;
pub const NEGOTIATES: RuleId = negotiates::RULE.id;
pub const NO_CRASH: RuleId = no_crash::RULE.id;
pub const NO_ORPHANS: RuleId = no_orphans::RULE.id;
pub const NO_PILE_UP: RuleId = no_pile_up::RULE.id;
pub const RESTARTS: RuleId = restarts::RULE.id;
pub const SETTLES: RuleId = settles::RULE.id;

/// Whether a cell can put the rule to the test.
type Concerns = fn(Cell) -> bool;
/// For a cell that concerns the rule. Gives `None` if it did not exercise the rule all the same.
type Check = fn(&Evidence) -> Option<Outcome>;

/// In the order of a report.
const RULES: &[(&Rule, Concerns, Check)] = &[
    (&closes_stdin_first::RULE, is_an_ordinary_close, closes_stdin_first::check),
    (&escalates::RULE, escalates::concerns, escalates::check),
    (&client_exits::RULE, |cell| cell.failure.is_none() && cell.ending.is_orderly(), client_exits::check),
    (&no_orphans::RULE, |cell| cell.failure.is_none(), no_orphans::check),
    (&no_crash::RULE, is_an_ordinary_close, no_crash::check),
    (&settles::RULE, settles::concerns, settles::check),
    (&no_pile_up::RULE, no_pile_up::concerns, no_pile_up::check),
    (&drains_stderr::RULE, drains_stderr::concerns, drains_stderr::check),
    (&negotiates::RULE, negotiates::concerns, negotiates::check),
    (&cancels::RULE, cancels::concerns, cancels::check),
    (&restarts::RULE, restarts::concerns, restarts::check),
];

fn is_an_ordinary_close(cell: Cell) -> bool {
    cell.failure.is_none() && cell.ending == Ending::Close
}

/// In the order of a report.
pub fn all() -> Vec<&'static Rule> {
    RULES.iter().map(|(rule, ..)| *rule).collect()
}

pub fn for_protocol(protocol: Protocol) -> Vec<&'static Rule> {
    all().into_iter().filter(|rule| (rule.applies)(protocol.facts())).collect()
}

/// Whether a cell can put the rule to the test.
pub fn concerns(id: RuleId, cell: Cell) -> bool {
    RULES.iter().any(|(rule, concerns, _)| rule.id == id && concerns(cell))
}

/// A history that was abandoned, or whose ending did not come about, exercises nothing.
pub fn apply(evidence: Evidence) -> Judgement {
    let mut judgement = Judgement::default();
    if evidence.history.abandoned().is_none() && missed_ending(&evidence).is_none() {
        for (rule, _, check) in RULES.iter().filter(|(_, concerns, _)| concerns(evidence.cell)) {
            let Some(outcome) = check(&evidence) else { continue };
            judgement.exercised.insert(rule.id, outcome.tally(evidence.deadline));
            judgement.violations.extend(outcome.violations);
        }
    }
    judgement
}

/// What a client did in a cell that ran to its end and exercised no rule.
pub fn skipped(evidence: Evidence) -> SkippedCase {
    let id = evidence.cell.to_string();
    let is_in_use = |copy: Instance| copy.asked.is_some() && evidence.cell.failure != Some(ServerFailure::NoAnswer);
    let why = match (missed_ending(&evidence), evidence.failed_copy()) {
        (Some(why), _) => why,
        _ if evidence.cell.failure.is_none() => "the host kept its server; have it end a session",
        (_, None) if evidence.cell.failure.is_some_and(ServerFailure::is_about_versions) => {
            return SkippedCase::unsupported(id, "the client does not speak MCP 2026-07-28");
        }
        (_, None) => "the client sent nothing at which the server would fail",
        // No other script would make more of it, so it leaves no gap in a pass.
        (_, Some((copy, _))) if is_in_use(copy) && copy.stopped.is_some() => {
            return SkippedCase::unsupported(id, "the client kept to the same server");
        }
        _ if evidence.status().is_none() => "the client was still running at the deadline",
        (_, Some((copy, _))) if copy.gone.is_some() => {
            "the server had gone when the client exited, without connecting again"
        }
        _ => "the client exited without connecting again",
    };
    SkippedCase::new(id, why)
}

fn missed_ending(evidence: &Evidence) -> Option<&'static str> {
    let ending = evidence.cell.ending;
    let was_signalled = evidence.position(|seen| matches!(seen, Observation::SignalledClient(_))).is_some();
    let is_at_work = evidence.overdue().is_some()
        && evidence.status().is_none()
        && evidence.history.copies().last().is_some_and(|it| !evidence.ran_out_since(it.started));
    match ending {
        _ if is_at_work
            && evidence.habits.copies > 1
            && !evidence.habits.stays
            && is_an_ordinary_close(evidence.cell) =>
        {
            Some("the client was still opening sessions at the deadline")
        }
        _ if ending.signal().is_some() && !was_signalled => Some("the client closed without waiting for its reply"),
        Ending::Sigterm | Ending::Sigkill if evidence.status().is_none() => Some("the client outlived the signal"),
        Ending::Crash if evidence.status().is_none() => Some("the client kept running after the error response"),
        Ending::Crash if !evidence.failed() => Some("the client did not crash on the error response"),
        _ => None,
    }
}

//! The rules for a client: pure functions from a cell's history to a verdict, one file each.

mod breach;
mod client_exits;
mod closes_stdin_first;
mod escalates;
mod evidence;
mod no_crash;
mod no_orphans;
#[cfg(test)]
mod tests;

pub use breach::Breach;
pub use evidence::Evidence;

use super::rule::Rule;
use crate::model::{Cell, Ending, Observation, RuleId};

pub const CLIENT_EXITS: RuleId = client_exits::RULE.id;
pub const CLOSES_STDIN_FIRST: RuleId = closes_stdin_first::RULE.id;
pub const ESCALATES: RuleId = escalates::RULE.id;
pub const NO_CRASH: RuleId = no_crash::RULE.id;
pub const NO_ORPHANS: RuleId = no_orphans::RULE.id;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    pub exercised: Vec<RuleId>,
    pub breaches: Vec<Breach>,
    /// Why the cell's ending did not come about.
    pub skipped: Option<&'static str>,
}

/// For a cell that concerns the rule. Gives `None` if it did not exercise the rule all the same.
type Check = fn(&Evidence) -> Option<Vec<Breach>>;

const RULES: [(&Rule, Check); 5] = [
    (&closes_stdin_first::RULE, closes_stdin_first::check),
    (&escalates::RULE, escalates::check),
    (&client_exits::RULE, client_exits::check),
    (&no_orphans::RULE, no_orphans::check),
    (&no_crash::RULE, no_crash::check),
];

/// In the order of a report.
pub fn all() -> Vec<&'static Rule> {
    RULES.iter().map(|(rule, _)| *rule).collect()
}

/// Whether a cell can put the rule to the test.
pub fn concerns(rule: RuleId, cell: Cell) -> bool {
    match rule {
        NO_ORPHANS => true,
        CLIENT_EXITS => cell.ending.is_orderly(),
        ESCALATES => escalates::concerns(cell),
        _ => cell.ending == Ending::Close,
    }
}

/// A history that was abandoned exercises nothing.
pub fn apply(evidence: Evidence) -> Judgement {
    if evidence.history.abandoned().is_some() {
        return Judgement::default();
    }
    let mut judgement = Judgement { skipped: unexercised(&evidence), ..Judgement::default() };
    if judgement.skipped.is_none() {
        let concerned = RULES.iter().filter(|(rule, _)| concerns(rule.id, evidence.cell));
        for (rule, breaches) in concerned.filter_map(|(rule, check)| Some((rule.id, check(&evidence)?))) {
            judgement.exercised.push(rule);
            judgement.breaches.extend(breaches);
        }
    }
    judgement
}

fn unexercised(evidence: &Evidence) -> Option<&'static str> {
    let ending = evidence.cell.ending;
    let was_signalled = evidence.position(|seen| matches!(seen, Observation::SignalledClient(_))).is_some();
    match ending {
        _ if ending.signal().is_some() && !was_signalled => Some("the client closed without waiting for its reply"),
        Ending::Sigterm | Ending::Sigkill if evidence.status().is_none() => Some("the client outlived the signal"),
        Ending::Crash if evidence.status().is_none() => Some("the client kept running after the error response"),
        Ending::Crash if !evidence.failed() => Some("the client did not crash on the error response"),
        _ => None,
    }
}

impl Breach {
    /// It rests on the client's own timers, which a busy machine can outrun.
    pub fn needs_confirming(&self) -> bool {
        self.rule == CLOSES_STDIN_FIRST
    }
}

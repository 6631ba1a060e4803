//! Pure functions from a history to a verdict, one file for each rule.

use crate::model::{Baseline, Dialect, Faults, History, Level, Protocol, RuleId, Scenario};
use std::collections::BTreeMap;
use std::time::Duration;

/// All that a rule may look at.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub scenario: &'a Scenario,
    pub history: &'a History,
    pub baseline: &'a Baseline,
    pub dialect: &'a Dialect,
    pub grace: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub rule: RuleId,
    pub level: Level,
    /// The faults that may have caused it.
    pub faults: Faults,
    /// Tells causes apart. It holds no pid, time, count or line number.
    pub signature: String,
    pub message: String,
    /// Lines of the server's own output.
    pub excerpt: Vec<String>,
    pub fix: String,
    /// It rests on a deadline or an early exit, so other trials could have caused it.
    pub needs_confirming: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    /// The rules that this trial put to the test, with the time taken where a deadline was met.
    pub exercised: BTreeMap<RuleId, Option<Duration>>,
    pub violations: Vec<Violation>,
}

/// What is said about a rule in reports, `explain` and the docs.
pub struct Rule {
    pub id: RuleId,
    /// Completes "holds when".
    pub holds_when: &'static str,
    /// Its level in each protocol, in words.
    pub levels: &'static str,
    pub why: &'static str,
    /// The clause that asks for it, or a plain statement that none does.
    pub clause: &'static str,
    pub exceptions: &'static [&'static str],
    pub fix: &'static str,
    /// What a trial needs in order to exercise it.
    pub exercised_by: &'static str,
}

/// In the order of a report.
pub fn for_protocol(_protocol: Protocol) -> Vec<&'static Rule> {
    todo!()
}

pub fn all() -> Vec<&'static Rule> {
    todo!()
}

pub fn judge(_evidence: Evidence) -> Judgement {
    todo!()
}

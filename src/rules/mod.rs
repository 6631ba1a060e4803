//! Pure functions from a history to a verdict, one file for each rule.

mod answers_before_eof;
mod clean_stdout;
pub mod client;
mod coexists;
mod deadline;
mod ending;
mod exit_code;
mod exit_on_eof;
mod exit_on_host_death;
mod exit_on_request;
mod exit_on_signal;
mod hosts;
mod keeps_serving;
mod keeps_state;
mod launcher;
mod no_crash;
mod no_orphans;
pub mod parent_watch;
mod remedy;
mod restarts;
mod roots;
mod rule;
mod sign;
pub mod snippets;
mod stays_alive;
#[cfg(test)]
mod tests;
mod trial;
mod twin;
mod valid_responses;

pub use coexists::was_displaced;
pub use hosts::{host_outcome, kills_outright};
pub use keeps_state::orderly_ending;
pub use no_crash::usual_traces;
pub use remedy::{remedy, symptom};
pub use roots::{consequence, name_causes};
pub use rule::{Rule, Topic};
pub use sign::Sign;
pub use trial::failure_of;
pub use twin::twin;

use crate::model::{
    Baseline, Dialect, Fault, Faults, Finding, Fix, History, Impact, Level, Protocol, RuleId, Scenario, Tally, millis,
};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::time::Duration;
use trial::Trial;

pub const COEXISTS: RuleId = coexists::RULE.id;
pub const KEEPS_STATE: RuleId = keeps_state::RULE.id;
pub const NO_CRASH: RuleId = no_crash::RULE.id;
pub const NO_ORPHANS: RuleId = no_orphans::RULE.id;
pub const RESTARTS: RuleId = restarts::RULE.id;

/// What the rules are given. Each sees it through a [`Trial`].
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
    pub fix: Fix,
    /// It rests on a deadline or an early exit, so other trials could have caused it.
    pub needs_confirming: bool,
    pub impact: Impact,
    /// `None` if only halfclose can see it.
    pub sign: Option<Sign>,
}

impl Violation {
    pub fn has_the_cause_of(&self, other: &Self) -> bool {
        self.rule == other.rule && self.signature == other.signature
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    /// The rules that this trial put to the test, each with its evidence.
    pub exercised: BTreeMap<RuleId, Tally>,
    pub violations: Vec<Violation>,
}

/// What one rule made of a trial that exercised it.
#[derive(Default)]
struct Outcome {
    /// For a deadline that was met.
    took: Option<Duration>,
    /// The server did nothing that could have broken the rule.
    vacuous: bool,
    violations: Vec<Violation>,
}

/// Gives `None` if the trial did not exercise the rule.
type Check = fn(&Trial) -> Option<Outcome>;

/// In the order of a report. A new rule is registered here.
const RULES: &[(&Rule, Check)] = &[
    (&exit_on_eof::RULE, exit_on_eof::check),
    (&answers_before_eof::RULE, answers_before_eof::check),
    (&no_crash::RULE, no_crash::check),
    (&exit_code::RULE, exit_code::check),
    (&no_orphans::RULE, no_orphans::check),
    (&exit_on_signal::RULE, exit_on_signal::check),
    (&exit_on_host_death::RULE, exit_on_host_death::check),
    (&exit_on_request::RULE, exit_on_request::check),
    (&stays_alive::RULE, stays_alive::check),
    (&keeps_serving::RULE, keeps_serving::check),
    (&clean_stdout::RULE, clean_stdout::check),
    (&valid_responses::RULE, valid_responses::check),
    (&restarts::RULE, restarts::check),
    (&coexists::RULE, coexists::check),
    (&keeps_state::RULE, keeps_state::check),
    (&parent_watch::RULE, parent_watch::check),
];

impl Violation {
    pub fn convention(
        rule: RuleId,
        faults: Faults,
        signature: impl Into<String>,
        message: String,
        fix: impl Into<Fix>,
    ) -> Self {
        Self {
            rule,
            level: Level::Convention,
            faults,
            signature: signature.into(),
            message,
            excerpt: Vec::new(),
            fix: fix.into(),
            needs_confirming: false,
            impact: of(rule).impact,
            sign: None,
        }
    }

    fn shown_by(self, sign: Sign) -> Self {
        Self { sign: Some(sign), ..self }
    }

    fn advice(
        rule: RuleId,
        faults: Faults,
        signature: impl Into<String>,
        message: String,
        fix: impl Into<Fix>,
    ) -> Self {
        Self { level: Level::Advice, ..Self::convention(rule, faults, signature, message, fix) }
    }
}

impl Outcome {
    fn of(violations: impl IntoIterator<Item = Violation>) -> Self {
        Self { violations: violations.into_iter().collect(), ..Self::default() }
    }

    fn tally(&self, grace: Duration) -> Tally {
        let (slowest_ms, limit_ms) = (self.took.map(millis), self.took.map(|_| millis(grace)));
        Tally { exercised: 1, vacuous: self.vacuous.into(), slowest_ms, limit_ms, ..Tally::default() }
    }
}

/// In the order of a report.
pub fn for_protocol(protocol: Protocol) -> Vec<&'static Rule> {
    all().into_iter().filter(|rule| (rule.applies)(protocol.facts())).collect()
}

pub fn all() -> Vec<&'static Rule> {
    RULES.iter().map(|(rule, _)| *rule).collect()
}

/// The server's rule with this id, or else the client's.
pub fn of(id: RuleId) -> &'static Rule {
    all().into_iter().chain(client::all()).find(|rule| rule.id == id).unwrap_or(&Rule::USUAL)
}

/// What a finding costs. One from an old report does not say, and gets its rule's impact.
pub fn impact(finding: &Finding) -> Impact {
    finding.impact.unwrap_or(of(finding.rule).impact)
}

pub fn topic(id: RuleId) -> Topic {
    of(id).topic
}

/// Every rule's id, once: those for servers, then those for clients.
pub fn ids() -> Vec<RuleId> {
    all().into_iter().chain(client::all()).map(|rule| rule.id).unique().collect()
}

/// Sorts rules as a report lists them, with those of a later release last.
pub fn report_order(id: RuleId) -> (usize, RuleId) {
    (ids().iter().position(|known| *known == id).unwrap_or(usize::MAX), id)
}

/// The faults under which a trial put a rule to the test.
pub fn faults_at_stake(rule: RuleId, evidence: Evidence) -> Faults {
    match [RESTARTS, KEEPS_STATE].contains(&rule) {
        true => ending::of(&Trial::new(evidence)),
        false => evidence.history.faults_until(Duration::MAX),
    }
}

/// Puts one trial to every rule of its protocol.
pub fn apply(evidence: Evidence) -> Judgement {
    let trial = Trial::new(evidence);
    let mut judgement = Judgement::default();
    for (rule, check) in RULES.iter().filter(|(rule, _)| (rule.applies)(trial.protocol)) {
        let Some(outcome) = check(&trial) else { continue };
        judgement.exercised.insert(rule.id, outcome.tally(evidence.grace));
        judgement.violations.extend(outcome.violations.into_iter().map(|violation| in_context(violation, &trial)));
    }
    judgement
}

/// Applies what holds for a whole trial. Only SIGHUP, which no host sends, excuses what a server writes to stdout,
/// and no ending excuses a server that cannot start again.
fn in_context(mut violation: Violation, trial: &Trial) -> Violation {
    let is_about_output = topic(violation.rule) == Topic::Output && !violation.faults.contains(&Fault::Sighup);
    if is_about_output || violation.rule == RESTARTS {
        return violation;
    }
    violation.needs_confirming |= trial.exited_early();
    if let Some(reason) = trial.advice_only().filter(|_| violation.level > Level::Advice) {
        violation.level = Level::Advice;
        violation.message += &format!(" This is only advice, because {reason}.");
    }
    violation
}

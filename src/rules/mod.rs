//! The rules that a server has to keep, one file for each.
//!
//! A rule is a [`Rule`], which holds its id and its explanation, and a `check`. A check is a pure function of one
//! trial's history: it reads no clock and starts no process, so the tests here build their histories by hand. It
//! returns `None` if the trial never reached the situation that the rule is about, and otherwise the violations that
//! it saw, which may be none. Only the second kind counts as evidence for a pass. [`apply`] runs every check.
//!
//! For example, take a history in which stdin was closed and the server was still asleep 2 s later. `exit-on-eof`
//! returns a violation with the signature `asleep`. `exit-code` returns `None`, because there is no status to judge.
//!
//! One defect should break one rule, so a rule stays silent about what another explains: a reply that was lost to a
//! crash is reported by `no-crash` alone. Whether a violation fails the run is for `judge` to say.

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
mod follows_lifecycle;
mod helper_death;
mod hosts;
mod keeps_serving;
mod keeps_state;
mod launcher;
mod no_crash;
mod no_orphans;
mod no_pile_up;
mod orderly_endings;
pub mod parent_watch;
mod remedy;
mod restarts;
mod rests;
mod roots;
mod rule;
mod sdk_faults;
mod sign;
mod silence;
mod slowness;
pub mod snippets;
mod starts_in_time;
mod stays_alive;
mod stops_on_cancel;
#[cfg(test)]
mod tests;
mod torn;
mod trial;
mod twin;
mod valid_responses;
mod violation;

pub use coexists::was_displaced;
pub use exit_on_signal::AS_PID_1;
pub use hosts::host_outcome;
pub use keeps_state::needs_a_warning;
pub use no_crash::usual_traces;
pub use orderly_endings::orderly_ending;
pub use remedy::{remedy, symptom};
pub use roots::name_causes;
pub use rule::{Rule, Topic};
pub use sdk_faults::fix_from_sdk;
pub use sign::Sign;
pub use slowness::{fix_for_slowness, slowness};
pub use starts_in_time::impatient_hosts;
pub use trial::{Evidence, failure_of};
pub use twin::twin;
pub use violation::{Judgement, Violation};

use crate::model::{Fault, Faults, Finding, Impact, Level, PidNamespace, Protocol, RuleId, Scenario, Step};
use itertools::Itertools;
use std::time::Duration;
use trial::Trial;
use violation::Outcome;

pub const COEXISTS: RuleId = coexists::RULE.id;
/// The rules that a server breaks by staying after it was told to go.
pub const HANGS: [RuleId; 4] =
    [exit_on_eof::RULE.id, exit_on_host_death::RULE.id, exit_on_request::RULE.id, exit_on_signal::RULE.id];
pub const KEEPS_SERVING: RuleId = keeps_serving::RULE.id;
pub const KEEPS_STATE: RuleId = keeps_state::RULE.id;
pub const NO_CRASH: RuleId = no_crash::RULE.id;
pub const NO_ORPHANS: RuleId = no_orphans::RULE.id;
pub const RESTS: RuleId = rests::RULE.id;
pub const STARTS_IN_TIME: RuleId = starts_in_time::RULE.id;
pub const RESTARTS: RuleId = restarts::RULE.id;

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
    (&starts_in_time::RULE, starts_in_time::check),
    (&rests::RULE, rests::check),
    (&no_pile_up::RULE, no_pile_up::check),
    (&stops_on_cancel::RULE, stops_on_cancel::check),
    (&follows_lifecycle::RULE, follows_lifecycle::check),
];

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

/// A finding's rule. Servers and clients share some ids, and only a client's finding can have an id without faults.
pub fn of_finding(finding: &Finding) -> &'static Rule {
    let for_clients = client::all().into_iter().find(|rule| rule.id == finding.rule && finding.id.faults().is_none());
    for_clients.unwrap_or_else(|| of(finding.rule))
}

/// What a finding costs. One from an old report does not say, and gets its rule's impact.
pub fn impact(finding: &Finding) -> Impact {
    finding.impact.unwrap_or(of_finding(finding).impact)
}

/// What a finding costs, in words that complete "It".
pub fn consequence(finding: &Finding, impact: Impact) -> &'static str {
    let rule = of_finding(finding);
    rule.consequence.filter(|_| impact == rule.impact).unwrap_or(match impact {
        Impact::Loss => "loses replies",
        Impact::Leak => "leaks a process",
        Impact::Outage => "stops serving",
        Impact::Noise => "ends noisily",
    })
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
    let is_at_stake = |rule| is_at_stake(rule, evidence.scenario);
    for (rule, check) in RULES.iter().filter(|(rule, _)| (rule.applies)(trial.protocol) && is_at_stake(rule)) {
        let Some(outcome) = check(&trial) else { continue };
        judgement.exercised.insert(rule.id, outcome.tally(evidence.grace));
        judgement.violations.extend(outcome.violations.into_iter().map(|violation| in_context(violation, &trial)));
    }
    judgement
}

/// A held write, moved clocks, a dead helper, a request out of turn and life as pid 1 each change how a server ends, so
/// such a trial judges only what it is there for.
fn is_at_stake(rule: &Rule, scenario: &Scenario) -> bool {
    match rule.id {
        id if scenario.held_stage().is_some() => rule.topic == Topic::State || id == answers_before_eof::RULE.id,
        id if scenario.skips_a_day() => [stays_alive::RULE.id, KEEPS_SERVING, clean_stdout::RULE.id].contains(&id),
        id if scenario.faults().contains(&Fault::HelperDeath) => id == KEEPS_SERVING,
        id if scenario.steps.contains(&Step::OutOfTurn {}) => {
            [follows_lifecycle::RULE.id, exit_on_request::RULE.id].contains(&id)
        }
        id if scenario.pid_namespace == Some(PidNamespace::ServerIsInit) => id == exit_on_signal::RULE.id,
        _ => true,
    }
}

/// Applies what holds for a whole trial. Only SIGHUP, which no host sends, excuses what a server writes to stdout,
/// and no ending excuses a server that cannot start again or has lost what it had before.
fn in_context(mut violation: Violation, trial: &Trial) -> Violation {
    let is_about_output = topic(violation.rule) == Topic::Output && !violation.faults.contains(&Fault::Sighup);
    if is_about_output || violation.rule == RESTARTS || violation.signature == keeps_state::EARLIER_DATA {
        return violation;
    }
    violation.needs_confirming |= trial.exited_early();
    if let Some(reason) = trial.advice_only().filter(|_| violation.level > Level::Advice) {
        violation.level = Level::Advice;
        violation.message += &format!(" This is only advice, because {reason}.");
    }
    violation
}

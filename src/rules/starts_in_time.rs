use super::rule::{Rule, Topic};
use super::trial::{Evidence, Trial};
use super::violation::{Outcome, Violation};
use crate::model::{Faults, Impact, RuleId, roughly, seconds};
use itertools::Itertools;
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("starts-in-time"),
    holds_when: "the server answers its handshake before any real host would give up",
    levels: "advice, in MCP and LSP",
    why: "Several hosts wait only 20 to 60 s for the first answer. They then end the server and show it as failed, \
          often with no word of why.",
    clause: "No specification sets a time. The limits are the hosts' own defaults.",
    exceptions: &[
        "Time in which the server waits for a CPU does not count, and neither does a first start that fills a cache.",
    ],
    fix: "Answer the handshake first. Load models, indexes and connections in the background, and let each call wait \
          for what it needs.",
    exercised_by: "a trial that starts cold and gets its handshake answered",
    topic: Topic::Replies,
    impact: Impact::Outage,
    consequence: Some("starts too slowly for some hosts"),
    applies: |protocol| protocol.has_tools || protocol.has_documents,
    pass_detail: |tally| tally.slowest_ms.map(|ms| format!("slowest {}", seconds(Duration::from_millis(ms.max(1))))),
    ..Rule::USUAL
};

/// The trial's own start, or the usual one if that is shorter. `None` if it was warm, or never answered.
fn start(evidence: Evidence) -> Option<Duration> {
    let is_plain = !evidence.history.is_warm && evidence.scenario.awaits_handshake();
    Some(evidence.history.charged_start.min(evidence.baseline.startup)).filter(|start| is_plain && !start.is_zero())
}

/// The hosts that would have given up on this trial's start, each with its limit.
pub fn impatient_hosts<'a>(evidence: Evidence<'a>) -> impl Iterator<Item = &'a (String, Duration)> {
    evidence.start_limits.iter().filter(move |(_, limit)| start(evidence) > Some(*limit))
}

pub fn check(trial: &Trial) -> Option<Outcome> {
    let start = start(trial.evidence)?;
    let by_limit = impatient_hosts(trial.evidence).map(|(host, limit)| (limit, host)).into_group_map();
    if by_limit.is_empty() {
        return Some(Outcome { took: Some(start), ..Outcome::default() });
    }
    let mut hosts = by_limit.into_iter().sorted().map(|(limit, hosts)| {
        let verb = if hosts.len() == 1 { "gives" } else { "give" };
        format!("{} {verb} up after {}", hosts.iter().join(", "), roughly(*limit))
    });
    let message = format!("The server took {} to answer its handshake; {}.", seconds(start), hosts.join("; "));
    let fix = "answer the handshake first, and load the rest in the background";
    Some(Outcome::of([Violation::advice(&RULE, Faults::new(), "slow start", message, fix)]))
}

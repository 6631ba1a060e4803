//! Answers a user's plain questions from a report: does it leak, lose data, stop serving or end noisily?

use super::verdict::is_unjudged;
use crate::model::{HostOutcome, Impact, Level, RuleVerdict, ServerReport, Verdict};
use crate::rules;
use itertools::Itertools;

/// `check --installed` lists a host's death among the hosts' ways of stopping a server, under this name.
pub const HOST_DEATH: &str = "host-death";

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    /// The run was whole, and had no trial for this question.
    NotTried,
    NotSeen,
    Unknown,
    Yes,
}

/// An excuse for a finding does not change the answer.
pub fn has_impact(report: &ServerReport, wanted: Impact) -> Answer {
    let mut found =
        report.findings.iter().filter(|it| rules::impact(it) == wanted && (it.failing || it.level > Level::Advice));
    let verdicts =
        report.rules.iter().filter(|it| rules::of(it.rule).impact == wanted).map(|it| it.verdict).collect_vec();
    let was_looked_for = verdicts.contains(&RuleVerdict::Pass) && !verdicts.contains(&RuleVerdict::Inconclusive);
    if (wanted == Impact::Leak && leaks_under_any_host(report)) || found.clone().any(|it| it.unconfirmed.is_none()) {
        Answer::Yes
    } else if was_looked_for && found.next().is_none() && !is_unjudged(report) {
        Answer::NotSeen
    } else {
        Answer::Unknown
    }
}

/// Whether it has a leak that the user has not excused.
pub fn leaks(report: &ServerReport) -> bool {
    leaks_under_any_host(report) || report.findings.iter().any(|it| it.failing && rules::impact(it) == Impact::Leak)
}

fn leaks_under_any_host(report: &ServerReport) -> bool {
    report.hosts.iter().any(|row| row.outcome == HostOutcome::Leaked)
}

/// Whether it leaks when it is stopped in one host's way.
pub fn leaks_when(report: &ServerReport, way: &str) -> Answer {
    let has_gaps = report.trials.iter().any(|trial| !trial.reached || trial.inconclusive.is_some());
    match report.hosts.iter().find(|row| row.host == way) {
        Some(row) if row.outcome == HostOutcome::Leaked => Answer::Yes,
        Some(_) => Answer::NotSeen,
        None if report.error.is_some() || report.interrupted || has_gaps => Answer::Unknown,
        None => Answer::NotTried,
    }
}

/// Whether it leaks under a host that either stops it in this way or dies.
fn leaks_under(report: &ServerReport, way: &str) -> Answer {
    leaks_when(report, way).max(leaks_when(report, HOST_DEATH))
}

/// The verdict of `check --installed` on a server that hosts with these ways start.
pub fn on_installed<'a>(report: &ServerReport, ways: impl Iterator<Item = &'a str>) -> Verdict {
    let answers = ways.map(|way| leaks_under(report, way)).collect_vec();
    // Where a host's own way could not be tried, a leak under any other way counts.
    if leaks_under_any_host(report) && answers.iter().any(|answer| *answer != Answer::NotSeen) {
        Verdict::Fail
    } else if answers.contains(&Answer::Unknown) {
        Verdict::Inconclusive
    } else {
        Verdict::Pass
    }
}

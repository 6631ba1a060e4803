//! From tallies and findings to the verdict on each finding, rule, cell and server.

use super::trigger;
use crate::model::{
    CellOutcome, CellReport, ExpectedFailure, Finding, Level, Mode, Novelty, Recorded, Report, RuleId, RuleReport,
    RuleVerdict, ServerReport, Tally, TrialId, Verdict, counted, is_same_signature, seconds,
};
use crate::rules::{self, Rule};
use itertools::Itertools;
use std::time::Duration;

/// A rule's part of a report, for [`conclude`] to fill in.
pub fn unconcluded(rule: RuleId, tally: Tally) -> RuleReport {
    let (exercised, slowest_ms) = (tally.exercised, tally.slowest_ms);
    RuleReport { rule, verdict: RuleVerdict::Skip, exercised, slowest_ms, detail: String::new(), tally: Some(tally) }
}

/// Derives every verdict in a report from its evidence, and replaces those that it had.
pub fn conclude(report: &mut ServerReport) {
    let triggers = report.findings.iter().map(|found| trigger::of(report, found)).collect_vec();
    for (found, trigger) in report.findings.iter_mut().zip(triggers) {
        found.trigger = trigger;
        let is_excused = found.allowed || found.expected || found.incidental;
        found.failing = found.level >= report.fail_on && !is_excused && found.unconfirmed.is_none();
    }
    let (known, unit) = match report.mode {
        Mode::Client => (rules::client::all(), "cell"),
        _ => (rules::all(), "trial"),
    };
    for part in &mut report.rules {
        let rule = known.iter().copied().find(|rule| rule.id == part.rule).unwrap_or(&Rule::USUAL);
        let findings: Vec<_> = report.findings.iter().filter(|found| found.rule == part.rule).collect();
        (part.verdict, part.detail) = on_rule(rule, &part.tally.clone().unwrap_or_default(), &findings, unit);
    }
    let cells: Vec<_> = report.matrix.iter().map(|cell| on_cell(cell, report)).collect();
    report.matrix = cells;
    report.verdict = on_server(report);
}

/// Judges a report anew by a list of expected failures, in place of any that it was judged by. `standings` says of each
/// finding whether the list excuses it, and what is new about it.
pub fn expect(report: &mut ServerReport, standings: Vec<(bool, Option<Novelty>)>, stale: &[&ExpectedFailure]) {
    let ids = stale.iter().map(|entry| entry.id.clone()).sorted().dedup().collect();
    let mut has_changed = report.stale != ids;
    (report.stale, report.stale_entries) = (ids, stale.iter().map(ToString::to_string).collect());
    for (found, (is_expected, novelty)) in report.findings.iter_mut().zip(standings) {
        has_changed |= found.expected != is_expected;
        (found.expected, found.novelty) = (is_expected, novelty);
    }
    if has_changed {
        conclude(report);
    }
}

/// Takes back what a list of expected failures did to a report.
pub fn expect_nothing(report: &mut ServerReport) {
    expect(report, vec![(false, None); report.findings.len()], &[]);
}

/// A failure wins over what could not be judged, and a report of nothing does not pass.
pub fn overall(report: &Report) -> Verdict {
    let has = |verdict: &Verdict| report.servers.iter().chain(&report.clients).any(|one| one.verdict == *verdict);
    let ranked = [Verdict::Fail, Verdict::Error, Verdict::Inconclusive, Verdict::Pass];
    ranked.into_iter().find(has).unwrap_or(Verdict::Inconclusive)
}

/// The answer for `git bisect`: `Fail` if a replay showed the recorded finding, whatever else the server gets wrong.
pub fn look_for(sought: &Recorded, report: &ServerReport) -> Verdict {
    let same_id: Vec<_> = report.findings.iter().filter(|finding| finding.id == sought.finding).collect();
    let judged = report.rules.iter().any(|judged| {
        judged.rule == sought.finding.rule() && matches!(judged.verdict, RuleVerdict::Pass | RuleVerdict::Fail)
    });
    let mut confirmed = same_id.iter().filter(|finding| finding.unconfirmed.is_none());
    if confirmed.any(|finding| sought.signature.is_empty() || is_same_signature(&finding.signature, &sought.signature))
    {
        Verdict::Fail
    } else if judged && same_id.is_empty() && report.verdict != Verdict::Error {
        Verdict::Pass
    } else {
        // Another signature may be another cause, or the same one in a renamed function.
        Verdict::Inconclusive
    }
}

/// Whether some of the planned trials never ran.
pub fn is_cut_short(report: &ServerReport) -> bool {
    report.interrupted || !report.missing_shards.is_empty() || !report.missing_trials.is_empty()
}

/// Whether the run as a whole could not be judged, and not just one of its rules.
pub fn is_unjudged(report: &ServerReport) -> bool {
    let has_an_open_rule = report.rules.iter().any(|rule| rule.verdict == RuleVerdict::Inconclusive);
    let lacks_evidence = matches!(report.verdict, Verdict::Inconclusive | Verdict::Error) && !has_an_open_rule;
    report.error.is_some() || is_cut_short(report) || lacks_evidence
}

fn on_server(report: &ServerReport) -> Verdict {
    let any = |verdict| report.rules.iter().any(|rule| rule.verdict == verdict);
    let has_evidence = any(RuleVerdict::Pass) && report.trials.iter().any(|trial| trial.reached);
    match report.error {
        _ if any(RuleVerdict::Fail) || !report.stale.is_empty() => Verdict::Fail,
        Some(_) => Verdict::Error,
        None if is_cut_short(report) || any(RuleVerdict::Inconclusive) || !has_evidence => Verdict::Inconclusive,
        None => Verdict::Pass,
    }
}

fn on_rule(rule: &Rule, tally: &Tally, findings: &[&Finding], unit: &str) -> (RuleVerdict, String) {
    let failing = findings.iter().filter(|found| found.failing).count();
    let doubt = findings.iter().filter(|found| !found.expected && !found.allowed).find_map(|found| found.doubt());
    if failing > 0 {
        (RuleVerdict::Fail, counted(failing, "finding"))
    } else if let Some(why) = doubt.or(tally.unjudged.clone()) {
        (RuleVerdict::Inconclusive, why)
    } else if tally.exercised == 0 && findings.is_empty() {
        (RuleVerdict::Skip, format!("needs {}", rule.exercised_by))
    } else if let Some(blind_spot) = &tally.blind_spot {
        let seen = if findings.is_empty() { "none seen" } else { "none other seen" };
        (RuleVerdict::Skip, format!("{seen}, but {blind_spot}"))
    } else if findings.is_empty() {
        (RuleVerdict::Pass, (rule.pass_detail)(tally).unwrap_or_else(|| evidence(tally, unit)))
    } else {
        (RuleVerdict::Pass, excuses(rule, findings))
    }
}

fn evidence(tally: &Tally, unit: &str) -> String {
    let time = |ms: u64| seconds(Duration::from_millis(ms.max(1)));
    match tally.slowest_ms.zip(tally.limit_ms) {
        Some((slowest, limit)) => format!("slowest {} of {}", time(slowest), time(limit)),
        None => counted(tally.exercised, unit),
    }
}

/// The detail of a rule that has findings and passes all the same.
fn excuses(rule: &Rule, findings: &[&Finding]) -> String {
    let expected = findings.iter().filter(|found| found.expected).count();
    let others = findings.iter().filter(|found| !found.expected && found.level > Level::Advice).count();
    match (expected, others) {
        (0, 0) => rule.advice_detail.unwrap_or("but see the advice").into(),
        (0, _) => format!("but for {}", counted(others, "excused finding")),
        (_, 0) => format!("but for {}", counted(expected, "expected finding")),
        _ => format!("but for {} and {others} more excused", counted(expected, "expected finding")),
    }
}

fn on_cell(cell: &CellReport, report: &ServerReport) -> CellReport {
    let is_this = |id: &TrialId| id.case_name() == Some(&cell.id);
    let shown: Vec<&Finding> = report.findings.iter().filter(|found| found.trials.iter().any(is_this)).collect();
    let abandoned = report.trials.iter().find(|trial| is_this(&trial.id)).and_then(|trial| trial.inconclusive.clone());
    let doubt = abandoned.or(shown.iter().find_map(|found| found.unconfirmed.clone()));
    let (outcome, reason) = match report.skipped.iter().find(|skipped| skipped.id == cell.id) {
        _ if shown.iter().any(|found| found.failing) => (CellOutcome::Fail, None),
        _ if doubt.is_some() => (CellOutcome::Inconclusive, doubt),
        Some(skipped) => (CellOutcome::Skip, Some(skipped.reason.clone())),
        None if shown.is_empty() => (CellOutcome::Clean, None),
        None => (CellOutcome::Noted, None),
    };
    CellReport { outcome, reason, rules: shown.iter().map(|found| found.rule).collect(), ..cell.clone() }
}

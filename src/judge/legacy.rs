//! Recovers the evidence of a report that was saved without tallies. Nothing else reads our own sentences.

use crate::model::{Mode, RuleReport, RuleVerdict, ServerReport, Tally, TrialReport, millis};

pub fn restore_evidence(report: &mut ServerReport) {
    if report.rules.iter().all(|part| part.tally.is_some()) {
        return;
    }
    let tallies: Vec<Tally> = report.rules.iter().map(|part| tally(part, report)).collect();
    report.rules.iter_mut().zip(tallies).for_each(|(part, tally)| part.tally = Some(tally));
    for found in report.findings.iter_mut().filter(|_| report.mode == Mode::Replay) {
        let has_a_reason = found.failing || found.allowed || found.expected || found.unconfirmed.is_some();
        found.incidental = found.level >= report.fail_on && !has_a_reason;
    }
}

fn tally(part: &RuleReport, report: &ServerReport) -> Tally {
    let is_a_findings_doubt = report.findings.iter().any(|found| found.doubt().as_ref() == Some(&part.detail));
    let unjudged = match part.verdict {
        RuleVerdict::Pass | RuleVerdict::Skip => None,
        RuleVerdict::Inconclusive if !is_a_findings_doubt => Some(part.detail.clone()),
        // The finding took the place of anything that there was to say about a trial.
        _ => report.trials.iter().find_map(TrialReport::doubt),
    };
    let stated_limit = part.detail.split_once(" of ").map(|(_, limit)| limit.replace(' ', ""));
    let stated_limit = stated_limit.and_then(|limit| humantime::parse_duration(&limit).ok());
    Tally {
        exercised: part.exercised,
        vacuous: if part.detail == "the server started no process" { part.exercised } else { 0 },
        slowest_ms: part.slowest_ms,
        limit_ms: if report.mode == Mode::Client { stated_limit.map(millis) } else { Some(report.grace_ms) },
        unjudged,
        blind_spot: part.detail.split_once(" seen, but ").map(|(_, blind_spot)| blind_spot.into()),
    }
}

//! Fills in the typed fields that reports of earlier releases lack, from the sentences that those releases wrote.
//!
//! This is the only code that reads halfclose's own English. The sentences here are those of stored files, so they
//! stay as they are when today's are reworded.

use crate::model::{Finding, FixKind, Mode, RuleReport, RuleVerdict, ServerReport, Tally, TrialReport, millis};

/// How a fix of each kind began.
const FIXES: [(&str, FixKind); 12] = [
    ("close that process's copy", FixKind::ReleaseStdin),
    ("if stdin ends inside a message", FixKind::DropPartialFrame),
    ("give each child process", FixKind::IsolateChildStdin),
    ("give the child a timeout", FixKind::TimeOutChild),
    ("ignore a failed write to stderr", FixKind::IgnoreFailedWrites),
    ("answer a frame that does not parse", FixKind::AnswerBadFrames),
    ("start the server without", FixKind::BypassLauncher),
    ("on exit, use status", FixKind::StatusAfterExitRequest),
    ("after cleaning up", FixKind::StatusAfterSignal),
    ("treat a disconnect as a normal end", FixKind::StatusAfterDisconnect),
    ("treat the end of stdin as a normal end and exit", FixKind::StatusAfterDisconnect),
    ("no cleanup runs after SIGKILL", FixKind::SurviveSigkill),
];

pub fn upgrade(report: &mut ServerReport) {
    for found in report.findings.iter_mut().filter(|found| found.fix.kind == FixKind::Unknown) {
        found.fix.kind = fix_kind(found);
    }
    report.hosts.iter_mut().for_each(|host| host.crashed |= host.detail == "but it crashed");
    restore_tallies(report);
}

fn fix_kind(found: &Finding) -> FixKind {
    let known = FIXES.iter().find(|(start, _)| found.fix.text.starts_with(start));
    if found.signature == "spinning" { FixKind::StopSpinning } else { known.map_or(FixKind::Usual, |(_, kind)| *kind) }
}

fn restore_tallies(report: &mut ServerReport) {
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
        ..Tally::default()
    }
}

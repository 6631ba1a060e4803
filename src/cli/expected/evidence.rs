//! What a run can say about an expected failure.

use crate::campaign::ENOUGH_SIGHTINGS;
use crate::config::{Entry, List};
use crate::model::{Fault, Finding, FindingId, Mode, RequestKind, Selection, ServerReport, TrialReport, Verdict};

/// Whether every fixed case ran and was judged. Generated runs do not matter: what only they show is intermittent.
pub fn ran_in_full(report: &ServerReport) -> bool {
    matches!(report.mode, Mode::Check | Mode::Client)
        && report.verdict != Verdict::Error
        && !report.interrupted
        && report.missing_shards.is_empty()
        && report.missing_trials.is_empty()
        && report.selection.iter().all(|flag| matches!(flag, Selection::Runs(_)))
        && report.trials.iter().all(|trial| trial.inconclusive.is_none())
}

pub fn tested(report: &ServerReport, entry: &Entry) -> bool {
    report.tested.contains(&entry.id)
}

/// Whether the finding is there, or the run could have missed it.
pub fn may_show(report: &ServerReport, entry: &Entry) -> bool {
    let lacks_a_call = report.thin.is_some() || report.skipped.iter().any(|case| !case.unsupported);
    (entry.list == List::NeedsCall && lacks_a_call)
        || report.findings.iter().any(|found| found.id == entry.id || hides(report, found, &entry.id))
}

/// A trial with the entry's faults broke its rule, and was charged to a finding that needs fewer.
fn hides(report: &ServerReport, found: &Finding, id: &FindingId) -> bool {
    let (Some(fewer), Some(more)) = (found.id.faults(), id.faults()) else { return false };
    fewer.iter().all(|fault| *fault == Fault::Eof || more.contains(fault))
        && fixed_trials(report, found).any(|trial| FindingId::new(&trial.scenario.faults(), found.rule) == *id)
}

fn fixed_trials<'a>(report: &'a ServerReport, found: &'a Finding) -> impl Iterator<Item = &'a TrialReport> {
    report.trials.iter().filter(|trial| trial.id.is_fixed() && found.trials.contains(&trial.id))
}

/// The list for a finding id, unless it shows in any run.
pub fn fitting_list(report: &ServerReport, id: &FindingId) -> Option<List> {
    let steady = || report.findings.iter().filter(|found| found.id == *id && is_steady(report, found));
    let needs_call = |found: &Finding| {
        let every_one_had_a_call = || fixed_trials(report, found).all(|trial| trial.scenario.sends(RequestKind::Slow));
        found.needs_call.unwrap_or_else(every_one_had_a_call)
    };
    let mut seen_in_cases = steady().filter(|found| fixed_trials(report, found).next().is_some()).peekable();
    match seen_in_cases.peek() {
        None => Some(List::Intermittent),
        Some(_) => seen_in_cases.all(needs_call).then_some(List::NeedsCall),
    }
}

fn is_steady(report: &ServerReport, found: &Finding) -> bool {
    let often = || fixed_trials(report, found).count() >= ENOUGH_SIGHTINGS || found.hits >= found.chances;
    let is_sure = || found.replays.map_or_else(often, |rate| rate.hits == rate.tries);
    found.failing && (report.mode == Mode::Client || (report.mode == Mode::Check && is_sure()))
}

//! How far a finding reaches: the trials that showed it, those that could have and did not, and those in which
//! something worse would have hidden it.

use super::identity::suffices;
use crate::model::{Finding, FindingId, Level, RuleId, ServerReport, TrialReport};
use crate::rules::{self, KEEPS_SERVING, NO_CRASH, Topic};

/// A finding that this many fixed cases showed in one run counts as steady: one of them will show it in the next.
pub const ENOUGH_SIGHTINGS: usize = 8;

/// The trials that showed a finding, as far as it lists them.
pub fn showing<'a>(report: &'a ServerReport, found: &'a Finding) -> impl Iterator<Item = &'a TrialReport> + Clone {
    report.trials.iter().filter(|trial| found.trials.contains(&trial.id))
}

/// The trials that were judged, and had the faults of an id.
pub fn with_the_faults_of<'a>(report: &'a ServerReport, id: &'a FindingId) -> impl Iterator<Item = &'a TrialReport> {
    let has_them = |trial: &TrialReport| id.faults().is_none_or(|faults| suffices(&trial.scenario.faults(), faults));
    report.trials.iter().filter(move |trial| trial.reached && trial.inconclusive.is_none() && has_them(trial))
}

/// The trials that had a finding's faults and did not show it. None is known if its list of trials is cut off.
pub fn passing<'a>(report: &'a ServerReport, found: &'a Finding) -> impl Iterator<Item = &'a TrialReport> {
    let lists_all = found.trials.len() < Finding::MOST_CITED;
    with_the_faults_of(report, &found.id).filter(move |trial| lists_all && !found.trials.contains(&trial.id))
}

/// Whether so many more cases or trials show a finding than before, and so few less, that no race explains it. A race
/// gains and loses them alike.
pub fn is_beyond_chance(gained: usize, lost: usize) -> bool {
    gained >= ENOUGH_SIGHTINGS * (1 + lost)
}

/// The findings of a trial that could have kept it from breaking a rule in another way.
pub fn hiding<'a>(report: &'a ServerReport, trial: &'a TrialReport, rule: RuleId) -> impl Iterator<Item = &'a Finding> {
    let could_hide = move |worse: RuleId| match rules::topic(rule) {
        // The server never came to the end at which most things go wrong.
        _ if rules::HANGS.contains(&worse) => true,
        Topic::Lingering | Topic::State => false,
        Topic::Replies | Topic::Resources => worse == NO_CRASH || worse == KEEPS_SERVING,
        Topic::Crash | Topic::Status | Topic::Output => worse == NO_CRASH,
    };
    let in_this_trial = |found: &&Finding| found.level > Level::Advice && found.trials.contains(&trial.id);
    report.findings.iter().filter(in_this_trial).filter(move |found| could_hide(found.rule))
}

//! What a file of expected failures makes of one finding.
//!
//! An entry excuses what was recorded: an id, a signature, and the cases that showed it. Another case may show the
//! finding now because it is a race, which the record missed there by chance. So that case ends the excuse only if it
//! shows the finding every time. A check that has the file reruns it to find out. For a saved report without such
//! reruns, the number of cases has to tell.

use super::reach::{is_beyond_chance, passing, showing};
use super::releases::Earlier;
use crate::model::{Expectations, ExpectedFailure, Finding, FindingId, Novelty, ServerReport, TrialReport};
use itertools::Itertools;

/// The entries that are meant for one server or client.
pub struct Excuses<'a> {
    entries: Vec<&'a ExpectedFailure>,
    earlier: Earlier,
}

impl<'a> Excuses<'a> {
    pub fn among(file: &'a Expectations, is_meant: impl Fn(&ExpectedFailure) -> bool, holds_a_lock: bool) -> Self {
        let entries = file.entries.iter().filter(|entry| is_meant(entry)).collect();
        Self { entries, earlier: Earlier { release: file.release, holds_a_lock } }
    }

    fn naming(&self, id: &FindingId, signature: &str) -> Vec<&ExpectedFailure> {
        self.entries.iter().copied().filter(|entry| entry.names(id, signature)).collect()
    }

    /// Whether a finding is listed, in whichever cases, or is newer than the file.
    pub fn may_excuse<'t>(&self, id: &FindingId, signature: &str, by: impl Iterator<Item = &'t TrialReport>) -> bool {
        !self.naming(id, signature).is_empty() || self.earlier.lacked_finding(id.rule(), signature, by)
    }

    /// Whether a listed finding was not there in this trial's case when it was recorded.
    pub fn passed_before(&self, id: &FindingId, signature: &str, trial: &TrialReport) -> bool {
        let entries = self.naming(id, signature);
        let is_outside = |case| !entries.is_empty() && entries.iter().all(|entry| !entry.admits(case));
        trial.id.case_name().is_some_and(is_outside) && !self.earlier.lacked_trial(trial)
    }

    /// Whether the finding is excused, and how it differs from what the file has.
    pub fn judge(&self, report: &ServerReport, found: &Finding) -> (bool, Option<Novelty>) {
        let is_listed = !self.naming(&found.id, &found.signature).is_empty();
        let novelty = match is_listed {
            _ if found.level < report.fail_on || found.allowed => None,
            true => self.spread(report, found).map(|cases| Novelty::Cases { cases }),
            false if self.earlier.lacked_finding(found.rule, &found.signature, showing(report, found)) => {
                return (true, Some(Novelty::Check { recorded_by: self.earlier.release }));
            }
            false => self.entries.iter().any(|entry| entry.id == found.id).then_some(Novelty::Signature),
        };
        (is_listed && novelty.is_none(), novelty)
    }

    /// The cases outside the record that show it, the surest first, if they are more than a race.
    fn spread(&self, report: &ServerReport, found: &Finding) -> Option<Vec<String>> {
        let is_outside = |trial: &&TrialReport| self.passed_before(&found.id, &found.signature, trial);
        let shown = showing(report, found).filter_map(|trial| trial.id.case_name()).collect_vec();
        let outside = showing(report, found).filter(is_outside).filter_map(|trial| trial.id.case_name()).unique();
        let (races, mut gained): (Vec<_>, Vec<_>) = outside.partition(|case| found.is_steady_in(case) == Some(false));
        gained.sort_by_key(|case| found.is_steady_in(case).is_none());
        let inside = passing(report, found).filter(|trial| !is_outside(trial)).filter_map(|it| it.id.case_name());
        let lost = inside.unique().filter(|case| !shown.contains(case)).count();
        let is_sure =
            found.is_steady_in(gained.first()?).is_some() || is_beyond_chance(gained.len(), lost + races.len());
        is_sure.then(|| gained.into_iter().map(String::from).collect())
    }
}

//! Judges a report by a file of expected failures.
//!
//! A listed finding fails nothing. An entry is *stale*, and fails the run, once a full run has tested for its finding
//! and not seen it. A run that could have missed the finding never makes an entry stale.

use super::verdict::{expect, is_cut_short};
use crate::model::{
    ExpectedFailure, Fault, Finding, FindingId, List, Mode, Platform, Report, RequestKind, Selection, ServerReport,
    TrialReport, Verdict,
};
use itertools::Itertools;

/// A finding that this many fixed cases showed in one run counts as steady: one of them will show it in the next.
pub const ENOUGH_SIGHTINGS: usize = 8;

/// The servers and clients of a report that one file applies to.
pub struct Results<'a> {
    checked: Vec<Checked<'a>>,
    /// How many servers of a config use the file, whether they ran or not.
    users: usize,
}

/// A server or a client, with the list that is meant for it.
struct Checked<'a> {
    list: List,
    report: &'a mut ServerReport,
    is_sharded: bool,
    platform: Option<Platform>,
}

impl<'a> Results<'a> {
    /// `users` names the servers that use the file. If it is empty, the file applies to all.
    pub fn in_report(report: &'a mut Report, users: &[String]) -> Self {
        let is_sharded = report.shard.is_some_and(|shard| shard.of > 1);
        let platform = Platform::of_report(&report.platform);
        let on = |list| move |report| Checked { list, report, is_sharded, platform };
        let all =
            report.servers.iter_mut().map(on(List::Server)).chain(report.clients.iter_mut().map(on(List::Client)));
        Self {
            checked: all.filter(|one| users.is_empty() || users.contains(&one.report.name)).collect(),
            users: users.len(),
        }
    }

    /// Whether a run stopped halfway. The stop may have caused its findings, so they should not go into the file.
    pub fn was_cut_short(&self) -> bool {
        self.checked
            .iter()
            .any(|one| one.report.interrupted || (one.report.error.is_some() && one.report.trials_run > 0))
    }

    /// Excuses the listed findings, records the stale entries, and derives the verdicts again.
    pub fn judge_by(&mut self, entries: &[ExpectedFailure]) {
        let stale = self.stale(entries);
        for one in &mut self.checked {
            let own = stale.iter().filter(|entry| one.is_meant_by(entry) && one.report.tested.contains(&entry.id));
            let stale = own.map(|entry| entry.id.clone()).sorted().dedup().collect();
            let listed = entries.iter().filter(|entry| one.is_meant_by(entry)).map(|entry| &entry.id).collect_vec();
            expect(one.report, |found| listed.contains(&&found.id), stale);
        }
    }

    /// An entry for several servers is stale only if all of them ran in full and none showed it.
    fn stale(&self, entries: &[ExpectedFailure]) -> Vec<ExpectedFailure> {
        let is_stale = |entry: &&ExpectedFailure| {
            let meant = || self.checked.iter().filter(|one| one.is_meant_by(entry));
            let is_a_race = |other: &ExpectedFailure| {
                other.list == List::Intermittent && other.id == entry.id && meant().any(|one| one.is_meant_by(other))
            };
            (entry.only.is_some() || self.checked.len() >= self.users)
                && meant().all(|one| one.ran_in_full() && !may_show(one.report, entry))
                && meant().any(|one| one.report.tested.contains(&entry.id))
                && !entries.iter().any(is_a_race)
        };
        entries.iter().filter(is_stale).cloned().collect()
    }

    /// The entries to remove from the file, and those to add, so that it describes these results.
    pub fn changes(&self, entries: &[ExpectedFailure]) -> (Vec<ExpectedFailure>, Vec<ExpectedFailure>) {
        let (mut remove, mut add) = (self.stale(entries), Vec::new());
        let is_shared = self.users.max(self.checked.len()) > 1;
        for one in &self.checked {
            for found in one.report.findings.iter().filter(|found| found.failing || found.unconfirmed.is_some()) {
                let list = fitting_list(one.report, &found.id).unwrap_or(one.list);
                let listed: Vec<&ExpectedFailure> =
                    entries.iter().filter(|entry| entry.id == found.id && one.is_meant_by(entry)).collect();
                // A race that is listed as steady would be stale in the next run that misses it.
                let is_misfiled = list == List::Intermittent
                    && one.ran_in_full()
                    && listed.iter().all(|entry| entry.list != list && (entry.only.is_some() || !is_shared));
                let only = is_shared.then(|| one.report.name.clone());
                let only = listed.first().map_or(only, |entry| entry.only.clone());
                // In a file that tells platforms apart, a new finding is known only on this one.
                let platform = one.platform.filter(|_| entries.iter().any(|entry| entry.platform.is_some()));
                let platform = listed.first().map_or(platform, |entry| entry.platform);
                let entry = ExpectedFailure { list, id: found.id.clone(), only, platform };
                if (listed.is_empty() || is_misfiled) && !add.contains(&entry) {
                    remove.extend(listed.into_iter().cloned());
                    add.push(entry);
                }
            }
        }
        (remove, add)
    }
}

impl Checked<'_> {
    fn is_meant_by(&self, entry: &ExpectedFailure) -> bool {
        let on_its_side = match entry.list {
            List::Intermittent => true,
            List::NeedsCall => self.list == List::Server,
            list => list == self.list,
        };
        let on_its_platform = entry.platform.is_none() || entry.platform == self.platform;
        on_its_side && on_its_platform && entry.only.as_ref().is_none_or(|name| *name == self.report.name)
    }

    /// Whether every fixed case ran and was judged. Generated runs do not matter: what only they show is intermittent.
    fn ran_in_full(&self) -> bool {
        let report = &self.report;
        matches!(report.mode, Mode::Check | Mode::Client)
            && !self.is_sharded
            && !is_cut_short(report)
            && report.verdict != Verdict::Error
            && report.selection.iter().all(|flag| matches!(flag, Selection::Runs(_)))
            && report.trials.iter().all(|trial| trial.inconclusive.is_none())
    }
}

/// Whether the finding is there, or the run could have missed it.
fn may_show(report: &ServerReport, entry: &ExpectedFailure) -> bool {
    let lacks_a_call = report.thin.is_some() || report.skipped.iter().any(|case| !case.unsupported);
    (entry.list == List::NeedsCall && lacks_a_call)
        || report.findings.iter().any(|found| found.id == entry.id || hides(report, found, &entry.id))
}

/// Whether a trial with the faults of `id` broke its rule, and was charged to a finding that needs fewer.
fn hides(report: &ServerReport, found: &Finding, id: &FindingId) -> bool {
    let (Some(fewer), Some(more)) = (found.id.faults(), id.faults()) else { return false };
    fewer.iter().all(|fault| *fault == Fault::Eof || more.contains(fault))
        && fixed_trials(report, found).any(|trial| FindingId::new(&trial.scenario.faults(), found.rule) == *id)
}

fn fixed_trials<'a>(report: &'a ServerReport, found: &'a Finding) -> impl Iterator<Item = &'a TrialReport> {
    report.trials.iter().filter(|trial| trial.id.is_fixed() && found.trials.contains(&trial.id))
}

/// The special list that a finding belongs in. `None` if it shows in every run, with or without a call.
fn fitting_list(report: &ServerReport, id: &FindingId) -> Option<List> {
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

//! Judges a report by a file of expected failures, and says what an update makes of that file.
//!
//! A finding that the file excuses fails nothing. An entry is *stale*, and fails the run, once a full run has tested
//! for its finding and not seen it. A run that could have missed the finding never makes an entry stale.

use super::excuse::Excuses;
use super::reach::{ENOUGH_SIGHTINGS, hiding, passing, showing, with_the_faults_of};
use super::verdict::{expect, is_cut_short};
use crate::model::{
    Cases, Detail, Expectations, ExpectedFailure, Fault, Finding, FindingId, List, Mode, Platform, Release, Report,
    RequestKind, Selection, ServerReport, TrialReport, Verdict,
};
use itertools::Itertools;
use std::collections::BTreeSet;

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
    /// The release that made the run.
    release: Release,
}

impl<'a> Results<'a> {
    /// `users` names the servers that use the file. If it is empty, the file applies to all.
    pub fn in_report(report: &'a mut Report, users: &[String]) -> Self {
        let is_sharded = report.shard.is_some_and(|shard| shard.of > 1);
        let (platform, version) = (Platform::of_report(&report.platform), &report.tool_version);
        let on = |list| {
            move |report: &'a mut ServerReport| {
                let release = report.origin.as_ref().map_or(version, |it| &it.tool_version).parse().unwrap_or_default();
                Checked { list, report, is_sharded, platform, release }
            }
        };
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
    pub fn judge_by(&mut self, file: &Expectations) {
        let stale = self.stale(&file.entries);
        for one in &mut self.checked {
            let own = stale.iter().filter(|entry| one.is_meant_by(entry) && one.report.tested.contains(&entry.id));
            let stale = own.copied().collect_vec();
            let excuses = Excuses::among(file, |entry| one.is_meant_by(entry), one.report.holds_a_lock);
            let standings = one.report.findings.iter().map(|found| excuses.judge(one.report, found)).collect();
            expect(one.report, standings, &stale);
        }
    }

    /// Whether every server that an entry is meant for is in the report, and passes a test.
    fn all_meant_by(&self, entry: &ExpectedFailure, test: impl Fn(&Checked) -> bool) -> bool {
        (entry.only.is_some() || self.checked.len() >= self.users)
            && self.checked.iter().filter(|one| one.is_meant_by(entry)).all(test)
    }

    /// An entry for several servers is stale only if all of them ran in full and none showed it.
    fn stale<'e>(&self, entries: &'e [ExpectedFailure]) -> Vec<&'e ExpectedFailure> {
        let is_stale = |entry: &&ExpectedFailure| {
            let meant = || self.checked.iter().filter(|one| one.is_meant_by(entry));
            let is_a_race = |other: &ExpectedFailure| {
                let signature = entry.detail.as_ref().map(|detail| &detail.signature);
                other.list == List::Intermittent
                    && signature.map_or(other.id == entry.id, |signature| other.names(&entry.id, signature))
                    && meant().any(|one| one.is_meant_by(other))
            };
            self.all_meant_by(entry, |one| one.ran_in_full() && !may_show(one.report, entry))
                && meant().any(|one| one.report.tested.contains(&entry.id))
                && !entries.iter().any(is_a_race)
        };
        entries.iter().filter(is_stale).collect()
    }

    /// The file as it has to be to describe these results. One that `is_new` has no earlier release to speak for.
    pub fn update(&self, file: &Expectations, is_new: bool) -> Expectations {
        let stale = self.stale(&file.entries);
        let mut entries = file.entries.iter().filter(|entry| !stale.contains(entry)).cloned().collect();
        for one in &self.checked {
            for found in one.report.findings.iter().filter(|found| found.failing || found.unconfirmed.is_some()) {
                self.record(one, found, &file.entries, &mut entries);
            }
        }
        // A run that left cases out has not recorded what the newer ones among them find.
        let is_whole = self.checked.len() >= self.users && self.checked.iter().all(Checked::ran_every_case);
        let release = self.checked.iter().map(|one| one.release).min().filter(|_| is_whole || is_new);
        Expectations { entries, release: file.release.max(release.unwrap_or_default()) }
    }

    fn record(&self, one: &Checked, found: &Finding, before: &[ExpectedFailure], entries: &mut Vec<ExpectedFailure>) {
        let is_shared = self.users.max(self.checked.len()) > 1;
        let names_it = |entry: &ExpectedFailure| one.is_meant_by(entry) && entry.names(&found.id, &found.signature);
        let list = fitting_list(one.report, found);
        if let Some(entry) = entries.iter_mut().find(|entry| entry.detail.is_some() && names_it(entry)) {
            return one.renew(entry, found, entry.only.is_some() || !is_shared);
        }
        let detail = Some(Detail::new(&found.signature, one.cases_of(found)));
        let bare = before.iter().filter(|entry| entry.detail.is_none() && names_it(entry)).collect_vec();
        match bare.iter().max_by_key(|entry| entry.list == List::Intermittent) {
            // A part of a run cannot tell what else the entry stands for.
            Some(old) if !self.all_meant_by(old, |one| one.ran_every_case()) => {}
            Some(&old) => {
                let list = list.filter(|_| old.list != List::Intermittent).unwrap_or(old.list);
                let is_the_same = |it: &&ExpectedFailure| (&it.only, it.platform) == (&old.only, old.platform);
                entries.retain(|entry| !(bare.contains(&entry) && is_the_same(&entry)));
                entries.push(ExpectedFailure { list, detail, ..old.clone() });
            }
            None => entries.push(ExpectedFailure {
                list: list.unwrap_or(one.list),
                id: found.id.clone(),
                only: is_shared.then(|| one.report.name.clone()),
                // In a file that tells platforms apart, a new finding is known only on this one.
                platform: one.platform.filter(|_| before.iter().any(|entry| entry.platform.is_some())),
                detail,
            }),
        }
    }
}

impl Checked<'_> {
    fn is_meant_by(&self, entry: &ExpectedFailure) -> bool {
        entry.is_for(self.list, &self.report.name, self.platform)
    }

    /// Whether every fixed case ran. Generated runs do not matter: what only they show is intermittent.
    fn ran_every_case(&self) -> bool {
        let report = &self.report;
        matches!(report.mode, Mode::Check | Mode::Client)
            && !self.is_sharded
            && !is_cut_short(report)
            && report.verdict != Verdict::Error
            && report.selection.iter().all(|flag| matches!(flag, Selection::Runs(_) | Selection::McpVersion(_)))
    }

    /// Whether every fixed case was judged too, in every revision.
    fn ran_in_full(&self) -> bool {
        self.ran_every_case()
            && self.report.selection.iter().all(|flag| matches!(flag, Selection::Runs(_)))
            && self.report.trials.iter().all(|trial| trial.inconclusive.is_none())
    }

    /// The cases that showed a finding, and those that passed.
    fn sides(&self, found: &Finding) -> (BTreeSet<String>, BTreeSet<String>) {
        let name = |trial: &TrialReport| trial.id.case_name().map(Cases::key);
        let shown: BTreeSet<String> = showing(self.report, found).filter_map(name).collect();
        let passed = passing(self.report, found).filter_map(name).filter(|case| !shown.contains(case)).collect();
        (shown, passed)
    }

    /// The shorter of those two lists. Only a whole run knows that no other case shows it.
    fn cases_of(&self, found: &Finding) -> Cases {
        let (shown, passed) = self.sides(found);
        let is_everywhere = found.hits >= found.chances && shown.len() >= ENOUGH_SIGHTINGS;
        match self.list {
            // Nothing reruns a client's cell to tell a race from a regression.
            List::Client => Cases::ANY,
            _ if is_everywhere || found.trials.len() >= Finding::MOST_CITED => Cases::ANY,
            _ if self.ran_every_case() && shown.len() <= passed.len().max(ENOUGH_SIGHTINGS) => Cases::In(shown),
            _ => Cases::NotIn(passed),
        }
    }

    /// Brings an entry up to date with a finding that it names. `is_its_own` if it is meant for no other server.
    fn renew(&self, entry: &mut ExpectedFailure, found: &Finding, is_its_own: bool) {
        let speaks_for_it = is_its_own && self.ran_in_full();
        // A race that is listed as steady would be stale in the next run that misses it.
        if speaks_for_it && fitting_list(self.report, found) == Some(List::Intermittent) {
            entry.list = List::Intermittent;
        }
        let (shown, passed) = self.sides(found);
        // Dropping each case that a race happened to miss would change the file in every update.
        let is_mostly_mended = passed.iter().filter(|case| entry.admits(case)).count() > shown.len();
        let is_narrowed = speaks_for_it && is_mostly_mended && entry.list != List::Intermittent;
        let is_wider = shown.iter().any(|case| !entry.admits(case));
        let Some(Detail { cases, .. }) = &mut entry.detail else { return };
        if is_narrowed {
            *cases = self.cases_of(found);
        } else if is_wider {
            *cases = cases.union(&if self.ran_every_case() { self.cases_of(found) } else { Cases::In(shown) });
        }
    }
}

/// Whether the finding is there, or the run could have missed it.
fn may_show(report: &ServerReport, entry: &ExpectedFailure) -> bool {
    let lacks_a_call = report.thin.is_some() || report.skipped.iter().any(|case| !case.unsupported);
    let has_it = |found: &Finding| match found.id == entry.id {
        true => entry.names(&found.id, &found.signature),
        false => absorbs(report, found, &entry.id),
    };
    (entry.list == List::NeedsCall && lacks_a_call) || report.findings.iter().any(has_it) || is_hidden(report, entry)
}

/// Whether a trial with the faults of `id` broke its rule, and was charged to a finding that needs fewer.
fn absorbs(report: &ServerReport, found: &Finding, id: &FindingId) -> bool {
    let (Some(fewer), Some(more)) = (found.id.faults(), id.faults()) else { return false };
    fewer.iter().all(|fault| *fault == Fault::Eof || more.contains(fault))
        && fixed_trials(report, found).any(|trial| FindingId::new(&trial.scenario.faults(), found.rule) == *id)
}

/// Whether the entry's cases did not run, or something worse happened in half of them.
fn is_hidden(report: &ServerReport, entry: &ExpectedFailure) -> bool {
    let is_its_case = |trial: &&TrialReport| trial.id.case_name().is_some_and(|case| entry.admits(case));
    let (clear, hidden): (Vec<_>, Vec<_>) = with_the_faults_of(report, &entry.id)
        .filter(is_its_case)
        .partition(|trial| hiding(report, trial, entry.id.rule()).next().is_none());
    match clear.len() + hidden.len() {
        0 => entry.detail.as_ref().is_some_and(|detail| matches!(detail.cases, Cases::In(_))),
        _ => hidden.len() >= clear.len(),
    }
}

fn fixed_trials<'a>(report: &'a ServerReport, found: &'a Finding) -> impl Iterator<Item = &'a TrialReport> {
    showing(report, found).filter(|trial| trial.id.is_fixed())
}

/// The special list that a finding belongs in. `None` if it shows in every run, with or without a call.
fn fitting_list(report: &ServerReport, found: &Finding) -> Option<List> {
    if !is_steady(report, found) || fixed_trials(report, found).next().is_none() {
        return Some(List::Intermittent);
    }
    let every_one_had_a_call = || fixed_trials(report, found).all(|trial| trial.scenario.sends(RequestKind::Slow));
    found.needs_call.unwrap_or_else(every_one_had_a_call).then_some(List::NeedsCall)
}

fn is_steady(report: &ServerReport, found: &Finding) -> bool {
    let often = || fixed_trials(report, found).count() >= ENOUGH_SIGHTINGS || found.hits >= found.chances;
    let is_sure = || found.replays.map_or_else(often, |rate| rate.hits == rate.tries);
    found.failing && (report.mode == Mode::Client || (report.mode == Mode::Check && is_sure()))
}

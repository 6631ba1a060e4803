//! `--expected-failures` and `--update-expected-failures`

mod evidence;
#[cfg(test)]
mod tests;

use super::console;
use super::exit::Failure;
use super::overwrite::Content;
use crate::config::{self, Entry, ExpectedFailures, Kind, List};
use crate::judge;
use crate::model::{FindingId, Platform, Report, ServerReport, counted};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Expected {
    /// Findings listed in this YAML file do not fail the run, and fail it once they are gone
    #[arg(long, value_name = "FILE", help_heading = "Judging")]
    pub expected_failures: Option<PathBuf>,
    /// Add this run's findings to that file, and remove those that are gone
    #[arg(long, help_heading = "Judging")]
    pub update_expected_failures: bool,
}

impl Expected {
    /// Call it before the run, so that a bad file costs no time.
    pub fn load(&self) -> Result<Option<Known>, Failure> {
        match &self.expected_failures {
            Some(path) => Known::load(path, self.update_expected_failures, Vec::new()).map(Some),
            None if self.update_expected_failures => {
                Err(Failure::usage("--update-expected-failures needs --expected-failures FILE"))
            }
            None => Ok(None),
        }
    }
}

/// One file of expected failures.
pub struct Known {
    path: PathBuf,
    update: bool,
    /// The servers of a config that use the file, whether they run or not. Empty for whatever runs.
    users: Vec<String>,
    entries: Vec<Entry>,
}

/// A server or a client, with the list that is meant for it.
struct Checked<'a> {
    list: List,
    report: &'a mut ServerReport,
    is_sharded: bool,
    /// Where it ran.
    platform: Option<Platform>,
}

impl Checked<'_> {
    fn is_meant_by(&self, entry: &Entry) -> bool {
        let on_its_side = match entry.list {
            List::Intermittent => true,
            List::NeedsCall => self.list == List::Server,
            list => list == self.list,
        };
        let on_its_platform = entry.platform.is_none() || entry.platform == self.platform;
        on_its_side && on_its_platform && entry.only.as_ref().is_none_or(|name| *name == self.report.name)
    }

    fn is_listed(&self, id: &FindingId, entries: &[Entry]) -> bool {
        entries.iter().any(|entry| entry.id == *id && self.is_meant_by(entry))
    }

    fn ran_in_full(&self) -> bool {
        !self.is_sharded && evidence::ran_in_full(self.report)
    }
}

fn read(path: &Path, may_be_new: bool) -> Result<ExpectedFailures, Failure> {
    let text = match path.try_exists() {
        Ok(false) if may_be_new => String::new(),
        Ok(false) => {
            return Err(Failure::usage(format!(
                "{}: no such file; --update-expected-failures writes it",
                path.display()
            )));
        }
        _ => config::read_text(path)?,
    };
    // JSON is YAML too, so a report or a host's config would pass for an empty list.
    if let Some(conflict) = may_be_new.then(|| Content::Kept(Kind::ExpectedFailures).conflict_at(path)).flatten() {
        return Err(Failure::usage(format!("--update-expected-failures: {conflict}")));
    }
    Ok(ExpectedFailures::parse(path, &text)?)
}

impl Known {
    pub fn load(path: &Path, update: bool, users: Vec<String>) -> Result<Self, Failure> {
        let file = read(path, update)?;
        if update {
            config::check_writable(path)?;
        }
        file.warnings.iter().for_each(|warning| console::warn(&warning.to_string()));
        let is_a_stranger = |name: &String| !users.is_empty() && !users.contains(name);
        let for_servers = file.entries.iter().filter(|entry| entry.list != List::Client);
        if let Some(entry) = for_servers.into_iter().find(|entry| entry.only.as_ref().is_some_and(is_a_stranger)) {
            console::warn(&format!("{}: `{entry}` names no server that uses this file", path.display()));
        }
        Ok(Self { path: path.into(), update, users, entries: file.entries })
    }

    /// Updates the file if that was asked for, then excuses what it lists and sets the verdicts anew.
    /// After a failure to write, the report is judged by the file as it was.
    pub fn apply(&self, report: &mut Report) -> Result<(), Failure> {
        let mut checked = self.checked(report);
        // What a run shows up to a sudden stop may be the stop's doing.
        let is_cut_short =
            |one: &Checked| one.report.interrupted || (one.report.error.is_some() && one.report.trials_run > 0);
        let is_interrupted = checked.iter().any(is_cut_short);
        let updated = (self.update && !is_interrupted).then(|| self.rewrite(&checked)).transpose();
        let entries = updated.as_ref().ok().and_then(Option::as_ref).unwrap_or(&self.entries);
        let stale = self.stale(entries, &checked);
        for one in &mut checked {
            let is_its_own = |entry: &&Entry| one.is_meant_by(entry) && evidence::tested(one.report, entry);
            let mut stale: Vec<FindingId> = stale.iter().filter(is_its_own).map(|entry| entry.id.clone()).collect();
            stale.sort();
            stale.dedup();
            let ids = one.report.findings.iter().map(|found| found.id.clone());
            let listed: Vec<FindingId> = ids.filter(|id| one.is_listed(id, entries)).collect();
            judge::expect(one.report, |found| listed.contains(&found.id), stale);
        }
        updated.map(drop)
    }

    fn checked<'a>(&self, report: &'a mut Report) -> Vec<Checked<'a>> {
        let is_sharded = report.shard.is_some_and(|shard| shard.of > 1);
        let platform = Platform::of_report(&report.platform);
        let servers =
            report.servers.iter_mut().map(|report| Checked { list: List::Server, report, is_sharded, platform });
        let clients =
            report.clients.iter_mut().map(|report| Checked { list: List::Client, report, is_sharded, platform });
        servers.chain(clients).filter(|one| self.users.is_empty() || self.users.contains(&one.report.name)).collect()
    }

    /// An entry for several servers is stale only if all of them ran in full and none showed it.
    fn stale(&self, entries: &[Entry], checked: &[Checked]) -> Vec<Entry> {
        let is_stale = |entry: &&Entry| {
            let meant = || checked.iter().filter(|one| one.is_meant_by(entry));
            let is_a_race = |other: &Entry| {
                other.list == List::Intermittent && other.id == entry.id && meant().any(|one| one.is_meant_by(other))
            };
            (entry.only.is_some() || checked.len() >= self.users.len())
                && meant().all(|one| one.ran_in_full() && !evidence::may_show(one.report, entry))
                && meant().any(|one| evidence::tested(one.report, entry))
                && !entries.iter().any(is_a_race)
        };
        entries.iter().filter(is_stale).cloned().collect()
    }

    /// The entries to remove and those to add.
    fn changes(&self, entries: &[Entry], checked: &[Checked]) -> (Vec<Entry>, Vec<Entry>) {
        let (mut remove, mut add) = (self.stale(entries, checked), Vec::new());
        let is_shared = self.users.len().max(checked.len()) > 1;
        for one in checked {
            for found in one.report.findings.iter().filter(|found| found.failing || found.unconfirmed.is_some()) {
                let list = evidence::fitting_list(one.report, &found.id).unwrap_or(one.list);
                let listed: Vec<&Entry> =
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
                let entry = Entry { list, id: found.id.clone(), only, platform };
                if (listed.is_empty() || is_misfiled) && !add.contains(&entry) {
                    remove.extend(listed.into_iter().cloned());
                    add.push(entry);
                }
            }
        }
        (remove, add)
    }

    fn rewrite(&self, checked: &[Checked]) -> Result<Vec<Entry>, Failure> {
        // It may have been edited during the run.
        let file = read(&self.path, true)?;
        let (remove, add) = self.changes(&file.entries, checked);
        if !(remove.is_empty() && add.is_empty() && self.path.exists()) {
            config::replace(&self.path, &file.changed(&remove, &add)?)?;
        }
        let (path, added) = (self.path.display(), counted(add.len(), "expected failure"));
        console::inform(&format!("{path}: {added} added, {} removed", remove.len()));
        Ok(file.entries.into_iter().filter(|entry| !remove.contains(entry)).chain(add).collect())
    }
}

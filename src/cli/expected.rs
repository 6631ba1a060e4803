//! `--expected-failures` and `--update-expected-failures`

#[cfg(test)]
mod tests;

use super::console;
use super::exit::Failure;
use super::overwrite::Content;
use crate::config::{self, ExpectedFailures, Kind};
use crate::judge;
use crate::model::{Expectations, ExpectedFailure, List, Report, counted};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Expected {
    /// Fail only if the findings differ from those listed in this YAML file
    #[arg(long, value_name = "FILE", help_heading = "Judging")]
    pub expected_failures: Option<PathBuf>,
    /// Write this run's findings to that file, and remove those that are gone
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
    expected: Arc<Expectations>,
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
        let for_servers = file.expected.entries.iter().filter(|entry| entry.list != List::Client);
        if let Some(entry) = for_servers.into_iter().find(|entry| entry.only.as_ref().is_some_and(is_a_stranger)) {
            console::warn(&format!("{}: `{entry}` names no server that uses this file", path.display()));
        }
        Ok(Self { path: path.into(), update, users, expected: file.expected.into() })
    }

    /// What the file says, if a configured server with this name uses it.
    pub fn for_server(&self, name: &String) -> Option<Arc<Expectations>> {
        (self.users.is_empty() || self.users.contains(name)).then(|| self.expected.clone())
    }

    /// Updates the file if that was asked for, then excuses what it lists and sets the verdicts anew.
    /// After a failure to write, the report is judged by the file as it was.
    pub fn apply(&self, report: &mut Report) -> Result<(), Failure> {
        let mut results = judge::Results::in_report(report, &self.users);
        let updated = (self.update && !results.was_cut_short()).then(|| self.rewrite(&results)).transpose();
        results.judge_by(updated.as_ref().ok().and_then(Option::as_ref).unwrap_or(&self.expected));
        updated.map(drop)
    }

    fn rewrite(&self, results: &judge::Results) -> Result<Expectations, Failure> {
        // It may have been edited during the run.
        let (file, is_new) = (read(&self.path, true)?, !self.path.exists());
        let updated = results.update(&file.expected, is_new);
        if is_new || updated != file.expected {
            config::replace(&self.path, &file.changed_to(&updated)?)?;
        }
        let (old, new) = (&file.expected.entries, &updated.entries);
        let missing = |one: &[ExpectedFailure], other: &[ExpectedFailure]| {
            one.iter().filter(|entry| !other.iter().any(|it| it.is_a_form_of(entry))).count()
        };
        let (added, removed) = (missing(new, old), missing(old, new));
        let changed = new.iter().filter(|entry| !old.contains(entry)).count() - added;
        let (path, added) = (self.path.display(), counted(added, "expected failure"));
        console::inform(&format!("{path}: {added} added, {changed} changed, {removed} removed"));
        Ok(updated)
    }
}

//! `check --failed`: the record, in the `--out` folder, of the trials that failed last time.

use super::exit::Failure;
use super::targets::Target;
use crate::model::{
    Case, Finding, FindingId, Mode, Protocol, Report, RuleVerdict, Selection, ServerReport, TrialId, TrialSource,
    Verdict,
};
use crate::sys::files;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

/// Hidden, so that a pattern for the reports in that folder does not take it for one.
const FILE_NAME: &str = ".failed.json";
/// A race gets this many of the trials that showed it, where there are so many.
const TRIALS_FOR_A_RACE: usize = 8;
/// Stands in for a control run, which every check has anyway and which is no evidence for a pass.
const PLAINEST_CASE: &str = "eof-idle";
const FLAG: &str = "--failed";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// A record without one is of version 1.
    version: Option<u32>,
    servers: Vec<FailedServer>,
}

#[derive(Serialize, Deserialize)]
struct FailedServer {
    /// Its name in a config. A command has none, since a fix may change the command.
    name: Option<String>,
    protocol: Protocol,
    seed: u64,
    trials: Vec<TrialId>,
    /// The id and signature of each failing finding. A race is left out, so that a rerun measures it again.
    #[serde(default)]
    findings: Vec<(FindingId, String)>,
}

impl Record {
    /// A record that cannot be read, or is from a later release, counts as none. The next check replaces it.
    pub fn load(out: &Path) -> Self {
        let text = std::fs::read(path(out)).unwrap_or_default();
        let record = serde_json::from_slice::<Self>(&text).ok().filter(|it| it.version <= Some(VERSION));
        Self { version: Some(VERSION), ..record.unwrap_or_default() }
    }

    pub fn has(&self, target: &Target) -> bool {
        self.servers.iter().any(|entry| entry.is_for(target))
    }

    /// Narrows a check of `cases` to what failed.
    pub fn narrow(&self, target: &mut Target, cases: &mut Vec<Case>) -> Result<(), Failure> {
        let Some(entry) = self.servers.iter().find(|entry| entry.is_for(target)) else { return Ok(()) };
        let names = Vec::from_iter(entry.trials.iter().filter_map(TrialId::case_name));
        cases.retain(|case| names.contains(&case.name.as_str()));
        if let Some(name) = names.iter().find(|name| cases.iter().all(|case| case.name != **name)) {
            return Err(Failure::usage(format!("{FLAG}: there is no case {name}; give the same --cases as last time")));
        }
        (target.server.reruns, target.settings.seed) = (entry.trials.clone(), entry.seed);
        target.server.failed_before = entry.findings.clone();
        target.selection.push(Selection::Failed);
        Ok(())
    }

    pub fn seed(&self, targets: &[Target]) -> Option<u64> {
        let is_chosen = |entry: &&FailedServer| targets.iter().any(|target| entry.is_for(target));
        self.servers.iter().find(is_chosen).map(|entry| entry.seed)
    }
}

impl FailedServer {
    fn is_for(&self, target: &Target) -> bool {
        self.name == name(target) && self.protocol == target.server.protocol
    }
}

fn name(target: &Target) -> Option<String> {
    target.server.configured.as_ref().map(|configured| configured.name.clone())
}

fn path(out: &Path) -> PathBuf {
    out.join(FILE_NAME)
}

/// Records what failed in each check, and says after a rerun what is gone and what is still due.
pub fn remember(targets: &[Target], report: &mut Report) {
    for (target, server) in targets.iter().zip(&mut report.servers).filter(|(_, it)| it.mode == Mode::Check) {
        if let Some(Err(error)) = target.settings.out.as_deref().map(|out| update(out, target, server)) {
            server.notes.push(format!("What failed could not be recorded for {FLAG}: {error}."));
        }
        if let Some(gone) = gone(target, server) {
            server.notes.push(format!("Failed last time, and did not show now: {gone}."));
        }
        if server.verdict == Verdict::Pass && !target.server.reruns.is_empty() {
            server.notes.push(format!("Only what failed last time ran. A whole check, without {FLAG}, is still due."));
        }
    }
}

/// The ids of the recorded findings that a rerun has missed, although it put their rules to the test.
fn gone(target: &Target, server: &ServerReport) -> Option<String> {
    let was_judged = |id: &&FindingId| {
        let verdict = server.rules.iter().find(|rule| rule.rule == id.rule()).map(|rule| rule.verdict);
        matches!(verdict, Some(RuleVerdict::Pass | RuleVerdict::Fail)) && !server.interrupted
    };
    let recorded = target.server.failed_before.iter().map(|(id, _)| id).unique().filter(was_judged);
    let ids = recorded.filter(|id| server.findings.iter().all(|found| found.id != **id)).join(", ");
    (!ids.is_empty()).then_some(ids)
}

fn update(out: &Path, target: &Target, server: &ServerReport) -> io::Result<()> {
    let is_open =
        |found: &&Finding| found.failing || (found.unconfirmed.is_some() && !found.expected && !found.allowed);
    let failed = server.findings.iter().filter(is_open).flat_map(trials_that_show);
    let unjudged = server.trials.iter().filter(|trial| trial.inconclusive.is_some()).map(|trial| trial.id.clone());
    let mut trials = failed.chain(unjudged).unique().collect_vec();
    // A server that does not start, as after a slip in the fix, has mended nothing.
    if trials.is_empty() && (server.error.is_some() || server.interrupted) {
        return Ok(());
    }
    let mut record = Record::load(out);
    let earlier = record.servers.extract_if(.., |entry| entry.is_for(target)).next();
    if trials.is_empty() && earlier.is_none() {
        return Ok(());
    }
    let mut seed = target.settings.seed;
    let steady = server.findings.iter().filter(|found| found.failing && found.race().is_none());
    let mut findings = steady.map(|found| (found.id.clone(), found.signature.clone())).collect_vec();
    // A part of a check says nothing of the trials that it left out.
    if let Some(earlier) = earlier.filter(|_| !server.selection.is_empty()) {
        // A record has one seed, and a generated run means nothing under another.
        let may_keep_its_seed = earlier.seed == seed || trials.iter().all(TrialId::is_fixed);
        let has_run = |id: &TrialId| {
            (id.is_fixed() || earlier.seed == seed) && server.trials.iter().any(|trial| trial.id.source == id.source)
        };
        let left_out = earlier.trials.iter().filter(|id| !has_run(id) && (id.is_fixed() || may_keep_its_seed));
        let left_out = left_out.cloned().collect_vec();
        if !left_out.is_empty() {
            seed = if may_keep_its_seed { earlier.seed } else { seed };
            trials.extend(left_out);
            findings = findings.into_iter().chain(earlier.findings).unique().collect();
        }
    }
    let entry = FailedServer { name: name(target), protocol: target.server.protocol, seed, trials, findings };
    record.servers.extend((!entry.trials.is_empty()).then_some(entry));
    match record.servers.is_empty() {
        true => std::fs::remove_file(path(out)),
        false if out.is_dir() => files::replace(&path(out), &serde_json::to_string_pretty(&record)?),
        false => Ok(()),
    }
}

fn trials_that_show(found: &Finding) -> impl Iterator<Item = TrialId> {
    let count = if found.race().is_some() || found.unconfirmed.is_some() { TRIALS_FOR_A_RACE } else { 1 };
    [&found.example].into_iter().chain(&found.trials).unique().take(count).map(|id| match id.source {
        TrialSource::Control => TrialId { revision: id.revision.clone(), ..TrialId::case(PLAINEST_CASE) },
        _ => id.clone(),
    })
}

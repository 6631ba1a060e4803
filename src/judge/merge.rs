//! Adds up the shards of one run, and judges the sum.

use super::identity::{Identity, suffices};
use super::verdict::{conclude, unconcluded};
use crate::model::{Finding, RuleId, ServerReport, Shard, Starts, Tally, TrialId, TrialReport};
use crate::rules;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

/// `shards` is not empty.
pub fn add_up(shards: Vec<ServerReport>, missing_shards: Vec<Shard>) -> ServerReport {
    let started = shards.iter().find(|shard| shard.error.is_none()).unwrap_or(&shards[0]);
    let each = || shards.iter();
    let mut tallies: BTreeMap<(usize, RuleId), Tally> = BTreeMap::new();
    for part in each().flat_map(|shard| &shard.rules) {
        *tallies.entry(rules::report_order(part.rule)).or_default() += part.tally.clone().unwrap_or_default();
    }
    let trials: BTreeMap<&TrialId, &TrialReport> = each().flat_map(|it| &it.trials).map(|it| (&it.id, it)).collect();
    let mut whole = ServerReport {
        error: each().find_map(|shard| shard.error.clone()),
        interrupted: each().any(|shard| shard.interrupted),
        startup_ms: each().filter_map(|shard| shard.startup_ms).min(),
        idle_ms: each().filter_map(|shard| shard.idle_ms).max(),
        duration_ms: each().map(|shard| shard.duration_ms).fold(0, u64::saturating_add),
        rules: tallies.into_iter().map(|((_, rule), tally)| unconcluded(rule, tally)).collect(),
        trials_run: each().map(|shard| shard.trials_run).fold(0, usize::saturating_add),
        starts: each().map(|shard| shard.starts).fold(Starts::default(), Add::add),
        isolation: each().filter_map(|shard| shard.isolation).max(),
        why_cold: each().find_map(|shard| shard.why_cold.clone()),
        trials: trials.into_values().cloned().collect(),
        skipped: each().flat_map(|shard| &shard.skipped).unique().cloned().collect(),
        findings: fold_findings(&shards),
        thin: each().find_map(|shard| shard.thin.clone()),
        notes: each().flat_map(|shard| &shard.notes).unique().cloned().collect(),
        stale: each().flat_map(|shard| &shard.stale).unique().cloned().collect(),
        stale_entries: each().flat_map(|shard| &shard.stale_entries).unique().cloned().collect(),
        holds_a_lock: each().any(|shard| shard.holds_a_lock),
        hosts: each().flat_map(|shard| shard.hosts.clone()).collect(),
        tested: each().flat_map(|shard| shard.tested.clone()).collect(),
        chances: Vec::new(),
        planned: Vec::new(),
        missing_shards,
        ..started.clone()
    };
    whole.hosts.sort_by(|one, other| one.host.cmp(&other.host));
    // A run that is known to be cut short needs no list of what that left out.
    if whole.missing_shards.is_empty() && whole.error.is_none() && !whole.interrupted {
        whole.missing_trials = gaps(&whole, each().flat_map(|shard| &shard.planned).collect());
    }
    conclude(&mut whole);
    whole
}

/// The planned trials that no shard ran or skipped, as when the shards had different cases.
fn gaps(whole: &ServerReport, mut planned: BTreeSet<&TrialId>) -> Vec<TrialId> {
    for trial in &whole.trials {
        planned.remove(&trial.id);
    }
    let is_skipped =
        |id: &TrialId| whole.skipped.iter().any(|it| id.case_name() == Some(&it.id) || it.id == id.to_string());
    planned.into_iter().filter(|id| !is_skipped(id)).cloned().collect()
}

/// Folds findings together as one run folds its causes.
fn fold_findings(shards: &[ServerReport]) -> Vec<Finding> {
    let mut all: Vec<Finding> = shards.iter().flat_map(|shard| shard.findings.clone()).collect();
    all.sort_by_cached_key(|found| Identity::of(found).simplicity());
    let mut folded: Vec<Finding> = Vec::new();
    for found in all {
        match Identity::of(&found).folds_into(folded.iter().map(Identity::of)) {
            Some(known) => absorb(&mut folded[known], found),
            None => folded.push(found),
        }
    }
    for found in &mut folded {
        let chances = shards.iter().flat_map(|shard| &shard.chances);
        let fitting = chances.filter(|chances| chances.rule == found.rule && suffices(&chances.faults, &found.faults));
        let chances = fitting.map(|chances| chances.trials).fold(0, usize::saturating_add);
        found.chances = chances.max(found.chances).max(found.hits);
    }
    folded.sort_by_cached_key(|found| (rules::report_order(found.rule), found.id.clone(), found.signature.clone()));
    rules::name_causes(&mut folded);
    folded
}

fn absorb(known: &mut Finding, mut other: Finding) {
    let has_same_id = known.id == other.id;
    // The best example is the strictest, and then one that was confirmed, from a fixed case.
    let rank = |found: &Finding| (Reverse(found.level), found.unconfirmed.is_some(), found.example.clone());
    if Identity::of(&other).is_twin_of(Identity::of(known)) && rank(&other) < rank(known) {
        other.faults = known.faults.clone();
        std::mem::swap(known, &mut other);
    }
    if other.unconfirmed.is_none() && (other.failing || other.expected) {
        known.unconfirmed = None;
    }
    known.level = known.level.max(other.level);
    // An excuse names an id, so a finding with more faults loses its own, and a twin keeps only what both have.
    known.allowed &= !has_same_id || other.allowed;
    known.expected &= !has_same_id || other.expected;
    if has_same_id && !other.expected {
        known.novelty = other.novelty;
    }
    known.case_rates.extend(other.case_rates);
    known.hits = known.hits.saturating_add(other.hits);
    known.revisions.extend(other.revisions);
    known.revisions.sort();
    known.revisions.dedup();
    known.trials.extend(other.trials);
    known.trials.sort_by_cached_key(|trial| (*trial != known.example, trial.clone()));
    known.trials.dedup();
    known.trials.truncate(Finding::MOST_CITED);
    known.trials.sort();
}

//! Folds the findings of shards together, as one run folds its causes.

use super::tallies::place_in_a_run;
use crate::campaign::{Identity, suffices};
use crate::model::{Finding, Level, ServerReport};
use std::cmp::Reverse;

pub fn join(shards: &[&ServerReport]) -> Vec<Finding> {
    let mut all: Vec<Finding> = shards.iter().flat_map(|shard| shard.findings.clone()).collect();
    all.sort_by_cached_key(|found| Identity::of(found).simplicity());
    let mut joined: Vec<Finding> = Vec::new();
    for found in all {
        match Identity::of(&found).folds_into(joined.iter().map(Identity::of)) {
            Some(known) => absorb(&mut joined[known], found, shards[0].fail_on),
            None => joined.push(found),
        }
    }
    for found in &mut joined {
        let chances = shards.iter().flat_map(|shard| &shard.chances);
        let fitting = chances.filter(|chances| chances.rule == found.rule && suffices(&chances.faults, &found.faults));
        let chances = fitting.map(|chances| chances.trials).fold(0, usize::saturating_add);
        found.chances = chances.max(found.chances).max(found.hits);
    }
    joined.sort_by_cached_key(|found| (found.rule, found.id.clone(), found.signature.clone()));
    joined
}

fn absorb(known: &mut Finding, mut other: Finding, fail_on: Level) {
    let has_same_id = known.id == other.id;
    // The best example is the strictest, and then one that was confirmed, from a fixed case.
    let rank = |found: &Finding| (Reverse(found.level), found.unconfirmed.is_some(), place_in_a_run(&found.example));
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
    known.failing = fails(known, fail_on);
    known.hits = known.hits.saturating_add(other.hits);
    known.revisions.extend(other.revisions);
    known.revisions.sort();
    known.revisions.dedup();
    known.trials.extend(other.trials);
    known.trials.sort_by_cached_key(|trial| (*trial != known.example, place_in_a_run(trial)));
    known.trials.dedup();
    known.trials.truncate(Finding::MOST_CITED);
    known.trials.sort_by_cached_key(|trial| place_in_a_run(trial));
}

pub fn fails(found: &Finding, fail_on: Level) -> bool {
    found.level >= fail_on && !found.allowed && !found.expected && found.unconfirmed.is_none()
}

//! Folds the findings of shards together, by the rules that one run applies to its causes in `campaign::ledger`.

use super::tallies::place_in_a_run;
use crate::campaign::{named, suffices};
use crate::model::{Fault, Faults, Finding, Level, RuleId, ServerReport};
use std::cmp::Reverse;

const MOST_CITED: usize = 100;

pub fn join(shards: &[&ServerReport]) -> Vec<Finding> {
    let mut all: Vec<Finding> = shards.iter().flat_map(|shard| shard.findings.clone()).collect();
    all.sort_by_cached_key(|found| {
        (named(&applied(found)).count(), !found.faults.is_empty(), found.id.clone(), found.faults.len())
    });
    let mut joined: Vec<Finding> = Vec::new();
    for found in all {
        let twin = joined.iter().position(|known| known.id == found.id && explains(known, &found));
        // A fault that is enough on its own keeps its own finding.
        let stands_alone = applied(&found).len() == 1 && !found.faults.contains(&Fault::Eof);
        let simpler = |known: &Finding| explains(known, &found) && (known.faults.is_empty() || !stands_alone);
        match twin.or_else(|| joined.iter().position(simpler)) {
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

/// Its faults, and for a crash the streams that a host's death takes with it.
fn applied(found: &Finding) -> Faults {
    let is_about_streams = found.rule == RuleId::NoCrash && found.faults.contains(&Fault::HostDeath);
    let implied = [Fault::Eof, Fault::BrokenStdout, Fault::BrokenStderr].into_iter().filter(|_| is_about_streams);
    found.faults.iter().copied().chain(implied).collect()
}

/// Whether `other` is the same cause again, seen with more faults than it needs.
fn explains(known: &Finding, other: &Finding) -> bool {
    let as_serious = known.level >= other.level.min(Level::Convention);
    let same_faults = known.id == other.id || (as_serious && suffices(&applied(other), &known.faults));
    same_faults && (known.rule, &known.signature) == (other.rule, &other.signature)
}

fn absorb(known: &mut Finding, mut other: Finding, fail_on: Level) {
    let is_twin = known.id == other.id;
    // The best example is the strictest, and then one that was confirmed, from a fixed case.
    let rank = |found: &Finding| (Reverse(found.level), found.unconfirmed.is_some(), place_in_a_run(&found.example));
    if is_twin && rank(&other) < rank(known) {
        other.faults = known.faults.clone();
        std::mem::swap(known, &mut other);
    }
    if other.unconfirmed.is_none() && (other.failing || other.expected) {
        known.unconfirmed = None;
    }
    known.level = known.level.max(other.level);
    // An excuse names an id, so a finding with more faults loses its own, and a twin keeps only what both have.
    known.allowed &= !is_twin || other.allowed;
    known.expected &= !is_twin || other.expected;
    known.failing = fails(known, fail_on);
    known.hits = known.hits.saturating_add(other.hits);
    known.revisions.extend(other.revisions);
    known.revisions.sort();
    known.revisions.dedup();
    known.trials.extend(other.trials);
    known.trials.sort_by_cached_key(|trial| (*trial != known.example, place_in_a_run(trial)));
    known.trials.dedup();
    known.trials.truncate(MOST_CITED);
    known.trials.sort_by_cached_key(|trial| place_in_a_run(trial));
}

pub fn fails(found: &Finding, fail_on: Level) -> bool {
    found.level >= fail_on && !found.allowed && !found.expected && found.unconfirmed.is_none()
}

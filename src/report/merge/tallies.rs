//! Adds up the shards of one server, and judges the sum.

use super::{distinct, findings};
use crate::generate::{Coverage, Palette};
use crate::model::*;
use crate::report::entry;
use std::collections::BTreeSet;

/// `shards` is not empty.
pub fn add_up(shards: &[&ServerReport], missing_shards: Vec<Shard>) -> ServerReport {
    let started = shards.iter().find(|shard| shard.error.is_none()).unwrap_or(&shards[0]);
    let each = || shards.iter().copied();
    let findings = findings::join(shards);
    let rules: BTreeSet<RuleId> = each().flat_map(|shard| &shard.rules).map(|rule| rule.rule).collect();
    let mut whole = ServerReport {
        error: each().find_map(|shard| shard.error.clone()),
        interrupted: each().any(|shard| shard.interrupted),
        startup_ms: each().filter_map(|shard| shard.startup_ms).min(),
        duration_ms: each().map(|shard| shard.duration_ms).fold(0, u64::saturating_add),
        rules: rules.into_iter().map(|rule| add_up_a_rule(rule, shards, &findings)).collect(),
        trials_run: each().map(|shard| shard.trials_run).fold(0, usize::saturating_add),
        trials: each().flat_map(|shard| shard.trials.clone()).collect(),
        skipped: distinct(each().flat_map(|shard| &shard.skipped)),
        findings,
        thin: each().find_map(|shard| shard.thin.clone()),
        notes: distinct(each().flat_map(|shard| &shard.notes)),
        stale: distinct(each().flat_map(|shard| &shard.stale)),
        hosts: each().flat_map(|shard| shard.hosts.clone()).collect(),
        tested: each().flat_map(|shard| shard.tested.clone()).collect(),
        chances: Vec::new(),
        missing_shards,
        ..(*started).clone()
    };
    whole.trials.sort_by_cached_key(|trial| place_in_a_run(&trial.id));
    whole.hosts.sort_by(|one, other| one.host.cmp(&other.host));
    whole.coverage = coverage(&whole, each().filter_map(|shard| shard.coverage).max_by_key(|covered| covered.pairs));
    if !whole.missing_shards.is_empty() {
        whole.notes.push(format!("This is not the whole run, with {}.", entry::missing(&whole.missing_shards)));
    }
    whole.verdict = whole.verdict_by_its_parts();
    whole
}

/// Cases by name, then generated runs by number.
pub fn place_in_a_run(trial: &str) -> (Option<u64>, String) {
    let number = trial.strip_prefix("run-").and_then(|rest| rest.split('@').next()?.parse().ok());
    (number, trial.to_owned())
}

/// Undoes the expected failures that a saved run was judged by, so that another list can judge it.
pub fn forget_expectations(server: &mut ServerReport) {
    if server.stale.is_empty() && !server.findings.iter().any(|found| found.expected) {
        return;
    }
    server.stale.clear();
    for found in server.findings.iter_mut().filter(|found| found.expected) {
        found.expected = false;
        found.failing = findings::fails(found, server.fail_on);
    }
    server.rules = server.rules.iter().map(|rule| add_up_a_rule(rule.rule, &[server], &server.findings)).collect();
    server.verdict = server.verdict_by_its_parts();
}

fn add_up_a_rule(rule: RuleId, shards: &[&ServerReport], findings: &[Finding]) -> RuleReport {
    let parts = || shards.iter().flat_map(|shard| shard.rules.iter().filter(move |part| part.rule == rule));
    let exercised = parts().map(|part| part.exercised).fold(0, usize::saturating_add);
    let findings: Vec<&Finding> = findings.iter().filter(|found| found.rule == rule).collect();
    let (verdict, detail) =
        match (RuleVerdict::unless_met(&findings, unjudged(rule, shards)), RuleVerdict::excused(&findings)) {
            (Some(unmet), _) => unmet,
            _ if (exercised == 0 && findings.is_empty()) || parts().all(|part| part.verdict == RuleVerdict::Skip) => {
                (RuleVerdict::Skip, parts().next().map(|part| part.detail.clone()).unwrap_or_default())
            }
            (_, Some(excused)) => excused,
            _ => {
                // A shard that had nothing more to say gave its number of trials.
                let is_a_count = |part: &RuleReport| part.detail == counted(part.exercised, "trial");
                let passes = parts().filter(|part| part.verdict == RuleVerdict::Pass);
                let most_telling = match rule {
                    RuleId::NoOrphans => passes.max_by_key(|part| is_a_count(part)),
                    _ => passes.max_by_key(|part| (part.slowest_ms, !is_a_count(part))),
                };
                let detail = most_telling.filter(|part| !is_a_count(part)).map(|part| part.detail.clone());
                (RuleVerdict::Pass, detail.unwrap_or_else(|| counted(exercised, "trial")))
            }
        };
    RuleReport { rule, verdict, exercised, slowest_ms: parts().filter_map(|part| part.slowest_ms).max(), detail }
}

/// Why a shard could not judge a rule. Its doubt about a finding is left out, since another shard may have settled it.
fn unjudged(rule: RuleId, shards: &[&ServerReport]) -> Option<String> {
    shards.iter().find_map(|shard| {
        let part = shard.rules.iter().find(|part| part.rule == rule)?;
        let is_a_doubt = shard.findings.iter().any(|found| found.doubt().as_ref() == Some(&part.detail));
        match part.verdict {
            RuleVerdict::Pass | RuleVerdict::Skip => None,
            RuleVerdict::Inconclusive if !is_a_doubt => Some(part.detail.clone()),
            // The finding took the place of anything that there was to say about a trial.
            _ => shard.trials.iter().find_map(TrialReport::doubt),
        }
    })
}

/// Shards share pairs, so they are counted anew. A long shard lists only some trials and may know of more.
fn coverage(whole: &ServerReport, best_shard: Option<Covered>) -> Option<Covered> {
    let best_shard = best_shard?;
    let mut coverage = Coverage::new(Palette { protocol: whole.protocol, slow: !whole.calls.is_empty() });
    whole.trials.iter().filter(|trial| trial.inconclusive.is_none()).for_each(|trial| coverage.add(&trial.scenario));
    Some(Covered { pairs: coverage.covered().pairs.min(best_shard.possible).max(best_shard.pairs), ..best_shard })
}

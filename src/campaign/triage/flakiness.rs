//! Tells a race from a steady finding, for a list of expected failures that has to hold in every run.

use crate::campaign::cause::Cause;
use crate::campaign::runner::Runner;
use crate::campaign::sample::{Rerun, StopRule, sample};
use crate::judge::ENOUGH_SIGHTINGS;
use crate::model::{HitRate, RequestKind, Scenario};

/// Shared out among the sightings, since each is a chance of its own in the next run.
const RERUNS: usize = 24;
const FEWEST_RERUNS: usize = 6;
/// A finding that shows in each of the first reruns is taken for steady. A race gets them all.
const QUICK_RERUNS: usize = 3;
const RACE_RERUNS: usize = 9;

/// Finds how often the cause shows in the fixed case that is best at it, and whether that takes a call.
pub async fn measure(runner: &Runner<'_>, cause: &mut Cause) {
    let fixed = cause.trials.values().filter(|trial| trial.id.is_fixed()).map(|trial| trial.scenario.clone());
    let (with_calls, without): (Vec<_>, Vec<_>) = fixed.partition(|scenario| scenario.sends(RequestKind::Slow));
    let (sightings, mut best) = (with_calls.len() + without.len(), None);
    if sightings == 0 || without.len() >= ENOUGH_SIGHTINGS {
        cause.needs_call = (sightings > 0).then_some(false);
        return;
    }
    let tries = (RERUNS / sightings).max(FEWEST_RERUNS);
    // A call may have been made in every trial that showed it, and still play no part.
    let stripped = with_calls.iter().min_by_key(|scenario| scenario.steps.len()).map(Scenario::without_calls);
    for scenario in without.iter().chain(&stripped).chain(&with_calls) {
        let needs_call = scenario.sends(RequestKind::Slow);
        if needs_call && with_calls.len() >= ENOUGH_SIGHTINGS {
            (cause.needs_call, cause.best_rate) = (Some(true), None);
            return;
        }
        let is_a_sighting = needs_call || without.contains(scenario);
        if !is_a_sighting && hits(runner, cause, scenario, 1).await == 0 {
            continue;
        }
        best = best.max(Some(hits(runner, cause, scenario, tries).await));
        if best == Some(tries) {
            cause.needs_call = Some(needs_call);
            break;
        }
    }
    cause.best_rate = best.map(|best| HitRate { hits: best + 1, tries: tries + 1 });
}

/// Gives a rate to a cause that only a generated run or one trial showed, or that a rerun has missed.
pub async fn measure_a_suspected_race(runner: &Runner<'_>, cause: &mut Cause) {
    let is_measured = cause.shrunk.is_some() || cause.best_rate.is_some() || cause.needs_call.is_some();
    // What failed last time has now shown twice.
    let is_new = !runner.setup.server.reruns.contains(&cause.example.trial);
    let is_seen_once = is_new && cause.hits == 1 && cause.rate.hits == 1 && !cause.confirms_itself();
    let is_suspect = !cause.example.trial.is_fixed()
        || is_seen_once
        || (cause.hits < ENOUGH_SIGHTINGS && cause.rate.hits < cause.rate.tries);
    if is_measured || !is_suspect {
        return;
    }
    let mut rate = cause.rate;
    for reruns in [QUICK_RERUNS, RACE_RERUNS - QUICK_RERUNS] {
        rate.hits += hits(runner, cause, &cause.example.scenario, reruns).await;
        rate.tries += reruns;
        if rate.hits == rate.tries {
            break;
        }
    }
    (cause.rate, cause.best_rate) = (rate, Some(rate));
}

async fn hits(runner: &Runner<'_>, cause: &Cause, scenario: &Scenario, tries: usize) -> usize {
    let rerun = Rerun { scenario, ..Rerun::of(&cause.example, "to measure the hit rate of") };
    sample(runner, rerun, StopRule::exactly(tries)).await.rate.hits
}

//! Makes a failing scenario smaller while the same finding still appears, races included.

use crate::campaign::cause::{Cause, Example};
use crate::campaign::executor::Start;
use crate::campaign::runner::Runner;
use crate::campaign::sample::{Rerun, StopRule, sample};
use crate::generate;
use crate::model::{HitRate, Shrunk};
use futures_util::{StreamExt, stream};
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const LEAST_BUDGET: Duration = Duration::from_secs(30);
const MOST_BUDGET: Duration = Duration::from_secs(180);
/// A slow server gets about as many trials as this many measurements of its hit rate.
const BUDGET_IN_MEASUREMENTS: u32 = 6;
/// Until this many candidates have been rejected, only the largest budget counts, so that a busy machine shrinks as far.
const LEAST_CANDIDATES: usize = 40;
const MOST_TRIES: usize = 60;
/// Each candidate under way is wasted if one before it succeeds.
const CANDIDATES_AT_ONCE: usize = 6;
const REPLAYS: usize = 10;
/// For a finding that has shown every time. A race that slipped through would stall all later moves.
const STEADY_CONFIRMATIONS: usize = 3;

/// `time` bounds it, where the user has set one for the whole run.
pub async fn shrink(runner: &Runner<'_>, cause: &mut Cause, time: Option<Duration>) {
    let from_steps = cause.example.scenario.steps.len();
    let began = Instant::now();
    // A quarter for each of the two measurements.
    let [measured_by, shrunk_by, done_by] = [1, 3, 4].map(|quarters| time.map(|time| began + time / 4 * quarters));
    cause.rate = measure(runner, cause, measured_by, Start::Warm).await;
    let (measured, budget) =
        (Instant::now(), (began.elapsed() * BUDGET_IN_MEASUREMENTS).clamp(LEAST_BUDGET, MOST_BUDGET));
    let deadline = |tried: usize| {
        let own = measured + if tried < LEAST_CANDIDATES { MOST_BUDGET } else { budget };
        shrunk_by.map_or(own, |limit| limit.min(own))
    };
    let (needed, protocol) = (cause.faults.clone(), cause.example.subject.catalog.dialect.protocol);
    let is_steady = cause.rate.hits == cause.rate.tries;
    let tries = if is_steady { 1 } else { cause.rate.tries_for(0.98).min(MOST_TRIES) };

    let mut rejected = HashSet::new();
    let original = cause.example.clone();
    while Instant::now() < deadline(rejected.len()) {
        let mut candidates = generate::simpler(&cause.example.scenario, protocol);
        candidates.retain(|candidate| !rejected.contains(candidate));
        let example = cause.example.clone();
        let rerun = Rerun { start: Start::Warm, needed: Some(&needed), ..Rerun::of(&example, "to shrink") };
        let attempts = stream::iter(candidates)
            .map(async |candidate| (holds(runner, Rerun { scenario: &candidate, ..rerun }, tries).await, candidate));
        let mut attempts = attempts.buffered(CANDIDATES_AT_ONCE.min(runner.width()));
        let accepted = loop {
            match timeout_at(deadline(rejected.len()), attempts.next()).await {
                Ok(Some((None, candidate))) => drop(rejected.insert(candidate)),
                Ok(Some((accepted, _))) => break accepted,
                Ok(None) | Err(_) => break None,
            }
        };
        let Some(accepted) = accepted else { break };
        cause.example = accepted;
    }
    runner.executor.plain.settle().await;
    // The rate is for a replay, which starts cold.
    if cause.example.scenario != original.scenario || runner.executor.can_be_warm(&original.scenario) {
        match measure(runner, cause, done_by, Start::Cold).await {
            // Lucky hits led to a scenario that hardly ever shows it. A longer file that replays is worth more.
            HitRate { hits: 0, .. } if cause.rate.hits > 0 => cause.example = original,
            rate => cause.rate = rate,
        }
    }
    cause.shrunk = Some(Shrunk { from_steps, to_steps: cause.example.scenario.steps.len() });
}

/// One lucky hit would trade a dependable scenario for a rare one, so a candidate needs more.
async fn holds(runner: &Runner<'_>, rerun: Rerun<'_>, tries: usize) -> Option<Example> {
    let first = sample(runner, rerun, StopRule::first_hit(tries)).await.first()?;
    let (needed, stop) = match tries {
        1 => (STEADY_CONFIRMATIONS, StopRule::exactly(STEADY_CONFIRMATIONS)),
        _ => (1, StopRule::first_hit(tries)),
    };
    (sample(runner, rerun, stop).await.rate.hits >= needed).then_some(first)
}

/// Replays until there are a few hits to go by.
async fn measure(runner: &Runner<'_>, cause: &Cause, until: Option<Instant>, start: Start) -> HitRate {
    let stop = StopRule { hits: 3, at_least: REPLAYS, at_most: MOST_TRIES / 2, until: until.map(Instant::into_std) };
    sample(runner, Rerun { start, ..Rerun::of(&cause.example, "to measure the hit rate of") }, stop).await.rate
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_or_less_studied_finding_gets_more_tries() {
        let tries = [(10, 10), (1, 1), (2, 10), (0, 30)].map(|(hits, tries)| HitRate { hits, tries }.tries_for(0.99));
        assert_eq!(tries, [2, 5, 17, 146]);
    }
}

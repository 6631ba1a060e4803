//! Makes a failing scenario smaller while the same finding still appears, races included.

use super::rerun;
use crate::campaign::cause::{Cause, Example};
use crate::campaign::runner::{Isolation, Runner};
use crate::campaign::warm::Start;
use crate::generate;
use crate::judge::suffices;
use crate::model::{Faults, HitRate, Scenario, Shrunk};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const LEAST_BUDGET: Duration = Duration::from_secs(30);
const MOST_BUDGET: Duration = Duration::from_secs(180);
/// A slow server gets about as many trials as this many measurements of its hit rate.
const BUDGET_IN_MEASUREMENTS: u32 = 6;
const MOST_TRIES: usize = 60;
/// Each candidate under way is wasted if one before it succeeds.
const CANDIDATES_AT_ONCE: usize = 6;
const REPLAYS: usize = 10;
/// For a finding that has shown every time. A race that slipped through would stall all later moves.
const STEADY_CONFIRMATIONS: usize = 3;

/// How many tries show a finding with the given confidence. Few observations count for little.
pub fn tries_for(rate: HitRate, confidence: f64) -> usize {
    let chance = (rate.hits as f64 + 1.0) / (rate.tries.max(rate.hits) as f64 + 2.0);
    (((1.0 - confidence).ln() / (1.0 - chance).ln()).ceil() as usize).max(1)
}

/// `time` bounds it, where the user has set one for the whole run.
pub async fn shrink(runner: &Runner<'_>, cause: &mut Cause, time: Option<Duration>) {
    let from_steps = cause.example.scenario.steps.len();
    let began = Instant::now();
    // A quarter for each of the two measurements.
    let [measured_by, shrunk_by, done_by] = [1, 3, 4].map(|quarters| time.map(|time| began + time / 4 * quarters));
    cause.rate = Some(measure(runner, cause, measured_by, Start::Warm).await)
        .filter(|rate| rate.tries > 0)
        .unwrap_or(cause.rate);
    let budget = Instant::now() + (began.elapsed() * BUDGET_IN_MEASUREMENTS).clamp(LEAST_BUDGET, MOST_BUDGET);
    let deadline = shrunk_by.map_or(budget, |limit| limit.min(budget));
    let (needed, protocol) = (cause.faults.clone(), cause.example.subject.catalog.dialect.protocol);
    let is_steady = cause.rate.hits == cause.rate.tries;
    let tries = if is_steady { 1 } else { tries_for(cause.rate, 0.98).min(MOST_TRIES) };

    let mut rejected = HashSet::new();
    let original = cause.example.clone();
    while Instant::now() < deadline {
        let mut candidates = generate::simpler(&cause.example.scenario, protocol);
        candidates.retain(|candidate| !rejected.contains(candidate));
        let example = cause.example.clone();
        let attempts = stream::iter(candidates)
            .map(async |candidate| (holds(runner, &example, &needed, &candidate, tries).await, candidate));
        let mut attempts = attempts.buffered(CANDIDATES_AT_ONCE.min(runner.width()));
        let accepted = loop {
            match timeout_at(deadline, attempts.next()).await {
                Ok(Some((None, candidate))) => drop(rejected.insert(candidate)),
                Ok(Some((accepted, _))) => break accepted,
                Ok(None) | Err(_) => break None,
            }
        };
        let Some(accepted) = accepted else { break };
        cause.example = accepted;
    }
    runner.executor.settle().await;
    // The rate is for a replay, which starts cold.
    if cause.example.scenario != original.scenario || runner.warmth.fork_server().is_some() {
        match measure(runner, cause, done_by, Start::Cold).await {
            HitRate { tries: 0, .. } => {}
            // Lucky hits led to a scenario that hardly ever shows it. A longer file that replays is worth more.
            HitRate { hits: 0, .. } if cause.rate.hits > 0 => cause.example = original,
            rate => cause.rate = rate,
        }
    }
    cause.shrunk = Some(Shrunk { from_steps, to_steps: cause.example.scenario.steps.len() });
}

async fn shows(runner: &Runner<'_>, example: &Example, needed: &Faults, scenario: &Scenario) -> Option<Example> {
    let again = rerun(runner, example, scenario, Isolation::Shared, Start::Warm).await?;
    // A fault that merely came first by chance does not make it another finding.
    suffices(&again.violation.faults, needed).then_some(again)
}

/// One lucky hit would trade a dependable scenario for a rare one, so a candidate needs more.
async fn holds(
    runner: &Runner<'_>,
    example: &Example,
    needed: &Faults,
    candidate: &Scenario,
    tries: usize,
) -> Option<Example> {
    let hit = async || {
        for _ in 0..tries {
            if let Some(again) = shows(runner, example, needed, candidate).await {
                return Some(again);
            }
        }
        None
    };
    let first = hit().await?;
    let confirmations = if tries == 1 { STEADY_CONFIRMATIONS } else { 1 };
    join_all((0..confirmations).map(|_| hit())).await.iter().all(Option::is_some).then_some(first)
}

/// Replays in rounds, until there are a few hits to go by. None starts after `until`, but the first.
async fn measure(runner: &Runner<'_>, cause: &Cause, until: Option<Instant>, start: Start) -> HitRate {
    let (mut rate, example) = (HitRate::default(), &cause.example);
    let is_in_time = || until.is_none_or(|until| Instant::now() < until);
    let replay = async |number: usize| {
        let permit = Some(runner.permit(Isolation::Shared).await).filter(|_| number == 0 || is_in_time())?;
        let run = runner.run_with(permit, &example.subject, &example.scenario, start).await;
        Some(example.again(&example.scenario, run).is_some())
    };
    while rate.hits < 3 && rate.tries < MOST_TRIES / 2 && is_in_time() {
        let replays = stream::iter(rate.tries..rate.tries + REPLAYS).map(replay).buffer_unordered(runner.width());
        let outcomes: Vec<bool> = replays.filter_map(std::future::ready).collect().await;
        rate.hits += outcomes.iter().filter(|hit| **hit).count();
        rate.tries += outcomes.len();
    }
    rate
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_or_less_studied_finding_gets_more_tries() {
        let tries = [(10, 10), (1, 1), (2, 10), (0, 30)].map(|(hits, tries)| tries_for(HitRate { hits, tries }, 0.99));
        assert_eq!(tries, [2, 5, 17, 146]);
    }
}

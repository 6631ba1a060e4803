//! Keeps warm starts from changing a verdict: each cause has to show after both kinds of start.
//!
//! One that only warm starts show may be their doing. One that only cold starts show means that they can hide others.

use super::{StartOver, rerun};
use crate::campaign::Work;
use crate::campaign::cause::{Cause, TriageState};
use crate::campaign::run::Campaign;
use crate::campaign::runner::{Isolation, Runner};
use crate::campaign::warm::Start;
use crate::rules::{self, Topic};
use futures_util::future::join_all;
use std::time::Instant;

/// How many reruns go at once, round by round. A steady cause needs one, and a race gets them all.
const ROUNDS: [usize; 4] = [1, 3, 6, 10];

pub async fn check(campaign: &mut Campaign<'_>) -> Result<(), StartOver> {
    let (runner, deadline) = (campaign.runner, campaign.deadline);
    let is_in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    let compare = async |cause: &mut Cause| {
        let start = missing_start(runner, cause)?;
        for tries in ROUNDS {
            if shows(runner, cause, start, tries).await || !is_in_time() {
                return None;
            }
        }
        Some(format!("{} showed only after {} starts", cause.id(), if start == Start::Cold { "warm" } else { "cold" }))
    };
    let disagreements = join_all(campaign.ledger.causes.iter_mut().map(compare)).await;
    campaign.announce();
    let Some(why) = disagreements.into_iter().flatten().next() else { return Ok(()) };
    campaign.ledger.causes.retain(|cause| cause.sightings.cold);
    campaign.notes.push(format!("The run went cold, because {why}."));
    runner.go_cold(why).await;
    // A search certifies nothing, so its earlier trials can stand.
    if matches!(campaign.work, Work::Fuzz { .. }) { Ok(()) } else { Err(StartOver::Cold) }
}

/// The kind of start that should show a cause too, and has not yet.
fn missing_start(runner: &Runner, cause: &Cause) -> Option<Start> {
    if !cause.sightings.cold {
        return Some(Start::Cold);
    }
    let scenario = &cause.example.scenario;
    let could_be_warm = scenario.awaits_handshake() && runner.warmth.template_for(scenario, Start::Warm).is_some();
    // A rerun of what broke the server's state would break it again.
    let is_repeatable = cause.state == TriageState::Confirmed && rules::topic(cause.violation().rule) != Topic::State;
    (could_be_warm && is_repeatable && !cause.sightings.warm).then_some(Start::Warm)
}

async fn shows(runner: &Runner<'_>, cause: &mut Cause, start: Start, tries: usize) -> bool {
    let example = &cause.example;
    let reruns = (0..tries).map(|_| rerun(runner, example, &example.scenario, Isolation::Shared, start));
    let shown = Vec::from_iter(join_all(reruns).await.into_iter().flatten());
    cause.sightings.cold |= shown.iter().any(|again| !again.history.is_warm);
    cause.sightings.warm |= shown.iter().any(|again| again.history.is_warm);
    if start == Start::Cold {
        cause.rate.hits += shown.len();
        cause.rate.tries += tries;
    }
    !shown.is_empty()
}

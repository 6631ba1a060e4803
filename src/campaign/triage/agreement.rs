//! Keeps warm starts from changing a verdict: each cause has to show after both kinds of start.
//!
//! One that only warm starts show may be their doing. One that only cold starts show means that they can hide others.

use super::{StartOver, rerun};
use crate::campaign::Work;
use crate::campaign::cause::{Cause, TriageState};
use crate::campaign::run::Campaign;
use crate::campaign::runner::{Isolation, Runner};
use crate::campaign::warm::Start;
use crate::model::{FindingId, HitRate};
use crate::rules::{self, Topic};
use futures_util::future::join_all;
use std::time::Instant;

/// How many reruns go at once, round by round. A steady cause needs one, and a race gets them all.
const ROUNDS: [usize; 4] = [1, 3, 6, 10];
/// A cause that misses all of those, and shows this often after the other kind of start, is hardly a race.
const STEADY: HitRate = HitRate { hits: 2, tries: 6 };

/// A cause that one kind of start has not shown, though it was given every try.
struct Miss {
    id: FindingId,
    start: Start,
    is_steady: bool,
}

pub async fn check(campaign: &mut Campaign<'_>) -> Result<(), StartOver> {
    let (runner, deadline) = (campaign.runner, campaign.deadline);
    let misses = join_all(campaign.ledger.causes.iter_mut().map(|cause| compare(runner, cause, deadline))).await;
    let mut is_missed = misses.iter().map(Option::is_some);
    campaign.ledger.causes.retain(|cause| is_missed.next() == Some(false) || cause.sightings.cold);
    campaign.announce();
    let (steady, rare): (Vec<_>, Vec<_>) = misses.into_iter().flatten().partition(|miss| miss.is_steady);
    for Miss { id, .. } in rare.iter().filter(|miss| miss.start == Start::Cold) {
        campaign
            .notes
            .push(format!("A warm start showed {id}, but it is rare and no cold start did, so it is left out."));
    }
    let Some(Miss { id, start, .. }) = steady.first() else { return Ok(()) };
    let why = format!("{id} showed only after {} starts", if *start == Start::Cold { "warm" } else { "cold" });
    campaign.notes.push(format!("The run went cold, because {why}."));
    runner.go_cold(why).await;
    // A search certifies nothing, so its earlier trials can stand.
    if matches!(campaign.work, Work::Fuzz { .. }) { Ok(()) } else { Err(StartOver::Cold) }
}

async fn compare(runner: &Runner<'_>, cause: &mut Cause, deadline: Option<Instant>) -> Option<Miss> {
    let start = missing_start(runner, cause)?;
    for tries in ROUNDS {
        if hits(runner, cause, start, tries).await > 0 || deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return None;
        }
    }
    let other = if start == Start::Cold { Start::Warm } else { Start::Cold };
    let is_steady = hits(runner, cause, other, STEADY.tries).await >= STEADY.hits;
    Some(Miss { id: cause.id(), start, is_steady })
}

/// The kind of start that should show a cause too, and has not yet.
fn missing_start(runner: &Runner, cause: &Cause) -> Option<Start> {
    if !cause.sightings.cold {
        return Some(Start::Cold);
    }
    let scenario = &cause.example.scenario;
    let could_be_warm = scenario.awaits_handshake() && runner.warmth.fork_server_for(scenario, Start::Warm).is_some();
    // A rerun of what broke the server's state would break it again.
    let is_repeatable = cause.state == TriageState::Confirmed && rules::topic(cause.violation().rule) != Topic::State;
    (could_be_warm && is_repeatable && !cause.sightings.warm).then_some(Start::Warm)
}

async fn hits(runner: &Runner<'_>, cause: &mut Cause, start: Start, tries: usize) -> usize {
    let example = &cause.example;
    let reruns = (0..tries).map(|_| rerun(runner, example, &example.scenario, Isolation::Shared, start));
    let shown = Vec::from_iter(join_all(reruns).await.into_iter().flatten());
    cause.sightings.cold |= shown.iter().any(|again| !again.history.is_warm);
    cause.sightings.warm |= shown.iter().any(|again| again.history.is_warm);
    if start == Start::Cold {
        cause.rate.hits += shown.len();
        cause.rate.tries += tries;
    }
    shown.len()
}

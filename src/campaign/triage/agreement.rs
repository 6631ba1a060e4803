//! Keeps warm starts from changing a verdict: each cause has to show after both kinds of start.
//!
//! One that only warm starts show may be their doing. One that only cold starts show means that they can hide others.

use crate::campaign::cause::{Cause, TriageState};
use crate::campaign::executor::Start;
use crate::campaign::runner::Runner;
use crate::campaign::sample::{Rerun, StopRule, sample};
use crate::campaign::state::Campaign;
use crate::model::{FindingId, HitRate, Mode};
use crate::rules::{self, Topic, Violation};
use futures_util::future::join_all;
use std::time::Instant;

/// A steady cause needs one rerun, and a race may need them all.
const MOST_TRIES: usize = 20;
/// A cause that misses all of those, and shows this often after the other kind of start, is hardly a race.
const STEADY: HitRate = HitRate { hits: 2, tries: 6 };

/// Whether warm and cold starts showed the same. If not, what the warm ones passed is no evidence.
#[derive(Clone, Copy, PartialEq)]
pub enum Agreement {
    Agreed,
    Disagreed,
}

/// A cause that one kind of start has not shown, though it was given every try.
struct Miss {
    id: FindingId,
    start: Start,
    is_steady: bool,
}

pub async fn check(campaign: &mut Campaign<'_>, runner: &Runner<'_>) -> Agreement {
    let deadline = campaign.deadline;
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
    let Some(Miss { id, start, .. }) = steady.first() else { return Agreement::Agreed };
    let why = format!("{id} showed only after {} starts", if *start == Start::Cold { "warm" } else { "cold" });
    campaign.notes.push(format!("The run went cold, because {why}."));
    runner.executor.go_cold(why).await;
    // A search certifies nothing, so its earlier trials can stand.
    if campaign.setup.work.mode() == Mode::Fuzz { Agreement::Agreed } else { Agreement::Disagreed }
}

async fn compare(runner: &Runner<'_>, cause: &mut Cause, deadline: Option<Instant>) -> Option<Miss> {
    let start = missing_start(runner, cause)?;
    let stop = StopRule { until: deadline, ..StopRule::first_hit(MOST_TRIES) };
    if rate(runner, cause, start, stop).await != (HitRate { hits: 0, tries: MOST_TRIES }) {
        return None;
    }
    let other = if start == Start::Cold { Start::Warm } else { Start::Cold };
    let is_steady = rate(runner, cause, other, StopRule::exactly(STEADY.tries)).await.hits >= STEADY.hits;
    Some(Miss { id: cause.id(), start, is_steady })
}

/// The kind of start that should show a cause too, and has not yet.
fn missing_start(runner: &Runner, cause: &Cause) -> Option<Start> {
    if !cause.sightings.cold {
        return Some(Start::Cold);
    }
    let scenario = &cause.example.scenario;
    let could_be_warm = scenario.awaits_handshake() && runner.executor.can_be_warm(scenario);
    // A rerun of what broke the server's state would break it again.
    let is_repeatable = cause.state == TriageState::Confirmed && rules::topic(cause.violation().rule) != Topic::State;
    (could_be_warm && is_repeatable && !cause.sightings.warm).then_some(Start::Warm)
}

async fn rate(runner: &Runner<'_>, cause: &mut Cause, start: Start, stop: StopRule) -> HitRate {
    let rerun = Rerun { start, ..Rerun::of(&cause.example, "to compare warm and cold starts on") };
    let sample = sample(runner, rerun, stop).await;
    cause.sightings.cold |= sample.shown.iter().any(|again| !again.history.is_warm);
    cause.sightings.warm |= sample.shown.iter().any(|again| again.history.is_warm);
    if start == Start::Cold {
        cause.rate += sample.rate;
    }
    let rate = sample.rate;
    // The report tells of the command that the user gave, launcher and all.
    if let Some(again) = sample.first().filter(|again| cause.example.history.is_direct && !again.history.is_direct) {
        cause.example.violation = Violation { level: cause.violation().level, ..again.violation };
        cause.example.history = again.history;
    }
    rate
}

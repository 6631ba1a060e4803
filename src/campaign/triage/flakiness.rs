//! Tells a race from a steady finding, for a list of expected failures that has to hold in every run.

use super::rerun;
use crate::campaign::cause::Cause;
use crate::campaign::runner::{Isolation, Runner};
use crate::model::{HitRate, Scenario};
use futures_util::{StreamExt, stream};

/// What this many fixed cases showed in one run, one of them shows in the next.
pub const ENOUGH_SIGHTINGS: usize = 8;
/// Shared out among the sightings, since each is a chance of its own in the next run.
const RERUNS: usize = 24;
const FEWEST_RERUNS: usize = 6;

/// How often the cause shows in the fixed case that is best at it, where their number leaves a doubt.
pub async fn measure(runner: &Runner<'_>, cause: &Cause) -> Option<HitRate> {
    let sightings: Vec<&Scenario> =
        cause.trials.values().filter(|trial| trial.id.is_fixed()).map(|trial| &trial.scenario).collect();
    if !(1..ENOUGH_SIGHTINGS).contains(&sightings.len()) {
        return None;
    }
    let tries = (RERUNS / sightings.len()).max(FEWEST_RERUNS);
    let mut best = 0;
    for scenario in sightings {
        let reruns = stream::iter(0..tries).map(|_| rerun(runner, &cause.example, scenario, Isolation::Shared));
        let hits = reruns.buffer_unordered(runner.width()).filter_map(async |again| again.map(drop)).count().await;
        best = best.max(hits);
        if best == tries {
            break;
        }
    }
    Some(HitRate { hits: best + 1, tries: tries + 1 })
}

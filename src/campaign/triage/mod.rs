//! Looks at each new cause again, in this order:
//!
//! 1. `attribute` finds which of the trial's faults it needs, and so its id.
//! 2. `confirm` sees whether it holds up where no other trial can be to blame.
//! 3. `agreement` sees whether warm and cold starts both show it.
//! 4. `shrink`, `flakiness`, `diagnose` and `slowness` make a failing one easier to act on.
//! 5. After the last round, `spread` sees whether an expected failure has reached more cases.

mod agreement;
mod attribute;
mod confirm;
mod diagnose;
mod flakiness;
mod shrink;
mod slowness;
mod spread;

pub use agreement::Agreement;
pub use slowness::Hangs;
pub use spread::measure_spread;

use super::cause::{Cause, TriageState};
use super::repro::shell;
use super::runner::Runner;
use super::state::Campaign;
use crate::model::Mode;
use crate::rules::{self, Topic};
use futures_util::future::{OptionFuture, join_all, join3};
use futures_util::{StreamExt, stream};
use std::time::Instant;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only as far as naming the findings, and without a rerun that a later trial is likely to spare.
    Early,
    Full,
}

pub async fn triage(campaign: &mut Campaign<'_>, runner: &Runner<'_>, depth: Depth) -> Agreement {
    if depth == Depth::Full {
        campaign.ledger.add_control_runs(&campaign.sightings);
    }
    attribute_all(campaign, runner).await;
    campaign.announce();
    confirm_all(campaign, runner, depth).await;
    if depth == Depth::Early || runner.isolation.is_gentle() {
        return Agreement::Agreed;
    }
    let agreement = agreement::check(campaign, runner).await;
    if agreement == Agreement::Agreed {
        refine_all(campaign, runner).await;
    }
    agreement
}

fn in_state(campaign: &Campaign, state: &TriageState) -> Vec<usize> {
    (0..campaign.ledger.causes.len()).filter(|index| campaign.ledger.causes[*index].state == *state).collect()
}

/// Simple causes go first, because each may explain others and save their reruns.
async fn attribute_all(campaign: &mut Campaign<'_>, runner: &Runner<'_>) {
    loop {
        campaign.ledger.merge_causes();
        let mut batch = in_state(campaign, &TriageState::New);
        let fault_count = |index: &usize| campaign.ledger.causes[*index].identity().applied().len();
        let Some(fewest) = batch.iter().map(fault_count).min() else { return };
        batch.retain(|index| fault_count(index) == fewest);
        if fewest > 1 {
            campaign.stage("finding which faults matter");
        }
        let causes = campaign.ledger.causes.iter_mut().enumerate().filter(|(index, _)| batch.contains(index));
        stream::iter(causes)
            .for_each_concurrent(runner.width(), |(_, cause)| attribute::attribute(runner, cause))
            .await;
    }
}

async fn confirm_all(campaign: &mut Campaign<'_>, runner: &Runner<'_>, depth: Depth) {
    let mut doubted = Vec::new();
    for index in in_state(campaign, &TriageState::Attributed) {
        let cause = &campaign.ledger.causes[index];
        // What has shown alone needs only a second sighting. No later trial repeats a restart.
        let can_wait =
            depth == Depth::Early && cause.sightings.alone && rules::topic(cause.violation().rule) != Topic::State;
        if !campaign.needs_confirming(cause) {
            campaign.ledger.causes[index].state = TriageState::Confirmed;
        } else if !can_wait {
            doubted.push(index);
        }
    }
    for batch in doubted.chunks(if runner.is_sealed() { runner.width() } else { 1 }) {
        campaign.stage(format!("confirming {}", campaign.ledger.causes[batch[0]].id()));
        let causes = campaign.ledger.causes.iter_mut().enumerate().filter(|(index, _)| batch.contains(index));
        join_all(causes.map(|(_, cause)| confirm::confirm(runner, cause))).await;
        campaign.announce();
    }
}

/// Makes each failing finding easier to act on.
async fn refine_all(campaign: &mut Campaign<'_>, runner: &Runner<'_>) {
    let (setup, mut failing) = (campaign.setup, in_state(campaign, &TriageState::Confirmed));
    failing.retain(|index| campaign.counts(&campaign.ledger.causes[*index]));
    for (done, &index) in failing.iter().enumerate() {
        if setup.work.mode() == Mode::Fuzz {
            campaign.stage(format!("shrinking {}", campaign.ledger.causes[index].id()));
            let left = campaign.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            // One share more is kept for what follows the shrinking, and for the rest of the search.
            let time = left.map(|left| left / (failing.len() - done + 1) as u32);
            shrink::shrink(runner, &mut campaign.ledger.causes[index], time).await;
        } else if setup.server.measure_rates {
            campaign.stage(format!("measuring {}", campaign.ledger.causes[index].id()));
            flakiness::measure(runner, &mut campaign.ledger.causes[index]).await;
        }
    }
    if failing.iter().any(|index| rules::symptom(campaign.ledger.causes[*index].violation()).is_some()) {
        campaign.stage("finding out why it hangs");
    }
    let profile = &campaign.profile;
    // It is only advice, and of little use without its line.
    let is_restless = |cause: &Cause| cause.violation().rule == rules::RESTS && cause.diagnosis.is_none();
    let finish = async |(index, cause): (usize, &mut Cause)| {
        if !failing.contains(&index) {
            return diagnose::diagnose(runner, profile, cause).await;
        }
        // The three do not depend on each other, so none waits for another's starts.
        let (mut diagnosed, unchanged) = (cause.clone(), cause.clone());
        let measure = (setup.work.mode() == Mode::Check).then(|| flakiness::measure_a_suspected_race(runner, cause));
        let pipeline = setup.settings.out.as_ref().map(|_| shell::find(runner, &unchanged));
        let diagnosis = diagnose::diagnose(runner, profile, &mut diagnosed);
        let (_, (), pipeline) = join3(OptionFuture::from(measure), diagnosis, OptionFuture::from(pipeline)).await;
        (cause.diagnosis, cause.pipeline, cause.state) =
            (diagnosed.diagnosis, pipeline.flatten(), TriageState::Refined);
    };
    let causes = campaign.ledger.causes.iter_mut().enumerate();
    let causes = causes.filter(|(index, cause)| failing.contains(index) || is_restless(cause));
    stream::iter(causes).for_each_concurrent(runner.width(), finish).await;
}

//! Looks at each new cause again: which faults it needs, whether it holds up alone, and how it is best shown.

mod agreement;
mod attribute;
mod confirm;
mod diagnose;
mod flakiness;
mod shrink;

pub use shrink::tries_for;

use super::Work;
use super::cause::{Cause, Example, TriageState};
use super::repro::shell;
use super::run::Campaign;
use super::runner::{Isolation, Runner};
use super::warm::Start;
use crate::generate::check_legal;
use crate::model::Scenario;
use crate::rules::{self, Topic};
use futures_util::{StreamExt, stream};
use std::time::Instant;

/// How the planned trials have to run again.
pub enum StartOver {
    /// Copies of the server got in each other's way.
    OneAtATime,
    /// Warm and cold starts disagreed.
    Cold,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only as far as naming the findings, and without a rerun that a later trial is likely to spare.
    Early,
    Full,
}

pub async fn triage(campaign: &mut Campaign<'_>, depth: Depth) -> Result<(), StartOver> {
    attribute_all(campaign).await;
    campaign.announce();
    confirm_all(campaign, depth).await?;
    if depth == Depth::Full {
        agreement::check(campaign).await?;
        refine_all(campaign).await;
    }
    Ok(())
}

/// Whether a cause has its id and holds up, with no further rerun.
pub fn is_established(campaign: &Campaign, cause: &Cause) -> bool {
    match cause.state {
        _ if !cause.sightings.cold => false,
        TriageState::New => attribute::is_plain(cause) && !needs_a_rerun(campaign, cause),
        TriageState::Attributed => !needs_a_rerun(campaign, cause),
        TriageState::Confirmed | TriageState::Refined => true,
        TriageState::Doubtful(_) => false,
    }
}

fn needs_a_rerun(campaign: &Campaign, cause: &Cause) -> bool {
    // Trials that another copy cut short prove nothing, whether or not the finding is excused.
    let may_be_crowded = hints_at_crowding(cause) || may_crowd(campaign.runner, cause);
    cause.violation().needs_confirming && (may_be_crowded || (campaign.counts(cause) && !cause.confirms_itself()))
}

fn may_crowd(runner: &Runner, cause: &Cause) -> bool {
    cause.violation().rule == rules::COEXISTS && runner.width() > 1 && !runner.isolates_trials()
}

/// Runs a scenario, and returns it as an example if it shows the same violation.
pub async fn rerun(
    runner: &Runner<'_>,
    example: &Example,
    scenario: &Scenario,
    isolation: Isolation,
    start: Start,
) -> Option<Example> {
    // The example is saved as a case, and taking steps away can leave one that no client could follow.
    if *scenario != example.scenario {
        check_legal(scenario, example.subject.catalog.dialect.protocol).ok()?;
    }
    example.again(scenario, runner.run_with(runner.permit(isolation).await, &example.subject, scenario, start).await)
}

fn in_state(campaign: &Campaign, state: &TriageState) -> Vec<usize> {
    (0..campaign.ledger.causes.len()).filter(|index| campaign.ledger.causes[*index].state == *state).collect()
}

/// Simple causes go first, because each may explain others and save their reruns.
async fn attribute_all(campaign: &mut Campaign<'_>) {
    loop {
        campaign.ledger.merge_causes();
        let (runner, mut batch) = (campaign.runner, in_state(campaign, &TriageState::New));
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

async fn confirm_all(campaign: &mut Campaign<'_>, depth: Depth) -> Result<(), StartOver> {
    for index in in_state(campaign, &TriageState::Attributed) {
        let cause = &campaign.ledger.causes[index];
        let (hints_at_crowding, may_crowd) = (hints_at_crowding(cause), may_crowd(campaign.runner, cause));
        if !needs_a_rerun(campaign, cause) {
            campaign.ledger.causes[index].state = TriageState::Confirmed;
            continue;
        }
        // What has shown alone needs only a second sighting. No later trial repeats a restart.
        if depth == Depth::Early && cause.sightings.alone && rules::topic(cause.violation().rule) != Topic::State {
            continue;
        }
        campaign.stage(format!("confirming {}", cause.id()));
        let cause = &mut campaign.ledger.causes[index];
        confirm::confirm(campaign.runner, cause).await;
        // Copies that share their state and do not coexist have disturbed each other's trials.
        let was_crowded =
            (hints_at_crowding && cause.rate.hits == 1) || (may_crowd && cause.state == TriageState::Confirmed);
        if was_crowded && campaign.runner.width() > 1 {
            return Err(StartOver::OneAtATime);
        }
        campaign.announce();
    }
    Ok(())
}

/// Whether the server failed to start, as when it finds a lock, or often left quietly, as when it makes way.
fn hints_at_crowding(cause: &Cause) -> bool {
    let made_way = cause.hits > 1 && rules::topic(cause.violation().rule) == Topic::Status;
    cause.faults.is_empty() && (!cause.example.history.spoke() || made_way)
}

/// Makes each failing finding easier to act on.
async fn refine_all(campaign: &mut Campaign<'_>) {
    let (runner, mut failing) = (campaign.runner, in_state(campaign, &TriageState::Confirmed));
    failing.retain(|index| campaign.counts(&campaign.ledger.causes[*index]));
    for (done, &index) in failing.iter().enumerate() {
        if matches!(campaign.work, Work::Fuzz { .. }) {
            campaign.stage(format!("shrinking {}", campaign.ledger.causes[index].id()));
            let left = campaign.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            // One share more is kept for what follows the shrinking, and for the rest of the search.
            let time = left.map(|left| left / (failing.len() - done + 1) as u32);
            shrink::shrink(runner, &mut campaign.ledger.causes[index], time).await;
        } else if runner.server.measure_rates {
            campaign.stage(format!("measuring {}", campaign.ledger.causes[index].id()));
            let cause = &mut campaign.ledger.causes[index];
            flakiness::measure(runner, cause).await;
        }
    }
    if failing.iter().any(|index| rules::symptom(campaign.ledger.causes[*index].violation()).is_some()) {
        campaign.stage("finding out why it hangs");
    }
    let language = campaign.controls.first().and_then(|control| control.language);
    let is_a_check = matches!(campaign.work, Work::Check { .. });
    let causes = campaign.ledger.causes.iter_mut().enumerate().filter(|(index, _)| failing.contains(index));
    let finish = async |(_, cause): (usize, &mut Cause)| {
        if is_a_check {
            flakiness::measure_a_suspected_race(runner, cause).await;
        }
        diagnose::diagnose(runner, language, cause).await;
        if runner.settings.out.is_some() {
            cause.pipeline = shell::find(runner, cause).await;
        }
        cause.state = TriageState::Refined;
    };
    stream::iter(causes).for_each_concurrent(runner.width(), finish).await;
}

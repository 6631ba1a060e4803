//! Finds which of a trial's faults a cause needs.

use crate::campaign::cause::{Cause, Example, TriageState};
use crate::campaign::executor::Start;
use crate::campaign::runner::Runner;
use crate::campaign::sample::{Rerun, Sample, StopRule, sample};
use crate::judge::named;
use crate::model::{Fault, Faults, Pause, Scenario, Step, When};
use crate::rules;
use futures_util::future::join;

/// For a race, how often a scenario is tried before it is taken not to show the violation.
const RACE_TRIES: usize = 8;
/// An id names several faults only after this many hits in a row, since a race could fake fewer.
const HITS_FOR_A_JOINT_ID: usize = 4;

/// Reruns without each fault in turn, and keeps the simpler example where the violation stays.
pub async fn attribute(runner: &Runner<'_>, cause: &mut Cause) {
    // An earlier check has shown that it needs these faults.
    if runner.setup.server.failed_before.contains(&(cause.id(), cause.violation().signature.clone())) {
        cause.state = TriageState::Attributed;
        return;
    }
    if cause.may_be_chance() {
        let again = once(runner, &cause.example, &without_any_fault(&cause.example.scenario)).await.first();
        if let Some(again) = again.filter(|again| again.violation.faults.is_empty()) {
            cause.start_over_from(again);
        }
    }
    if cause.identity().may_be_about_streams() {
        try_simpler(runner, cause, &cause.example.scenario.with_a_living_host()).await;
    }
    for fault in named(&cause.faults).collect::<Vec<Fault>>() {
        if cause.faults.len() > 1 && cause.faults.contains(&fault) {
            try_simpler(runner, cause, &cause.example.scenario.without(fault)).await;
        }
    }
    cause.state = TriageState::Attributed;
}

/// It lingers before its orderly end, so that what the traffic sets off comes before EOF.
fn without_any_fault(scenario: &Scenario) -> Scenario {
    let mut faultless = scenario.faults().into_iter().fold(scenario.clone(), |scenario, fault| scenario.without(fault));
    faultless.steps.extend([Step::Await { until: When::Consumed }, Step::Wait { pause: Pause::millis(200) }]);
    faultless
}

/// The example runs beside it, to tell a race from a fault that is needed.
async fn try_simpler(runner: &Runner<'_>, cause: &mut Cause, scenario: &Scenario) {
    for round in 1..=RACE_TRIES {
        let example = &cause.example;
        let (simpler, same) = join(once(runner, example, scenario), once(runner, example, &example.scenario)).await;
        // Taking a signal away adds EOF, which is another fault and not one fewer.
        let has_fewer =
            |faults: &Faults| named(faults).next().is_some() || faults.is_subset(&cause.identity().applied());
        if let Some(simpler) = simpler.first().filter(|simpler| has_fewer(&simpler.violation.faults)) {
            return cause.start_over_from(simpler);
        }
        cause.rate += same.rate;
        let is_joint_crash = named(&cause.faults).count() > 1 && cause.violation().rule == rules::NO_CRASH;
        if cause.rate.hits == cause.rate.tries && (!is_joint_crash || round + 1 >= HITS_FOR_A_JOINT_ID) {
            return;
        }
    }
}

async fn once(runner: &Runner<'_>, example: &Example, scenario: &Scenario) -> Sample {
    let start = Start::of(&example.history);
    sample(runner, Rerun { scenario, start, ..Rerun::of(example, "to find the faults behind") }, StopRule::exactly(1))
        .await
}

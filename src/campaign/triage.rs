//! Looks at a cause again: which of its faults it needs, and whether it holds with no other trial running.

use super::cause::{Cause, Example, Standing};
use super::probes;
use super::runner::{Company, Runner};
use crate::generate::check_legal;
use crate::judge::named;
use crate::model::{Fault, Faults, Pause, Scenario, Step, When};
use crate::rules::{self, Topic};
use futures_util::future::join;

/// For a race, how often a scenario is tried before it is taken not to show the violation.
const RACE_TRIES: usize = 8;
const CONFIRMING_TRIES: usize = 5;
const MOST_OTHERS: usize = 12;
/// An id names several faults only after this many hits in a row, since a race could fake fewer.
const HITS_FOR_A_JOINT_ID: usize = 4;

pub async fn rerun(runner: &Runner<'_>, example: &Example, scenario: &Scenario, company: Company) -> Option<Example> {
    // The example is saved as a case, and taking steps away can leave one that no client could follow.
    if *scenario != example.scenario {
        check_legal(scenario, example.subject.catalog.dialect.protocol).ok()?;
    }
    example.again(scenario, runner.run(&example.subject, scenario, company).await)
}

/// Reruns without each fault in turn, and keeps the simpler example where the violation stays.
pub async fn attribute(runner: &Runner<'_>, cause: &mut Cause) {
    // What a request sets off can surface just after a fault that had no part in it.
    let may_be_chance = matches!(rules::topic(cause.violation().rule), Topic::Crash | Topic::Output);
    if may_be_chance && !cause.faults.is_empty() {
        let faultless = without_any_fault(&cause.example.scenario);
        let again = rerun(runner, &cause.example, &faultless, Company::Shared).await;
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
    cause.standing = Standing::Attributed;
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
        let run = |scenario| rerun(runner, example, scenario, Company::Shared);
        let (simpler, same) = join(run(scenario), run(&example.scenario)).await;
        // Taking a signal away adds EOF, which is another fault and not one fewer.
        let has_fewer =
            |faults: &Faults| named(faults).next().is_some() || faults.is_subset(&cause.identity().applied());
        if let Some(simpler) = simpler.filter(|simpler| has_fewer(&simpler.violation.faults)) {
            return cause.start_over_from(simpler);
        }
        cause.rate.tries += 1;
        cause.rate.hits += usize::from(same.is_some());
        let is_joint_crash = named(&cause.faults).count() > 1 && cause.violation().rule == rules::NO_CRASH;
        if cause.rate.hits == cause.rate.tries && (!is_joint_crash || round + 1 >= HITS_FOR_A_JOINT_ID) {
            return;
        }
    }
}

pub async fn confirm(runner: &Runner<'_>, cause: &mut Cause) {
    // The simplest trial may have shown it by chance, and another may show it every time.
    let (revision, example) = (cause.example.subject.revision(), &cause.example.scenario);
    let mut others =
        Vec::from_iter(cause.trials.values().filter(|it| it.revision == revision && it.scenario != *example));
    others.sort_by_cached_key(|trial| trial.scenario.faults().len());
    let others = others.into_iter().take(MOST_OTHERS);
    let attempts: Vec<_> = std::iter::repeat_n(None, CONFIRMING_TRIES).chain(others.cloned().map(Some)).collect();
    for other in &attempts {
        let scenario = other.as_ref().map_or(&cause.example.scenario, |trial| &trial.scenario);
        let again = rerun(runner, &cause.example, scenario, Company::Alone).await;
        if other.is_none() {
            cause.rate.tries += 1;
            cause.rate.hits += usize::from(again.is_some());
        }
        let Some(again) = again else { continue };
        let (never_spoke, subject) = (again.history.responses().next().is_none(), again.subject.clone());
        if let Some(trial) = other {
            // It may need faults that the first example lacked.
            cause.start_over_from(Example { trial: trial.id.clone(), ..again });
            attribute(runner, cause).await;
        }
        cause.standing = match never_spoke && !probes::is_healthy(runner, &subject).await {
            true => Standing::Doubtful(
                "the server no longer starts at all; an earlier trial may have left a lock behind".into(),
            ),
            false => Standing::Settled,
        };
        return;
    }
    cause.standing =
        Standing::Doubtful(format!("it did not come back in {} tries with no other trial running", attempts.len()));
}

//! Looks at a cause again: which of its faults it needs, and whether it holds with no other trial running.

use super::cause::{Cause, Example, Standing, named};
use super::probes;
use super::runner::{Company, Runner};
use crate::model::{Fault, Scenario};
use futures_util::future::join;

/// For a race, how often a scenario is tried before it is taken not to show the violation.
const RACE_TRIES: usize = 8;
const CONFIRMING_TRIES: usize = 5;

pub async fn rerun(runner: &Runner<'_>, example: &Example, scenario: &Scenario, company: Company) -> Option<Example> {
    example.again(scenario, runner.run(&example.subject, scenario, company).await)
}

/// Reruns without each fault in turn, and keeps the simpler example where the violation stays.
pub async fn attribute(runner: &Runner<'_>, cause: &mut Cause) {
    let suspects: Vec<Fault> = named(&cause.faults).collect();
    for fault in suspects {
        if cause.faults.len() < 2 || !cause.faults.contains(&fault) {
            continue;
        }
        let without = cause.example.scenario.without(fault);
        for _ in 0..RACE_TRIES {
            let example = &cause.example;
            let both = join(
                rerun(runner, example, &without, Company::Shared),
                rerun(runner, example, &example.scenario, Company::Shared),
            );
            let (simpler, same) = both.await;
            // Taking a signal away adds EOF, which is another fault and not one fewer.
            let allowed =
                |faults: &crate::model::Faults| named(faults).next().is_some() || faults.is_subset(&cause.faults);
            if let Some(simpler) = simpler.filter(|simpler| allowed(&simpler.violation.faults)) {
                (cause.faults, cause.example) = (simpler.violation.faults.clone(), simpler);
                (cause.rate.hits, cause.rate.tries) = (1, 1);
                break;
            }
            cause.rate.tries += 1;
            cause.rate.hits += usize::from(same.is_some());
            if cause.rate.hits == cause.rate.tries {
                break;
            }
        }
    }
    cause.standing = Standing::Attributed;
}

pub async fn confirm(runner: &Runner<'_>, cause: &mut Cause) {
    // Other trials that showed it may be better at it than the simplest.
    let others = cause.trials.values().map(|trial| &trial.scenario).filter(|other| **other != cause.example.scenario);
    let scenarios: Vec<Scenario> =
        [&cause.example.scenario; CONFIRMING_TRIES].into_iter().chain(others.take(2)).cloned().collect();
    for scenario in &scenarios {
        let again = rerun(runner, &cause.example, scenario, Company::Alone).await;
        if *scenario == cause.example.scenario {
            cause.rate.tries += 1;
            cause.rate.hits += usize::from(again.is_some());
        }
        let Some(again) = again else { continue };
        let never_spoke = again.history.responses().next().is_none();
        cause.standing = match never_spoke && !probes::is_healthy(runner, &again.subject).await {
            true => Standing::Doubtful(
                "the server no longer starts at all; an earlier trial may have left a lock behind".into(),
            ),
            false => Standing::Settled,
        };
        return;
    }
    cause.standing =
        Standing::Doubtful(format!("it did not come back in {} tries with no other trial running", scenarios.len()));
}

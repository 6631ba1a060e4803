//! Tries a cause again with no other trial running, because load or another copy of the server could have caused it.

use super::attribute::attribute;
use super::rerun;
use crate::campaign::cause::{Cause, Example, TriageState};
use crate::campaign::discover::probes;
use crate::campaign::runner::{Isolation, Runner};
use crate::campaign::warm::Start;

const CONFIRMING_TRIES: usize = 5;
const MOST_OTHERS: usize = 12;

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
        let again = rerun(runner, &cause.example, scenario, Isolation::Alone, Start::Cold).await;
        if other.is_none() {
            cause.rate.tries += 1;
            cause.rate.hits += usize::from(again.is_some());
        }
        let Some(again) = again else { continue };
        cause.learn_from(&again.history);
        cause.sightings.cold = true;
        let (never_spoke, subject) = (!again.history.spoke(), again.subject.clone());
        if let Some(trial) = other {
            // It may need faults that the first example lacked.
            cause.start_over_from(Example { trial: trial.id.clone(), ..again });
            attribute(runner, cause).await;
        }
        cause.state = match never_spoke && probes::failed_start(runner, &subject).await.is_some() {
            true => TriageState::Doubtful(
                "the server no longer starts at all; an earlier trial may have left a lock behind".into(),
            ),
            false => TriageState::Confirmed,
        };
        return;
    }
    cause.state =
        TriageState::Doubtful(format!("it did not come back in {} tries with no other trial running", attempts.len()));
}

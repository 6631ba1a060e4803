//! Tries a cause again with no other trial running, because another copy of the server could have caused it.
//! Sealed trials cannot meet, so among those a hang only has to show again.

use super::attribute::attribute;
use crate::campaign::cause::{Cause, Example, TriageState};
use crate::campaign::discover::probes;
use crate::campaign::runner::{Company, Runner};
use crate::campaign::sample::{Rerun, StopRule, sample};

const CONFIRMING_TRIES: usize = 5;
const MOST_OTHERS: usize = 12;

pub async fn confirm(runner: &Runner<'_>, cause: &mut Cause) {
    // The simplest trial may have shown it by chance, and another may show it every time.
    let (revision, example) = (cause.example.subject.revision(), &cause.example.scenario);
    let mut others =
        Vec::from_iter(cause.trials.values().filter(|it| it.revision == revision && it.scenario != *example));
    others.sort_by_cached_key(|trial| trial.scenario.faults().len());
    let attempts = Vec::from_iter([None].into_iter().chain(others.into_iter().take(MOST_OTHERS).cloned().map(Some)));
    let (mut tries, company) =
        (0, if runner.is_sealed_for(cause.violation().rule) { Company::Any } else { Company::Alone });
    for other in &attempts {
        let scenario = other.as_ref().map_or(&cause.example.scenario, |trial| &trial.scenario);
        let rerun = Rerun { scenario, company, ..Rerun::of(&cause.example, "to confirm") };
        let sample =
            sample(runner, rerun, StopRule::first_hit(if other.is_none() { CONFIRMING_TRIES } else { 1 })).await;
        tries += sample.rate.tries;
        if other.is_none() {
            cause.rate += sample.rate;
        }
        let Some(again) = sample.first() else { continue };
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
    cause.state = TriageState::Doubtful(match tries {
        0 => "it showed once, and the server could not be started again to confirm it".into(),
        _ if company == Company::Any => format!("it did not come back in {tries} tries"),
        _ => format!("it did not come back in {tries} tries with no other trial running"),
    });
}

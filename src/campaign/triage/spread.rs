//! Reruns the cases that show an expected failure and passed when it was recorded, to tell a regression from a race.

use super::diagnose::diagnose;
use crate::campaign::cause::{Cause, Example};
use crate::campaign::plan::Plan;
use crate::campaign::runner::Runner;
use crate::campaign::sample::{Rerun, StopRule, sample};
use crate::campaign::state::Campaign;
use crate::campaign::trial::Trial;
use crate::model::{FindingId, HitRate};

/// A case gets each of these numbers of reruns in turn, until it misses once. Most races do so early.
const WAVES: [usize; 3] = [1, 3, 8];

pub async fn measure_spread(campaign: &mut Campaign<'_>, runner: &Runner<'_>, plan: &Plan) {
    // An update records those cases either way.
    let is_wanted = !campaign.setup.server.measure_rates && !runner.isolation.is_gentle();
    let Some(excuses) = campaign.excuses().filter(|_| is_wanted) else { return };
    for index in 0..campaign.ledger.causes.len() {
        let cause = &campaign.ledger.causes[index];
        let is_suspect = |case: &Trial| {
            let shown = cause.trials.get(&case.index).filter(|_| campaign.counts(cause));
            shown.is_some_and(|trial| excuses.passed_before(&cause.id(), &cause.violation().signature, trial))
        };
        let mut suspects = Vec::from_iter(plan.list.cases().filter(is_suspect));
        suspects.sort_by_key(|case| case.id != cause.example.trial);
        for case in suspects {
            campaign.stage(format!("rerunning {}, which passed when the expected failures were recorded", case.id));
            let cause = &mut campaign.ledger.causes[index];
            let Some(again) = shown_every_time(runner, cause, case).await else { continue };
            // The report should tell of the regression, and not of the case that was known.
            let has_its_id = FindingId::new(&again.violation.faults, again.violation.rule) == cause.id();
            if has_its_id && again.trial != cause.example.trial {
                cause.start_over_from(again);
                (cause.best_rate, cause.pipeline, cause.diagnosis) = (None, None, None);
                diagnose(runner, &campaign.profile, cause).await;
            }
            break;
        }
    }
}

async fn shown_every_time(runner: &Runner<'_>, cause: &mut Cause, case: Trial) -> Option<Example> {
    let example = Example { trial: case.id, subject: case.subject, scenario: case.scenario, ..cause.example.clone() };
    let (mut rate, mut shown) = (HitRate { hits: 1, tries: 1 }, None);
    for tries in WAVES {
        let sample = sample(runner, Rerun::of(&example, "to see if it is steady:"), StopRule::exactly(tries)).await;
        rate += HitRate { tries, ..sample.rate };
        shown = sample.first().filter(|_| rate.hits == rate.tries);
        if shown.is_none() {
            break;
        }
    }
    cause.case_rates.insert(example.trial, rate);
    shown
}

//! What a run says when the server no longer starts.

use super::cause::TriageState;
use super::last_life::Life;
use super::run::Campaign;
use super::runner::Run;
use super::schedule::Planned;
use super::unjudged;
use crate::model::{History, RequestKind, Step, TrialSource, Unjudged};
use crate::rules::RESTARTS;
use std::rc::Rc;

/// Charges the failed start to the ending before it, where that is known, and returns why the run stops.
pub fn report(campaign: &mut Campaign, failed: History) -> Unjudged {
    if let Some(life) = campaign.runner.last_life.before(&failed).filter(|life| !life.scenario.restarts()) {
        charge(campaign, life, &failed);
    }
    // Several more starts have failed since, cold ones too, and no rerun can get further.
    let mut culprits =
        campaign.ledger.causes.iter_mut().filter(|it| it.violation().rule == RESTARTS && it.state == TriageState::New);
    let cause = match culprits.next_back() {
        Some(culprit) => {
            (culprit.state, culprit.sightings.cold) = (TriageState::Confirmed, true);
            format!("The trial {} left", culprit.example.trial)
        }
        None => "An earlier trial may have left".into(),
    };
    let message = format!(
        "the server no longer starts, so the run stopped. {cause} a lock or a broken file behind, and you have to \
         clear it before anything can use the server again; its stderr usually names it. Next time, add \
         --env 'HOME={{scratch}}' or the like, which keeps your own state untouched"
    );
    unjudged::with_output(message, &failed)
}

/// Enters the life as a trial that went on to restart.
fn charge(campaign: &mut Campaign, Life { scenario, revision, mut history, .. }: Life, failed: &History) {
    // The first control run offers a revision that the server may then lower.
    let of_that_revision = campaign.controls.iter().find(|control| control.subject.revision() == revision);
    let Some(control) = of_that_revision.or(campaign.controls.first()) else { return };
    let subject = Rc::new(control.subject.clone());
    let known =
        campaign.ledger.trials.iter().find(|(_, trial)| trial.scenario == scenario && trial.revision == revision);
    let (index, source) =
        known.map_or((usize::MAX, TrialSource::Control), |(index, it)| (*index, it.id.source.clone()));
    let mut scenario =
        if subject.catalog.calls(RequestKind::Slow).is_empty() { scenario.without_calls() } else { scenario };
    scenario.steps.push(Step::Restart {});
    history.restart = Some(Box::new(failed.clone()));
    let mut judgement = campaign.runner.apply_rules(&subject, &scenario, &history);
    judgement.violations.retain(|violation| violation.rule == RESTARTS);
    campaign.ledger.add_violations(&Planned::new(index, source, subject, scenario), Run { history, judgement }, true);
}

//! Runs a confirmed hang once more, with its runtime asked what holds it. No verdict rests on this run.

use crate::campaign::cause::Cause;
use crate::campaign::runner::{Isolation, Run, Runner};
use crate::driver::{Plan, Probe};
use crate::model::Language;
use crate::rules;
use crate::runtime::diagnosis::Dump;

/// What the trial itself saw from outside stays in place unless this run shows the same hang and says more.
pub async fn diagnose(runner: &Runner<'_>, language: Option<Language>, cause: &mut Cause) {
    let Some(symptom) = rules::symptom(cause.violation()) else { return };
    let example = cause.example.clone();
    cause.learn_from(&example.history);
    // A fatal dump would strand a lock. Copies that have run side by side hold none, and a scratch folder is thrown away.
    let is_safe = |dump: Dump| !dump.is_fatal() || runner.width() > 1 || runner.isolates_trials();
    let Some(language) = language.filter(|it| cause.diagnosis.is_some() && Dump::of(*it).is_some_and(is_safe)) else {
        return;
    };
    let (subject, scenario) = (&example.subject, &example.scenario);
    let plan = Plan { probe: Some(Probe { language, symptom }), ..runner.trial_plan(subject, scenario) };
    let history = {
        let _permit = runner.permit(Isolation::Shared).await;
        runner.execute(&plan).await
    };
    let judgement = runner.apply_rules(subject, scenario, &history);
    let again = example.again(scenario, Run { history, judgement });
    let found = again.and_then(|again| again.history.diagnosis(symptom).cloned());
    cause.diagnosis = found.filter(|found| !found.why.is_empty()).or(cause.diagnosis.take());
}

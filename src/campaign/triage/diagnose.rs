//! Runs a confirmed hang once more, with its runtime asked what holds it. No verdict rests on this run.

use crate::campaign::cause::Cause;
use crate::campaign::executor::Start;
use crate::campaign::profile::Profile;
use crate::campaign::runner::Runner;
use crate::campaign::subject::Run;
use crate::driver::{Probe, Spec};
use crate::rules;
use crate::runtime::diagnosis::Dump;

/// What the trial itself saw from outside stays in place unless this run shows the same hang and says more.
pub async fn diagnose(runner: &Runner<'_>, profile: &Profile, cause: &mut Cause) {
    let Some(symptom) = rules::symptom(cause.violation()) else { return };
    let example = cause.example.clone();
    cause.learn_from(&example.history);
    // A fatal dump could strand a lock on shared files, before the rounds that are meant to come first.
    let is_safe = |dump: Dump| !dump.is_fatal() || !profile.shares_state || profile.width > 1;
    let language = profile.controls.first().and_then(|control| control.subject.baseline.language);
    let Some(language) = language.filter(|it| cause.diagnosis.is_some() && Dump::of(*it).is_some_and(is_safe)) else {
        return;
    };
    let (subject, scenario) = (&example.subject, &example.scenario);
    let spec = Spec { probe: Some(Probe { language, symptom }), ..runner.setup.trial_spec(subject, scenario) };
    let why = format!("to ask its runtime what is behind {}", cause.id());
    let history = runner.execute_beside_others(&spec, Start::Cold, &why).await;
    let judgement = subject.judge(scenario, &history);
    let again = example.again(scenario, Run { history, judgement });
    let found = again.and_then(|again| again.history.diagnosis(symptom).cloned());
    cause.diagnosis = found.filter(|found| !found.why.is_empty()).or(cause.diagnosis.take());
}

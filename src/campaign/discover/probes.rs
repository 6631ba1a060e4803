//! Small runs that ask whether trials can be trusted.

use super::baseline;
use super::control::{self, Patience};
use crate::campaign::executor::Start;
use crate::campaign::request::Setup;
use crate::campaign::runner::Runner;
use crate::campaign::specs::ASK;
use crate::campaign::subject::Subject;
use crate::driver::{SecondCopy, Spec};
use crate::model::{History, OrderlyEnding, Platform, Scenario, Step, Stream, Target, When};
use crate::rules;
use futures_util::future::join_all;
use std::time::Duration;

/// A server that fails one start in a few is flaky and not broken, and is for the rules to judge.
const STARTS_TRIED: usize = 3;

fn spec(setup: &Setup, subject: &Subject, steps: Vec<Step>) -> Spec {
    let patience = Patience { handshake: None, known: Some(&subject.baseline) };
    let spec = control::spec(setup, &subject.catalog, steps, patience);
    Spec { startup_timeout: spec.startup_timeout.min(subject.baseline.startup * 10 + Duration::from_secs(10)), ..spec }
}

/// The last failed start, if the server no longer starts. Nothing else may be running.
pub async fn failed_start(runner: &Runner<'_>, subject: &Subject) -> Option<History> {
    let (spec, mut failed) = (spec(runner.setup, subject, Vec::new()), None);
    for tried in 0..STARTS_TRIED {
        runner.executor.plain.settle().await;
        let start = if tried == 0 { Start::Warm } else { Start::Cold };
        let history = runner.execute_watching(&spec, start, &"to see that the server still starts", &mut |_| ()).await;
        match history.abandoned() {
            _ if history.spoke() => return None,
            Some(why) if !why.is_the_servers_doing() => {}
            _ => failed = Some(history),
        }
    }
    failed
}

/// A handshake, one request and an orderly end.
pub fn greeting(setup: &Setup, subject: &Subject) -> Spec {
    spec(setup, subject, ASK.into())
}

/// How long a start took, if it tells how long a cold one does.
pub fn startup(history: &History) -> Option<Duration> {
    (history.served() && !history.is_warm).then(|| baseline::startup(history))
}

/// Starts a second copy while a first is up, as two trials would. If both do well, returns the second's history, and
/// otherwise how they were started.
pub async fn side_by_side(
    runner: &Runner<'_>,
    subject: &Subject,
    stay: Duration,
    start: Start,
) -> Result<History, Start> {
    let first = spec(runner.setup, subject, [&ASK, subject.work(), &[Step::SecondCopy {}], &ASK].concat());
    let second = Spec { purpose: first.purpose, ..runner.setup.second_copy(subject, &first.scenario, stay).spec };
    let spec = Spec { second_copy: Some(Box::new(SecondCopy { spec: second, shares_files: false })), ..first };
    let why = "two copies, to see whether trials can run side by side";
    let first = runner.execute_beside_others(&spec, start, &why).await;
    let did_well = |second: &&History| {
        let stayed = first.served() && !rules::was_displaced(&first) && second.served() && !second.left_early();
        stayed && second.acknowledged().count() >= first.acknowledged().count()
    };
    let second = first.second_copy.as_deref().filter(did_well).ok_or(Start::of(&first))?;
    Ok(History { is_warm: first.is_warm, ..second.clone() })
}

/// What EOF and the stop signal do to the scratch folder of a server that has worked.
pub async fn orderly_endings(runner: &Runner<'_>, subject: &Subject) -> Vec<OrderlyEnding> {
    let (when, signal) = (When::Idle, Platform::CURRENT.stop_signal());
    let endings = [Step::Close { stream: Stream::Stdin, when }, Step::Signal { signal, to: Target::Group, when }];
    let watch = async |ending| {
        let scenario = Scenario::of([&[Step::HANDSHAKE], subject.work(), &ASK, &[ending]].concat());
        let spec = Spec { watches_scratch: true, ..runner.setup.trial_spec(subject, &scenario) };
        let why = "to see what an orderly ending does to the scratch folder";
        let history = runner.execute_beside_others(&spec, Start::Cold, &why).await;
        rules::orderly_ending(subject.evidence(&scenario, &history))
    };
    join_all(endings.map(watch)).await.into_iter().flatten().collect()
}

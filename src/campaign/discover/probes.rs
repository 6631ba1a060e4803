//! Small runs that ask whether trials can be trusted.

use super::baseline;
use super::control::{self, Patience};
use crate::campaign::plans::ASK;
use crate::campaign::runner::{Isolation, Runner, Subject};
use crate::driver::{Plan, SecondCopy};
use crate::model::{History, OrderlyEnding, Platform, RequestKind, Scenario, Step, Stream, Target, When};
use crate::rules;
use futures_util::future::join_all;
use std::time::Duration;

/// How long two copies run side by side. A slower takeover is left to the `second-copy` case.
const OVERLAP: Duration = Duration::from_millis(200);
/// A server that fails one start in a few is flaky and not broken, and is for the rules to judge.
const STARTS_TRIED: usize = 3;

fn plan(runner: &Runner, subject: &Subject, steps: Vec<Step>) -> Plan {
    let patience = Patience { handshake: None, known: Some(&subject.baseline) };
    let plan = control::plan(runner, &subject.catalog, steps, patience);
    Plan { startup_timeout: plan.startup_timeout.min(subject.baseline.startup * 10 + Duration::from_secs(10)), ..plan }
}

/// The last failed start, if the server no longer starts. Nothing else may be running.
pub async fn failed_start(runner: &Runner<'_>, subject: &Subject) -> Option<History> {
    let mut failed = None;
    for tried in 0..STARTS_TRIED {
        runner.executor.settle().await;
        let fork_server = runner.warmth.fork_server().filter(|_| tried == 0);
        let history = runner.execute(&plan(runner, subject, Vec::new()).forked_from(fork_server)).await;
        failed = Some(Some(history).filter(|history| !history.spoke())?);
    }
    failed
}

/// A handshake, one request and an orderly end.
pub fn greeting(runner: &Runner, subject: &Subject) -> Plan {
    plan(runner, subject, ASK.into())
}

/// How long a start took, if it tells how long a cold one does.
pub fn startup(history: &History) -> Option<Duration> {
    (history.served() && !history.is_warm).then(|| baseline::startup(history))
}

/// Starts a second copy while a first is up, as two trials would. If both do well, returns the second's history.
pub async fn side_by_side(runner: &Runner<'_>, subject: &Subject) -> Option<History> {
    let steps = [&ASK, work(subject), &[Step::SecondCopy {}], &ASK].concat();
    let second =
        SecondCopy { shares_scratch: false, ..runner.second_copy(subject, !work(subject).is_empty(), OVERLAP) };
    let plan = Plan { second_copy: Some(Box::new(second)), ..plan(runner, subject, steps) };
    let mut first = runner.execute(&plan.clone().forked_from(runner.warmth.fork_server())).await;
    if first.is_warm && second_of_two_that_served(&first).is_none() {
        first = runner.execute(&plan).await;
    }
    second_of_two_that_served(&first)
}

fn second_of_two_that_served(first: &History) -> Option<History> {
    let second = first.second_copy.as_deref()?;
    let stayed = first.served() && !rules::was_displaced(first) && second.served() && !second.left_early();
    (stayed && second.acknowledged >= first.acknowledged).then(|| History { is_warm: first.is_warm, ..second.clone() })
}

/// What EOF and the stop signal do to the scratch folder of a server that has worked.
pub async fn orderly_endings(runner: &Runner<'_>, subject: &Subject) -> Vec<OrderlyEnding> {
    let (when, signal) = (When::Idle, Platform::CURRENT.stop_signal());
    let endings = [Step::Close { stream: Stream::Stdin, when }, Step::Signal { signal, to: Target::Group, when }];
    let watch = async |ending| {
        let scenario = Scenario::of([&[Step::HANDSHAKE], work(subject), &ASK, &[ending]].concat());
        let _permit = runner.permit(Isolation::Shared).await;
        let history = runner.execute(&Plan { watches_scratch: true, ..runner.trial_plan(subject, &scenario) }).await;
        rules::orderly_ending(subject.evidence(&scenario, &history))
    };
    join_all(endings.map(watch)).await.into_iter().flatten().collect()
}

fn work(subject: &Subject) -> &'static [Step] {
    if subject.catalog.calls(RequestKind::Slow).is_empty() { &[] } else { &Step::WORK }
}

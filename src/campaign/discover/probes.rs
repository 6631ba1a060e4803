//! Small runs that ask whether trials can be trusted.

use super::baseline;
use super::control::{self, Patience};
use crate::campaign::runner::{Runner, Subject};
use crate::driver::Plan;
use crate::model::{History, Id, Pause, RequestKind, Step};
use std::time::Duration;

const ASK: Step = Step::request(RequestKind::Cheap);
/// A server that fails one start in a few is flaky and not broken, and is for the rules to judge.
const STARTS_TRIED: usize = 3;

fn went_well(history: &History) -> bool {
    let asked = history.requests().filter(|(_, request)| request.kind.is_some() || request.id == Id::Number(1));
    let mut answers = asked.map(|(_, request)| history.response_to(request)).peekable();
    let was_given_up = history.abandoned().is_some() || history.unanswered().next().is_some();
    !was_given_up && answers.peek().is_some() && answers.all(|answer| answer.is_some())
}

fn plan(runner: &Runner, subject: &Subject, steps: Vec<Step>) -> Plan {
    let patience = Patience { handshake: None, hangs: subject.baseline.exit.is_none() };
    let plan = control::plan(runner, &subject.catalog, steps, patience);
    Plan { startup_timeout: plan.startup_timeout.min(subject.baseline.startup * 10 + Duration::from_secs(10)), ..plan }
}

/// The last failed start, if the server no longer starts. Nothing else may be running.
pub async fn failed_start(runner: &Runner<'_>, subject: &Subject) -> Option<History> {
    let mut failed = None;
    for _ in 0..STARTS_TRIED {
        runner.executor.settle().await;
        let history = runner.execute(&plan(runner, subject, Vec::new())).await;
        failed = Some(Some(history).filter(|history| !history.spoke())?);
    }
    failed
}

pub async fn warm_start(runner: &Runner<'_>, subject: &Subject) -> Option<Duration> {
    let history = runner.execute(&plan(runner, subject, vec![ASK])).await;
    went_well(&history).then(|| baseline::startup(&history))
}

/// Starts a second copy while a first is up. If both do well, returns how long a warm start takes.
pub async fn side_by_side(runner: &Runner<'_>, subject: &Subject) -> Option<Duration> {
    let wait = Step::Wait { pause: Pause::Fixed(Pause::LONGEST) };
    let (first, second) = (plan(runner, subject, vec![ASK, wait, ASK]), plan(runner, subject, vec![ASK]));
    let [first, second] = runner.executor.run_beside(&first, &second).await?;
    let stayed = |history: &History| went_well(history) && history.first_fault_at().is_some();
    (stayed(&first) && stayed(&second)).then(|| baseline::startup(&second))
}

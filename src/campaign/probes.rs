//! Small trials that ask whether trials can be trusted.

use super::baseline;
use super::control::{self, Manner};
use super::runner::{Company, Runner, Subject};
use super::{Server, Settings};
use crate::driver::{Notice, Plan};
use crate::model::*;
use crate::protocol::RequestCatalog;
use std::time::Duration;

const ASK: Step = Step::request(RequestKind::Cheap);

/// Proves that a leaked process can be seen on this machine.
pub async fn self_test() -> Result<(), String> {
    crate::sys::machine::verify()?;
    let program = crate::sys::machine::THIS_EXECUTABLE.as_str();
    let server =
        Server { command: [program, "specimen", "leaks-daemon"].map(String::from).into(), ..Server::default() };
    let settings = Settings {
        grace: Duration::from_millis(30),
        startup_timeout: Duration::from_secs(60),
        jobs: 1,
        seed: 0,
        fail_on: Level::Convention,
        allow: Vec::new(),
        out: None,
    };
    let runner = Runner::new(&server, &settings);
    let subject = Subject {
        catalog: RequestCatalog::opening(server.protocol),
        baseline: Baseline::default(),
        grace: settings.grace,
        faultless: Vec::new(),
    };
    let run = runner.run(&subject, &Scenario::of([Step::HANDSHAKE]), Company::Alone).await;
    runner.wardens.dismiss_all().await;
    // On a slow machine the specimen may miss this short grace. The daemon is listed beside it then.
    let is_listed = run.history.overdue().is_some_and(|(_, lingering)| lingering.processes.len() > 1);
    if is_listed || run.judgement.violations.iter().any(|violation| violation.rule == crate::rules::NO_ORPHANS) {
        return Ok(());
    }
    let cause = run.history.abandoned().map_or(String::new(), |why| format!(" ({why})"));
    Err(format!("a deliberately leaked process could not be seen on this machine, so no verdict would be true{cause}"))
}

fn went_well(history: &History) -> bool {
    let asked = history.requests().filter(|(_, request)| request.kind.is_some() || request.id == Id::Number(1));
    let mut answers = asked.map(|(_, request)| history.response_to(request)).peekable();
    let was_given_up = history.abandoned().is_some() || history.unanswered().next().is_some();
    !was_given_up && answers.peek().is_some() && answers.all(|answer| answer.is_some())
}

fn plan(runner: &Runner, subject: &Subject, steps: Vec<Step>) -> Plan {
    let manner = Manner { patience: None, hangs: subject.baseline.exit.is_none() };
    let plan = control::plan(runner, &subject.catalog, steps, manner);
    Plan { startup_timeout: plan.startup_timeout.min(subject.baseline.startup * 10 + Duration::from_secs(10)), ..plan }
}

/// Whether the server still starts. One that was killed may have left a lock file behind.
pub async fn is_healthy(runner: &Runner<'_>, subject: &Subject) -> bool {
    runner.wardens.wait_for_sweeps().await;
    went_well(&runner.wardens.run(&plan(runner, subject, Vec::new()), |_| ()).await)
}

pub async fn warm_start(runner: &Runner<'_>, subject: &Subject) -> Option<Duration> {
    let history = runner.wardens.run(&plan(runner, subject, vec![ASK]), |_| ()).await;
    went_well(&history).then(|| baseline::startup(&history))
}

/// Starts a second copy while a first is up. If both do well, returns how long a warm start takes.
pub async fn side_by_side(runner: &Runner<'_>, subject: &Subject) -> Option<Duration> {
    let wait = Step::Wait { pause: Pause::Fixed(Pause::LONGEST) };
    let mut first = runner.wardens.start(&plan(runner, subject, vec![ASK, wait, ASK])).await.ok()?;
    loop {
        match first.notice().await {
            Notice::Paused => break,
            Notice::Done(_) => return None,
            Notice::Idle | Notice::Silent => {}
        }
    }
    let second = runner.wardens.run(&plan(runner, subject, vec![ASK]), |_| ()).await;
    first.wake().await;
    let first = first.finish(|_| ()).await;
    let stayed = |history: &History| went_well(history) && history.first_fault_at().is_some();
    (stayed(&first) && stayed(&second)).then(|| baseline::startup(&second))
}

//! A check of halfclose itself, before each run.

use super::runner::{Isolation, Runner, Subject};
use super::{Server, Settings};
use crate::driver::Workers;
use crate::model::{Baseline, Level, Scenario, Step};
use crate::protocol::RequestCatalog;
use std::time::Duration;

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
    let workers = Workers::default();
    let runner = Runner::new(&server, &settings, &workers);
    let subject = Subject {
        catalog: RequestCatalog::opening(server.protocol),
        baseline: Baseline::default(),
        grace: settings.grace,
        faultless: Vec::new(),
    };
    let run = runner.run(&subject, &Scenario::of([Step::HANDSHAKE]), Isolation::Alone).await;
    workers.dismiss_all().await;
    // On a slow machine the specimen may miss this short grace. The daemon is listed beside it then.
    let is_listed = run.history.overdue().is_some_and(|(_, lingering)| lingering.processes.len() > 1);
    if is_listed || run.judgement.violations.iter().any(|violation| violation.rule == crate::rules::NO_ORPHANS) {
        return Ok(());
    }
    let cause = run.history.abandoned().map_or(String::new(), |why| format!(" ({why})"));
    Err(format!("a deliberately leaked process could not be seen on this machine, so no verdict would be true{cause}"))
}

//! A check of halfclose itself, before each run.

use super::executor::{Processes, Start, WarmStarts};
use super::isolation::Isolation;
use super::request::{Server, Settings, Setup, Work};
use super::runner::{Company, Runner};
use super::subject::Subject;
use crate::driver::Workers;
use crate::model::{Level, Scenario, Step};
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
    let (workers, work) = (Workers::default(), Work::Check { cases: Vec::new(), runs: 0 });
    let (setup, processes) = (Setup::new(&server, &settings, &work), Processes::new(&workers));
    let executor = WarmStarts::new(&processes);
    let runner = Runner::new(&setup, &executor, Isolation::InPlace);
    let subject =
        Subject { catalog: RequestCatalog::opening(server.protocol), grace: settings.grace, ..Subject::default() };
    let (scenario, why) = (Scenario::of([Step::HANDSHAKE]), "halfclose's own specimen, to see that a leak can be seen");
    let run = runner.run(runner.permit(Company::Alone).await, &subject, &scenario, Start::Cold, &why).await;
    processes.finish().await;
    // On a slow machine the specimen may miss this short grace. The daemon is listed beside it then.
    let is_listed = run.history.overdue().is_some_and(|(_, lingering)| lingering.processes.len() > 1);
    if is_listed || run.judgement.violations.iter().any(|violation| violation.rule == crate::rules::NO_ORPHANS) {
        return Ok(());
    }
    let cause = run.history.abandoned().map_or(String::new(), |why| format!(" ({why})"));
    Err(format!("a deliberately leaked process could not be seen on this machine, so no verdict would be true{cause}"))
}

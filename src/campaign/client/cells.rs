//! Runs one cell under an isolation, and judges it.

use super::job::{DEFAULT_DEADLINE, Job};
use crate::campaign::executor::Processes;
use crate::campaign::isolation::Isolation;
use crate::campaign::request::Settings;
use crate::driver::client::ClientPlan;
use crate::driver::{Launch, Notice};
use crate::model::{Abandoned, Cell, ClientHistory, CopyRecord, History, Protocol, SERVER_PLACEHOLDER};
use crate::rules::client::{Evidence, Habits};
use crate::specimen::client::SPECIMEN_CLIENT;
use crate::sys::machine;
use crate::wire::redact::Redactor;
use std::cell::OnceCell;
use std::time::Duration;
use tokio::sync::Semaphore;

#[derive(Clone)]
pub struct CellRun {
    pub cell: Cell,
    pub history: ClientHistory,
    pub copy: CopyRecord,
}

impl CellRun {
    /// The client's output in the form of a server's, for the code that quotes it or looks for errors in it.
    pub fn output(&self) -> History {
        History { stdout: self.history.stdout.clone(), stderr: self.history.stderr.clone(), ..History::default() }
    }
}

pub struct CellRunner<'a> {
    pub job: &'a Job,
    pub redactor: Redactor,
    pub executor: Processes<'a>,
    /// The request at which a server fails, once the plain run has shown the client's work.
    pub failing_method: OnceCell<String>,
    cpus: Semaphore,
}

impl<'a> CellRunner<'a> {
    pub fn new(job: &'a Job, executor: Processes<'a>) -> Self {
        Self {
            job,
            redactor: job.client.redactor(),
            executor,
            failing_method: OnceCell::new(),
            cpus: Semaphore::new(job.settings.jobs),
        }
    }

    pub async fn run(&self, cell: Cell, isolation: &Isolation) -> CellRun {
        self.try_to_run(cell, isolation).await.unwrap_or_else(|why| unmade(cell, why.to_string()))
    }

    /// Fails if the private copy cannot be made.
    pub async fn try_to_run(&self, cell: Cell, isolation: &Isolation) -> Result<CellRun, Abandoned> {
        self.execute(ClientPlan { failing_method: self.failing_method.get().cloned(), ..self.plan(cell) }, isolation)
            .await
    }

    /// Runs a cell with a built-in client that signals one pid, and only in its close.
    pub async fn run_a_control(&self, cell: Cell, isolation: &Isolation) -> CellRun {
        let command = [
            machine::THIS_EXECUTABLE.as_str(),
            SPECIMEN_CLIENT,
            SERVER_PLACEHOLDER,
            "attached",
            "only-in-close",
            "patient",
        ];
        let plan = ClientPlan {
            launch: Launch { command: command.map(String::from).into(), ..Launch::default() },
            protocol: Protocol::Mcp,
            grace: Duration::from_millis(50),
            deadline: DEFAULT_DEADLINE,
            startup_timeout: DEFAULT_DEADLINE,
            ..self.plan(cell)
        };
        self.execute(plan, isolation).await.unwrap_or_else(|why| unmade(cell, why.to_string()))
    }

    pub fn evidence<'r>(&self, run: &'r CellRun, habits: &'r Habits) -> Evidence<'r> {
        let (protocol, grace, deadline) = (self.job.client.protocol, self.job.settings.grace, self.job.deadline);
        Evidence { protocol, cell: run.cell, history: &run.history, habits, grace, deadline }
    }

    fn plan(&self, cell: Cell) -> ClientPlan {
        let Job { ref client, settings: Settings { grace, startup_timeout, .. }, deadline, .. } = *self.job;
        let (launch, protocol, redactor) = (client.launch(), client.protocol, self.redactor.clone());
        ClientPlan {
            launch,
            protocol,
            cell,
            grace,
            deadline,
            startup_timeout,
            redactor,
            copy: None,
            failing_method: None,
        }
    }

    async fn execute(&self, plan: ClientPlan, isolation: &Isolation) -> Result<CellRun, Abandoned> {
        let (cell, mut cpu) = (plan.cell, self.cpus.acquire().await.ok());
        tracing::info!("{}: {cell}", isolation.kind());
        let free_the_cpu = |notice: &Notice<_>| drop(cpu.take_if(|_| matches!(notice, Notice::Idle)));
        let (history, copy) = self.executor.run_a_cell(plan, isolation.layout(), free_the_cpu).await?;
        Ok(CellRun { cell, history, copy })
    }
}

pub fn unmade(cell: Cell, why: String) -> CellRun {
    CellRun { cell, history: ClientHistory::only(why), copy: CopyRecord::default() }
}

//! The order of work, and how many cells run at once.

use super::job::{DEFAULT_DEADLINE, Job};
use crate::campaign::request::Progress;
use crate::campaign::{capacity, unjudged};
use crate::driver::client::ClientPlan;
use crate::driver::{Launch, Notice, Workers};
use crate::model::*;
use crate::rules::client::{self as rules, Breach, Evidence, Judgement};
use crate::specimen::client::SPECIMEN_CLIENT;
use crate::sys::machine;
use crate::wire::redact::Redactor;
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::sync::Semaphore;

const CONFIRMING_TRIES: usize = 3;

/// With a client that signals one pid, and only in its close, each leaves another part behind.
const MUST_LEAK: [Cell; 3] = [
    Cell { shape: SpawnShape::Direct, server: Manner::IgnoresEof, ending: Ending::Sigkill },
    Cell {
        shape: SpawnShape::Shim,
        server: Manner::Stubborn,
        ending: if Platform::CURRENT.is_windows() { Ending::Sigkill } else { Ending::Sigterm },
    },
    Cell { shape: SpawnShape::Child, server: Manner::Polite, ending: Ending::Close },
];

pub struct CellRun {
    pub cell: Cell,
    pub history: ClientHistory,
    pub judgement: Judgement,
}

/// What makes breaches in several cells one finding. It sorts in the order of a report.
pub type Cause = ((usize, RuleId), Ending, Reverse<Level>, String);

pub fn cause(cell: Cell, breach: &Breach) -> Cause {
    (crate::rules::report_order(breach.rule), cell.ending, Reverse(breach.level), breach.signature.clone())
}

pub struct Course<'a> {
    pub job: &'a Job,
    pub redactor: Redactor,
    pub workers: Workers,
    pub plain: RefCell<ClientHistory>,
    pub runs: RefCell<Vec<CellRun>>,
    /// Whether each cause that was tried again came back.
    pub confirmed: RefCell<BTreeMap<Cause, bool>>,
    pub notes: RefCell<Vec<String>>,
    cpus: Semaphore,
    progress: &'a dyn Fn(Progress),
}

impl<'a> Course<'a> {
    pub fn new(job: &'a Job, progress: &'a dyn Fn(Progress)) -> Self {
        Self {
            job,
            redactor: Redactor::new(job.env.iter().cloned().chain(machine::environment()), &job.command),
            workers: Workers::default(),
            plain: RefCell::default(),
            runs: RefCell::default(),
            confirmed: RefCell::default(),
            notes: RefCell::default(),
            cpus: Semaphore::new(job.jobs),
            progress,
        }
    }

    pub async fn conduct(&self) -> Result<(), Unjudged> {
        self.stage("controls that must leak");
        let controls = join_all(MUST_LEAK.map(|cell| self.run(self.control_plan(cell)))).await;
        controls.iter().try_for_each(has_leaked)?;

        self.stage("plain run");
        let plain = self.run(self.plan(Cell::PLAIN)).await.history;
        self.plain.replace(plain.clone());
        is_usable(&plain)?;

        // Cells that may sit out a deadline start first, so that the others run while they wait.
        let mut cells = self.job.cells.clone();
        cells.retain(|cell| cell.exists_on(Platform::CURRENT));
        cells.sort_by_key(|cell| (!cell.server.ignores_eof(), cell.ending));
        let run_cell = async |cell| self.keep(self.run(self.plan(cell)).await);
        stream::iter(cells).for_each_concurrent(self.width(plain.footprint)?, run_cell).await;

        self.retry_alone().await;
        self.confirm().await;
        Ok(())
    }

    /// How many cells may be under way, those that only wait included.
    fn width(&self, each: Footprint) -> Result<usize, Unjudged> {
        let wanted = if self.job.jobs == 1 { 1 } else { capacity::by_memory(each, u64::MAX).max(self.job.jobs) };
        Ok(wanted.min(capacity::by_limits(each, false)?))
    }

    /// A lock, a port or a lack of CPU time can stop a client that would do well by itself.
    async fn retry_alone(&self) {
        let abandoned = |run: &CellRun| run.history.abandoned().map(|_| run.cell);
        let cells: Vec<Cell> = self.runs.borrow().iter().filter_map(abandoned).collect();
        let mut recovered = 0;
        for cell in cells.into_iter().filter(|_| self.job.jobs > 1) {
            self.stage(&format!("{cell} again, alone"));
            let run = self.run(self.plan(cell)).await;
            recovered += usize::from(run.history.abandoned().is_none());
            self.keep(run);
        }
        if recovered > 0 {
            let cells = counted(recovered, "cell");
            self.notes
                .borrow_mut()
                .push(format!("{cells} could be judged only with no other copy of the client running."));
        }
    }

    async fn confirm(&self) {
        let mut doubted: BTreeMap<Cause, Cell> = BTreeMap::new();
        for run in self.runs.borrow().iter() {
            for breach in run.judgement.breaches.iter().filter(|breach| breach.needs_confirming()) {
                // The slow server shows a hasty signal most surely, and never makes a client wait long.
                let chosen = doubted.entry(cause(run.cell, breach)).or_insert(run.cell);
                if run.cell.server == Manner::Slow {
                    *chosen = run.cell;
                }
            }
        }
        for (sought, cell) in doubted {
            self.stage(&format!("confirming {}:{}", cell.ending, sought.0.1));
            let mut came_back = false;
            for _ in 0..CONFIRMING_TRIES {
                let breaches = self.run(self.plan(cell)).await.judgement.breaches;
                came_back = breaches.iter().any(|breach| cause(cell, breach) == sought);
                if came_back {
                    break;
                }
            }
            self.confirmed.borrow_mut().insert(sought, came_back);
        }
    }

    fn plan(&self, cell: Cell) -> ClientPlan {
        let Job { command, env, cwd, grace, deadline, startup_timeout, .. } = self.job.clone();
        let (launch, redactor) = (Launch { command, env, cwd, unset: Vec::new() }, self.redactor.clone());
        ClientPlan { launch, cell, grace, deadline, startup_timeout, redactor }
    }

    fn control_plan(&self, cell: Cell) -> ClientPlan {
        let command =
            [machine::THIS_EXECUTABLE.as_str(), SPECIMEN_CLIENT, SERVER_PLACEHOLDER, "attached", "only-in-close"];
        ClientPlan {
            launch: Launch { command: command.map(String::from).into(), ..Launch::default() },
            grace: Duration::from_millis(50),
            deadline: DEFAULT_DEADLINE,
            startup_timeout: DEFAULT_DEADLINE,
            ..self.plan(cell)
        }
    }

    async fn run(&self, plan: ClientPlan) -> CellRun {
        let mut cpu = self.cpus.acquire().await.ok();
        let history = self.workers.run(&plan, |notice| drop(cpu.take_if(|_| matches!(notice, Notice::Idle)))).await;
        let judgement = rules::apply(Evidence { cell: plan.cell, history: &history, deadline: plan.deadline });
        CellRun { cell: plan.cell, history, judgement }
    }

    fn keep(&self, run: CellRun) {
        let mut runs = self.runs.borrow_mut();
        runs.retain(|earlier| earlier.cell != run.cell);
        runs.push(run);
        runs.sort_by_key(|run| self.job.cells.iter().position(|cell| *cell == run.cell));
        let causes = runs.iter().flat_map(|run| run.judgement.breaches.iter().map(|breach| cause(run.cell, breach)));
        let findings = causes.collect::<BTreeSet<_>>().len();
        let planned = self.job.cells.iter().filter(|cell| cell.exists_on(Platform::CURRENT)).count();
        (self.progress)(Progress::Trial { done: runs.len(), planned: Some(planned), findings });
    }

    fn stage(&self, name: &str) {
        (self.progress)(Progress::Stage(name.into()));
    }
}

fn has_leaked(control: &CellRun) -> Result<(), Unjudged> {
    if control.judgement.breaches.iter().any(|breach| breach.rule == rules::NO_ORPHANS) {
        return Ok(());
    }
    let cause = control.history.abandoned().map_or(String::new(), |why| format!(" ({why})"));
    let message =
        format!("the control {} did not leak on this machine, so no verdict would be true{cause}", control.cell);
    Err(with_output(message, &control.history))
}

fn is_usable(plain: &ClientHistory) -> Result<(), Unjudged> {
    let refused = plain.actions().find_map(|(.., action)| match action {
        Action::Asked { method, reply: Reply::Error } => {
            Some(format!("the played server cannot answer the client's {method}; have it list tools or call one"))
        }
        _ => None,
    });
    plain.abandoned().map(String::from).or(refused).map_or(Ok(()), |why| Err(with_output(why, plain)))
}

fn with_output(message: String, history: &ClientHistory) -> Unjudged {
    let (stdout, stderr) = (history.stdout.clone(), history.stderr.clone());
    unjudged::with_output(message, &History { stdout, stderr, ..History::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_that_does_not_leak_stops_the_run() {
        let clean = CellRun { cell: MUST_LEAK[0], history: ClientHistory::default(), judgement: Judgement::default() };
        assert!(has_leaked(&clean).unwrap_err().message.contains("direct/ignores-eof/sigkill did not leak"));
    }
}

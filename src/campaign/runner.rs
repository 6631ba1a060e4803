//! Runs trials, as many at once as the machine and the server allow.

use super::executor::Executor;
use super::last_life::LastLife;
use super::warm::{Start, Warmth};
use super::{Server, Settings, capacity};
use crate::driver::{Notice, Plan};
use crate::model::{Abandoned, Baseline, Footprint, History, Scenario, Starts};
use crate::protocol::RequestCatalog;
use crate::rules::{self, Evidence, Judgement};
use crate::wire::redact::Redactor;
use std::cell::Cell;
use std::time::Duration;
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit};

/// The most servers alive at once, unless `--jobs` asks for more.
const MOST_ALIVE: usize = 128;
const MOST_MEMORY: u64 = 2 << 30;

/// One dialect of the server, as its control run found it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub catalog: RequestCatalog,
    pub baseline: Baseline,
    pub grace: Duration,
    /// What the control run broke before any fault.
    pub faultless: Vec<rules::Violation>,
}

impl Subject {
    pub fn revision(&self) -> &str {
        &self.catalog.dialect.revision
    }

    pub fn evidence<'a>(&'a self, scenario: &'a Scenario, history: &'a History) -> Evidence<'a> {
        Evidence { scenario, history, baseline: &self.baseline, dialect: &self.catalog.dialect, grace: self.grace }
    }
}

/// Whether other trials may run at the same time.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    Shared,
    Alone,
}

/// A trial that has run, and what the rules made of it.
pub struct Run {
    pub history: History,
    /// Empty if the trial was abandoned.
    pub judgement: Judgement,
}

/// The right to start a trial now.
pub struct Permit<'a> {
    _isolation: (Option<RwLockWriteGuard<'a, ()>>, Option<RwLockReadGuard<'a, ()>>),
    _place: Option<SemaphorePermit<'a>>,
    cpu: Option<SemaphorePermit<'a>>,
}

pub struct Runner<'a> {
    pub server: &'a Server,
    pub settings: &'a Settings,
    pub redactor: Redactor,
    pub executor: &'a dyn Executor,
    pub last_life: LastLife,
    /// Copies get in each other's way, even in scratch folders of their own.
    pub holds_a_lock: Cell<bool>,
    /// A new copy has served after SIGKILL ended an idle one.
    pub survives_a_kill: Cell<bool>,
    pub starts: Cell<Starts>,
    pub warmth: Warmth,
    cpus: Semaphore,
    /// One for each server that may be alive beside others.
    places: Semaphore,
    /// A trial that runs alone holds it for writing.
    isolation: RwLock<()>,
    most_alive: Cell<usize>,
}

impl<'a> Runner<'a> {
    pub fn new(server: &'a Server, settings: &'a Settings, executor: &'a dyn Executor) -> Self {
        Self {
            server,
            settings,
            redactor: server.redactor(),
            executor,
            last_life: LastLife::default(),
            holds_a_lock: Cell::new(false),
            survives_a_kill: Cell::new(false),
            starts: Cell::default(),
            warmth: Warmth::default(),
            cpus: Semaphore::new(settings.jobs),
            places: Semaphore::new(0),
            isolation: RwLock::new(()),
            most_alive: Cell::new(1),
        }
    }

    /// How many trials may be under way, those that only wait included.
    pub fn width(&self) -> usize {
        self.most_alive.get()
    }

    /// Lets trials overlap, as far as the memory goes and up to `limit`.
    pub fn widen(&self, each: Footprint, limit: usize) {
        let wanted = capacity::by_memory(each, MOST_MEMORY).min(MOST_ALIVE).max(self.settings.jobs);
        self.most_alive.set(wanted.min(limit));
        self.places.add_permits(self.width());
    }

    /// Whether no trial can break what another needs.
    pub fn isolates_trials(&self) -> bool {
        self.server.launch().uses_scratch() && !self.holds_a_lock.get()
    }

    pub fn narrow(&self) {
        self.most_alive.set(1);
    }

    pub async fn run(&self, subject: &Subject, scenario: &Scenario, isolation: Isolation) -> Run {
        self.run_with(self.permit(isolation).await, subject, scenario, Start::Cold).await
    }

    /// Runs a plan without a permit, for a caller that has one or knows that nothing else runs.
    pub async fn execute(&self, plan: &Plan) -> History {
        self.execute_watching(plan, &mut |_| ()).await
    }

    pub async fn execute_watching(&self, plan: &Plan, watch: &mut dyn FnMut(&Notice)) -> History {
        let history = self.execute_once(plan, watch).await;
        match history.abandoned().filter(|_| history.is_warm) {
            Some(Abandoned::Harness(_) | Abandoned::ParentSignalled) => {
                self.go_cold("a warm start failed".into()).await
            }
            Some(_) => {}
            None => return history,
        }
        self.execute_once(&plan.clone().forked_from(None), watch).await
    }

    async fn execute_once(&self, plan: &Plan, watch: &mut dyn FnMut(&Notice)) -> History {
        let start = self.last_life.start();
        let mut history = History { is_warm: plan.fork_server.is_some(), ..self.executor.run(plan, watch).await };
        start.end(plan, &history);
        let copies = 1 + history.restart.iter().chain(&history.second_copy).count();
        let cold_restart =
            history.restart.is_some() && plan.restart.as_ref().is_some_and(|it| it.fork_server.is_none());
        let warm = if history.is_warm { copies - usize::from(cold_restart) } else { 0 };
        self.starts.set(self.starts.get() + Starts { cold: copies - warm, warm });
        let others = history.restart.iter().chain(&history.second_copy).filter_map(|other| other.abandoned());
        if let Some(why) = others.into_iter().find(|why| !why.is_the_servers_doing()).cloned() {
            history.abandon(why);
        }
        history
    }

    pub async fn permit(&self, isolation: Isolation) -> Permit<'_> {
        let alone = isolation == Isolation::Alone || self.width() == 1;
        let isolation = match alone {
            true => (Some(self.isolation.write().await), None),
            false => (None, Some(self.isolation.read().await)),
        };
        if alone {
            self.executor.settle().await;
        }
        let place = if alone { None } else { self.places.acquire().await.ok() };
        Permit { _isolation: isolation, _place: place, cpu: self.cpus.acquire().await.ok() }
    }

    pub async fn run_with(&self, mut permit: Permit<'_>, subject: &Subject, scenario: &Scenario, start: Start) -> Run {
        let plan =
            |scenario| self.trial_plan(subject, scenario).forked_from(self.warmth.fork_server_for(scenario, start));
        let mut free_the_cpu = |notice: &Notice| drop(permit.cpu.take_if(|_| matches!(notice, Notice::Idle)));
        let mut history = self.execute_watching(&plan(scenario), &mut free_the_cpu).await;
        let twin = rules::twin(scenario, &history);
        if let Some(twin) = &twin {
            let twin = self.execute_watching(&plan(twin), &mut free_the_cpu).await;
            // The server leaves with or without the fault, and that is the finding.
            if twin.left_early() || twin.abandoned().is_some() {
                history = twin;
            }
        }
        drop(permit);
        let judgement = self.apply_rules(subject, scenario, &history);
        Run { history, judgement }
    }

    pub fn apply_rules(&self, subject: &Subject, scenario: &Scenario, history: &History) -> Judgement {
        if history.abandoned().is_some() {
            return Judgement::default();
        }
        let mut judgement = rules::apply(subject.evidence(scenario, history));
        // A banner is not EOF's doing, even where stdin was closed before it was printed.
        for violation in &mut judgement.violations {
            if subject.faultless.iter().any(|known| known.has_the_cause_of(violation)) {
                violation.faults.clear();
            }
        }
        judgement
    }
}

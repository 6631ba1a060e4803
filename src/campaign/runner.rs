//! The gate that every trial, control run and probe passes. It applies the isolation, keeps trials within what the machine and the
//! server allow at once, and logs why each one ran.

use super::executor::{Start, WarmStarts, Watch};
use super::interference;
use super::isolation::{self, Isolation};
use super::request::Setup;
use super::subject::{Run, Subject};
use crate::driver::{Notice, Spec};
use crate::model::{Abandoned, History, RuleId, Scenario};
use crate::rules::{self, Judgement, Topic};
use std::cell::Cell;
use std::fmt::Display;
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit};

/// How often a server is started on the real files without consent. Some servers push out an old backup or log at
/// every start.
const MOST_GENTLE_STARTS: usize = 7;

/// Whether other trials may run at the same time.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Any,
    Alone,
}

/// The right to start a trial now.
pub struct Permit<'a> {
    alone: Option<RwLockWriteGuard<'a, ()>>,
    _beside_others: Option<(RwLockReadGuard<'a, ()>, Option<SemaphorePermit<'a>>)>,
    _room: Option<SemaphorePermit<'a>>,
    cpu: Option<SemaphorePermit<'a>>,
}

impl Permit<'_> {
    /// Gives up the CPU slot once the trial only waits.
    pub fn notice(&mut self, notice: &Notice) {
        self.cpu.take_if(|_| matches!(notice, Notice::Idle));
    }
}

pub struct Runner<'a> {
    pub setup: &'a Setup<'a>,
    pub executor: &'a WarmStarts<'a>,
    pub isolation: Isolation,
    width: usize,
    /// How many such servers the machine has room for, whether or not they can run side by side.
    fitting: usize,
    is_sealed: bool,
    /// One for each trial that may be under way beside others.
    places: Semaphore,
    /// A trial that runs alone holds it for writing.
    company: RwLock<()>,
    gentle_starts: Cell<usize>,
}

impl<'a> Runner<'a> {
    /// A runner of one trial at a time.
    pub fn new(setup: &'a Setup<'a>, executor: &'a WarmStarts<'a>, isolation: Isolation) -> Self {
        let (places, company, gentle_starts) = (Semaphore::new(1), RwLock::new(()), 0.into());
        Self {
            setup,
            executor,
            isolation,
            width: 1,
            fitting: usize::MAX,
            is_sealed: false,
            places,
            company,
            gentle_starts,
        }
    }

    /// How many trials may be under way, those that only wait included.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn set_width(&mut self, width: usize, fitting: usize) {
        (self.width, self.fitting, self.places) = (width, fitting, Semaphore::new(width));
    }

    /// Whether trials overlap and cannot meet: each has a private copy, and the server shares nothing beyond files.
    /// Deadlines use charged time, so such a trial is as good as one that runs alone.
    pub fn is_sealed(&self) -> bool {
        self.is_sealed && self.width > 1
    }

    /// The same for what breaks this rule. A server may bind a port later than its control run looked, and then a second
    /// copy exits or crashes. So only a process that stays is sure to be no other trial's doing.
    pub fn is_sealed_for(&self, rule: RuleId) -> bool {
        self.is_sealed() && rules::topic(rule) == Topic::Lingering
    }

    pub fn seal(&mut self) {
        self.is_sealed = true;
    }

    /// Whether two copies of the server may ever be alive at once.
    pub fn may_overlap(&self) -> bool {
        self.setup.settings.jobs > 1 && !self.isolation.is_gentle()
    }

    pub async fn permit(&self, company: Company) -> Permit<'_> {
        let (mut alone, mut beside_others) = (None, None);
        if company == Company::Alone || self.width == 1 {
            alone = Some(self.company.write().await);
            self.executor.plain.settle().await;
        } else {
            beside_others = Some((self.company.read().await, self.places.acquire().await.ok()));
        }
        let room = self.setup.seat.room(self.fitting).await;
        Permit { alone, _beside_others: beside_others, _room: room, cpu: self.setup.seat.cpu().await }
    }

    /// Runs a scenario as a trial, and judges it.
    pub async fn run(
        &self,
        mut permit: Permit<'_>,
        subject: &Subject,
        scenario: &Scenario,
        start: Start,
        why: &dyn Display,
    ) -> Run {
        let spec = |scenario| self.setup.trial_spec(subject, scenario);
        let mut free_the_cpu = |notice: &Notice| permit.notice(notice);
        let mut history = self.execute_watching(&spec(scenario), start, why, &mut free_the_cpu).await;
        let twin = rules::twin(scenario, &history);
        if let Some(twin) = &twin {
            let why = format!("to see whether the server also leaves without the fault; {why}");
            let twin = self.execute_watching(&spec(twin), start, &why, &mut free_the_cpu).await;
            // The server leaves with or without the fault, and that is the finding.
            if twin.left_early() || twin.abandoned().is_some() {
                history = twin;
            }
        }
        let mut run = Run { judgement: subject.judge(scenario, &history), history };
        if let Some(why) = scenario.skips_a_day().then(|| interference::by_skipping_a_day(&run)).flatten() {
            return Run { history: History::only(Abandoned::Unsupported(why.into())), judgement: Judgement::default() };
        }
        let by_the_copy = match &self.isolation {
            Isolation::Private { usual_errors, .. } => interference::by_the_copy(&run, usual_errors),
            _ => None,
        };
        let by_others = || interference::by_other_trials(scenario, &run).filter(|_| permit.alone.is_none());
        if let Some(cause) = by_the_copy.or_else(by_others) {
            tracing::info!("void, because {cause}: {why}");
            run.history.abandon(Abandoned::Interference(cause));
            run.judgement = Judgement::default();
        }
        run
    }

    /// Runs a spec cold and without a permit, for a caller that has one or knows that nothing else runs.
    pub async fn execute(&self, spec: &Spec, why: &dyn Display) -> History {
        self.execute_watching(spec, Start::Cold, why, &mut |_| ()).await
    }

    /// The same with a permit, beside other trials.
    pub async fn execute_beside_others(&self, spec: &Spec, start: Start, why: &dyn Display) -> History {
        let mut permit = self.permit(Company::Any).await;
        self.execute_watching(spec, start, why, &mut |notice| permit.notice(notice)).await
    }

    pub async fn execute_watching(&self, spec: &Spec, start: Start, why: &dyn Display, watch: Watch<'_>) -> History {
        let gentle = match self.isolation.is_gentle().then(|| self.admit_gently(spec)).transpose() {
            Ok(gentle) => gentle,
            Err(refusal) => {
                tracing::info!("not started, because it {refusal}: {why}");
                return History::only(Abandoned::Unsupported(refusal.into()));
            }
        };
        if let Some(refusal) = self.isolation.rules_out(&spec.scenario) {
            return History::only(Abandoned::Unsupported(refusal.into()));
        }
        let kind = if self.executor.can_be_warm(&spec.scenario) { start } else { Start::Cold };
        let second_copy = if spec.second_copy.is_some() { ", with a second copy" } else { "" };
        let restart = if spec.restart.is_some() { ", with a restart" } else { "" };
        tracing::info!("{kind} start{second_copy}{restart}, {}: {why}", self.isolation.kind());
        tracing::debug!("its steps: {:?}", spec.scenario.steps);
        let history = self.executor.run(gentle.as_ref().unwrap_or(spec), self.isolation.layout(), start, watch).await;
        if let Some(cause) = history.abandoned() {
            tracing::info!("given up, because {}: {why}", self.setup.redactor.redact(&cause.to_string()));
        }
        history
    }

    fn admit_gently(&self, spec: &Spec) -> Result<Spec, &'static str> {
        let gentle = isolation::gentle(spec).ok_or("could damage the server's real files")?;
        let starts = self.gentle_starts.get() + 1 + usize::from(spec.restart.is_some());
        if starts > MOST_GENTLE_STARTS {
            return Err("would start the server too often on its real files");
        }
        self.gentle_starts.set(starts);
        Ok(gentle)
    }
}

//! The course of a campaign: control runs, the planned trials, then a second look at each cause.

use super::cause::{Cause, Standing};
use super::control::Control;
use super::ledger::Ledger;
use super::runner::{Company, Run, Runner, Turn};
use super::schedule::{Planned, Schedule};
use super::{Progress, Work, capacity, eras, flakiness, probes, shell_repro, shrink, timeline, triage, unjudged};
use crate::generate::Coverage;
use crate::judge::Policy;
use crate::model::{Case, HitRate, Moment, Recorded, SkippedCase, TrialId, Unjudged};
use futures_util::{StreamExt, stream};
use std::rc::Rc;
use std::time::{Duration, Instant};

const FUZZ_TRIALS_LISTED: usize = 1000;
/// Each trial that cannot be judged costs a long timeout, twice.
const MOST_UNJUDGED_IN_A_ROW: usize = 3;
const MOST_REPEATS: usize = 200;

pub struct Campaign<'a> {
    pub runner: &'a Runner<'a>,
    pub work: &'a Work,
    progress: &'a dyn Fn(Progress),
    pub controls: Vec<Control>,
    pub skipped: Vec<SkippedCase>,
    pub ledger: Ledger,
    pub notes: Vec<String>,
    pub last_timeline: Vec<Moment>,
    /// For the progress line. It costs too much to work out after every trial.
    distinct_findings: usize,
}

/// The planned trials have to be run again, one at a time.
struct Crowded;

impl<'a> Campaign<'a> {
    pub fn new(runner: &'a Runner<'a>, work: &'a Work, progress: &'a dyn Fn(Progress)) -> Self {
        let (controls, skipped, ledger, notes, last_timeline, distinct_findings) = Default::default();
        Self { runner, work, progress, controls, skipped, ledger, notes, last_timeline, distinct_findings }
    }

    fn stage(&self, name: impl Into<String>) {
        (self.progress)(Progress::Stage(name.into()));
    }

    pub async fn conduct(&mut self) -> Result<(), Unjudged> {
        self.stage("control run");
        self.controls = eras::discover(self.runner).await?;
        let is_exclusive = self.make_room().await?;
        let subjects = self.controls.iter().map(|control| Rc::new(control.subject.clone())).collect();
        let mut schedule = Schedule::new(self.work, self.runner.server, subjects, self.runner.settings.seed);
        if is_exclusive {
            schedule.spare_the_lock();
        }
        self.skipped = schedule.skipped.clone();
        if schedule.is_empty() {
            let skipped = self.skipped.first().map(|case| format!("{} {}", case.id, case.reason));
            let why = skipped.unwrap_or_else(|| format!("no chosen case applies to {}", self.runner.server.protocol));
            return Err(unjudged::because(format!("there is nothing to run: {why}")));
        }
        while self.run_and_settle(&schedule).await.is_err() {
            self.run_one_at_a_time();
            self.runner.wardens.wait_for_sweeps().await;
        }
        self.refine().await;
        Ok(())
    }

    /// Lets trials overlap if they may, and says whether copies of the server get in each other's way.
    async fn make_room(&mut self) -> Result<bool, Unjudged> {
        let (runner, control) = (self.runner, &mut self.controls[0]);
        let limit = capacity::by_limits(control.subject.baseline.footprint)?;
        let is_replay = matches!(self.work, Work::Replay { .. });
        let may_overlap = runner.settings.jobs.min(limit) > 1 && !is_replay && !control.left_early;
        let subject = &mut control.subject;
        let overlapped = if may_overlap { probes::side_by_side(runner, subject).await } else { None };
        // The first start may have filled caches or downloaded packages.
        let warm_start = match overlapped {
            None if subject.baseline.startup > runner.settings.grace / 2 => probes::warm_start(runner, subject).await,
            measured => measured,
        };
        subject.baseline.startup = warm_start.map_or(Duration::MAX, |warm| warm * 2).min(subject.baseline.startup);
        match overlapped {
            Some(_) => runner.widen(subject.baseline.footprint, limit),
            None if may_overlap => self.run_one_at_a_time(),
            None => {}
        }
        Ok(may_overlap && overlapped.is_none())
    }

    fn run_one_at_a_time(&mut self) {
        self.runner.narrow();
        self.notes.push("Copies of this server cannot run side by side, so trials ran one at a time.".into());
    }

    async fn run_and_settle(&mut self, schedule: &Schedule) -> Result<(), Crowded> {
        let is_fuzz = matches!(self.work, Work::Fuzz { .. });
        self.ledger =
            Ledger::new(is_fuzz.then_some(FUZZ_TRIALS_LISTED), is_fuzz.then(|| Coverage::new(schedule.palette)));
        match self.work {
            Work::Replay { case, repeat, .. } => self.repeat(schedule, case, *repeat).await,
            _ => self.run_all(schedule).await,
        }
        self.attribute().await;
        self.confirm().await
    }

    async fn run_all(&mut self, schedule: &Schedule) {
        let (runner, began) = (self.runner, Instant::now());
        let time = if let Work::Fuzz { time, .. } = self.work { *time } else { None };
        let is_in_time = |planned: &Planned| {
            planned.index == runner.server.share.first || time.is_none_or(|time| began.elapsed() < time)
        };
        // Time can run out while a trial waits for its turn. One that has started is always finished.
        let attempt = async |planned: Planned| {
            let turn = Some(runner.turn(Company::Shared).await).filter(|_| is_in_time(&planned))?;
            Some((run(runner, turn, &planned).await, planned))
        };
        // No probe has looked for a lock where servers run one at a time, and SIGKILL would leave one behind.
        let goes_last = |planned: &Planned| runner.width() == 1 && planned.kills_outright();
        let last: Vec<Planned> = schedule.cases().filter(goes_last).collect();
        let trials = schedule.trials().filter(|planned| !goes_last(planned)).take_while(is_in_time).chain(last);
        let attempts = stream::iter(trials).map(attempt);
        let mut runs = attempts.buffer_unordered(runner.width()).filter_map(std::future::ready);
        let (mut unjudged_in_a_row, mut was_killed) = (0, false);
        while let Some((run, planned)) = runs.next().await {
            if was_killed && run.history.responses().next().is_none() {
                self.skipped.push(planned.spared());
                continue;
            }
            was_killed |= goes_last(&planned);
            unjudged_in_a_row = if run.history.abandoned().is_some() { unjudged_in_a_row + 1 } else { 0 };
            self.enter(&planned, run, schedule.len());
            if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW {
                return self.notes.push(format!(
                    "The run stopped after {unjudged_in_a_row} trials in a row that could not be judged."
                ));
            }
        }
    }

    async fn repeat(&mut self, schedule: &Schedule, case: &Case, repeat: Option<usize>) {
        let rate = case.replay.as_ref().map_or(HitRate { hits: 1, tries: 1 }, |recorded| recorded.rate);
        let times = repeat.unwrap_or(shrink::tries_for(rate, 0.999).min(MOST_REPEATS));
        let eras = schedule.trials().count();
        let trials = (0..times).flat_map(|round| schedule.trials().map(move |planned| (round, planned)));
        for (index, (round, planned)) in trials.enumerate() {
            let planned = Planned { index, id: TrialId { repeat: Some(round + 1), ..planned.id }, ..planned };
            let run = run(self.runner, self.runner.turn(Company::Alone).await, &planned).await;
            let gave_up = run.history.abandoned().is_some();
            self.last_timeline = timeline::of(&run.history);
            self.enter(&planned, run, Some(times * eras));
            // The user who sets the number wants a rate; otherwise one sighting is the answer.
            if gave_up || (repeat.is_none() && self.ledger.causes.iter().any(|cause| self.counts(cause))) {
                break;
            }
        }
    }

    fn enter(&mut self, planned: &Planned, run: Run, planned_trials: Option<usize>) {
        let known = self.ledger.causes.len();
        self.ledger.add(planned, run);
        if self.ledger.causes.len() != known {
            self.distinct_findings = self.ledger.distinct_causes(|cause| self.counts(cause));
        }
        let findings = self.distinct_findings;
        (self.progress)(Progress::Trial { done: self.ledger.trials_run, planned: planned_trials, findings });
    }

    /// Simple causes go first, because each may explain others and save their reruns.
    async fn attribute(&mut self) {
        loop {
            self.ledger.merge_causes();
            let unsettled =
                || self.ledger.causes.iter().enumerate().filter(|(_, cause)| cause.standing == Standing::Unsettled);
            let Some(fewest) = unsettled().map(|(_, cause)| cause.identity().applied().len()).min() else { return };
            let batch: Vec<(usize, Cause)> = unsettled()
                .filter(|(_, cause)| cause.identity().applied().len() == fewest)
                .map(|(index, cause)| (index, cause.clone()))
                .collect();
            if fewest > 1 {
                self.stage("finding which faults matter");
            }
            let runner = self.runner;
            let attributed = stream::iter(batch).map(async |(index, mut cause)| {
                triage::attribute(runner, &mut cause).await;
                (index, cause)
            });
            for (index, cause) in attributed.buffer_unordered(runner.width()).collect::<Vec<_>>().await {
                self.ledger.causes[index] = cause;
            }
        }
    }

    async fn confirm(&mut self) -> Result<(), Crowded> {
        for index in 0..self.ledger.causes.len() {
            let cause = &self.ledger.causes[index];
            // Trials in which the server never started prove nothing, whether or not that is excused.
            let failed_to_start = cause.faults.is_empty() && cause.example.history.responses().next().is_none();
            if !(cause.violation().needs_confirming && (self.counts(cause) || failed_to_start)) {
                self.ledger.causes[index].standing = Standing::Settled;
                continue;
            }
            self.stage(format!("confirming {}", cause.id()));
            let cause = &mut self.ledger.causes[index];
            triage::confirm(self.runner, cause).await;
            if failed_to_start && cause.rate.hits == 1 && self.runner.width() > 1 {
                return Err(Crowded);
            }
        }
        Ok(())
    }

    /// Makes each failing finding easier to act on.
    async fn refine(&mut self) {
        let is_failing = |cause: &Cause| self.counts(cause) && cause.standing == Standing::Settled;
        let failing: Vec<usize> =
            (0..self.ledger.causes.len()).filter(|index| is_failing(&self.ledger.causes[*index])).collect();
        for index in failing {
            if matches!(self.work, Work::Fuzz { .. }) {
                self.stage(format!("shrinking {}", self.ledger.causes[index].id()));
                shrink::shrink(self.runner, &mut self.ledger.causes[index]).await;
            } else if self.runner.server.measure_rates {
                self.stage(format!("measuring {}", self.ledger.causes[index].id()));
                let cause = &mut self.ledger.causes[index];
                cause.best_rate = flakiness::measure(self.runner, cause).await;
            }
        }
        let (runner, causes) = (self.runner, &self.ledger.causes);
        let wanted = causes.iter().map(async |cause| {
            let is_wanted = self.counts(cause) && cause.standing == Standing::Settled && runner.settings.out.is_some();
            if is_wanted { shell_repro::find(runner, cause).await } else { None }
        });
        let pipelines: Vec<_> = stream::iter(wanted).buffered(runner.width()).collect().await;
        self.ledger.causes.iter_mut().zip(pipelines).for_each(|(cause, pipeline)| cause.pipeline = pipeline);
    }

    pub fn recorded(&self) -> Option<&'a Recorded> {
        match self.work {
            Work::Replay { case, .. } => case.replay.as_ref(),
            _ => None,
        }
    }

    pub fn policy(&self) -> Policy<'a> {
        let settings = self.runner.settings;
        Policy { fail_on: settings.fail_on, allow: &settings.allow, sought: self.recorded() }
    }

    /// Whether a cause fails the run, if it holds up.
    pub fn counts(&self, cause: &Cause) -> bool {
        self.policy().counts(cause.identity())
    }
}

/// A trial that could not be judged gets one more try, alone.
async fn run(runner: &Runner<'_>, turn: Turn<'_>, planned: &Planned) -> Run {
    let run = runner.run_in(turn, &planned.subject, &planned.scenario).await;
    match run.history.abandoned() {
        Some(_) => runner.run(&planned.subject, &planned.scenario, Company::Alone).await,
        None => run,
    }
}

//! The order of a campaign's work: control runs, then each phase of planned trials and the triage of what it found.

use super::cause::Cause;
use super::discover::{self, Control, Sighting, probes};
use super::ledger::Ledger;
use super::repro::timeline;
use super::runner::{Run, Runner};
use super::schedule::{Planned, Schedule};
use super::triage::{self, NeedsSerialRun};
use super::{Progress, Work, capacity, phase, unjudged};
use crate::generate::Coverage;
use crate::judge::Policy;
use crate::model::{Moment, Recorded, SkippedCase, TrialId, Unjudged};
use crate::rules::Violation;
use std::rc::Rc;
use std::time::Duration;

const FUZZ_TRIALS_LISTED: usize = 1000;

pub struct Campaign<'a> {
    pub runner: &'a Runner<'a>,
    pub work: &'a Work,
    progress: &'a dyn Fn(Progress),
    pub controls: Vec<Control>,
    pub sightings: Vec<Sighting>,
    /// The fixed trials of all shards.
    pub planned: Vec<TrialId>,
    pub skipped: Vec<SkippedCase>,
    pub ledger: Ledger,
    pub notes: Vec<String>,
    pub last_timeline: Vec<Moment>,
    /// How many trials this shard runs, for the progress line.
    trial_count: Option<usize>,
    /// For the progress line. It costs too much to work out after every trial.
    distinct_findings: usize,
}

impl<'a> Campaign<'a> {
    pub fn new(runner: &'a Runner<'a>, work: &'a Work, progress: &'a dyn Fn(Progress)) -> Self {
        let (controls, sightings, planned, skipped, ledger, notes, last_timeline) = Default::default();
        let (trial_count, distinct_findings) = (None, 0);
        Self {
            runner,
            work,
            progress,
            controls,
            sightings,
            planned,
            skipped,
            ledger,
            notes,
            last_timeline,
            trial_count,
            distinct_findings,
        }
    }

    pub fn stage(&self, name: impl Into<String>) {
        (self.progress)(Progress::Stage(name.into()));
    }

    pub async fn conduct(&mut self) -> Result<(), Unjudged> {
        self.stage("control run");
        self.controls = discover::discover(self.runner, &mut self.sightings).await?;
        self.make_room().await?;
        self.watch_the_endings().await;
        let subjects = self.controls.iter().map(|control| Rc::new(control.subject.clone())).collect();
        let mut schedule = Schedule::new(self.work, self.runner, subjects);
        loop {
            // Whoever replays a file has asked for that very ending.
            if self.runner.holds_a_lock.get() && !matches!(self.work, Work::Replay { .. }) {
                schedule.spare_the_lock("would kill a server that holds a lock");
            }
            match self.run_phases(&schedule).await? {
                Ok(()) => return Ok(()),
                Err(NeedsSerialRun) => self.run_one_at_a_time(),
            }
        }
    }

    /// Learns what orderly endings do to a scratch folder, where no command of the user's judges that.
    async fn watch_the_endings(&mut self) {
        let cases = match self.work {
            Work::Check { cases, .. } => cases.as_slice(),
            Work::Replay { case, .. } => std::slice::from_ref(&**case),
            Work::Fuzz { .. } => &[],
        };
        let (runner, subject) = (self.runner, &mut self.controls[0].subject);
        if runner.isolates_trials() && runner.server.verify.is_none() && cases.iter().any(|it| it.scenario.restarts()) {
            subject.baseline.endings = probes::orderly_endings(runner, subject).await;
        }
    }

    /// Lets trials overlap if they may.
    async fn make_room(&mut self) -> Result<(), Unjudged> {
        let (runner, control) = (self.runner, &mut self.controls[0]);
        let limit = capacity::by_limits(control.subject.baseline.footprint)?;
        let is_replay = matches!(self.work, Work::Replay { .. });
        // The command could not tell one trial's state from another's.
        let verifies_shared_state = runner.server.verify.is_some() && !runner.isolates_trials();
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
            Some(_) if verifies_shared_state => self.notes.push(
                "--verify looks at state that all trials share, so they ran one at a time. {scratch} gives each its own.".into(),
            ),
            Some(_) => runner.widen(subject.baseline.footprint, limit),
            None if may_overlap => self.run_one_at_a_time(),
            None => {}
        }
        Ok(())
    }

    fn run_one_at_a_time(&mut self) {
        self.runner.narrow();
        self.runner.holds_a_lock.set(true);
        let hint = match self.runner.server.launch().uses_scratch() {
            true => "They share something outside {scratch}, such as a port.",
            false => "To give each its own state, and keep yours untouched, add --env 'HOME={scratch}' or the like.",
        };
        self.notes.push(format!("Copies of this server cannot run side by side, so trials ran one at a time. {hint}"));
    }

    async fn run_phases(&mut self, schedule: &Schedule) -> Result<Result<(), NeedsSerialRun>, Unjudged> {
        (self.planned, self.skipped) = (schedule.fixed_ids(), schedule.skipped.clone());
        if schedule.is_empty() && self.sightings.is_empty() {
            let skipped = self.skipped.first().map(|case| format!("{} {}", case.id, case.reason));
            let (name, revision) = (self.runner.server.protocol.facts().name, self.controls[0].subject.revision());
            let why = skipped.unwrap_or_else(|| format!("no chosen case applies to {name} {revision}"));
            return Err(Unjudged {
                nothing_to_run: true,
                ..unjudged::because(format!("there is nothing to run: {why}"))
            });
        }
        let is_fuzz = matches!(self.work, Work::Fuzz { .. });
        self.ledger =
            Ledger::new(is_fuzz.then_some(FUZZ_TRIALS_LISTED), is_fuzz.then(|| Coverage::new(schedule.palette)));
        let phases;
        (phases, self.trial_count) = phase::phases(self.runner, self.work, schedule);
        let last = phases.len() - 1;
        for (number, phase) in phases.into_iter().enumerate() {
            let goes_on = phase::run(self, phase).await?;
            // A planned trial is a better example than a control run, so one gets its chance first.
            if self.ledger.trials_run == 0 && number < last {
                continue;
            }
            self.ledger.add_control_runs(&self.sightings);
            if let Err(needs_serial_run) = triage::triage(self).await {
                return Ok(Err(needs_serial_run));
            }
            if !goes_on {
                break;
            }
        }
        Ok(Ok(()))
    }

    pub fn enter(&mut self, planned: &Planned, run: Run) {
        if matches!(self.work, Work::Replay { .. }) {
            self.last_timeline = timeline::with_sequels(&run.history);
        }
        let known = self.ledger.causes.len();
        self.ledger.add(planned, run);
        if self.ledger.causes.len() != known {
            self.distinct_findings = self.ledger.distinct_causes(|cause| self.counts(cause));
        }
        let (done, findings) = (self.ledger.trials_run, self.distinct_findings);
        (self.progress)(Progress::Trial { done, planned: self.trial_count, findings });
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

    pub fn would_count(&self, violation: &Violation) -> bool {
        self.policy().counts(violation.into())
    }
}

//! The order of a campaign's work: control runs, then each phase of planned trials and the triage of what it found.

use super::cause::{Cause, TriageState};
use super::discover::{self, Control, Sighting, probes};
use super::ledger::Ledger;
use super::phase::Phase;
use super::repro::timeline;
use super::reuse::{Answer, Histories};
use super::runner::{Run, Runner};
use super::schedule::{Planned, Schedule};
use super::triage::{self, Depth, StartOver};
use super::{Progress, Work, capacity, phase, unjudged};
use crate::generate::Coverage;
use crate::judge::Policy;
use crate::model::{FindingId, Moment, Recorded, SkippedCase, TrialId, Unjudged};
use crate::rules::Violation;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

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
    pub histories: Rc<Histories>,
    /// When the time that `fuzz` was given is over.
    pub deadline: Option<Instant>,
    /// The place in the list after the last trial that has run.
    next_place: usize,
    /// The ids of the findings that the user has been told of.
    announced: BTreeSet<FindingId>,
    /// How many trials this shard runs, for the progress line.
    trial_count: Option<usize>,
    /// For the progress line. It costs too much to work out after every trial.
    distinct_findings: usize,
}

impl<'a> Campaign<'a> {
    pub fn new(runner: &'a Runner<'a>, work: &'a Work, progress: &'a dyn Fn(Progress)) -> Self {
        let (controls, sightings, planned, skipped, ledger, notes, last_timeline) = Default::default();
        let (trial_count, distinct_findings) = (None, 0);
        let deadline = match work {
            Work::Fuzz { time, .. } => time.and_then(|time| Instant::now().checked_add(time)),
            _ => None,
        };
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
            histories: Rc::default(),
            deadline,
            next_place: 0,
            announced: BTreeSet::new(),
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
            if self.runner.server.spares_any_lock && self.runner.width() == 1 {
                schedule.keep_to_eof("could strand a lock");
            }
            match self.run_phases(&schedule).await? {
                Ok(()) => return Ok(()),
                Err(StartOver::OneAtATime) => {
                    self.ledger.causes.clear();
                    self.run_one_at_a_time();
                }
                Err(StartOver::Cold) => {}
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
        let learning = runner.warm_up(self.work, control).await;
        let subject = &mut control.subject;
        let overlapped = if may_overlap { probes::side_by_side(runner, subject).await } else { None };
        // The first start may have filled caches or downloaded packages.
        let later_start = match overlapped.iter().chain(&learning).find_map(probes::startup) {
            None if subject.baseline.startup > runner.settings.grace / 2 => {
                probes::startup(&runner.execute(&probes::greeting(runner, subject)).await)
            }
            measured => measured,
        };
        subject.baseline.startup = later_start.map_or(Duration::MAX, |later| later * 2).min(subject.baseline.startup);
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

    async fn run_phases(&mut self, schedule: &Schedule) -> Result<Result<(), StartOver>, Unjudged> {
        (self.planned, self.skipped) = (schedule.fixed_ids(), schedule.skipped.clone());
        if schedule.is_empty() && self.sightings.is_empty() {
            let skipped = self
                .skipped
                .first()
                .map(|case| format!("{}{} {}", case.id, if case.unsupported { ":" } else { "" }, case.reason));
            let (name, revision) = (self.runner.server.protocol.facts().name, self.controls[0].subject.revision());
            let why = skipped.unwrap_or_else(|| format!("no chosen case applies to {name} {revision}"));
            return Err(Unjudged {
                nothing_to_run: true,
                ..unjudged::because(format!("there is nothing to run: {why}"))
            });
        }
        let is_fuzz = matches!(self.work, Work::Fuzz { .. });
        // A race that a cold trial showed may not come again.
        let causes = std::mem::take(&mut self.ledger.causes);
        self.ledger =
            Ledger::new(is_fuzz.then_some(FUZZ_TRIALS_LISTED), is_fuzz.then(|| Coverage::new(schedule.palette)));
        self.ledger.causes = causes;
        self.ledger.seen_in_control_runs = self.controls.iter().flat_map(|it| it.at_the_end.clone()).collect();
        (self.histories, self.next_place, self.trial_count) = (Rc::default(), 0, schedule.len());
        match self.work {
            Work::Check { .. } => self.run_in_turn(phase::of_a_check(self.runner, schedule)).await,
            Work::Fuzz { time, .. } => self.search(schedule, *time).await,
            Work::Replay { case, repeat, .. } => {
                let (phase, rounds) = Phase::of_a_replay(schedule, case, *repeat);
                self.trial_count = schedule.len().map(|eras| eras * rounds);
                self.run_in_turn(vec![phase]).await
            }
        }
    }

    async fn run_in_turn(&mut self, phases: Vec<Phase<'_>>) -> Result<Result<(), StartOver>, Unjudged> {
        let last = phases.len() - 1;
        for (number, phase) in phases.into_iter().enumerate() {
            let goes_on = phase::run(self, phase).await?;
            // A planned trial is a better example than a control run, so one gets its chance first.
            if self.ledger.trials_run == 0 && number < last {
                continue;
            }
            // Where trials overlap, the first phase has one case for each fault, and the next shows most findings again.
            let is_early = goes_on && number == 0 && last > 0 && self.runner.width() > 1;
            if let Err(start_over) = self.triage(if is_early { Depth::Early } else { Depth::Full }).await {
                return Ok(Err(start_over));
            }
            if !goes_on {
                break;
            }
        }
        Ok(Ok(()))
    }

    /// Searches and shrinks in turn, so that both fit in the time.
    async fn search(&mut self, schedule: &Schedule, time: Option<Duration>) -> Result<Result<(), StartOver>, Unjudged> {
        loop {
            let from = self.next_place;
            let goes_on = phase::run(self, Phase::of_a_search(schedule, from, self.deadline.zip(time))).await?;
            let triaged = self.triage(Depth::Full).await;
            let has_time = self.deadline.is_some_and(|deadline| Instant::now() < deadline);
            if triaged.is_err() || !goes_on || !has_time || self.next_place == from {
                return Ok(triaged);
            }
        }
    }

    async fn triage(&mut self, depth: Depth) -> Result<(), StartOver> {
        if depth == Depth::Full {
            self.ledger.add_control_runs(&self.sightings);
        }
        triage::triage(self, depth).await
    }

    pub fn enter(&mut self, planned: &Planned, run: Run, was_alone: bool) {
        if matches!(self.work, Work::Replay { .. }) {
            self.last_timeline = timeline::with_sequels(&run.history);
        }
        let (known, may_fail) =
            (self.ledger.causes.len(), run.judgement.violations.iter().any(|it| self.would_count(it)));
        self.next_place = self.next_place.max(planned.index + 1);
        self.ledger.add(planned, run, was_alone);
        if self.ledger.causes.len() != known {
            self.distinct_findings = self.ledger.distinct_causes().into_iter().filter(|it| self.counts(it)).count();
        }
        if may_fail {
            self.announce();
        }
        self.show_progress();
    }

    pub fn enter_answered(&mut self, planned: &Planned, answer: Answer) {
        self.ledger.add_answered(planned, answer);
        self.show_progress();
    }

    fn show_progress(&self) {
        let (done, findings) = (self.ledger.trials_run, self.distinct_findings);
        (self.progress)(Progress::Trial { done, planned: self.trial_count, findings });
    }

    /// Tells the user of each failing finding that no further trial has to confirm. A replay has only one to wait for.
    pub fn announce(&mut self) {
        let is_news = |cause: &Cause| {
            self.counts(cause) && !self.announced.contains(&cause.id()) && triage::is_established(self, cause)
        };
        if matches!(self.work, Work::Replay { .. }) || !self.ledger.causes.iter().any(is_news) {
            return;
        }
        let news = self.ledger.distinct_causes().into_iter().filter(|cause| is_news(cause));
        for (id, message) in Vec::from_iter(news.map(|cause| (cause.id(), cause.violation().message.clone()))) {
            if self.announced.insert(id.clone()) {
                (self.progress)(Progress::Finding { id, message });
            }
        }
    }

    /// Whether a failing cause that no other explains is waiting for its triage.
    pub fn has_a_new_failure(&self) -> bool {
        self.ledger.distinct_causes().into_iter().any(|cause| cause.state == TriageState::New && self.counts(cause))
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

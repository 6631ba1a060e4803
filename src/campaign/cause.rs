//! One cause of misbehaviour, and the trials that showed it.

use super::subject::{Run, Subject};
use super::trial::Trial;
use crate::judge::{Identity, named};
use crate::model::{
    Diagnosis, Faults, Finding, FindingId, Fix, History, HitRate, Level, Scenario, Shrunk, Step, TrialId, TrialReport,
};
use crate::rules::{self, Topic, Violation};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

/// One trial in which a violation was seen.
#[derive(Clone)]
pub struct Example {
    pub trial: TrialId,
    pub subject: Rc<Subject>,
    pub scenario: Scenario,
    pub history: Rc<History>,
    pub violation: Violation,
}

/// How far the triage of a cause has come.
#[derive(Clone, Debug, PartialEq)]
pub enum TriageState {
    /// Its faults are still all those that were applied.
    New,
    /// It is known which faults it needs.
    Attributed,
    /// It held up, or needed no second look.
    Confirmed,
    /// It is confirmed, and has been shrunk or measured where that was wanted.
    Refined,
    /// It did not hold up when looked at again, for this reason.
    Doubtful(String),
}

/// The trials that showed a cause with its own id, and at its own level.
#[derive(Clone, Copy)]
pub struct Sightings {
    pub count: usize,
    /// One of them had no other trial running beside it, or was sealed off from the others.
    pub alone: bool,
    /// How their servers were started.
    pub cold: bool,
    pub warm: bool,
}

impl Sightings {
    fn first(history: &History) -> Self {
        let counts = !history.was_cut_short;
        Self { count: counts.into(), alone: false, cold: counts && !history.is_warm, warm: counts && history.is_warm }
    }

    fn and(self, other: Self) -> Self {
        let (cold, warm) = (self.cold || other.cold, self.warm || other.warm);
        Self { count: self.count + other.count, alone: self.alone || other.alone, cold, warm }
    }
}

#[derive(Clone)]
pub struct Cause {
    pub faults: Faults,
    pub example: Example,
    pub hits: usize,
    pub sightings: Sightings,
    /// By their place in the plan's list.
    pub trials: BTreeMap<usize, TrialReport>,
    pub revisions: BTreeSet<String>,
    pub state: TriageState,
    /// How often the example's scenario has shown it.
    pub rate: HitRate,
    /// The same for the fixed case that is best at it, where that was measured.
    pub best_rate: Option<HitRate>,
    /// The same for the cases that the expected failures do not have it in.
    pub case_rates: BTreeMap<TrialId, HitRate>,
    pub needs_call: Option<bool>,
    pub shrunk: Option<Shrunk>,
    pub pipeline: Option<String>,
    pub diagnosis: Option<Diagnosis>,
    /// Set once a hang has had its long wait, to the time after which the server left, if it did.
    pub long_wait: Option<Option<Duration>>,
}

impl Example {
    /// The same violation in another run, unless it is only advice there.
    pub fn again(&self, scenario: &Scenario, run: Run) -> Option<Self> {
        let least = self.violation.level.min(Level::Convention);
        let mut violations = run.judgement.violations.into_iter();
        let violation = violations.find(|other| other.has_the_cause_of(&self.violation) && other.level >= least)?;
        let (trial, subject) = (self.trial.clone(), self.subject.clone());
        Some(Self { trial, subject, scenario: scenario.clone(), history: Rc::new(run.history), violation })
    }

    /// The best example is the strictest, and then the simplest.
    fn rank(&self) -> impl Ord + '_ {
        let Violation { level, faults, .. } = &self.violation;
        (
            std::cmp::Reverse(*level),
            self.history.was_cut_short,
            named(faults).count(),
            !self.trial.is_fixed(),
            self.history.is_direct,
            self.scenario.pid_namespace.is_some(),
            self.scenario.steps.first() != Some(&Step::HANDSHAKE),
            self.scenario
                .steps
                .iter()
                .filter(|step| step.fault().is_some() || matches!(step, Step::Stall { .. }))
                .count(),
            self.scenario.steps.len(),
            &self.trial,
        )
    }
}

impl Cause {
    pub fn new(trial: &Trial, report: TrialReport, history: Rc<History>, violation: Violation) -> Self {
        let Trial { id, subject, mut scenario, index, .. } = trial.clone();
        if rules::topic(violation.rule) != Topic::State {
            scenario = scenario.without_steps(|step| *step == Step::Restart {});
        }
        Self {
            faults: violation.faults.clone(),
            revisions: [subject.revision().to_owned()].into(),
            sightings: Sightings::first(&history),
            example: Example { trial: id, subject, scenario, history, violation },
            hits: 1,
            trials: [(index, report)].into(),
            state: TriageState::New,
            rate: HitRate { hits: 1, tries: 1 },
            best_rate: None,
            case_rates: BTreeMap::new(),
            needs_call: None,
            shrunk: None,
            pipeline: None,
            diagnosis: None,
            long_wait: None,
        }
    }

    pub fn violation(&self) -> &Violation {
        &self.example.violation
    }

    /// Keeps what a trial that showed it saw of the hang.
    pub fn learn_from(&mut self, history: &History) {
        let seen = rules::symptom(self.violation()).and_then(|symptom| history.diagnosis(symptom));
        self.diagnosis = seen.cloned().or(self.diagnosis.take());
    }

    pub fn fix(&self) -> Fix {
        let remedy = self.diagnosis.as_ref().and_then(|diagnosis| rules::remedy(self.violation(), diagnosis));
        remedy.unwrap_or_else(|| self.violation().fix.clone())
    }

    pub fn id(&self) -> FindingId {
        self.identity().id()
    }

    pub fn identity(&self) -> Identity<'_> {
        Identity { faults: &self.faults, ..self.violation().into() }
    }

    /// Whether it may have surfaced just after a fault that had no part in it, as what a request sets off can.
    pub fn may_be_chance(&self) -> bool {
        !self.faults.is_empty() && matches!(rules::topic(self.violation().rule), Topic::Crash | Topic::Output)
    }

    /// Whether no rerun could take a fault away.
    pub fn has_only_needed_faults(&self) -> bool {
        self.faults.len() <= 1 && !self.may_be_chance()
    }

    /// Whether it has its id, and nothing has put it in doubt.
    pub fn holds_up(&self) -> bool {
        !matches!(self.state, TriageState::New | TriageState::Doubtful(_))
    }

    /// Takes another example, with its faults, whose hit rate is not known yet.
    pub fn start_over_from(&mut self, mut example: Example) {
        // The level is the strictest of all revisions, and the example is of one.
        example.violation.level = example.violation.level.max(self.violation().level);
        (self.faults, self.example) = (example.violation.faults.clone(), example);
        self.rate = HitRate { hits: 1, tries: 1 };
        self.sightings = Sightings::first(&self.example.history);
    }

    /// Whether it has shown twice, after a cold start, and with no other trial running. A rerun could add no more.
    pub fn confirms_itself(&self) -> bool {
        self.sightings.alone && self.sightings.count > 1 && self.sightings.cold
    }

    pub fn absorb(&mut self, other: Self) {
        if other.identity().is_twin_of(self.identity()) {
            let (own, others) = (self.sightings, other.sightings);
            self.sightings = match other.violation().level.cmp(&self.violation().level) {
                Ordering::Less => own,
                Ordering::Equal => own.and(others),
                Ordering::Greater => others,
            };
        }
        // A finding that fails nothing is taken without a second look.
        if self.state == TriageState::Confirmed && other.violation().level > self.violation().level {
            self.state = TriageState::Attributed;
        }
        let is_open = self.state != TriageState::Refined || other.violation().level > self.violation().level;
        if is_open && other.identity().is_twin_of(self.identity()) && other.example.rank() < self.example.rank() {
            (self.example, self.rate) = (other.example, other.rate);
        } else if other.violation().level > self.violation().level {
            self.example.violation.level = other.violation().level;
        }
        // A later round may show it again, in a trial that does better.
        if matches!(self.state, TriageState::Doubtful(_)) && other.state == TriageState::New {
            self.state = TriageState::Attributed;
        }
        self.hits += other.hits;
        self.revisions.extend(other.revisions);
        self.trials.extend(other.trials);
        while self.trials.len() > Finding::MOST_CITED {
            let uncited = self.trials.iter().rev().find(|(_, trial)| trial.id != self.example.trial);
            uncited.map(|(index, _)| *index).and_then(|index| self.trials.remove(&index));
        }
    }
}

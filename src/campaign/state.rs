//! What a campaign has found so far. It outlives an interruption, so that a report can always be made from it.

use super::cause::{Cause, TriageState};
use super::known_hangs::KnownHangs;
use super::ledger::Ledger;
use super::plan::Plan;
use super::profile::{Profile, Sighting};
use super::repro::timeline;
use super::request::{Progress, Setup, User, Work};
use super::reuse::{Answer, Histories};
use super::subject::Run;
use super::trial::Trial;
use crate::generate::Coverage;
use crate::judge::{Excuses, Policy};
use crate::model::{FindingId, IsolationKind, List, Mode, Moment, Platform, Recorded, SkippedCase, TrialId, shorten};
use crate::rules::{self, Topic, Violation};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

const FUZZ_TRIALS_LISTED: usize = 1000;

pub struct Campaign<'a> {
    pub setup: &'a Setup<'a>,
    pub user: &'a dyn User,
    /// `None` until it has been decided.
    pub isolation: Option<IsolationKind>,
    /// Empty until the control runs are over.
    pub profile: Profile,
    pub sightings: Vec<Sighting>,
    /// The fixed trials of all shards.
    pub planned: Vec<TrialId>,
    pub skipped: Vec<SkippedCase>,
    pub ledger: Ledger,
    pub notes: Vec<String>,
    pub last_timeline: Vec<Moment>,
    pub histories: Rc<Histories>,
    pub hangs: Rc<KnownHangs>,
    /// When the time that `fuzz` was given is over.
    pub deadline: Option<Instant>,
    /// The place in the list after the last trial that has run.
    pub next_place: usize,
    /// The ids of the findings that the user has been told of.
    announced: BTreeSet<FindingId>,
    /// How many trials this shard runs, for the progress line.
    trial_count: Option<usize>,
    /// For the progress line. It costs too much to work out after every trial.
    distinct_findings: usize,
}

impl<'a> Campaign<'a> {
    pub fn new(setup: &'a Setup<'a>, user: &'a dyn User) -> Self {
        let (isolation, profile, sightings, planned, skipped, ledger, notes, last_timeline) = Default::default();
        let (histories, hangs, next_place, announced, trial_count, distinct_findings) = Default::default();
        let deadline = match setup.work {
            Work::Fuzz { time, .. } => time.and_then(|time| Instant::now().checked_add(time)),
            _ => None,
        };
        Self {
            setup,
            user,
            isolation,
            profile,
            sightings,
            planned,
            skipped,
            ledger,
            notes,
            last_timeline,
            histories,
            hangs,
            deadline,
            next_place,
            announced,
            trial_count,
            distinct_findings,
        }
    }

    pub fn stage(&self, name: impl Into<String>) {
        self.user.show(Progress::Stage(name.into()));
    }

    /// Forgets the evidence of earlier trials, but not their causes: a race that one showed may not come again.
    pub fn begin(&mut self, plan: &Plan) {
        let (is_fuzz, causes) = (self.setup.work.mode() == Mode::Fuzz, std::mem::take(&mut self.ledger.causes));
        self.ledger =
            Ledger::new(is_fuzz.then_some(FUZZ_TRIALS_LISTED), is_fuzz.then(|| Coverage::new(plan.list.palette)));
        self.ledger.causes = causes;
        self.ledger.seen_in_control_runs = self.profile.controls.iter().flat_map(|it| it.at_the_end.clone()).collect();
        (self.skipped, self.histories, self.hangs) = (plan.list.skipped.clone(), Rc::default(), Rc::default());
        (self.next_place, self.trial_count) = (0, plan.trial_count());
    }

    pub fn enter(&mut self, trial: &Trial, run: Run, was_alone: bool) {
        if self.setup.work.mode() == Mode::Replay {
            self.last_timeline = timeline::with_sequels(&run.history);
        }
        let (known, may_fail) =
            (self.ledger.causes.len(), run.judgement.violations.iter().any(|it| self.would_count(it)));
        self.next_place = self.next_place.max(trial.index + 1);
        self.ledger.add(trial, run, was_alone);
        if self.ledger.causes.len() != known {
            self.distinct_findings = self.ledger.distinct_causes().into_iter().filter(|it| self.counts(it)).count();
        }
        if may_fail {
            self.announce();
        }
        self.show_progress();
    }

    pub fn enter_answered(&mut self, trial: &Trial, answer: Answer) {
        self.ledger.add_answered(trial, answer);
        self.show_progress();
    }

    fn show_progress(&self) {
        let (done, findings) = (self.ledger.trials_run, self.distinct_findings);
        self.user.show(Progress::Trial { done, planned: self.trial_count, findings });
    }

    /// Tells the user of each failing finding that no further trial has to confirm. A replay has only one to wait for.
    pub fn announce(&mut self) {
        let excuses = self.excuses();
        let is_news = |cause: &Cause| {
            let is_known =
                |it: &Excuses| it.may_excuse(&cause.id(), &cause.violation().signature, cause.trials.values());
            let is_new = !self.announced.contains(&cause.id()) && !excuses.as_ref().is_some_and(is_known);
            self.counts(cause) && is_new && self.is_established(cause)
        };
        if self.setup.work.mode() == Mode::Replay || !self.ledger.causes.iter().any(is_news) {
            return;
        }
        let news = self.ledger.distinct_causes().into_iter().filter(|cause| is_news(cause));
        for (id, message) in Vec::from_iter(news.map(|cause| (cause.id(), cause.violation().message.clone()))) {
            if self.announced.insert(id.clone()) {
                self.user.show(Progress::Finding { id, message });
            }
        }
    }

    /// Whether a cause has its id and holds up, with no further rerun.
    fn is_established(&self, cause: &Cause) -> bool {
        match cause.state {
            _ if !cause.sightings.cold => false,
            TriageState::New => cause.has_only_needed_faults() && !self.needs_confirming(cause),
            TriageState::Attributed => !self.needs_confirming(cause),
            TriageState::Confirmed | TriageState::Refined => true,
            TriageState::Doubtful(_) => false,
        }
    }

    /// Whether a cause has to show again with no other trial running.
    pub fn needs_confirming(&self, cause: &Cause) -> bool {
        let rule = cause.violation().rule;
        // A server that finds a lock fails to start, and one that makes way for a newer copy leaves quietly.
        let made_way = cause.hits > 1 && rules::topic(rule) == Topic::Status;
        let met_a_copy = cause.faults.is_empty() && (!cause.example.history.spoke() || made_way);
        let met_a_third_copy = rule == rules::COEXISTS && self.profile.shares_state && self.profile.width > 1;
        // Such a trial proves nothing, whether or not its finding is excused.
        let may_be_crowded = met_a_copy || met_a_third_copy;
        cause.violation().needs_confirming && (may_be_crowded || (self.counts(cause) && !cause.confirms_itself()))
    }

    /// Whether a failing cause that no other explains is waiting for its triage.
    pub fn has_a_new_failure(&self) -> bool {
        self.ledger.distinct_causes().into_iter().any(|cause| cause.state == TriageState::New && self.counts(cause))
    }

    pub fn recorded(&self) -> Option<&'a Recorded> {
        match self.setup.work {
            Work::Replay { case, .. } => case.replay.as_ref(),
            _ => None,
        }
    }

    /// What the report calls the server.
    pub fn server_name(&self) -> String {
        let (server, redactor) = (self.setup.server, &self.setup.redactor);
        let own = self.profile.controls.first().and_then(|control| control.introduction.name.as_ref());
        let own = own.map(|name| redactor.redact(name));
        let own = own.unwrap_or_else(|| server.command.iter().map(|word| redactor.redact(word)).join(" "));
        server.configured.as_ref().map_or_else(|| shorten(&own, 200), |it| it.name.clone())
    }

    /// Whether two copies would get in each other's way, had they no private copy of the files.
    pub fn holds_a_lock(&self) -> bool {
        match self.setup.server.launch().uses_scratch() {
            true => self.profile.width == 1 && self.setup.settings.jobs > 1,
            false => self.ledger.causes.iter().any(|cause| cause.violation().rule == rules::COEXISTS),
        }
    }

    /// What the expected failures say of this server, if there are any.
    pub fn excuses(&self) -> Option<Excuses<'a>> {
        let (file, name) = (self.setup.server.expected.as_ref()?, self.server_name());
        Some(Excuses::among(file, |it| it.is_for(List::Server, &name, Some(Platform::CURRENT)), self.holds_a_lock()))
    }

    pub fn policy(&self) -> Policy<'a> {
        let settings = self.setup.settings;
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

//! Adds up trials as they end, in memory that does not grow with their number.

use super::cause::{Cause, Sightings};
use super::profile::Sighting;
use super::reuse::Answer;
use super::subject::Run;
use super::trial::{Reason, Trial};
use crate::generate::Coverage;
use crate::judge::suffices;
use crate::model::{
    Event, EventKind, Faults, FindingId, History, HostReport, RuleId, Tally, TrialReport, TrialSource, select,
};
use crate::rules::{self, Violation};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// A server that prints a new kind of error every time could otherwise fill any memory.
const MOST_CAUSES: usize = 300;
const CAUSES_WITH_WHOLE_OUTPUT: usize = 20;
const TRIMMED_OUTPUT: usize = 32 * 1024;

#[derive(Default)]
pub struct Ledger {
    pub trials_run: usize,
    /// By their place in the plan's list.
    pub trials: BTreeMap<usize, TrialReport>,
    /// Trials from this place on are listed only if they are inconclusive or a finding cites them.
    pub most_listed: Option<usize>,
    pub tallies: BTreeMap<RuleId, Tally>,
    pub causes: Vec<Cause>,
    pub overflowed: bool,
    /// By their place in the plan's list.
    pub hosts: BTreeMap<(usize, String), HostReport>,
    /// The hosts whose trial left no orphan. One of these that has a leak only saw the server miss its deadline.
    pub hosts_without_orphans: BTreeSet<String>,
    pub coverage: Option<Coverage>,
    /// The finding ids that a fixed case could have shown.
    pub tested: BTreeSet<FindingId>,
    /// What the orderly ends of the control runs broke. Each is one more sighting of what a trial reports.
    pub seen_in_control_runs: Vec<Violation>,
    inconclusive_listed: usize,
    pub chances: BTreeMap<(RuleId, Faults), usize>,
}

impl Ledger {
    pub fn new(most_listed: Option<usize>, coverage: Option<Coverage>) -> Self {
        Self { most_listed, coverage, ..Self::default() }
    }

    /// `was_alone` says that no other trial ran meanwhile.
    pub fn add(&mut self, trial: &Trial, run: Run, was_alone: bool) {
        let report = trial_report(trial, &run.history);
        self.trials_run += 1;
        self.inconclusive_listed += usize::from(report.inconclusive.is_some());
        let listed = |place| self.most_listed.is_none_or(|most| place < most);
        if listed(trial.index) || (report.inconclusive.is_some() && listed(self.inconclusive_listed)) {
            self.trials.insert(trial.index, report.clone());
        }
        if let Some(why) = &report.inconclusive {
            for rule in rules::all().into_iter().filter(|rule| (rule.at_stake)(&trial.scenario)) {
                self.tallies.entry(rule.id).or_default().unjudged.get_or_insert(format!("{}: {why}", trial.id));
            }
            return;
        }
        if report.reached {
            self.add_evidence(trial, &run.history, run.judgement.exercised.clone());
        }
        self.add_violations(trial, run, was_alone);
    }

    /// Lists a case that another trial has answered. That trial's evidence is not counted twice.
    pub fn add_answered(&mut self, trial: &Trial, Answer { by, history }: Answer) {
        self.trials_run += 1;
        self.trials.insert(trial.index, TrialReport { answered_by: Some(by), ..trial_report(trial, &history) });
        self.add_hosts(trial, &history);
    }

    fn add_violations(&mut self, trial: &Trial, Run { mut history, judgement }: Run, was_alone: bool) {
        let report = trial_report(trial, &history);
        if self.causes.len() >= CAUSES_WITH_WHOLE_OUTPUT {
            trim(&mut history);
        }
        let history = Rc::new(history);
        for violation in judgement.violations {
            let mut cause = Cause::new(trial, report.clone(), history.clone(), violation);
            cause.sightings.alone = was_alone;
            self.enter(cause);
        }
    }

    fn add_evidence(&mut self, trial: &Trial, history: &History, exercised: BTreeMap<RuleId, Tally>) {
        if let Some(coverage) = self.coverage.as_mut().filter(|_| !trial.id.is_fixed()) {
            coverage.add(&trial.scenario);
        }
        self.add_hosts(trial, history);
        for (rule, tally) in exercised {
            let faults = rules::faults_at_stake(rule, trial.subject.evidence(&trial.scenario, history));
            *self.tallies.entry(rule).or_default() += tally;
            *self.chances.entry((rule, faults.clone())).or_default() += 1;
            if trial.id.is_fixed() {
                self.tested.extend([FindingId::new(&faults, rule), FindingId::new(&Faults::new(), rule)]);
            }
        }
    }

    fn add_hosts(&mut self, trial: &Trial, history: &History) {
        for host in &trial.hosts {
            let evidence = trial.subject.evidence(&trial.scenario, history);
            self.hosts.insert((trial.index, host.clone()), rules::host_outcome(host, evidence));
            self.hosts_without_orphans.extend((!history.leaves_processes()).then(|| host.clone()));
        }
    }

    /// Adds what only control runs showed. They are no planned trials, so they count for no rule.
    pub fn add_control_runs(&mut self, sightings: &[Sighting]) {
        let seen_in_trials: Vec<Violation> =
            self.causes.iter().filter(|cause| cause.faults.is_empty()).map(|cause| cause.violation().clone()).collect();
        for (number, Sighting { subject, scenario, run }) in sightings.iter().enumerate() {
            let place = usize::MAX - sightings.len() + number;
            let mut trial =
                Trial::new(place, TrialSource::Control, Rc::new(subject.clone()), scenario.clone(), Reason::Control);
            let earlier = sightings[..number].iter().filter(|it| it.subject.revision() == subject.revision()).count();
            trial.id.repeat = (earlier > 0).then_some(earlier + 1);
            let (report, history) = (trial_report(&trial, &run.history), Rc::new(run.history.clone()));
            for violation in &run.judgement.violations {
                if !seen_in_trials.iter().any(|seen| seen.has_the_cause_of(violation)) {
                    self.enter(Cause::new(&trial, report.clone(), history.clone(), violation.clone()));
                }
            }
        }
    }

    fn enter(&mut self, mut cause: Cause) {
        // One known bug takes a place for each set of faults that it is seen with, and could crowd out a new one.
        if self.causes.len() == MOST_CAUSES && !self.overflowed {
            self.merge_causes();
        }
        // Not by id, which leaves EOF out: the trial that ended first would decide whether EOF explains the rest.
        let same =
            |known: &Cause| known.faults == cause.faults && known.violation().has_the_cause_of(cause.violation());
        match self.causes.iter().position(same) {
            Some(known) => self.causes[known].absorb(cause),
            None if self.causes.len() < MOST_CAUSES => {
                let is_it = |seen: &Violation| seen.faults == cause.faults && seen.has_the_cause_of(cause.violation());
                if self.seen_in_control_runs.iter().any(is_it) {
                    cause.sightings = Sightings { count: 2, alone: true, cold: true, ..cause.sightings };
                }
                self.causes.push(cause);
            }
            None => self.overflowed = true,
        }
    }

    /// Folds each cause into a simpler one that explains it.
    pub fn merge_causes(&mut self) {
        let mut causes = std::mem::take(&mut self.causes);
        causes.sort_by_cached_key(|cause| cause.identity().simplicity());
        for cause in causes {
            match cause.identity().folds_into(self.causes.iter().map(Cause::identity)) {
                Some(known) => self.causes[known].absorb(cause),
                None => self.causes.push(cause),
            }
        }
    }

    /// The causes that would be left if all were merged now.
    pub fn distinct_causes(&self) -> Vec<&Cause> {
        let mut causes: Vec<&Cause> = self.causes.iter().collect();
        causes.sort_by_cached_key(|cause| cause.identity().simplicity());
        let mut distinct: Vec<&Cause> = Vec::new();
        for cause in causes {
            if cause.identity().folds_into(distinct.iter().map(|known| known.identity())).is_none() {
                distinct.push(cause);
            }
        }
        distinct
    }

    /// How many trials had a cause's faults and exercised its rule.
    pub fn chances(&self, cause: &Cause) -> usize {
        let fitting = self
            .chances
            .iter()
            .filter(|((rule, faults), _)| *rule == cause.violation().rule && suffices(faults, &cause.faults));
        fitting.map(|(_, count)| count).sum::<usize>().max(cause.hits)
    }
}

fn trial_report(trial: &Trial, history: &History) -> TrialReport {
    // A fault that missed its write says nothing that an ordinary trial does not.
    let has_started = match trial.scenario.held_stage() {
        Some(_) => history.held().is_some(),
        None => history.spoke() || !trial.scenario.awaits_handshake(),
    };
    let was_disturbed = |event: &Event| event.kind.fault().is_some() || matches!(event.kind, EventKind::Escalated(_));
    TrialReport {
        id: trial.id.clone(),
        revision: trial.subject.revision().into(),
        scenario: trial.scenario.clone(),
        orderings_reached: select!(history.events, (_, EventKind::Ordering { reached, .. }) => *reached)
            .all(|reached| reached),
        reached: has_started && history.events.iter().any(was_disturbed),
        inconclusive: history.abandoned().map(ToString::to_string),
        answered_by: None,
    }
}

fn trim(history: &mut History) {
    for text in [&mut history.stdout, &mut history.stderr] {
        if let Some(start) = (text.len().saturating_sub(TRIMMED_OUTPUT)..text.len())
            .find(|at| text.is_char_boundary(*at))
            .filter(|at| *at > 0)
        {
            *text = format!("[… {start} bytes dropped …]\n{}", &text[start..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Fault, Level};
    use crate::rules::Judgement;
    use proptest::collection::vec;
    use proptest::sample::{select, subsequence};
    use proptest::strategy::{Just, Strategy, ValueTree};
    use proptest::test_runner::TestRunner;

    fn crash(signature: &str, faults: Faults) -> Run {
        let violations = vec![Violation::convention(rules::of(rules::NO_CRASH), faults, signature, String::new(), "")];
        Run { history: History::default(), judgement: Judgement { violations, ..Judgement::default() } }
    }

    fn trial() -> Trial {
        Trial::new(0, TrialSource::Case("any".into()), Rc::default(), Default::default(), Reason::Case)
    }

    fn ids(sightings: &[(Faults, Level)]) -> Vec<(String, Faults, Level)> {
        let mut ledger = Ledger::default();
        for (faults, level) in sightings {
            let mut run = crash("same", faults.clone());
            run.judgement.violations[0].level = *level;
            ledger.add(&trial(), run, false);
        }
        ledger.merge_causes();
        ledger.causes.iter().map(|cause| (cause.id().into(), cause.faults.clone(), cause.violation().level)).collect()
    }

    #[test]
    fn findings_do_not_depend_on_which_trial_ends_first() {
        let faults = subsequence(vec![Fault::BrokenStdout, Fault::Eof, Fault::HostDeath, Fault::Sigterm], 1..=3);
        let sighting = (faults.prop_map(Faults::from_iter), select(vec![Level::Advice, Level::Convention]));
        let orders = vec(sighting, 1..8).prop_flat_map(|seen| (Just(seen.clone()), Just(seen).prop_shuffle()));
        let mut runner = TestRunner::deterministic();
        for _ in 0..500 {
            let (one, other) = orders.new_tree(&mut runner).unwrap().current();
            assert_eq!(ids(&one), ids(&other), "{one:?} and {other:?}");
        }
    }

    #[test]
    fn known_bugs_seen_with_many_faults_leave_room_for_a_new_one() {
        use Fault::*;
        let trial = trial();
        let others = [BrokenStderr, BrokenStdout, HostDeath, Sighup, Sigterm];
        let sets = 1 << others.len();
        let mut ledger = Ledger::default();
        for number in 0..2 * MOST_CAUSES {
            let chosen = (0..others.len()).filter(|bit| number & (1 << bit) != 0).map(|bit| others[bit]);
            ledger.add(&trial, crash(&format!("known {}", number / sets), chosen.chain([Sigint]).collect()), false);
        }
        ledger.add(&trial, crash("new", [Eof].into()), false);
        assert!(!ledger.overflowed && ledger.causes.iter().any(|cause| cause.violation().signature == "new"));
    }
}

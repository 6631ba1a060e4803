//! Lists the trials that a campaign plans. The list depends on the seed and never on `--jobs`.

use super::risk::Risk;
use super::runner::{Runner, Subject};
use super::warm::Start;
use super::{Server, Share, Work};
use crate::generate::{self, Palette};
use crate::judge::named;
use crate::model::{Case, Fault, Pause, Platform, RequestKind, Scenario, SkippedCase, Step, TrialId, TrialSource};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

#[derive(Clone)]
pub struct Planned {
    /// Its place in the list.
    pub index: usize,
    pub id: TrialId,
    pub subject: Rc<Subject>,
    pub scenario: Scenario,
    /// The real hosts that it copies.
    pub hosts: Vec<String>,
    /// It is the plainest of this shard's cases with its fault.
    pub leads: bool,
}

impl Planned {
    pub fn new(index: usize, source: TrialSource, subject: Rc<Subject>, scenario: Scenario) -> Self {
        let has_eras = subject.catalog.dialect.facts().second_era.is_some();
        let id = TrialId { source, revision: has_eras.then(|| subject.revision().into()), repeat: None };
        Self { index, id, subject, scenario, hosts: Vec::new(), leads: false }
    }

    /// Whether it may sit out a timeout or a long silence.
    pub fn may_wait_long(&self) -> bool {
        self.scenario.steps.iter().any(|step| match step {
            Step::Wait { pause: Pause::Fixed(length) } => *length > Duration::from_secs(1),
            _ => matches!(step, Step::Escalate { .. } | Step::KillParent {} | Step::SecondCopy {}),
        })
    }

    /// The one fault that it is about, if it plainly applies one to a server that has started.
    pub fn sole_fault(&self) -> Option<Fault> {
        sole_fault(&self.scenario)
    }

    /// One case for each fault starts cold, and so does each case about start-up.
    pub fn start(&self) -> Start {
        let is_about_start_up = !self.scenario.awaits_handshake();
        if self.leads || (self.id.is_fixed() && is_about_start_up) { Start::Cold } else { Start::Warm }
    }

    pub fn risk(&self) -> Risk {
        Risk::of(&self.scenario, &self.subject)
    }
}

fn sole_fault(scenario: &Scenario) -> Option<Fault> {
    let escalates = scenario.steps.iter().any(|step| matches!(step, Step::Escalate { .. } | Step::KillParent {}));
    let fault = named(&scenario.faults()).at_most_one().ok()?.unwrap_or(Fault::Eof);
    (scenario.awaits_handshake() && !escalates).then_some(fault)
}

pub struct Schedule {
    subjects: Vec<Rc<Subject>>,
    /// With those that are skipped, so that every shard deals the same list, whatever it skips.
    fixed: Vec<Planned>,
    /// The places of those that are skipped.
    left_out: BTreeSet<usize>,
    seed: u64,
    share: Share,
    /// `None` is without end.
    runs: Option<u64>,
    /// In a rerun, the generated runs that take the place of the first ones.
    chosen_runs: Vec<(u64, Rc<Subject>)>,
    pub palette: Palette,
    pub skipped: Vec<SkippedCase>,
    /// A generated run of a higher risk goes without its signals.
    highest_risk: Risk,
}

impl Schedule {
    pub fn new(work: &Work, runner: &Runner, mut subjects: Vec<Rc<Subject>>) -> Self {
        let (server, seed) = (runner.server, runner.settings.seed);
        for subject in &mut subjects {
            let slow = Rc::make_mut(subject).catalog.requests.entry(RequestKind::Slow).or_default();
            slow.retain(|call| !server.case_calls.contains(call));
        }
        let catalog = &subjects[0].catalog;
        let (slow, restarts) = (!catalog.calls(RequestKind::Slow).is_empty(), server.launch().uses_scratch());
        let palette = Palette { protocol: catalog.dialect.protocol, slow, restarts, platform: Platform::CURRENT };
        let (cases, runs) = match work {
            Work::Check { cases, runs } => (cases.as_slice(), Some(*runs)),
            Work::Fuzz { runs, .. } => (&[][..], *runs),
            Work::Replay { case, .. } => (std::slice::from_ref(&**case), Some(0)),
        };
        let (fixed, left_out, chosen_runs, skipped) = Default::default();
        let (share, highest_risk) = (server.share, Risk::Killed);
        let mut schedule =
            Self { subjects, fixed, left_out, seed, share, runs, chosen_runs, palette, skipped, highest_risk };
        let without_calls = match server.calls.len() > server.case_calls.len() {
            true => "needs a call that the server answers".into(),
            false => format!("needs {}", palette.protocol.facts().call_flag()),
        };
        for case in cases.iter().filter(|case| case.applies_to(palette.protocol)) {
            schedule.add(case, server, &without_calls);
        }
        server.reruns.iter().for_each(|id| schedule.add_a_run(id));
        if runner.settings.jobs == 1 {
            schedule.skip("runs two copies, so it needs --jobs 2", |planned| planned.scenario.starts_a_second_copy());
        }
        schedule
    }

    /// The dialect that an earlier run's trial had, or the first if the server no longer speaks that.
    fn subject_of(&self, id: &TrialId) -> &Rc<Subject> {
        let is_it = |subject: &&Rc<Subject>| Some(subject.revision()) == id.revision.as_deref();
        self.subjects.iter().find(is_it).unwrap_or(&self.subjects[0])
    }

    fn add_a_run(&mut self, id: &TrialId) {
        if let TrialSource::Generated(run) = id.source {
            self.chosen_runs.push((run, self.subject_of(id).clone()));
            self.runs = Some(self.chosen_runs.len() as u64);
        }
    }

    fn add(&mut self, case: &Case, server: &Server, without_calls: &str) {
        // A server that is told nothing cannot know which era is meant.
        let one_era = case.one_era || case.host.is_some() || !case.scenario.steps.iter().any(Step::writes);
        let subscribes = case.scenario.sends(RequestKind::Subscription);
        let mut subjects = self.subjects.clone();
        let reruns = || server.reruns.iter().filter(|id| id.case_name() == Some(&case.name));
        subjects.retain(|it| server.reruns.is_empty() || reruns().any(|id| Rc::ptr_eq(self.subject_of(id), it)));
        subjects.retain(|subject| !subscribes || !subject.catalog.calls(RequestKind::Subscription).is_empty());
        for mut subject in subjects.into_iter().take(if one_era { 1 } else { usize::MAX }) {
            if !case.calls.is_empty() {
                Rc::make_mut(&mut subject).catalog.requests.insert(RequestKind::Slow, case.calls.clone());
            }
            let has_calls = !subject.catalog.calls(RequestKind::Slow).is_empty();
            let lacks_a_call = case.scenario.sends(RequestKind::Slow) && !has_calls;
            let unsupported = case.lacked_on(Platform::CURRENT).map(|why| SkippedCase::unsupported(&case.name, why));
            if let Some(skipped) = unsupported.or(lacks_a_call.then(|| SkippedCase::new(&case.name, without_calls))) {
                self.left_out.insert(self.fixed.len());
                self.skipped.extend(Some(skipped).filter(|skipped| self.skipped.last() != Some(skipped)));
            }
            let source = TrialSource::Case(case.name.clone());
            let scenario =
                if case.with_calls && has_calls { case.scenario.after_work() } else { case.scenario.clone() };
            let planned = Planned::new(self.fixed.len(), source, subject, scenario.idling_for(server.idle()));
            self.fixed.push(Planned { hosts: case.hosts().cloned().collect(), ..planned });
        }
    }

    /// Leaves out the endings that would strand the lock of nearly any server that holds one.
    pub fn spare_the_lock(&mut self, reason: &str) {
        self.highest_risk = Risk::Abrupt;
        self.skip(reason, |planned| planned.risk() > Risk::Abrupt);
    }

    /// Leaves out each case that does anything to the server before it has had EOF and its grace.
    pub fn keep_to_eof(&mut self, reason: &str) {
        let is_hasty =
            |step: &Step| matches!(step, Step::Escalate { after: Pause::Fixed(after), .. } if after.is_zero());
        self.skip(reason, |it| it.scenario.faults() != [Fault::Eof].into() || it.scenario.steps.iter().any(is_hasty));
    }

    /// Skips those of this shard's fixed trials that fit.
    fn skip(&mut self, reason: &str, fits: impl Fn(&Planned) -> bool) {
        for planned in self.cases().filter(fits).collect::<Vec<_>>() {
            self.left_out.insert(planned.index);
            self.skipped.push(SkippedCase::new(planned.id.to_string(), reason));
        }
    }

    /// Whether there is nothing to run in any shard.
    pub fn is_empty(&self) -> bool {
        self.fixed.len() == self.left_out.len() && self.runs == Some(0)
    }

    /// The fixed trials of all shards.
    pub fn fixed_ids(&self) -> Vec<TrialId> {
        self.fixed.iter().map(|planned| planned.id.clone()).collect()
    }

    fn places(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let end = self.runs.map_or(usize::MAX, |runs| self.fixed.len().saturating_add(runs as usize));
        (self.share.first..end).step_by(self.share.step)
    }

    /// How many trials this shard runs.
    pub fn len(&self) -> Option<usize> {
        let left_out = self.left_out.iter().filter(|place| *place % self.share.step == self.share.first);
        self.runs.map(|_| self.places().len() - left_out.count())
    }

    fn cases(&self) -> impl Iterator<Item = Planned> {
        let dealt = self.places().map_while(|index| self.fixed.get(index));
        dealt.filter(|planned| !self.left_out.contains(&planned.index)).cloned()
    }

    /// Restarts come first, gentlest first, so that they show which ending strands something. Then come the trials
    /// that may wait long, so that the others run meanwhile, and then one case for each fault.
    pub fn trials(&self) -> impl Iterator<Item = Planned> {
        let mut fixed: Vec<Planned> = self.cases().collect();
        let by_fault = fixed.iter_mut().filter_map(|planned| Some((planned.sole_fault()?, planned)));
        let plainness = |it: &Planned| (it.may_wait_long(), it.scenario.restarts(), it.scenario.steps.len(), it.index);
        for lead in by_fault.into_grouping_map().min_by_key(|_, planned| plainness(planned)).into_values() {
            lead.leads = true;
        }
        fixed.sort_by_cached_key(|it| {
            let restarts = it.scenario.restarts();
            (!restarts, restarts.then(|| it.risk()), !it.may_wait_long(), !it.leads)
        });
        fixed.into_iter().chain(self.generated_from(0))
    }

    /// The generated runs from this place in the list on.
    pub fn generated_from(&self, first: usize) -> impl Iterator<Item = Planned> {
        let first = first.max(self.fixed.len());
        self.places().skip_while(move |index| *index < first).map(|index| self.generated(index))
    }

    fn generated(&self, index: usize) -> Planned {
        let place = index - self.fixed.len();
        let in_turn = || (place as u64, self.subjects[place % self.subjects.len()].clone());
        let (run, subject) = self.chosen_runs.get(place).cloned().unwrap_or_else(in_turn);
        let mut scenario = generate::scenario(self.seed, run, self.palette);
        if Risk::of(&scenario, &subject) > self.highest_risk {
            scenario = scenario.without_steps(|step| matches!(step, Step::Signal { .. }));
        }
        Planned::new(index, TrialSource::Generated(run), subject, scenario)
    }
}

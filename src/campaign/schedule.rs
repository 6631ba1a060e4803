//! Lists the trials that a campaign plans. The list depends on the seed and never on `--jobs`.

use super::risk::Risk;
use super::runner::Subject;
use super::{Server, Share, Work};
use crate::generate::{self, Palette};
use crate::model::{Case, RequestKind, Scenario, SkippedCase, Step, TrialId, TrialSource};
use std::collections::BTreeSet;
use std::rc::Rc;

#[derive(Clone)]
pub struct Planned {
    /// Its place in the list.
    pub index: usize,
    pub id: TrialId,
    pub subject: Rc<Subject>,
    pub scenario: Scenario,
    /// The real hosts that it copies.
    pub hosts: Vec<String>,
}

impl Planned {
    pub fn new(index: usize, source: TrialSource, subject: Rc<Subject>, scenario: Scenario) -> Self {
        let has_eras = subject.catalog.dialect.facts().second_era.is_some();
        let id = TrialId { source, revision: has_eras.then(|| subject.revision().into()), repeat: None };
        Self { index, id, subject, scenario, hosts: Vec::new() }
    }

    pub fn risk(&self) -> Risk {
        Risk::of(&self.scenario, &self.subject)
    }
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
    pub palette: Palette,
    pub skipped: Vec<SkippedCase>,
}

impl Schedule {
    pub fn new(work: &Work, server: &Server, mut subjects: Vec<Rc<Subject>>, seed: u64) -> Self {
        for subject in &mut subjects {
            let slow = Rc::make_mut(subject).catalog.requests.entry(RequestKind::Slow).or_default();
            slow.retain(|call| !server.case_calls.contains(call));
        }
        let catalog = &subjects[0].catalog;
        let palette =
            Palette { protocol: catalog.dialect.protocol, slow: !catalog.calls(RequestKind::Slow).is_empty() };
        let (cases, runs) = match work {
            Work::Check { cases, runs } => (cases.as_slice(), Some(*runs)),
            Work::Fuzz { runs, .. } => (&[][..], *runs),
            Work::Replay { case, .. } => (std::slice::from_ref(&**case), Some(0)),
        };
        let (fixed, left_out, skipped) = Default::default();
        let mut schedule = Self { subjects, fixed, left_out, seed, share: server.share, runs, palette, skipped };
        let without_calls = match server.calls.len() > server.case_calls.len() {
            true => "needs a call that the server answers".into(),
            false => format!("needs {}", palette.protocol.facts().call_flag()),
        };
        for case in cases.iter().filter(|case| case.applies_to(palette.protocol)) {
            schedule.add(case, &without_calls);
        }
        schedule
    }

    fn add(&mut self, case: &Case, without_calls: &str) {
        // A server that is told nothing cannot know which era is meant.
        let one_era = case.one_era || case.host.is_some() || !case.scenario.steps.iter().any(Step::writes);
        let eras = if one_era { 1 } else { self.subjects.len() };
        for mut subject in self.subjects[..eras].iter().cloned() {
            if !case.calls.is_empty() {
                Rc::make_mut(&mut subject).catalog.requests.insert(RequestKind::Slow, case.calls.clone());
            }
            if case.scenario.sends(RequestKind::Slow) && subject.catalog.calls(RequestKind::Slow).is_empty() {
                self.left_out.insert(self.fixed.len());
                let skipped = SkippedCase { id: case.name.clone(), reason: without_calls.into() };
                self.skipped.extend(Some(skipped).filter(|skipped| self.skipped.last() != Some(skipped)));
            }
            let source = TrialSource::Case(case.name.clone());
            let planned = Planned::new(self.fixed.len(), source, subject, case.scenario.clone());
            self.fixed.push(Planned { hosts: case.hosts().cloned().collect(), ..planned });
        }
    }

    /// Skips those of this shard's fixed trials that fit.
    pub fn skip(&mut self, reason: &str, fits: impl Fn(&Planned) -> bool) {
        for planned in self.cases().filter(fits).collect::<Vec<_>>() {
            self.left_out.insert(planned.index);
            self.skipped.push(SkippedCase { id: planned.id.to_string(), reason: reason.into() });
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

    /// Those that may sit out a timeout come first, so that the others run meanwhile.
    pub fn trials(&self) -> impl Iterator<Item = Planned> {
        let may_wait_long = |step: &Step| matches!(step, Step::Escalate { .. } | Step::KillParent {});
        let mut fixed: Vec<Planned> = self.cases().collect();
        fixed.sort_by_key(|planned| !planned.scenario.steps.iter().any(may_wait_long));
        let generated = self.places().skip_while(|index| *index < self.fixed.len());
        fixed.into_iter().chain(generated.map(|index| self.generated(index)))
    }

    fn generated(&self, index: usize) -> Planned {
        let run = index - self.fixed.len();
        let scenario = generate::scenario(self.seed, run as u64, self.palette);
        Planned::new(
            index,
            TrialSource::Generated(run as u64),
            self.subjects[run % self.subjects.len()].clone(),
            scenario,
        )
    }
}

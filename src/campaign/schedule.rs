//! Lists the trials that a campaign plans. The list depends on the seed and never on `--jobs`.

use super::runner::Subject;
use super::{Server, Share, Work};
use crate::generate::{self, Palette};
use crate::model::{Case, RequestKind, Scenario, SkippedCase, Step, TrialId, TrialSource};
use crate::rules;
use std::rc::Rc;

#[derive(Clone)]
pub struct Planned {
    /// Its place in the list.
    pub index: usize,
    pub id: TrialId,
    pub subject: Rc<Subject>,
    pub scenario: Scenario,
    /// The real host that it copies.
    pub host: Option<String>,
}

impl Planned {
    pub fn kills_outright(&self) -> bool {
        self.host.is_some() && rules::kills_outright(&self.scenario)
    }

    pub fn spared(self) -> SkippedCase {
        SkippedCase { id: self.id.to_string(), reason: "would kill a server that holds a lock".into() }
    }
}

pub struct Schedule {
    subjects: Vec<Rc<Subject>>,
    fixed: Vec<Planned>,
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
        let mut schedule =
            Self { subjects, fixed: Vec::new(), seed, share: server.share, runs, palette, skipped: Vec::new() };
        cases.iter().filter(|case| case.applies_to(palette.protocol)).for_each(|case| schedule.add(case));
        schedule
    }

    fn add(&mut self, case: &Case) {
        if case.scenario.sends(RequestKind::Slow) && !self.palette.slow && case.calls.is_empty() {
            let flag = self.palette.protocol.facts().call_flag();
            return self.skipped.push(SkippedCase { id: case.name.clone(), reason: format!("needs {flag}") });
        }
        // A server that is told nothing cannot know which era is meant.
        let one_era = case.one_era || case.host.is_some() || !case.scenario.steps.iter().any(Step::writes);
        let eras = if one_era { 1 } else { self.subjects.len() };
        for mut subject in self.subjects[..eras].iter().cloned() {
            if !case.calls.is_empty() {
                Rc::make_mut(&mut subject).catalog.requests.insert(RequestKind::Slow, case.calls.clone());
            }
            let (index, id) = (self.fixed.len(), trial_id(TrialSource::Case(case.name.clone()), &subject));
            self.fixed.push(Planned { index, id, subject, scenario: case.scenario.clone(), host: case.host.clone() });
        }
    }

    /// SIGKILL can leave a lock file that would keep every later trial from starting.
    pub fn spare_the_lock(&mut self) {
        self.skipped.extend(self.fixed.extract_if(.., |planned| planned.kills_outright()).map(Planned::spared));
        self.fixed.iter_mut().enumerate().for_each(|(index, planned)| planned.index = index);
    }

    /// Whether there is nothing to run in any shard.
    pub fn is_empty(&self) -> bool {
        self.fixed.is_empty() && self.runs == Some(0)
    }

    fn places(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let end = self.runs.map_or(usize::MAX, |runs| self.fixed.len().saturating_add(runs as usize));
        (self.share.first..end).step_by(self.share.step)
    }

    /// How many trials fall to this shard.
    pub fn len(&self) -> Option<usize> {
        self.runs.map(|_| self.places().len())
    }

    /// The fixed ones among [`Self::trials`].
    pub fn cases(&self) -> impl Iterator<Item = Planned> {
        self.places().map_while(|index| self.fixed.get(index).cloned())
    }

    /// Those that may sit out a timeout come first, so that the others run meanwhile.
    pub fn trials(&self) -> impl Iterator<Item = Planned> {
        let may_wait_long = |step: &Step| matches!(step, Step::Escalate { .. } | Step::KillParent {});
        let mut fixed: Vec<Planned> = self.cases().collect();
        fixed.sort_by_key(|planned| !planned.scenario.steps.iter().any(may_wait_long));
        let generated = self.places().skip(fixed.len()).map(|index| self.generated(index));
        fixed.into_iter().chain(generated)
    }

    fn generated(&self, index: usize) -> Planned {
        let run = index - self.fixed.len();
        let subject = self.subjects[run % self.subjects.len()].clone();
        Planned {
            index,
            id: trial_id(TrialSource::Generated(run as u64), &subject),
            subject,
            scenario: generate::scenario(self.seed, run as u64, self.palette),
            host: None,
        }
    }
}

pub fn trial_id(source: TrialSource, subject: &Subject) -> TrialId {
    let has_eras = subject.catalog.dialect.facts().second_era.is_some();
    TrialId { source, revision: has_eras.then(|| subject.revision().into()), repeat: None }
}

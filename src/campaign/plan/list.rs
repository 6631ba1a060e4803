//! Numbers the trials of a run, and deals them out to shards. The list depends on the seed, and never on `--jobs`.

use super::life::{self, MOST_HELPERS};
use super::store::{self, MOST_WRITES};
use crate::campaign::profile::Profile;
use crate::campaign::request::{Server, Setup, Share, Work};
use crate::campaign::subject::Subject;
use crate::campaign::trial::{Reason, Trial};
use crate::generate::{self, Palette};
use crate::model::{Case, Mode, Platform, RequestKind, SkippedCase, Step, TrialId, TrialSource};
use std::collections::BTreeSet;
use std::rc::Rc;

/// The cases come first, once for each dialect, and then the generated runs.
pub struct List {
    subjects: Vec<Rc<Subject>>,
    /// With those that are skipped, so that every shard deals the same list, whatever it skips.
    fixed: Vec<Trial>,
    /// The places of those that are skipped.
    left_out: BTreeSet<usize>,
    /// The places of those that ask about something which the server does not do. A report does not list them.
    vacant: BTreeSet<usize>,
    /// Whether generated runs come at the server's writes too.
    holds_writes: bool,
    seed: u64,
    share: Share,
    /// How many generated runs there are; `None` is without end.
    pub runs: Option<u64>,
    /// In a rerun, the generated runs that take the place of the first ones.
    chosen_runs: Vec<(u64, Rc<Subject>)>,
    pub palette: Palette,
    pub skipped: Vec<SkippedCase>,
}

impl List {
    pub fn new(Setup { server, settings, work, .. }: &Setup, profile: &Profile) -> Self {
        let subjects =
            Vec::from_iter(profile.controls.iter().map(|it| Rc::new(it.subject.without(&server.case_calls))));
        let (protocol, slow) = (subjects[0].catalog.dialect.protocol, subjects[0].has_calls());
        let palette = Palette { protocol, slow, restarts: server.launch().uses_scratch(), platform: Platform::CURRENT };
        let runs = match work {
            Work::Check { runs, .. } => Some(*runs),
            Work::Fuzz { runs, .. } => *runs,
            Work::Replay { .. } => Some(0),
        };
        let (fixed, left_out, vacant, chosen_runs, skipped) = Default::default();
        let (seed, share, holds_writes) = (settings.seed, server.share, work.mode() == Mode::Fuzz);
        let mut list =
            Self { subjects, fixed, left_out, vacant, holds_writes, seed, share, runs, chosen_runs, palette, skipped };
        let reason = match work.mode() {
            Mode::Replay => Reason::Replay,
            _ if server.reruns.is_empty() => Reason::Case,
            _ => Reason::FailedBefore,
        };
        for case in work.cases().iter().filter(|case| case.applies_to(protocol)) {
            list.add(case, server, reason, profile.cannot_hold.as_deref());
        }
        server.reruns.iter().for_each(|id| list.add_a_run(id));
        list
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

    fn add(&mut self, case: &Case, server: &Server, reason: Reason, cannot_hold: Option<&str>) {
        // A server that is told nothing cannot know which era is meant.
        let one_era = case.one_era || case.host.is_some() || !case.scenario.steps.iter().any(Step::writes);
        let subscribes = case.scenario.sends(RequestKind::Subscription);
        let mut subjects = self.subjects.clone();
        let reruns = || server.reruns.iter().filter(|id| id.case_name() == Some(&case.name));
        subjects.retain(|it| server.reruns.is_empty() || reruns().any(|id| Rc::ptr_eq(self.subject_of(id), it)));
        subjects.retain(|subject| !subscribes || !subject.catalog.calls(RequestKind::Subscription).is_empty());
        let without_calls = match server.calls.len() > server.case_calls.len() {
            true => "needs a call that the server answers".into(),
            false => format!("needs {}", self.palette.protocol.facts().call_flag()),
        };
        for mut subject in subjects.into_iter().take(if one_era { 1 } else { usize::MAX }) {
            if !case.calls.is_empty() {
                let own = Rc::make_mut(&mut subject);
                own.catalog.requests.insert(RequestKind::Slow, case.calls.clone());
                (own.baseline.slowest_call, own.baseline.store) = (None, None);
            }
            let scenarios = store::scenarios(case, &subject).into_iter().flat_map(|it| life::scenarios(it, &subject));
            let scenarios = Vec::from_iter(scenarios);
            let lacks_a_call = case.scenario.needs_calls() && !subject.has_calls();
            let cannot_hold = cannot_hold.filter(|_| case.scenario.held_stage().is_some());
            let unsupported = case.lacked_on(Platform::CURRENT).filter(|_| !scenarios.is_empty()).or(cannot_hold);
            let skipped = unsupported.map(|why| SkippedCase::unsupported(&case.name, why));
            let skipped = skipped
                .or((lacks_a_call && !scenarios.is_empty()).then(|| SkippedCase::new(&case.name, &without_calls)));
            // Every shard deals the same number of places, however many changes its own probe saw.
            let places = match &case.scenario {
                open if open.holds_any_write() => MOST_WRITES,
                open if open.helper.is_none() && open.needs_a_helper() => MOST_HELPERS,
                _ => 1,
            };
            for number in 0..places {
                let (place, scenario) = (self.fixed.len(), scenarios.get(number));
                self.left_out.extend((skipped.is_some() || scenario.is_none()).then_some(place));
                self.vacant.extend(scenario.is_none().then_some(place));
                let (source, scenario) = (TrialSource::Case(case.name.clone()), scenario.unwrap_or(&case.scenario));
                let mut trial = Trial::new(place, source, subject.clone(), scenario.idling_for(server.idle()), reason);
                trial.id.repeat = (places > 1).then_some(number + 1);
                self.fixed.push(Trial { hosts: case.hosts().cloned().collect(), ..trial });
            }
            self.skipped.extend(skipped.filter(|skipped| self.skipped.last() != Some(skipped)));
        }
    }

    /// Skips those of this shard's cases that fit, and says how many those were.
    pub fn skip(&mut self, reason: &str, fits: impl Fn(&Trial) -> bool) -> usize {
        let unwanted = Vec::from_iter(self.cases().filter(fits));
        for trial in &unwanted {
            self.left_out.insert(trial.index);
            self.skipped.push(SkippedCase::new(trial.id.to_string(), reason));
        }
        unwanted.len()
    }

    /// Whether there is nothing to run in any shard.
    pub fn is_empty(&self) -> bool {
        self.fixed.len() == self.left_out.len() && self.runs == Some(0)
    }

    /// The fixed trials of all shards.
    pub fn fixed_ids(&self) -> Vec<TrialId> {
        self.fixed.iter().filter(|trial| !self.vacant.contains(&trial.index)).map(|trial| trial.id.clone()).collect()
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

    /// This shard's cases that are not skipped.
    pub fn cases(&self) -> impl Iterator<Item = Trial> {
        let dealt = self.places().map_while(|index| self.fixed.get(index));
        dealt.filter(|trial| !self.left_out.contains(&trial.index)).cloned()
    }

    /// This shard's generated runs, from a place in the list on.
    pub fn generated_from(&self, first: usize) -> impl Iterator<Item = Trial> {
        let first = first.max(self.fixed.len());
        self.places().skip_while(move |index| *index < first).map(|index| self.generated(index))
    }

    fn generated(&self, index: usize) -> Trial {
        let place = index - self.fixed.len();
        let (run, subject, reason) = match self.chosen_runs.get(place) {
            Some((run, subject)) => (*run, subject, Reason::FailedBefore),
            None => (place as u64, &self.subjects[place % self.subjects.len()], Reason::Generated),
        };
        let store = subject.baseline.store.as_ref().filter(|_| self.holds_writes);
        let at_a_write = store.and_then(|store| generate::at_a_write(self.seed, run, self.palette, store));
        let scenario = at_a_write.unwrap_or_else(|| generate::scenario(self.seed, run, self.palette));
        Trial::new(index, TrialSource::Generated(run), subject.clone(), scenario, reason)
    }
}

//! Decides which trials run, in which order, and why. It is a pure function of the setup, the isolation and the profile.
//!
//! A plan is a list of rounds. The findings of one round are looked into before the next begins, so a round never
//! spoils the evidence of those before it. Which rounds there are depends on one question: what can a trial break?
//!
//! - Nothing, if each trial has its own state. The order then only serves speed, and sealed trials do not wait for it.
//! - The next trial, if they share their state. Rough endings then come last.
//! - The user's data, in a gentle run. Only a few ordinary sessions are left.
//!
//! `snapshots/` shows a plan of each kind.

mod life;
mod list;
mod store;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use super::isolation::{self, Isolation};
use super::profile::Profile;
use super::request::{Setup, Work};
use super::runner::Company;
use super::trial::{Reason, Trial};
use crate::judge::named;
use crate::model::{Fault, Force, HitRate, Pause, Scenario, Step, TrialId};
use itertools::Itertools;
use list::List;
use std::time::Duration;

/// How many cases a gentle run has, and how often it repeats a replay.
const GENTLE_TRIALS: usize = 3;
const MOST_REPEATS: usize = 200;
/// A replay is repeated until its finding would have shown with this probability.
const REPLAY_CONFIDENCE: f64 = 0.999;

pub struct Plan {
    pub list: List,
    /// Never empty.
    pub rounds: Vec<Round>,
    /// How many times a replay runs its case.
    repeats: Option<usize>,
    /// Trials that the user asked for are left out, because they could damage the real files.
    pub withholds: bool,
}

pub struct Round {
    pub purpose: Purpose,
    cases: Vec<Trial>,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Purpose {
    #[strum(to_string = "one quick case for each fault, so that findings come early")]
    Leads,
    #[strum(to_string = "the other cases, and the generated runs")]
    Rest,
    #[strum(to_string = "restarts after mild endings, alone, so that what an ending strands is charged to it")]
    MildRestarts,
    #[strum(to_string = "the other cases with mild endings")]
    Mild,
    #[strum(to_string = "restarts after rough endings, alone")]
    RoughRestarts,
    #[strum(to_string = "the other rough endings and the generated runs, last, since they can strand a lock")]
    Rough,
    #[strum(to_string = "a few ordinary sessions, one at a time")]
    Gentle,
    #[strum(to_string = "generated runs, until the time or their number is used up")]
    Search,
    #[strum(to_string = "one case, again and again")]
    Replay,
}

impl Purpose {
    pub fn company(self) -> Company {
        if matches!(self, Self::MildRestarts | Self::RoughRestarts) { Company::Alone } else { Company::Any }
    }

    /// Whether the server may be unable to start afterwards, without a restart in the round having shown it.
    pub fn may_strand(self) -> bool {
        matches!(self, Self::Mild | Self::Rough)
    }

    fn has_generated_runs(self) -> bool {
        matches!(self, Self::Rest | Self::Rough | Self::Search)
    }
}

pub fn plan(setup: &Setup, isolation: &Isolation, profile: &Profile) -> Plan {
    use Purpose::*;
    let mut list = List::new(setup, profile);
    let withholds = isolation.is_gentle() && keep_it_gentle(&mut list);
    if setup.settings.jobs == 1 {
        list.skip("runs two copies, so it needs --jobs 2", |trial| trial.scenario.starts_a_second_copy());
    }
    let (purposes, purpose_of): (&[Purpose], fn(&Trial) -> Purpose) = match setup.work {
        Work::Replay { .. } => (&[Replay], |_| Replay),
        Work::Fuzz { .. } => (&[Search], |_| Search),
        Work::Check { .. } if isolation.is_gentle() => (&[Gentle], |_| Gentle),
        Work::Check { .. } if profile.shares_state => (&[MildRestarts, Mild, RoughRestarts, Rough], on_shared_state),
        Work::Check { .. } => (&[Leads, Rest], on_its_own_state),
    };
    let cases = in_order(list.cases().collect());
    let round =
        |&purpose| Round { purpose, cases: cases.iter().filter(|it| purpose_of(it) == purpose).cloned().collect() };
    let repeats =
        repeats(setup.work).map(|wanted| if isolation.is_gentle() { wanted.min(GENTLE_TRIALS) } else { wanted });
    Plan { rounds: purposes.iter().map(round).collect(), list, repeats, withholds }
}

impl Plan {
    /// The trials of a round. Its generated runs begin at the place `from` in the list.
    pub fn trials<'a>(&'a self, round: &'a Round, from: usize) -> impl Iterator<Item = Trial> {
        let repeated = (1..=self.repeats.unwrap_or(1)).cartesian_product(&round.cases).enumerate();
        let cases = repeated.map(|(index, (repeat, trial))| match self.repeats {
            Some(_) => Trial { index, id: TrialId { repeat: Some(repeat), ..trial.id.clone() }, ..trial.clone() },
            None => trial.clone(),
        });
        cases.chain(round.purpose.has_generated_runs().then(|| self.list.generated_from(from)).into_iter().flatten())
    }

    /// How many trials this shard runs, unless only the time bounds that.
    pub fn trial_count(&self) -> Option<usize> {
        self.list.len().map(|trials| trials * self.repeats.unwrap_or(1))
    }
}

fn on_its_own_state(trial: &Trial) -> Purpose {
    if trial.reason == Reason::Lead && !may_wait_long(&trial.scenario) { Purpose::Leads } else { Purpose::Rest }
}

fn on_shared_state(Trial { scenario, .. }: &Trial) -> Purpose {
    match (is_rough(scenario), scenario.restarts()) {
        (false, true) => Purpose::MildRestarts,
        (false, false) => Purpose::Mild,
        (true, true) => Purpose::RoughRestarts,
        (true, false) => Purpose::Rough,
    }
}

/// Whether a scenario may end the server in a way for which hardly any server has a handler.
fn is_rough(scenario: &Scenario) -> bool {
    let is_handled = |fault: &Fault| matches!(fault, Fault::Sigint | Fault::Sigterm) && scenario.awaits_handshake();
    let may_kill = scenario.steps.iter().any(|step| matches!(step, Step::Escalate { signal: Force::Kill, .. }));
    let is_unhandled = |fault: &Fault| *fault == Fault::Sigkill || (fault.is_signal() && !is_handled(fault));
    // From a pid namespace of its own, the live owner of a lock looks dead.
    let is_unusual = scenario.pid_namespace.is_some() || scenario.held_stage().is_some() || scenario.needs_a_helper();
    may_kill || is_unusual || scenario.faults().iter().any(is_unhandled)
}

/// Marks the plainest case for each fault as its lead. Restarts come first, the most usual ending first. Then come the
/// trials that may wait long, so that the others run meanwhile, and then the leads.
fn in_order(mut cases: Vec<Trial>) -> Vec<Trial> {
    let by_fault = cases.iter_mut().filter_map(|trial| Some((sole_fault(&trial.scenario)?, trial)));
    let plainness =
        |it: &Trial| (may_wait_long(&it.scenario), it.scenario.restarts(), it.scenario.steps.len(), it.index);
    for lead in by_fault.into_grouping_map().min_by_key(|_, trial| plainness(trial)).into_values() {
        lead.reason = if lead.reason == Reason::Case { Reason::Lead } else { lead.reason };
    }
    let usual_endings = [Fault::Eof, Fault::ExitRequest, Fault::Sigint, Fault::Sigterm];
    cases.sort_by_cached_key(|Trial { scenario, reason, .. }| {
        let faults = scenario.faults();
        let usualness = usual_endings.iter().position(|ending| faults.iter().eq([ending])).unwrap_or(usize::MAX);
        let ending = scenario.restarts().then_some((usualness, faults.contains(&Fault::Sigkill)));
        (ending.is_none(), ending, !may_wait_long(scenario), *reason != Reason::Lead)
    });
    cases
}

/// Whether it may sit out a timeout or a long silence.
fn may_wait_long(scenario: &Scenario) -> bool {
    scenario.steps.iter().any(|step| match step {
        Step::Wait { pause: Pause::Fixed(length) } => *length > Duration::from_secs(1),
        _ => matches!(
            step,
            Step::Escalate { .. } | Step::KillParent {} | Step::SecondCopy {} | Step::Rest {} | Step::SkipADay {}
        ),
    })
}

/// The one fault that a scenario is about, if it plainly applies one to a server that has started.
fn sole_fault(scenario: &Scenario) -> Option<Fault> {
    let escalates = scenario.steps.iter().any(|step| matches!(step, Step::Escalate { .. } | Step::KillParent {}));
    let fault = named(&scenario.faults()).at_most_one().ok()?.unwrap_or(Fault::Eof);
    (scenario.awaits_handshake() && !escalates && scenario.held_stage().is_none() && !scenario.needs_a_private_copy())
        .then_some(fault)
}

/// Leaves only a few ordinary sessions in the list, and says whether it held anything else.
fn keep_it_gentle(list: &mut List) -> bool {
    // A server that exits at EOF with a call in flight may be in the middle of a write.
    let awaits_its_calls = |scenario: &Scenario| {
        let steps = &scenario.steps;
        steps.iter().positions(Step::calls).all(|place| steps[place..].starts_with(&Step::WORK))
    };
    let mut ordinary = Vec::from_iter(list.cases());
    ordinary.retain(|trial| isolation::is_ordinary(&trial.scenario) && awaits_its_calls(&trial.scenario));
    // Each start of a server that stays after EOF takes half a minute, and one shows it.
    let stays = ordinary.iter().any(|trial| trial.subject.baseline.exit.is_none());
    ordinary.sort_by_key(|it| (it.scenario.restarts() == stays, may_wait_long(&it.scenario), it.scenario.steps.len()));
    ordinary.truncate(if stays { 1 } else { GENTLE_TRIALS });
    let is_left_out = |trial: &Trial| ordinary.iter().all(|kept| kept.index != trial.index);
    let left_out = list.skip("needs a private copy, {scratch} or --in-place", is_left_out);
    list.runs.replace(0) != Some(0) || left_out > 0
}

/// How often to run the case of a replay: as often as asked, or else as often as its hit rate needs.
fn repeats(work: &Work) -> Option<usize> {
    let Work::Replay { case, repeat, .. } = work else { return None };
    let rate = case.replay.as_ref().map_or(HitRate { hits: 1, tries: 1 }, |recorded| recorded.rate);
    Some(repeat.unwrap_or(rate.tries_for(REPLAY_CONFIDENCE).min(MOST_REPEATS)))
}

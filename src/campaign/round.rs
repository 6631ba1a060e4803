//! Runs the trials of one round, and enters those that count.
//!
//! Running and entering are separate, so that a round can run ahead while the findings of the one before it are looked
//! into. Its results are entered afterwards.

use super::cause::TriageState;
use super::executor::Start;
use super::known_hangs::KnownHangs;
use super::plan::{self, Plan, Purpose};
use super::request::Work;
use super::reuse::{Answer, Histories};
use super::runner::{Company, Runner};
use super::start_check::{Attempt, StartCheck};
use super::state::Campaign;
use super::subject::Run;
use super::trial::Trial;
use super::unjudged;
use crate::model::{Abandoned, EventKind, History, SkippedCase, Unjudged};
use crate::rules::RESTARTS;
use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use std::cell::Cell;
use std::future::{pending, ready};
use std::rc::Rc;
use std::time::Instant;
use tokio::sync::Mutex;

/// Each trial that cannot be judged costs a long timeout, twice.
const MOST_UNJUDGED_IN_A_ROW: usize = 3;
/// After a failure, a search goes on for this part of its time, since more sightings give a simpler example to shrink.
const SEARCH_AFTER_A_FAILURE: u32 = 10;
/// How many late exits of a round are tried again alone. On a busy machine every exit is late.
const MOST_LATE_EXITS: usize = 6;

/// What became of a planned trial.
enum Outcome {
    Ran(Box<Attempt>),
    Answered(Box<(Trial, Answer)>),
    Skipped(SkippedCase),
}

/// What the trials of a round have in common.
struct Shared<'a> {
    runner: &'a Runner<'a>,
    purpose: Purpose,
    shares_state: bool,
    starts: StartCheck,
    histories: Rc<Histories>,
    hangs: Rc<KnownHangs>,
    late_exits: Cell<usize>,
    /// The time after which no more trials start.
    until: Cell<Option<Instant>>,
    /// Held while a trial waits for its permit. With only one in that line, a rerun does not wait for the whole round.
    line: Mutex<()>,
}

pub struct Round<'a> {
    shared: Rc<Shared<'a>>,
    /// No trial makes progress unless this is polled.
    running: LocalBoxStream<'a, Outcome>,
    /// What has ended while the round ran ahead.
    ended: Vec<Outcome>,
}

impl<'a> Round<'a> {
    /// Its generated runs begin at the place `from` in the list.
    pub fn new(
        campaign: &Campaign,
        runner: &'a Runner<'a>,
        plan: &'a Plan,
        round: &'a plan::Round,
        from: usize,
    ) -> Self {
        let shared = Rc::new(Shared {
            runner,
            purpose: round.purpose,
            shares_state: campaign.profile.shares_state,
            starts: StartCheck::default(),
            histories: campaign.histories.clone(),
            hangs: campaign.hangs.clone(),
            late_exits: Cell::new(0),
            until: Cell::new(campaign.deadline),
            line: Mutex::default(),
        });
        let (gate, each) = (shared.clone(), shared.clone());
        let trials = stream::iter(plan.trials(round, from).take_while(move |trial| gate.may_start(trial)));
        let attempts = trials.map(move |trial| each.clone().attempt(trial)).buffer_unordered(shared.width());
        Self { shared, running: attempts.filter_map(ready).fuse().boxed_local(), ended: Vec::new() }
    }

    /// Runs its trials for as long as `work` takes. The starts that `work` makes go first.
    pub async fn run_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let run_ahead = async {
            while let Some(outcome) = self.running.next().await {
                self.ended.push(outcome);
            }
            pending().await
        };
        tokio::select! {
            biased;
            result = work => result,
            never = run_ahead => never,
        }
    }

    /// Runs the rest, and enters all. Says whether the run can go on.
    pub async fn finish(self, campaign: &mut Campaign<'_>) -> Result<bool, Unjudged> {
        let (shared, mut attempts) = (self.shared, stream::iter(self.ended).chain(self.running));
        let runner = shared.runner;
        let enter = |campaign: &mut Campaign, Attempt { trial, run, .. }: Attempt| {
            let mut doubted = run.judgement.violations.iter().filter(|it| it.needs_confirming);
            let is_alone =
                shared.width() == 1 || (runner.is_sealed() && doubted.all(|it| runner.is_sealed_for(it.rule)));
            campaign.enter(&trial, run, is_alone)
        };
        let mut unjudged_in_a_row = 0;
        while let Some(outcome) = attempts.next().await {
            let attempt = match outcome {
                Outcome::Ran(attempt) => *attempt,
                Outcome::Answered(answered) => {
                    campaign.enter_answered(&answered.0, answered.1);
                    continue;
                }
                Outcome::Skipped(case) => {
                    campaign.skipped.push(case);
                    continue;
                }
            };
            let Attempt { run, .. } = &attempt;
            if let Some(why @ Abandoned::CannotVerify(_)) = run.history.abandoned() {
                return Err(unjudged::because(why.to_string()));
            }
            unjudged_in_a_row = if run.history.abandoned().is_some() { unjudged_in_a_row + 1 } else { 0 };
            let is_answer = unjudged_in_a_row > 0 || run.judgement.violations.iter().any(|it| campaign.would_count(it));
            shared.starts.admit(attempt).into_iter().for_each(|it| enter(campaign, it));
            match campaign.setup.work {
                _ if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW => break,
                Work::Fuzz { time: Some(time), .. } if is_answer && campaign.has_a_new_failure() => {
                    let soon = Instant::now() + *time / SEARCH_AFTER_A_FAILURE;
                    shared.until.set(shared.until.get().map(|until| until.min(soon)));
                }
                // One sighting answers a replay, unless the user has set the number of tries and so wants a rate.
                Work::Replay { repeat: None, .. } if is_answer => break,
                _ => {}
            }
        }
        drop(attempts);
        match shared.starts.finish(runner, shared.purpose.may_strand()).await {
            Ok(held_back) => held_back.into_iter().for_each(|it| enter(campaign, it)),
            Err(failed) => return Err(stop_for_good(campaign, &failed)),
        }
        if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW {
            let note = format!("The run stopped after {unjudged_in_a_row} trials in a row that could not be judged.");
            campaign.notes.push(note);
        }
        Ok(unjudged_in_a_row < MOST_UNJUDGED_IN_A_ROW)
    }
}

impl Shared<'_> {
    fn width(&self) -> usize {
        if self.purpose.company() == Company::Alone { 1 } else { self.runner.width() }
    }

    fn may_start(&self, trial: &Trial) -> bool {
        let is_in_time = self.until.get().is_none_or(|until| Instant::now() < until);
        !self.starts.has_failed() && (is_in_time || trial.index == self.runner.setup.server.share.first)
    }

    /// `None` if the round ended while the trial waited for its permit. One that has started is always finished.
    async fn attempt(self: Rc<Self>, trial: Trial) -> Option<Outcome> {
        let Self { runner, starts, .. } = &*self;
        let slot = match self.histories.answer(&trial).await {
            Ok(answer) => {
                tracing::info!("not started, because {} did the same: {trial}", answer.by);
                return Some(Outcome::Answered(Box::new((trial, answer))));
            }
            Err(slot) => slot,
        };
        let (began, mut run) = self.run(&trial).await?;
        let (subject, scenario) = (&trial.subject, &trial.scenario);
        if let Some(reason) = why_it_cannot_be_staged(&trial, &run.history) {
            let skipped = SkippedCase::new(trial.id.to_string(), reason);
            return Some(Outcome::Skipped(SkippedCase { unsupported: true, ..skipped }));
        }
        let broke_the_next = self.shares_state && run.history.restart.as_ref().is_some_and(|next| !next.served());
        if broke_the_next || (scenario.awaits_handshake() && !run.history.spoke()) {
            starts.probe(runner, subject).await;
        }
        if run.history.abandoned().is_some() && !starts.has_failed() {
            let (alone, why) = (runner.permit(Company::Alone).await, format!("{trial} again, alone, to be judged"));
            run = runner.run(alone, subject, scenario, Start::Cold, &why).await;
        }
        slot.fill(&run);
        Some(Outcome::Ran(Box::new(Attempt { trial, run, began, ended: starts.tick() })))
    }

    /// Servers that poll keep each other waiting for a CPU. That wait is not charged, while their own timers run on.
    fn may_have_been_excused_by_others(&self, trial: &Trial, history: &History) -> bool {
        let exit = history.events.iter().position(|event| matches!(event.kind, EventKind::Exited { .. }));
        let took = exit.and_then(|exit| {
            let fault = history.events[..exit].iter().rfind(|event| event.kind.fault().is_some())?;
            Some(history.events[exit].at.saturating_sub(fault.at))
        });
        let is_doubtful = trial.subject.baseline.never_rests
            && self.width() > 1
            && history.overdue().is_none()
            && took.is_some_and(|took| took > self.runner.setup.settings.grace);
        is_doubtful && self.late_exits.replace(self.late_exits.get() + 1) < MOST_LATE_EXITS
    }

    /// Also returns the tick at which the trial began.
    async fn run(&self, trial: &Trial) -> Option<(usize, Run)> {
        let (runner, company) = (self.runner, self.purpose.company());
        let start = runner.executor.start_for(trial.start(), &trial.scenario, !trial.hosts.is_empty()).await;
        let permit = {
            let _first_in_line = self.line.lock().await;
            Some(runner.permit(company).await).filter(|_| self.may_start(trial))?
        };
        let (began, impatient) = (self.starts.tick(), self.hangs.impatient_subject(trial));
        let mut run =
            runner.run(permit, impatient.as_ref().unwrap_or(&trial.subject), &trial.scenario, start, trial).await;
        match impatient {
            None => {}
            Some(_) if self.hangs.explain(trial, &run) => run.history.was_cut_short = run.history.overdue().is_some(),
            Some(_) => {
                let why = format!("{trial} again, with the whole grace");
                run = runner.run(runner.permit(company).await, &trial.subject, &trial.scenario, start, &why).await;
            }
        }
        if self.may_have_been_excused_by_others(trial, &run.history) {
            let why = format!("{trial} again, alone, because its exit was late on the wall clock");
            run = runner.run(runner.permit(Company::Alone).await, &trial.subject, &trial.scenario, start, &why).await;
        }
        if !run.history.was_cut_short {
            self.hangs.learn(trial, &run);
        }
        Some((began, run))
    }
}

/// A server may need what a pid namespace hides, such as a daemon outside. That is no defect.
fn why_it_cannot_be_staged(trial: &Trial, history: &History) -> Option<String> {
    let got_to_a_fault = history.events.iter().any(|event| event.kind.fault().is_some()) && history.served();
    match history.abandoned() {
        Some(Abandoned::Unsupported(why)) => Some(why.clone()),
        Some(why) if !why.is_the_servers_doing() => None,
        _ if trial.scenario.pid_namespace.is_some() && (!got_to_a_fault || history.left_early()) => {
            Some("needs a server that works in a pid namespace".into())
        }
        _ => None,
    }
}

/// Why the run stops when the server no longer starts.
fn stop_for_good(campaign: &mut Campaign, failed: &History) -> Unjudged {
    let stopped = "the server no longer starts, so the run stopped";
    if !campaign.profile.shares_state {
        let message = format!("{stopped}. Each trial has its own files, so the cause lies elsewhere, as with a port");
        return unjudged::with_output(message, failed);
    }
    // Several more starts have failed since this restart did, cold ones too, and no rerun can get further.
    let mut causes = campaign.ledger.causes.iter_mut();
    let cause = match causes.rfind(|it| it.violation().rule == RESTARTS && it.state == TriageState::New) {
        Some(culprit) => {
            (culprit.state, culprit.sightings.cold) = (TriageState::Confirmed, true);
            format!("The trial {} left", culprit.example.trial)
        }
        None => "An earlier trial may have left".into(),
    };
    let message = format!(
        "{stopped}. {cause} a lock or a broken file behind, and you have to clear it before anything can use the server \
         again; its stderr usually names it. Next time, add --env 'HOME={{scratch}}' or the like, which keeps your own \
         state untouched"
    );
    unjudged::with_output(message, failed)
}

//! Runs the trials of one round, and enters those that count.

use super::cause::TriageState;
use super::executor::Start;
use super::plan::Purpose;
use super::request::Work;
use super::reuse::{Answer, Histories};
use super::runner::{Company, Runner};
use super::start_check::{Attempt, StartCheck};
use super::state::Campaign;
use super::trial::Trial;
use super::unjudged;
use crate::model::{Abandoned, History, SkippedCase, Unjudged};
use crate::rules::RESTARTS;
use futures_util::{StreamExt, stream};
use std::cell::Cell;
use std::time::Instant;

/// Each trial that cannot be judged costs a long timeout, twice.
const MOST_UNJUDGED_IN_A_ROW: usize = 3;
/// After a failure, a search goes on for this part of its time, since more sightings give a simpler example to shrink.
const SEARCH_AFTER_A_FAILURE: u32 = 10;

/// What became of a planned trial.
enum Outcome {
    Ran(Box<Attempt>),
    Answered(Box<(Trial, Answer)>),
    Skipped(SkippedCase),
}

/// What the trials of a round have in common.
struct Shared<'a> {
    runner: &'a Runner<'a>,
    company: Company,
    shares_state: bool,
    starts: StartCheck,
    histories: &'a Histories,
    /// The time after which no more trials start.
    until: Cell<Option<Instant>>,
}

/// Says whether the run can go on.
pub async fn run(
    campaign: &mut Campaign<'_>,
    runner: &Runner<'_>,
    purpose: Purpose,
    trials: impl Iterator<Item = Trial>,
) -> Result<bool, Unjudged> {
    let (histories, shares_state) = (&campaign.histories.clone(), campaign.profile.shares_state);
    let (company, starts, until) = (purpose.company(), StartCheck::default(), Cell::new(campaign.deadline));
    let shared = Shared { runner, company, shares_state, starts, histories, until };
    let is_alone = company == Company::Alone || runner.width() == 1;
    let attempts = stream::iter(trials.take_while(|trial| shared.may_start(trial)).map(|trial| shared.attempt(trial)));
    let width = if is_alone { 1 } else { runner.width() };
    let mut attempts = attempts.buffer_unordered(width).filter_map(std::future::ready);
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
        shared.starts.admit(attempt).into_iter().for_each(|it| campaign.enter(&it.trial, it.run, is_alone));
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
    match shared.starts.finish(runner, purpose.may_strand()).await {
        Ok(held_back) => held_back.into_iter().for_each(|it| campaign.enter(&it.trial, it.run, is_alone)),
        Err(failed) => return Err(stop_for_good(campaign, &failed)),
    }
    if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW {
        let note = format!("The run stopped after {unjudged_in_a_row} trials in a row that could not be judged.");
        campaign.notes.push(note);
    }
    Ok(unjudged_in_a_row < MOST_UNJUDGED_IN_A_ROW)
}

impl Shared<'_> {
    fn may_start(&self, trial: &Trial) -> bool {
        let is_in_time = self.until.get().is_none_or(|until| Instant::now() < until);
        !self.starts.has_failed() && (is_in_time || trial.index == self.runner.setup.server.share.first)
    }

    /// `None` if the round ended while the trial waited for its permit. One that has started is always finished.
    async fn attempt(&self, trial: Trial) -> Option<Outcome> {
        let Self { runner, starts, .. } = self;
        let slot = match self.histories.answer(&trial).await {
            Ok(answer) => {
                tracing::info!("not started, because {} did the same: {trial}", answer.by);
                return Some(Outcome::Answered(Box::new((trial, answer))));
            }
            Err(slot) => slot,
        };
        let permit = Some(runner.permit(self.company).await).filter(|_| self.may_start(&trial))?;
        let (began, subject, scenario) = (starts.tick(), &trial.subject, &trial.scenario);
        let mut run = runner.run(permit, subject, scenario, trial.start(), &trial).await;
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

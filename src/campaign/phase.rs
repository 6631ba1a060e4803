//! Runs one group of planned trials, and enters those that count.

use super::reuse::{Answer, Histories};
use super::risk::Risk;
use super::run::Campaign;
use super::runner::{Isolation, Runner};
use super::schedule::{Planned, Schedule};
use super::start_check::{Attempt, StartCheck};
use super::{stranded, triage, unjudged};
use crate::model::{
    Abandoned, Case, Fault, Force, History, HitRate, Pause, SkippedCase, Step, TrialId, Unjudged, When,
};
use futures_util::{StreamExt, stream};
use std::cell::Cell;
use std::time::{Duration, Instant};

/// Each trial that cannot be judged costs a long timeout, twice.
const MOST_UNJUDGED_IN_A_ROW: usize = 3;
const MOST_REPEATS: usize = 200;
/// A search goes on for this part of its time, since more sightings give a simpler example to shrink.
const SEARCH_AFTER_A_FAILURE: u32 = 10;
/// A server that was asked nothing for this long is taken to be idle.
const AT_REST: Duration = Duration::from_secs(1);

/// Trials that run together. Their findings are triaged before the next phase can strand anything.
pub struct Phase<'a> {
    trials: Box<dyn Iterator<Item = Planned> + 'a>,
    isolation: Isolation,
    /// The server may be unable to start after these, so that is checked.
    may_strand: bool,
    /// The time after which no more trials start.
    until: Option<Instant>,
    /// For how long more trials start once there is a new failure to look into.
    after_a_failure: Option<Duration>,
    /// One sighting answers the question, as in a replay.
    ends_at_a_finding: bool,
}

impl<'a> Phase<'a> {
    fn of(trials: impl Iterator<Item = Planned> + 'a) -> Self {
        let (trials, isolation) = (Box::new(trials), Isolation::Shared);
        Self { trials, isolation, may_strand: false, until: None, after_a_failure: None, ends_at_a_finding: false }
    }

    /// Generated runs from one place on, until the time is up or a failure has waited for its share of the time.
    pub fn of_a_search(schedule: &'a Schedule, from: usize, time: Option<(Instant, Duration)>) -> Self {
        let (until, after_a_failure) = time.map(|(until, whole)| (until, whole / SEARCH_AFTER_A_FAILURE)).unzip();
        Self { until, after_a_failure, ..Self::of(schedule.generated_from(from)) }
    }

    /// Also returns the number of rounds.
    pub fn of_a_replay(schedule: &'a Schedule, case: &Case, repeat: Option<usize>) -> (Self, usize) {
        let rate = case.replay.as_ref().map_or(HitRate { hits: 1, tries: 1 }, |recorded| recorded.rate);
        let times = repeat.unwrap_or(triage::tries_for(rate, 0.999).min(MOST_REPEATS));
        let rounds = (1..=times).flat_map(|round| schedule.trials().map(move |planned| (round, planned)));
        let numbered = rounds.enumerate().map(|(index, (round, planned))| Planned {
            index,
            id: TrialId { repeat: Some(round), ..planned.id },
            ..planned
        });
        // The user who sets the number wants a rate.
        (Self { ends_at_a_finding: repeat.is_none(), ..Self::of(numbered) }, times)
    }
}

/// The phases of a check whose trials overlap and share their state, in order.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Each ending is first tried alone, so that what it strands is charged to it.
    Restarts,
    Rest,
    Killed,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Restarts, Self::Rest, Self::Killed];

    fn of(planned: &Planned, runner: &Runner) -> Self {
        let scenario = &planned.scenario;
        // Such a trial ends in the ladder's SIGTERM, which has a restart of its own.
        let is_ignored = planned.subject.baseline.exit.is_none() && scenario.faults().contains(&Fault::Eof);
        let kills_after_a_wait = scenario.steps.iter().any(|step| {
            matches!(step, Step::Escalate { after: Pause::Fixed(after), signal: Force::Kill, .. } if *after >= AT_REST)
        });
        match planned.risk() {
            Risk::Killed if restarts_after_an_idle_kill(planned) => Self::Restarts,
            Risk::Killed if kills_after_a_wait && runner.survives_a_kill.get() => Self::Rest,
            Risk::Killed => Self::Killed,
            _ if scenario.restarts() && !is_ignored => Self::Restarts,
            _ => Self::Rest,
        }
    }

    fn phase<'a>(self, runner: &'a Runner, schedule: &'a Schedule) -> Phase<'a> {
        let phase = Phase::of(schedule.trials().filter(move |planned| Self::of(planned, runner) == self));
        match self {
            Self::Restarts => Phase { isolation: Isolation::Alone, ..phase },
            Self::Rest => Phase { may_strand: true, ..phase },
            Self::Killed => Phase { isolation: Isolation::Alone, may_strand: true, ..phase },
        }
    }
}

fn restarts_after_an_idle_kill(planned: &Planned) -> bool {
    let kills = |step: &Step| step.fault() == Some(Fault::Sigkill) && step.when() == When::Idle;
    planned.id.is_fixed() && planned.scenario.restarts() && planned.scenario.steps.iter().any(kills)
}

/// The phases of a check.
pub fn of_a_check<'a>(runner: &'a Runner, schedule: &'a Schedule) -> Vec<Phase<'a>> {
    if runner.isolates_trials() {
        let is_first = |planned: &Planned| planned.leads && !planned.may_wait_long();
        [true, false].map(|first| Phase::of(schedule.trials().filter(move |it| is_first(it) == first))).into()
    } else if runner.width() == 1 {
        let of_risk = |risk| Phase::of(schedule.trials().filter(move |planned| planned.risk() == risk));
        Risk::ALL.into_iter().map(|risk| Phase { may_strand: risk > Risk::Orderly, ..of_risk(risk) }).collect()
    } else {
        Stage::ALL.map(|stage| stage.phase(runner, schedule)).into()
    }
}

/// What became of a planned trial.
enum Outcome {
    Ran(Box<Attempt>),
    Answered(Box<(Planned, Answer)>),
    Skipped(SkippedCase),
}

/// Says whether the run can go on.
pub async fn run(campaign: &mut Campaign<'_>, phase: Phase<'_>) -> Result<bool, Unjudged> {
    let (runner, starts, histories) = (campaign.runner, StartCheck::default(), campaign.histories.clone());
    let (until, is_alone) = (Cell::new(phase.until), phase.isolation == Isolation::Alone || runner.width() == 1);
    let may_start = |planned: &Planned| {
        let is_in_time = until.get().is_none_or(|until| Instant::now() < until);
        !starts.has_failed() && (is_in_time || planned.index == runner.server.share.first)
    };
    let attempts = phase.trials.take_while(may_start);
    let attempts = attempts.map(|planned| attempt(runner, &starts, &histories, planned, phase.isolation, may_start));
    let width = if is_alone { 1 } else { runner.width() };
    let mut attempts = stream::iter(attempts).buffer_unordered(width).filter_map(std::future::ready);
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
        starts.admit(attempt).into_iter().for_each(|attempt| campaign.enter(&attempt.planned, attempt.run, is_alone));
        if let Some(time) = phase.after_a_failure.filter(|_| is_answer && campaign.has_a_new_failure()) {
            until.set(until.get().map(|until| until.min(Instant::now() + time)));
        }
        if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW || (phase.ends_at_a_finding && is_answer) {
            break;
        }
    }
    drop(attempts);
    match starts.finish(runner, phase.may_strand).await {
        Ok(held_back) => {
            held_back.into_iter().for_each(|attempt| campaign.enter(&attempt.planned, attempt.run, is_alone))
        }
        Err(failed) => return Err(stranded::report(campaign, failed)),
    }
    if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW {
        let note = format!("The run stopped after {unjudged_in_a_row} trials in a row that could not be judged.");
        campaign.notes.push(note);
    }
    Ok(unjudged_in_a_row < MOST_UNJUDGED_IN_A_ROW)
}

/// `may_start` is asked again once the trial has its permit. One that has started is always finished.
async fn attempt(
    runner: &Runner<'_>,
    starts: &StartCheck,
    histories: &Histories,
    planned: Planned,
    isolation: Isolation,
    may_start: impl Fn(&Planned) -> bool,
) -> Option<Outcome> {
    let slot = match histories.answer(&planned).await {
        Ok(answer) => return Some(Outcome::Answered(Box::new((planned, answer)))),
        Err(slot) => slot,
    };
    let permit = Some(runner.permit(isolation).await).filter(|_| may_start(&planned))?;
    let (began, subject, scenario) = (starts.tick(), &planned.subject, &planned.scenario);
    let mut run = runner.run_with(permit, subject, scenario, planned.start()).await;
    if let Some(reason) = why_it_cannot_be_staged(&planned, &run.history) {
        return Some(Outcome::Skipped(SkippedCase {
            unsupported: true,
            ..SkippedCase::new(planned.id.to_string(), reason)
        }));
    }
    let broke_the_next = run.history.restart.as_ref().is_some_and(|next| !next.served()) && !runner.isolates_trials();
    if broke_the_next || (scenario.awaits_handshake() && !run.history.spoke()) {
        starts.probe(runner, subject).await;
    }
    // A trial that could not be judged gets one more try, alone.
    if run.history.abandoned().is_some() && !starts.has_failed() {
        run = runner.run(subject, scenario, Isolation::Alone).await;
    }
    if restarts_after_an_idle_kill(&planned) && run.history.restart.as_ref().is_some_and(|next| next.served()) {
        runner.survives_a_kill.set(true);
    }
    slot.fill(&run);
    Some(Outcome::Ran(Box::new(Attempt { planned, run, began, ended: starts.tick() })))
}

/// A server may need what a pid namespace hides, such as a daemon outside. That is no defect.
fn why_it_cannot_be_staged(planned: &Planned, history: &History) -> Option<String> {
    let got_to_a_fault = history.events.iter().any(|event| event.kind.fault().is_some()) && history.served();
    match history.abandoned() {
        Some(Abandoned::Unsupported(why)) => Some(why.clone()),
        Some(why) if !why.is_the_servers_doing() => None,
        _ if planned.scenario.pid_namespace.is_some() && (!got_to_a_fault || history.left_early()) => {
            Some("needs a server that works in a pid namespace".into())
        }
        _ => None,
    }
}

//! Runs one group of planned trials, and enters those that count.

use super::risk::Risk;
use super::run::Campaign;
use super::runner::{Isolation, Runner};
use super::schedule::{Planned, Schedule};
use super::start_check::{Attempt, StartCheck};
use super::{Work, stranded, triage, unjudged};
use crate::model::{Abandoned, HitRate, TrialId, Unjudged};
use futures_util::{StreamExt, stream};
use std::time::Instant;

/// Each trial that cannot be judged costs a long timeout, twice.
const MOST_UNJUDGED_IN_A_ROW: usize = 3;
const MOST_REPEATS: usize = 200;

/// Trials that run together. Their findings are triaged before the next phase can strand anything.
pub struct Phase<'a> {
    trials: Box<dyn Iterator<Item = Planned> + 'a>,
    isolation: Isolation,
    /// The server may be unable to start after these, so that is checked.
    may_strand: bool,
    /// The time after which no more trials start.
    until: Option<Instant>,
    /// One sighting answers the question, as in a replay.
    ends_at_a_finding: bool,
}

impl<'a> Phase<'a> {
    fn of(trials: impl Iterator<Item = Planned> + 'a) -> Self {
        let trials = Box::new(trials);
        Self { trials, isolation: Isolation::Shared, may_strand: false, until: None, ends_at_a_finding: false }
    }
}

/// The phases of a check whose trials overlap and share their state, in order.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Quick trials that end as the control run did.
    Orderly,
    /// Each harsher ending is first tried alone, so that what it strands is charged to it.
    Restarts,
    Rest,
    Killed,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Orderly, Self::Restarts, Self::Rest, Self::Killed];

    fn of(planned: &Planned) -> Self {
        match planned.risk() {
            Risk::Killed => Self::Killed,
            _ if planned.scenario.restarts() => Self::Restarts,
            Risk::Orderly if !planned.may_wait_long() => Self::Orderly,
            _ => Self::Rest,
        }
    }

    fn phase(self, schedule: &Schedule) -> Phase<'_> {
        let phase = Phase::of(schedule.trials().filter(move |planned| Self::of(planned) == self));
        match self {
            Self::Orderly => phase,
            Self::Restarts => Phase { isolation: Isolation::Alone, ..phase },
            Self::Rest => Phase { may_strand: true, ..phase },
            Self::Killed => Phase { isolation: Isolation::Alone, may_strand: true, ..phase },
        }
    }
}

/// The phases of the work, and how many trials they have where that is known.
pub fn phases<'a>(runner: &Runner, work: &Work, schedule: &'a Schedule) -> (Vec<Phase<'a>>, Option<usize>) {
    let phases = match work {
        Work::Replay { case, repeat, .. } => {
            let rate = case.replay.as_ref().map_or(HitRate { hits: 1, tries: 1 }, |recorded| recorded.rate);
            let times = repeat.unwrap_or(triage::tries_for(rate, 0.999).min(MOST_REPEATS));
            let rounds = (1..=times).flat_map(|round| schedule.trials().map(move |planned| (round, planned)));
            let numbered = rounds.enumerate().map(|(index, (round, planned))| Planned {
                index,
                id: TrialId { repeat: Some(round), ..planned.id },
                ..planned
            });
            // The user who sets the number wants a rate.
            let phase = Phase { ends_at_a_finding: repeat.is_none(), ..Phase::of(numbered) };
            return (vec![phase], schedule.len().map(|eras| eras * times));
        }
        Work::Fuzz { time, .. } => {
            vec![Phase {
                until: time.and_then(|time| Instant::now().checked_add(time)),
                ..Phase::of(schedule.trials())
            }]
        }
        Work::Check { .. } if runner.isolates_trials() => vec![Phase::of(schedule.trials())],
        Work::Check { .. } if runner.width() == 1 => {
            let of_risk = |risk| Phase::of(schedule.trials().filter(move |planned| planned.risk() == risk));
            Risk::ALL.into_iter().map(|risk| Phase { may_strand: risk > Risk::Orderly, ..of_risk(risk) }).collect()
        }
        Work::Check { .. } => Stage::ALL.map(|stage| stage.phase(schedule)).into(),
    };
    (phases, schedule.len())
}

/// Says whether the run can go on.
pub async fn run(campaign: &mut Campaign<'_>, phase: Phase<'_>) -> Result<bool, Unjudged> {
    let (runner, starts) = (campaign.runner, StartCheck::default());
    let may_start = |planned: &Planned| {
        let is_in_time = phase.until.is_none_or(|until| Instant::now() < until);
        !starts.has_failed() && (is_in_time || planned.index == runner.server.share.first)
    };
    let attempts = phase.trials.take_while(may_start);
    let attempts = attempts.map(|planned| attempt(runner, &starts, planned, phase.isolation, may_start));
    let width = if phase.isolation == Isolation::Alone { 1 } else { runner.width() };
    let mut attempts = stream::iter(attempts).buffer_unordered(width).filter_map(std::future::ready);
    let mut unjudged_in_a_row = 0;
    while let Some(attempt) = attempts.next().await {
        let Attempt { run, .. } = &attempt;
        if let Some(why @ Abandoned::CannotVerify(_)) = run.history.abandoned() {
            return Err(unjudged::because(why.to_string()));
        }
        unjudged_in_a_row = if run.history.abandoned().is_some() { unjudged_in_a_row + 1 } else { 0 };
        let is_answer = unjudged_in_a_row > 0 || run.judgement.violations.iter().any(|it| campaign.would_count(it));
        starts.admit(attempt).into_iter().for_each(|attempt| campaign.enter(&attempt.planned, attempt.run));
        if unjudged_in_a_row == MOST_UNJUDGED_IN_A_ROW || (phase.ends_at_a_finding && is_answer) {
            break;
        }
    }
    drop(attempts);
    match starts.finish(runner, phase.may_strand).await {
        Ok(held_back) => held_back.into_iter().for_each(|attempt| campaign.enter(&attempt.planned, attempt.run)),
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
    planned: Planned,
    isolation: Isolation,
    may_start: impl Fn(&Planned) -> bool,
) -> Option<Attempt> {
    let permit = Some(runner.permit(isolation).await).filter(|_| may_start(&planned))?;
    let (began, subject, scenario) = (starts.tick(), &planned.subject, &planned.scenario);
    let mut run = runner.run_with(permit, subject, scenario).await;
    let broke_the_next = run.history.restart.as_ref().is_some_and(|next| !next.served()) && !runner.isolates_trials();
    if broke_the_next || (scenario.awaits_handshake() && !run.history.spoke()) {
        starts.probe(runner, subject).await;
    }
    // A trial that could not be judged gets one more try, alone.
    if run.history.abandoned().is_some() && !starts.has_failed() {
        run = runner.run(subject, scenario, Isolation::Alone).await;
    }
    Some(Attempt { planned, run, began, ended: starts.tick() })
}

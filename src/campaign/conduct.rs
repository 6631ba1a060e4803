//! The order of a campaign's work: discovery, then each round of the plan and the triage of what it found.

use super::executor::{Executor, Processes, WarmStarts};
use super::isolation::Isolation;
use super::plan::{self, Plan, Purpose};
use super::request::{Server, Settings, Setup, User, Work};
use super::round::Round;
use super::runner::Runner;
use super::scheduler::{Scheduler, Seat};
use super::state::Campaign;
use super::triage::{self, Agreement, Depth, Hangs};
use super::{discover, layout, summary, unjudged};
use crate::driver::Workers;
use crate::model::{Moment, ServerReport, Unjudged};
use crate::sys::private_copy::Layout;
use futures_util::FutureExt;
use futures_util::future::join;
use std::future::pending;
use std::time::{Duration, Instant};

/// How long an interrupted run waits for a server on the real files, which still gets its whole time to exit.
const LONGEST_GOODBYE: Duration = Duration::from_secs(3);
/// The results of a round that runs ahead wait in memory, so a larger check has none.
const MOST_TRIALS_AHEAD: usize = 500;

pub struct Outcome {
    pub report: ServerReport,
    /// For a replay, the timeline of its last trial.
    pub timeline: Vec<Moment>,
}

/// Once `stop` resolves, it ends every trial and returns what was judged so far.
pub async fn run(
    server: &Server,
    settings: &Settings,
    work: &Work,
    scheduler: &Scheduler,
    user: &dyn User,
    stop: impl Future<Output = ()>,
) -> Outcome {
    let setup = Setup { seat: Seat::new(scheduler.clone()), ..Setup::new(server, settings, work) };
    let workers = Workers::default();
    let processes = Processes::new(&workers);
    let stop = std::pin::pin!(stop.shared());
    let mut outcome = run_on(&setup, &processes, layout::candidates(server), user, stop.clone()).await;
    let may_be_waiting = processes.may_be_waiting();
    let give_up = async {
        stop.clone().await;
        tokio::time::sleep(LONGEST_GOODBYE).await;
    };
    tokio::select! {
        () = processes.finish() => {}
        () = give_up, if may_be_waiting => outcome.report.notes.push(
            "The server is still running on its real files. It has had EOF, and is ended within a minute if it stays.".into(),
        ),
    }
    outcome
}

/// `layouts` are the private copies to try, or what rules them out.
pub async fn run_on(
    setup: &Setup<'_>,
    plain: &dyn Executor,
    layouts: Result<Vec<Layout>, String>,
    user: &dyn User,
    stop: impl Future<Output = ()>,
) -> Outcome {
    let (began, executor, mut campaign) = (Instant::now(), WarmStarts::new(plain), Campaign::new(setup, user));
    let ending = tokio::select! {
        ending = conduct(&mut campaign, &executor, layouts) => Some(ending),
        () = stop => None,
    };
    let timeline = std::mem::take(&mut campaign.last_timeline);
    Outcome { report: summary::report(campaign, &executor, ending, began.elapsed()), timeline }
}

async fn conduct(
    campaign: &mut Campaign<'_>,
    executor: &WarmStarts<'_>,
    layouts: Result<Vec<Layout>, String>,
) -> Result<(), Unjudged> {
    campaign.stage("control run");
    let (mut runner, discovery) = discover::isolate(campaign.setup, executor, layouts, campaign.user).await;
    (campaign.sightings, campaign.notes) = (discovery.sightings, discovery.notes);
    campaign.isolation = Some(runner.isolation.kind());
    campaign.profile = discover::profile(&mut runner, discovery.controls?, discovery.reach).await?;

    let plan = plan::plan(campaign.setup, &runner.isolation, &campaign.profile);
    (campaign.planned, campaign.skipped) = (plan.list.fixed_ids(), plan.list.skipped.clone());
    if plan.list.is_empty() && campaign.sightings.is_empty() && !plan.withholds {
        return Err(nothing_to_run(campaign));
    }
    let control = campaign.profile.controls[0].clone();
    let mut agreement = tokio::select! {
        biased;
        never = discover::warm_up(&runner, &control).then(|_| pending()) => never,
        agreement = carry_out(campaign, &runner, &plan) => agreement?,
    };
    // After warm starts have misled it once, every start is cold.
    while agreement == Agreement::Disagreed {
        agreement = carry_out(campaign, &runner, &plan).await?;
    }
    Hangs::of(campaign).wait(&runner).await.enter(campaign);
    // Only a trial can tell that this machine or this server cannot stage some cases.
    let is_empty = campaign.ledger.trials_run == 0 && campaign.sightings.is_empty() && !campaign.skipped.is_empty();
    if is_empty && !plan.withholds && campaign.setup.server.share.step == 1 {
        return Err(nothing_to_run(campaign));
    }
    match &runner.isolation {
        Isolation::Gentle { obstacle } if plan.withholds => Err(unjudged::because(format!(
            "only ordinary sessions may run, because there is no private copy of the server's files ({obstacle}); for \
             the rest, add --in-place if those files may be damaged, or move them with --env 'HOME={{scratch}}'"
        ))),
        _ => Ok(()),
    }
}

async fn carry_out(campaign: &mut Campaign<'_>, runner: &Runner<'_>, plan: &Plan) -> Result<Agreement, Unjudged> {
    campaign.begin(plan);
    let mut ahead = None;
    for (number, round) in plan.rounds.iter().enumerate() {
        let is_last = number + 1 == plan.rounds.len();
        // A search alternates with its triage, so that both fit in the time.
        loop {
            let from = if round.purpose == Purpose::Search { campaign.next_place } else { 0 };
            let open = |number: usize| {
                tracing::info!("round {}: {}", number + 1, plan.rounds[number].purpose);
                Round::new(campaign, runner, plan, &plan.rounds[number], from)
            };
            let this = ahead.take().unwrap_or_else(|| open(number));
            let is_small = plan.trial_count().is_some_and(|trials| trials <= MOST_TRIALS_AHEAD);
            ahead = (!is_last && runner.is_sealed() && is_small).then(|| open(number + 1));
            // Where trials overlap, the round after the leads shows most of their findings again.
            let depth = if !is_last && number == 0 && runner.width() > 1 { Depth::Early } else { Depth::Full };
            let work = run_and_triage(campaign, runner, this, depth, is_last);
            let stop = match &mut ahead {
                Some(ahead) => ahead.run_during(work).await?,
                None => work.await?,
            };
            if let Some(agreement) = stop {
                return Ok(agreement);
            }
            let has_time = campaign.deadline.is_some_and(|deadline| Instant::now() < deadline);
            if !has_time || campaign.next_place == from {
                break;
            }
        }
    }
    triage::measure_spread(campaign, runner, plan).await;
    Ok(Agreement::Agreed)
}

/// Returns how the plan ends, if it has to end here.
async fn run_and_triage(
    campaign: &mut Campaign<'_>,
    runner: &Runner<'_>,
    round: Round<'_>,
    depth: Depth,
    is_last: bool,
) -> Result<Option<Agreement>, Unjudged> {
    let hangs = Hangs::of(campaign);
    let work = async {
        let goes_on = round.finish(campaign).await?;
        // A planned trial is a better example than a control run, so one gets its chance first.
        if campaign.ledger.trials_run == 0 && !is_last {
            return Ok(None);
        }
        let agreement = triage::triage(campaign, runner, if goes_on { depth } else { Depth::Full }).await;
        Ok((agreement == Agreement::Disagreed || !goes_on).then_some(agreement))
    };
    let (waits, stop) = join(hangs.wait(runner), work).await;
    waits.enter(campaign);
    stop
}

fn nothing_to_run(campaign: &Campaign) -> Unjudged {
    let (name, revision) =
        (campaign.setup.server.protocol.facts().name, campaign.profile.controls[0].subject.revision());
    let why = match campaign.skipped.first() {
        Some(case) => format!("{}{} {}", case.id, if case.unsupported { ":" } else { "" }, case.reason),
        None if campaign.setup.work.cases().iter().any(|case| case.with_store) => {
            "the chosen cases are about stored data, and the server has no such writes or no --read or --verify shows them".into()
        }
        None if campaign.setup.work.cases().iter().any(|case| case.scenario.skips_a_day()) => {
            "a day can be skipped only for a server on Node or Python that has no long-lived child".into()
        }
        None if campaign.setup.work.cases().iter().any(|case| case.scenario.needs_a_helper()) => {
            "the chosen cases are about a long-lived child, and the server has none".into()
        }
        None => format!("no chosen case applies to {name} {revision}"),
    };
    Unjudged { nothing_to_run: true, ..unjudged::because(format!("there is nothing to run: {why}")) }
}

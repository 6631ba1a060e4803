//! Completes the profile: how long a start takes, whether trials can overlap, and what they share.

use super::dialects::Reach;
use super::{probes, store, warm};
use crate::campaign::executor::Start;
use crate::campaign::isolation::Isolation;
use crate::campaign::profile::{Control, Profile};
use crate::campaign::request::{Setup, Work};
use crate::campaign::runner::Runner;
use crate::campaign::subject::Subject;
use crate::campaign::{capacity, layout};
use crate::model::{Case, History, Mode, Unjudged};
use std::time::Duration;

/// How long two copies run side by side. A slower takeover is left to the `second-copy` case.
const OVERLAP: Duration = Duration::from_millis(200);
/// The same for copies that share their files, where one often polls for the other.
const OVERLAP_ON_SHARED_FILES: Duration = Duration::from_secs(1);

/// Also sets the runner's width. It prepares the warm starts only if one of its own runs needs them.
pub async fn profile(runner: &mut Runner<'_>, mut controls: Vec<Control>, reach: Reach) -> Result<Profile, Unjudged> {
    let (Setup { server, settings, work, seat, .. }, control) = (runner.setup, &mut controls[0]);
    match reach {
        Reach::Open => seat.take_the_turn().await,
        Reach::Sealed | Reach::Outgoing => seat.give_up_the_turn(),
    }
    let (layout, is_gentle) = (runner.isolation.layout(), runner.isolation.is_gentle());
    let has_own_files = layout.is_some() || server.launch().uses_scratch();
    let footprint = control.subject.baseline.footprint;
    let by_space = layout.and_then(layout::free_bytes).map(|free| capacity::by_space(control.copy_bytes, free));
    let limit = capacity::by_limits(footprint, layout.is_some())?.min(by_space.unwrap_or(usize::MAX));
    let limit = limit.div_ceil(seat.campaigns_at_once());
    let may_overlap = runner.may_overlap() && limit > 1 && work.mode() != Mode::Replay && !control.left_early;

    // Sealed copies cannot meet, and each start finds the same caches as the first, so there is nothing to try out.
    let is_sealed = may_overlap && reach == Reach::Sealed;
    let mut overlaps = is_sealed;
    if !is_sealed && !is_gentle {
        let learning = warm::warm_up(runner, control).await;
        let stay = if has_own_files { OVERLAP } else { OVERLAP_ON_SHARED_FILES };
        let overlapped = if may_overlap { overlap(runner, &control.subject, stay).await } else { None };
        let measured = overlapped.iter().chain(&learning).find_map(probes::startup);
        control.subject.baseline.startup = usual_startup(runner, &control.subject, measured).await;
        overlaps = overlapped.is_some();
    }

    let is_exclusive = may_overlap && !overlaps;
    if is_exclusive {
        seat.take_the_turn().await;
    }
    let shares_state = layout.is_none() && (!has_own_files || is_exclusive);
    let mut notes = Vec::from_iter(is_exclusive.then(|| why_one_at_a_time(&runner.isolation, has_own_files)));
    // The command could not tell one trial's state from another's.
    if overlaps && shares_state && server.verify.is_some() {
        notes.push(
            "--verify looks at state that all trials share, so they ran one at a time. {scratch} gives each its own."
                .into(),
        );
        overlaps = false;
    }
    let fitting = capacity::width(footprint, settings.jobs);
    runner.set_width(if overlaps { fitting.min(limit) } else { 1 }, fitting);
    if is_sealed {
        runner.seal();
    }

    let (mut useless_read, mut cannot_hold) = (None, None);
    let has_a_store = control.writes_files || server.verify.is_some() || server.read.is_some();
    if has_a_store && !is_gentle && looks_at_a_store(work, control.subject.has_calls()) {
        warm::warm_up(runner, control).await;
        let learnt = store::learn(runner, &control.subject.without(&server.case_calls)).await;
        (control.subject.baseline.store, useless_read, cannot_hold) =
            (Some(learnt.store), learnt.useless_read, learnt.cannot_hold);
    }
    notes.extend(useless_read.iter().map(|why| format!("Nothing is judged by --read, because {why}.")));
    // Without a check of the user's, what orderly endings do to a scratch folder is the measure for other endings.
    let restarts = work.cases().iter().any(|case| case.scenario.restarts());
    if server.launch().uses_scratch() && !shares_state && server.verify.is_none() && server.read.is_none() && restarts {
        control.subject.baseline.endings = probes::orderly_endings(runner, &control.subject).await;
    }
    tracing::info!(shares_state, is_sealed, width = runner.width(), "the profile is complete");
    Ok(Profile { controls, shares_state, width: runner.width(), cannot_hold, notes })
}

/// Whether any trial would use what is learnt of the server's store.
fn looks_at_a_store(work: &Work, has_calls: bool) -> bool {
    let uses_it = |case: &Case| {
        case.scenario.restarts()
            || case.scenario.starts_a_second_copy()
            || case.with_store
            || (case.host.is_some() && has_calls)
    };
    work.mode() == Mode::Fuzz || work.cases().iter().any(uses_it)
}

/// The life of a copy that ran well beside another. Warm starts end if only cold copies can do that.
async fn overlap(runner: &Runner<'_>, subject: &Subject, stay: Duration) -> Option<History> {
    match probes::side_by_side(runner, subject, stay, Start::Warm).await {
        Err(Start::Warm) => {
            let second = probes::side_by_side(runner, subject, stay, Start::Cold).await.ok()?;
            runner.executor.go_cold("its forks share something that it makes at import".into()).await;
            Some(second)
        }
        outcome => outcome.ok(),
    }
}

/// The first start may have filled caches or downloaded packages, so a later one says more.
async fn usual_startup(runner: &Runner<'_>, subject: &Subject, mut later: Option<Duration>) -> Duration {
    let first = subject.baseline.startup;
    if later.is_none() && first > subject.grace / 2 {
        let greeting = probes::greeting(runner.setup, subject);
        later = probes::startup(&runner.execute(&greeting, &"to time a second start").await);
    }
    later.map_or(first, |later| first.min(later * 2))
}

fn why_one_at_a_time(isolation: &Isolation, has_own_files: bool) -> String {
    let hint = match isolation {
        Isolation::Private { .. } => "They share something other than files, such as a port.",
        _ if has_own_files => "They share something outside {scratch}, such as a port.",
        _ => "To give each its own state, and keep yours untouched, add --env 'HOME={scratch}' or the like.",
    };
    format!("Copies of this server cannot run side by side, so trials ran one at a time. {hint}")
}

//! Prepares the warm starts: a start without the launcher, a fork server, and Node's compile cache.

use super::probes;
use crate::campaign::executor::{Direct, Start};
use crate::campaign::profile::Control;
use crate::campaign::request::{Setup, Work};
use crate::campaign::runner::Runner;
use crate::driver::{ForkServerSpec, Spec};
use crate::model::{History, Language};
use crate::runtime::compile_cache;
use futures_util::future::join;

/// Preparing costs two cold starts, and one case for each fault runs cold anyway.
const FEWEST_TRIALS: u64 = 16;

/// Does nothing the second time. Returns the cold run that a fork server's imports were learnt from.
pub async fn warm_up(runner: &Runner<'_>, control: &Control) -> Option<History> {
    let _preparing = runner.executor.begin_to_prepare()?;
    let (setup, baseline) = (runner.setup, &control.subject.baseline);
    let is_python = baseline.language == Some(Language::Python);
    if !is_worth_it(setup) || runner.isolation.is_gentle() {
        return None;
    } else if setup.server.is_cold {
        (is_python || control.direct.is_some()).then(|| runner.executor.rule_out("of --cold".into()));
        return None;
    }
    let greeting = probes::greeting(setup, &control.subject);
    // A launcher may protect the real files in a way that does not show, so it is left out only in a private copy.
    let direct = control.direct.clone().filter(|_| runner.isolation.layout().is_some());
    let direct = direct.map(|launch| Direct { launch, outlives_eof: baseline.exit.is_none() });
    let bare = direct.as_ref().map_or_else(|| greeting.clone(), |direct| direct.apply_to(&greeting));
    let has_a_wrapper = direct.is_none() && (control.direct.is_some() || !baseline.launchers.is_empty());
    let try_it = async {
        let learning = if is_python { open_a_fork_server(runner, bare.clone(), has_a_wrapper).await } else { None };
        let Some(direct) = direct else { return learning };
        // No `await` comes between a fork server's opening and `start_directly`, so no fork gets the launcher's command.
        let tried = match learning {
            Some(learning) => learning,
            None => {
                runner
                    .execute_beside_others(&bare, Start::Cold, &"to see whether the server starts without its launcher")
                    .await
            }
        };
        match tried.served() {
            true => runner.executor.start_directly(direct),
            false => runner.executor.rule_out("the server does not start without its launcher".into()),
        }
        None
    };
    // Two starts at once are safe only among sealed trials.
    if runner.is_sealed() {
        return join(try_it, fill_the_compile_cache(runner, control, greeting)).await.0;
    }
    fill_the_compile_cache(runner, control, greeting).await;
    try_it.await
}

fn is_worth_it(Setup { server, work, .. }: &Setup) -> bool {
    let trials = match work {
        Work::Check { cases, runs } if server.reruns.is_empty() => runs.saturating_add(cases.len() as u64),
        Work::Fuzz { runs, .. } => runs.unwrap_or(u64::MAX),
        Work::Check { .. } | Work::Replay { .. } => 0,
    };
    trials / server.share.step as u64 >= FEWEST_TRIALS
}

async fn open_a_fork_server(runner: &Runner<'_>, learning: Spec, has_a_wrapper: bool) -> Option<History> {
    let layout = runner.isolation.layout();
    let shares_files = layout.is_none() && !learning.launch.uses_scratch();
    let spec = match has_a_wrapper {
        true => Err("it runs behind a launcher".into()),
        false => ForkServerSpec::new(learning, shares_files),
    };
    let spec = spec.map_err(|why| runner.executor.rule_out(why)).ok()?;
    let _cpu = runner.setup.seat.cpu().await;
    tracing::info!(
        "cold start, {}: to learn what a fork server can preload, which then starts too",
        runner.isolation.kind()
    );
    runner.executor.open(spec, layout).await
}

/// It goes through any launcher, so that the cache has npm's own code too.
async fn fill_the_compile_cache(runner: &Runner<'_>, control: &Control, greeting: Spec) {
    let is_wanted = compile_cache::is_usable(&control.software, |name| greeting.launch.variable(name));
    if let Some(layout) = runner.isolation.layout().filter(|_| is_wanted) {
        let _cpu = runner.setup.seat.cpu().await;
        tracing::info!("cold start, private: to fill Node's compile cache");
        runner.executor.fill_a_compile_cache(greeting, layout).await;
    }
}

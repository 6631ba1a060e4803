//! Everything between a command line and a report. `run.rs` has the order of the work.

mod capacity;
mod cause;
pub mod client;
mod discover;
mod executor;
mod last_life;
mod ledger;
mod phase;
mod plans;
mod repro;
mod request;
mod reuse;
mod risk;
mod run;
mod runner;
mod schedule;
mod self_test;
mod start_check;
mod stranded;
mod summary;
#[cfg(test)]
mod tests;
mod triage;
mod unjudged;
mod warm;

pub use repro::save::slug;
pub use request::{Configured, Progress, Server, Settings, Share, Work};
pub use self_test::self_test;

use crate::driver::Workers;
use crate::model::{Moment, ServerReport};
use run::Campaign;
use runner::Runner;
use std::time::Instant;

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
    progress: &dyn Fn(Progress),
    stop: impl Future<Output = ()>,
) -> Outcome {
    run_on(&Runner::new(server, settings, &Workers::default()), work, progress, stop).await
}

async fn run_on(
    runner: &Runner<'_>,
    work: &Work,
    progress: &dyn Fn(Progress),
    stop: impl Future<Output = ()>,
) -> Outcome {
    let began = Instant::now();
    let mut campaign = Campaign::new(runner, work, progress);
    let ending = tokio::select! {
        ending = campaign.conduct() => Some(ending),
        () = stop => None,
    };
    runner.executor.finish().await;
    let timeline = std::mem::take(&mut campaign.last_timeline);
    Outcome { report: summary::report(campaign, ending, began.elapsed()), timeline }
}

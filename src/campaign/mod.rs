//! Everything between a command line and a report: control runs, scheduling, grouping, shrinking.

mod baseline;
mod capacity;
mod cause;
pub mod client;
mod control;
mod eras;
mod flakiness;
mod ledger;
mod narration;
mod probes;
mod request;
mod run;
mod runner;
mod save;
mod schedule;
mod shell_repro;
mod shrink;
mod summary;
mod timeline;
mod triage;
mod unjudged;

pub use flakiness::ENOUGH_SIGHTINGS;
pub use probes::self_test;
pub use request::{Configured, Progress, Server, Settings, Share, Work};
pub use save::slug;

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
    let began = Instant::now();
    let runner = Runner::new(server, settings);
    let mut campaign = Campaign::new(&runner, work, progress);
    let ending = tokio::select! {
        ending = campaign.conduct() => Some(ending),
        () = stop => None,
    };
    runner.wardens.dismiss_all().await;
    let timeline = std::mem::take(&mut campaign.last_timeline);
    Outcome { report: summary::report(campaign, ending, began.elapsed()), timeline }
}

//! Everything between a command line and a report: control runs, scheduling, grouping, shrinking.

mod request;
mod timeline;

pub use request::*;

use crate::model::{Moment, ServerReport};

pub struct Outcome {
    pub report: ServerReport,
    /// For a replay, the timeline of its last trial.
    pub timeline: Vec<Moment>,
}

/// Proves that a leaked process can be seen on this machine.
pub async fn self_test() -> Result<(), String> {
    todo!()
}

/// Once `stop` resolves, it ends every trial and returns what was judged so far.
pub async fn run(
    _server: &Server,
    _settings: &Settings,
    _work: &Work,
    _progress: &dyn Fn(Progress),
    _stop: impl Future<Output = ()>,
) -> Outcome {
    todo!()
}

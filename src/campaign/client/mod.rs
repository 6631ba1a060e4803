//! Checks a client, with halfclose playing its server.
//!
//! `isolate` finds out where the cells can run without harm, by a plain run of the client. `course` then runs the
//! controls and the cells, and samples each doubtful cause again. `summary` makes the report. The executor, the private
//! copies, the violations and the findings are those of a server's check; only the trial is a client's own.

mod cells;
mod course;
mod isolate;
mod job;
mod summary;
mod timeline;

pub use job::{DEFAULT_DEADLINE, Job};

use super::executor::Processes;
use super::request::User;
use crate::driver::Workers;
use crate::model::ServerReport;
use cells::CellRunner;
use course::Course;
use std::time::Instant;

/// Once `stop` resolves, it ends every cell and returns what was judged so far.
pub async fn run(job: &Job, user: &dyn User, stop: impl Future<Output = ()>) -> ServerReport {
    let (began, workers) = (Instant::now(), Workers::default());
    let course = Course::new(CellRunner::new(job, Processes::new(&workers)), user);
    let ending = tokio::select! {
        ending = course.conduct() => Some(ending),
        () = stop => None,
    };
    let report = summary::report(&course, ending, began.elapsed());
    course.runner.executor.finish().await;
    report
}

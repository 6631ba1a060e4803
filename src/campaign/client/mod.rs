//! Checks a client: the controls, a plain run, then the matrix.

mod course;
mod job;
mod summary;
mod timeline;

pub use job::{DEFAULT_DEADLINE, Job};

use super::request::Progress;
use crate::model::ServerReport;
use course::Course;
use std::time::Instant;

/// Once `stop` resolves, it ends every cell and returns what was judged so far.
pub async fn run(job: &Job, progress: &dyn Fn(Progress), stop: impl Future<Output = ()>) -> ServerReport {
    let began = Instant::now();
    let course = Course::new(job, progress);
    let ending = tokio::select! {
        ending = course.conduct() => Some(ending),
        () = stop => None,
    };
    course.workers.dismiss_all().await;
    summary::report(&course, ending, began.elapsed())
}

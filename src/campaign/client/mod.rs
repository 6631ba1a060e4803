//! Checks a client: the controls, a plain run, then the matrix.

mod course;
mod summary;
mod timeline;

use super::Progress;
use crate::model::{Allowed, Cell, Level, Selection, ServerReport};
use course::Course;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// For a client to exit, and to stop what it spawned.
pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Job {
    /// Never empty. It or `env` holds `{server}`.
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    /// In the order of the grid.
    pub cells: Vec<Cell>,
    /// The flags that make a pass say less than that of a full run.
    pub selection: Vec<Selection>,
    pub grace: Duration,
    pub deadline: Duration,
    pub startup_timeout: Duration,
    pub jobs: usize,
    pub fail_on: Level,
    /// Rule ids and finding ids.
    pub allow: Vec<Allowed>,
    /// Where logs go.
    pub out: PathBuf,
    /// The words that repeat the flags which bear on a verdict.
    pub judging_flags: Vec<String>,
}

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

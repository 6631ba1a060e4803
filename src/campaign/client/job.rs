//! What a check of a client is asked to do.

use crate::model::{Allowed, Cell, Level, Selection};
use std::path::PathBuf;
use std::time::Duration;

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

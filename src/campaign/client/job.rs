//! What a check of a client is asked to do.

use crate::campaign::request::{Server, Settings};
use crate::model::{Cell, Selection};
use std::time::Duration;

/// For a client to exit, and to stop what it spawned.
pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Job {
    /// The program under test, described as a server would be. Its command or its variables hold `{server}`.
    pub client: Server,
    pub settings: Settings,
    /// In the order of a report.
    pub cells: Vec<Cell>,
    /// The flags that make a pass say less than that of a full run.
    pub selection: Vec<Selection>,
    pub deadline: Duration,
    /// The words that repeat the flags which bear on a verdict.
    pub judging_flags: Vec<String>,
}

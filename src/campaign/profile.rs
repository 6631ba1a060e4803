//! What the control runs learned about a server. Nothing changes it once trials have begun.

use super::subject::{Run, Subject};
use crate::driver::Launch;
use crate::model::{CallResult, Scenario, Software};
use crate::protocol::Introduction;
use crate::rules::Violation;
use serde_json::Value;

#[derive(Default)]
pub struct Profile {
    /// One for each dialect that the server speaks.
    pub controls: Vec<Control>,
    /// Whether a trial meets the files and locks that other trials leave.
    pub shares_state: bool,
    /// How many trials may be under way at once, those that only wait included.
    pub width: usize,
    /// Why no fault can come at a write of a server that has a store, if none can.
    pub cannot_hold: Option<String>,
    /// What the user should know of how the trials run.
    pub notes: Vec<String>,
}

/// What the control run of one dialect found.
#[derive(Clone, Default)]
pub struct Control {
    pub subject: Subject,
    pub introduction: Introduction,
    pub software: Software,
    /// The server's list of tools.
    pub tools: Option<Value>,
    /// Each call of the user's that failed.
    pub failed_calls: Vec<CallResult>,
    /// It changed a file, as far as that can be seen.
    pub writes_files: bool,
    pub notes: Vec<String>,
    /// It left while nothing was wrong.
    pub left_early: bool,
    /// The space that its private copy took.
    pub copy_bytes: u64,
    /// What its orderly end broke. Only a case reports that, but no other trial ran beside this sighting.
    pub at_the_end: Vec<Violation>,
    /// What its launcher finally started, if that may be started without the launcher.
    pub direct: Option<Launch>,
}

/// A control run in which the server broke a rule before any fault.
pub struct Sighting {
    /// It still has the request that the server failed on.
    pub subject: Subject,
    /// A trial that does the same.
    pub scenario: Scenario,
    pub run: Run,
}

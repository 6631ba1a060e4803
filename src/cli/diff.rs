//! `halfclose diff`

use super::console::Console;
use super::exit::{Exit, Failure};
use super::report::load;
use crate::judge::Comparison;
use crate::report;
use std::path::PathBuf;

const EXAMPLES: &str = "\
The status is 1 for a failing finding that is new or has spread, and 3 if a server that could not
be judged may hide one. What one side did not run is not compared.

Example:
  halfclose check --json old.json -- ./server-1.0
  halfclose check --json new.json -- ./server-1.1
  halfclose diff old.json new.json";

/// Compare two JSON reports, and show which findings are new and which are fixed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The report from before a change
    old: PathBuf,
    /// The report from after it
    new: PathBuf,
}

impl Diff {
    pub fn run(self) -> Result<Exit, Failure> {
        let (old, new) = (load(&self.old)?, load(&self.new)?);
        let comparison = Comparison::of(&old, &new);
        Console::Stdout.print(&report::diff(&comparison))?;
        Ok(comparison.verdict().into())
    }
}

//! `halfclose list`

use super::console::Console;
use super::exit::{Exit, Failure};
use crate::{config, report, rules};

/// Show the built-in cases and the rules
#[derive(clap::Args)]
pub struct List;

impl List {
    pub fn run(self) -> Result<Exit, Failure> {
        Console::Stdout.print(&report::list(&config::built_in_cases(), &rules::all()))?;
        Ok(Exit::Passed)
    }
}

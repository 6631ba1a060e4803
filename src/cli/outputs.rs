//! The flags that say where reports go.

use super::console::Console;
use super::exit::Failure;
use super::json_file::JsonFile;
use crate::model::{Moment, Report};
use crate::report;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the report as JSON; with `-` it goes to stdout, and the terminal report to stderr
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,
}

/// Places that are known to be writable.
pub struct Sinks {
    json: Option<JsonFile>,
}

impl Outputs {
    pub fn open(&self) -> Result<Sinks, Failure> {
        Ok(Sinks { json: self.json.as_deref().map(JsonFile::at).transpose()? })
    }
}

impl Sinks {
    /// Where text for people goes.
    pub fn console(&self) -> Console {
        if matches!(self.json, Some(JsonFile::Stdout)) { Console::Stderr } else { Console::Stdout }
    }

    /// Each is tried whatever became of the others. After a hang-up there is no terminal to write to.
    pub fn deliver(&self, report: &Report, replayed: &[Moment]) -> Result<(), Failure> {
        let shown = self.console().print(&report::terminal(report, replayed));
        let saved = self.json.as_ref().map_or(Ok(()), |file| file.write(&report::json::write(report)));
        saved.and(shown)
    }
}

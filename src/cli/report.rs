//! `halfclose report`

use super::exit::{Exit, Failure};
use super::expected::Expected;
use super::format::Format;
use super::outputs::Outputs;
use super::overwrite::may_replace;
use crate::config;
use crate::judge;
use crate::model::Report;
use crate::report::{self, merge};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
The shards of a server become one run; other reports sit side by side. The status is that of the
whole: 3 if a shard is missing, unless something failed.

Examples:
  halfclose report report.json --html report.html
  halfclose report shard-*.json --junit junit.xml --markdown \"$GITHUB_STEP_SUMMARY\"";

/// Merge saved JSON reports, and write them in any format
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Render {
    /// Reports that --json wrote
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    expected: Expected,
    #[command(flatten)]
    outputs: Outputs,
}

impl Render {
    pub fn run(self) -> Result<Exit, Failure> {
        let inputs = Vec::from_iter(self.files.iter().chain(&self.expected.expected_failures).cloned());
        let (sinks, known) = (self.outputs.open(&inputs)?, self.expected.load()?);
        let source =
            |path: &PathBuf| load(path).map(|report| merge::Source { name: path.display().to_string(), report });
        let sources = self.files.iter().map(source).collect::<Result<Vec<_>, _>>()?;
        let mut merged = Report { derived: true, ..merge::merge(&sources).map_err(Failure::usage)? };
        sinks.json_file().map_or(Ok(()), |path| keep_a_runs_report(path, &merged, &sources))?;
        let applied = known.iter().try_for_each(|known| {
            merged.servers.iter_mut().chain(&mut merged.clients).for_each(judge::expect_nothing);
            known.apply(&mut merged)
        });
        sinks.deliver(&merged, &[]).and(applied)?;
        Ok(judge::overall(&merged).into())
    }
}

/// In `report --json a.json b.json`, the first file may have been meant as an input.
fn keep_a_runs_report(path: &Path, merged: &Report, sources: &[merge::Source]) -> Result<(), Failure> {
    let are_shards = sources.iter().all(|source| source.report.shard.is_some());
    if Format::of_file(path).is_none() || load(path).is_ok_and(|old| may_replace(&old, merged, are_shards)) {
        return Ok(());
    }
    Err(Failure::usage(format!(
        "--json: {} is the report of a run, which is not among those to merge and would be lost\n\
         --json names the file to write. Name another, or delete this one first.",
        path.display()
    )))
}

pub fn load(path: &Path) -> Result<Report, Failure> {
    // A report grows with the run, so only another kind of file can be too large.
    let read = if Format::of_file(path) == Some(Format::Json) { config::read_whole } else { config::read_text };
    report::json::read(&read(path)?).map_err(|cause| Failure::usage(format!("{}: {cause}", path.display())))
}

//! The flags that say where reports go.

use super::console::Console;
use super::exit::Failure;
use super::report_file::ReportFile;
use crate::model::{Moment, Report};
use crate::report;
use std::io;
use std::path::{Path, PathBuf};

/// GitHub drops a step summary of over 1 MiB whole. The rest is left for later commands of the step.
const STEP_SUMMARY_BYTES: u64 = 900 * 1024;

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the report as JSON. For any one format, `-` is stdout, and the terminal report goes to stderr
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    junit: Option<PathBuf>,
    /// Write the report as the MCP conformance suite's checks.json
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    checks: Option<PathBuf>,
    /// Write the report as Markdown; the file in $GITHUB_STEP_SUMMARY is appended to
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    markdown: Option<PathBuf>,
    /// Write the report as one HTML page, with a picture of each finding
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,
    /// Write the verdict as an SVG badge
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    badge: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    Junit,
    Checks,
    Markdown,
    Html,
    Badge,
}

struct Sink {
    flag: &'static str,
    format: Format,
    path: PathBuf,
    file: ReportFile,
}

/// Places that are known to be writable, and distinct.
pub struct Sinks(Vec<Sink>);

impl Outputs {
    pub fn open(&self) -> Result<Sinks, Failure> {
        let asked = [
            ("--json", Format::Json, &self.json),
            ("--junit", Format::Junit, &self.junit),
            ("--checks", Format::Checks, &self.checks),
            ("--markdown", Format::Markdown, &self.markdown),
            ("--html", Format::Html, &self.html),
            ("--badge", Format::Badge, &self.badge),
        ];
        let step_summary = std::env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from);
        let mut sinks: Vec<Sink> = Vec::new();
        for (flag, format, path) in asked {
            let Some(path) = path.clone() else { continue };
            let shared = step_summary.as_deref().filter(|_| format == Format::Markdown);
            let file = ReportFile::at(&path, shared).map_err(|error| cannot_write(flag, &path, &error))?;
            if let Some(other) = sinks.iter().find(|other| other.file.collides_with(&file)) {
                let place = if file == ReportFile::Stdout { "stdout".into() } else { path.display().to_string() };
                return Err(Failure::usage(format!("{} and {flag} cannot both write to {place}", other.flag)));
            }
            sinks.push(Sink { flag, format, path, file });
        }
        Ok(Sinks(sinks))
    }
}

impl Sinks {
    /// Where text for people goes.
    pub fn console(&self) -> Console {
        if self.0.iter().any(|sink| sink.file == ReportFile::Stdout) { Console::Stderr } else { Console::Stdout }
    }

    /// Each is tried whatever became of the others. After a hang-up there is no terminal to write to.
    pub fn deliver(&self, report: &Report, replayed: &[Moment]) -> Result<(), Failure> {
        let shown = self.console().print(&report::terminal(report, replayed));
        let saved: Vec<_> = self.0.iter().map(|sink| sink.write(report)).collect();
        saved.into_iter().chain([shown]).collect()
    }
}

impl Sink {
    fn write(&self, report: &Report) -> Result<(), Failure> {
        let text = match self.format {
            Format::Json => report::json::write(report),
            Format::Junit => report::junit(report),
            Format::Checks => report::checks(report),
            Format::Markdown => report::markdown(report, self.room()),
            Format::Html => report::html(report),
            Format::Badge => report::badge(report),
        };
        self.file.write(&text).map_err(|error| cannot_write(self.flag, &self.path, &error))
    }

    fn room(&self) -> usize {
        let ReportFile::Shared(path) = &self.file else { return usize::MAX };
        STEP_SUMMARY_BYTES.saturating_sub(std::fs::metadata(path).map_or(0, |metadata| metadata.len())) as usize
    }
}

fn cannot_write(flag: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format!("{flag}: cannot write {}: {error}", path.display()))
}

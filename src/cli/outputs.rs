//! The flags that say where reports go.

use super::console::Console;
use super::exit::Failure;
use super::format::Format;
use super::overwrite::{Content, is_same_file};
use super::report_file::ReportFile;
use crate::model::{Moment, Report};
use crate::report;
use std::io;
use std::path::{Path, PathBuf};

/// GitHub drops a step summary of over 1 MiB whole. The rest is left for later commands of the step.
const STEP_SUMMARY_BYTES: u64 = 900 * 1024;

#[derive(clap::Args)]
pub struct Outputs {
    /// Show every rule, finding, timeline and piece of code in the terminal
    #[arg(long, short = 'v', help_heading = "Output")]
    verbose: bool,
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

struct Sink {
    format: Format,
    path: PathBuf,
    file: ReportFile,
}

/// Places that are known to be writable and distinct, and where nothing would be lost.
pub struct Sinks {
    files: Vec<Sink>,
    verbose: bool,
}

impl Outputs {
    /// `inputs` are the files that the command reads.
    pub fn open(&self, inputs: &[PathBuf]) -> Result<Sinks, Failure> {
        let asked = [&self.json, &self.junit, &self.checks, &self.markdown, &self.html, &self.badge];
        let step_summary = std::env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from);
        let mut sinks: Vec<Sink> = Vec::new();
        for (format, path) in Format::ALL.into_iter().zip(asked) {
            let (flag, Some(path)) = (format.flag(), path.clone()) else { continue };
            let shared = step_summary.as_deref().filter(|_| format == Format::Markdown);
            let file = ReportFile::at(&path, shared).map_err(|error| cannot_write(flag, &path, &error))?;
            if let Some(other) = sinks.iter().find(|other| other.file.collides_with(&file)) {
                let place = if file == ReportFile::Stdout { "stdout".into() } else { path.display().to_string() };
                return Err(Failure::usage(format!("{} and {flag} cannot both write to {place}", other.format.flag())));
            }
            let sink = Sink { format, path, file };
            sink.loss(inputs).map_or(Ok(()), |loss| Err(Failure::usage(format!("{flag}: {loss}"))))?;
            sinks.push(sink);
        }
        Ok(Sinks { files: sinks, verbose: self.verbose })
    }
}

impl Sinks {
    /// Where text for people goes.
    pub fn console(&self) -> Console {
        if self.files.iter().any(|sink| sink.file == ReportFile::Stdout) { Console::Stderr } else { Console::Stdout }
    }

    /// The file that the JSON report will replace.
    pub fn json_file(&self) -> Option<&Path> {
        let is_it = |sink: &&Sink| sink.format == Format::Json && matches!(sink.file, ReportFile::Regular(_));
        self.files.iter().find(is_it).map(|sink| &*sink.path)
    }

    pub fn deliver(&self, report: &Report, replayed: &[Moment]) -> Result<(), Failure> {
        let for_people = if self.verbose { report::terminal } else { report::brief };
        self.deliver_all(report, &for_people(report, replayed))
    }

    /// The same, with a summary in place of the short terminal report.
    pub fn deliver_with(&self, report: &Report, summary: &str) -> Result<(), Failure> {
        let whole = if self.verbose { report::terminal(report, &[]) } else { String::new() };
        self.deliver_all(report, &format!("{whole}\n{summary}"))
    }

    /// Each is tried whatever became of the others. After a hang-up there is no terminal to write to.
    fn deliver_all(&self, report: &Report, for_people: &str) -> Result<(), Failure> {
        let shown = self.console().print(for_people);
        let saved: Vec<_> = self.files.iter().map(|sink| sink.write(report)).collect();
        saved.into_iter().chain([shown]).collect()
    }
}

impl Sink {
    /// What writing here would destroy.
    fn loss(&self, inputs: &[PathBuf]) -> Option<String> {
        let holds_data = matches!(self.file, ReportFile::Regular(_) | ReportFile::Shared(_))
            || (self.file != ReportFile::Stdout && self.path.is_file());
        if let Some(input) = inputs.iter().find(|input| holds_data && is_same_file(input, &self.path)) {
            let link = if *input == self.path { String::new() } else { format!(", as {}", input.display()) };
            return Some(format!("{} is an input of this command{link}; name another file", self.path.display()));
        }
        matches!(self.file, ReportFile::Regular(_)).then(|| Content::Report(self.format).conflict_at(&self.path))?
    }

    fn write(&self, report: &Report) -> Result<(), Failure> {
        let text = self.format.render(report, self.room());
        self.file.write(&text).map_err(|error| cannot_write(self.format.flag(), &self.path, &error))
    }

    fn room(&self) -> usize {
        let ReportFile::Shared(path) = &self.file else { return usize::MAX };
        STEP_SUMMARY_BYTES.saturating_sub(std::fs::metadata(path).map_or(0, |metadata| metadata.len())) as usize
    }
}

fn cannot_write(flag: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format!("{flag}: cannot write {}: {error}", path.display()))
}

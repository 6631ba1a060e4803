//! Saves each finding's scenario and log, and writes the command that shows it again.

use super::timeline;
use crate::campaign::cause::Cause;
use crate::campaign::request::Setup;
use crate::config;
use crate::model::{Call, Case, Finding, Level, Recorded, RequestKind};
use crate::sys::files;
use crate::wire::inert;
use crate::wire::redact::quote;
use std::io;
use std::path::{Path, PathBuf};

pub struct Folder {
    path: PathBuf,
    used: Vec<String>,
}

/// A name that is safe as a folder or a file, on any system.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(80).collect();
    if slug.is_empty() { "server".into() } else { slug }
}

impl Folder {
    pub fn create(out: &Path, server: &str) -> io::Result<Self> {
        // A folder that the user made may be meant for git.
        let is_new = !out.exists();
        let path = out.join(slug(server));
        std::fs::create_dir_all(&path)?;
        if is_new {
            std::fs::write(out.join(".gitignore"), "*\n")?;
        }
        Ok(Self { path, used: Vec::new() })
    }

    /// A path without extension. Causes that share an id are numbered, and advice is kept apart so
    /// that it never replaces a failure that an earlier run saved.
    pub fn claim(&mut self, finding: &Finding) -> PathBuf {
        let name = slug(finding.id.as_str()) + if finding.level == Level::Advice { "-advice" } else { "" };
        self.used.push(name.clone());
        match self.used.iter().filter(|used| **used == name).count() {
            1 => self.path.join(name),
            number => self.path.join(format!("{name}-{number}")),
        }
    }
}

/// Returns the path as a report gives it.
pub fn write(path: &Path, text: &str) -> io::Result<String> {
    files::replace(path, text).map(|()| path.display().to_string())
}

pub fn slow_calls(cause: &Cause) -> &[Call] {
    let example = &cause.example;
    let was_called = example.history.lives().any(|life| !life.results.is_empty());
    if was_called || example.scenario.sends(RequestKind::Slow) {
        example.subject.catalog.calls(RequestKind::Slow)
    } else {
        &[]
    }
}

pub fn replay_file(setup: &Setup, cause: &Cause) -> String {
    let (example, dialect) = (&cause.example, &cause.example.subject.catalog.dialect);
    let recorded = Recorded {
        finding: cause.id(),
        signature: example.violation.signature.clone(),
        revision: dialect.revision.clone(),
        grace: setup.settings.grace,
        rate: cause.rate,
    };
    let calls = slow_calls(cause).iter().map(|call| config::without_secrets(call, &setup.redactor)).collect();
    let (protocols, scenario) = (vec![dialect.protocol], example.scenario.clone());
    config::case_to_toml(&Case {
        name: String::new(),
        protocols,
        scenario,
        calls,
        replay: Some(recorded),
        ..Case::default()
    })
}

pub fn log(cause: &Cause) -> String {
    let example = &cause.example;
    let history = &example.history;
    let moments = timeline::of_example(example);
    let mut text =
        log_text(cause.id().as_str(), &example.violation.message, &moments, [&history.stdout, &history.stderr]);
    let others = [
        ("stderr of the second copy", history.second_copy.as_ref().map(|copy| &copy.stderr)),
        ("output of --verify", history.verified.as_ref().map(|verified| &verified.output)),
        ("stderr of the next copy", history.restart.as_ref().map(|copy| &copy.stderr)),
    ];
    text.extend(
        others.into_iter().filter_map(|(name, output)| Some(inert::lines(&format!("\n== {name} ==\n{}", output?)))),
    );
    text
}

pub fn log_text(title: &str, message: &str, moments: &[crate::model::Moment], [stdout, stderr]: [&str; 2]) -> String {
    let timeline: String =
        moments.iter().map(|moment| format!("{:>7} ms  {:<8} {}\n", moment.at_ms, moment.lane, moment.text)).collect();
    let text = format!("{title}\n{message}\n\n{timeline}\n== stdout ==\n{stdout}\n== stderr ==\n{stderr}");
    // People `cat` logs, in a terminal and in CI.
    inert::lines(&text)
}

/// The server's command as a shell would take it.
pub fn command_line(setup: &Setup) -> String {
    setup.server.command.iter().map(|word| setup.redactor.shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// halfclose as the user ran it.
pub fn own_command() -> String {
    std::env::args_os().next().map_or("halfclose".into(), |name| quote(&name.to_string_lossy()))
}

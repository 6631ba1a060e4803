//! CPython: finds where a traceback begins and who printed it.

mod errors;
pub(super) mod packages;
mod syntax;
pub(super) mod threads;
mod traceback;
pub mod warm;

use super::diagnosis::Addition;
use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, signature, without_values};
use traceback::{Origin, Traceback};

/// asyncio's reports of errors that nothing awaited: words of the message, which may have a log
/// prefix, and the start of the line that follows it.
const ASYNCIO_REPORTS: [(&str, &str); 3] = [
    (" exception was never", "future: <"),
    ("Exception in callback", "handle: <"),
    ("unhandled exception during", "task: <"),
];
/// How many lines a narrow log handler may wrap one of those messages over.
const WRAPPED_LINES: usize = 6;

pub fn open(line: Line, recent: &Recent) -> Option<Opened> {
    bare_traceback(line, recent)
        .or_else(|| announcement(line))
        .or_else(|| asyncio_report(line, recent))
        .or_else(|| fatal_error(line))
        .or_else(|| syntax_error(line, recent))
}

fn bare_traceback(line: Line, recent: &Recent) -> Option<Opened> {
    let indent = syntax::indent(line.text);
    let margin = if syntax::is_group_header(line.text) {
        indent.saturating_sub(2)
    } else if syntax::is_plain_header(line.text) || syntax::is_box_header(line.text) {
        indent
    } else {
        return None;
    };
    let origin = if margin > 0 || follows_record(recent) { Origin::Logger } else { Origin::Unknown };
    let mut traceback = Traceback::new(origin, margin);
    traceback.read(line);
    Some(Opened::new(line.at, traceback))
}

fn follows_record(recent: &Recent) -> bool {
    let mut earlier = recent.newest_first().map(|line| line.text);
    // A chain can begin with an error that has no frames: its line, then the link between blanks.
    let chained = recent.newest_first().nth(1).is_some_and(|line| syntax::is_chain_link(line.text));
    earlier
        .nth(if chained { 4 } else { 0 })
        .is_some_and(|text| text == "--- Logging error ---" || log_record::reports_problem(text))
}

/// The line that the interpreter prints above an error it cannot raise any further.
fn announcement(line: Line) -> Option<Opened> {
    let text = line.text;
    let runtime = |certain| Origin::Runtime { announcement: text.to_owned(), certain };
    let origin = if let Some(rest) = text.strip_prefix("Exception ignored ") {
        let starts = ["in: ", "in atexit ", "in thread started ", "on ", "while ", "when "];
        starts.iter().find(|start| rest.starts_with(*start) && rest.contains(':'))?;
        runtime(rest.starts_with("in: <"))
    } else {
        let name = text.strip_suffix(':')?;
        match name.strip_prefix("Exception in thread ") {
            Some(name) if name.starts_with("Thread-") => runtime(true),
            // Java quotes the name.
            Some(name) if !name.starts_with('"') => Origin::Worker,
            None if name.starts_with("Process ") => Origin::Worker,
            _ => return None,
        }
    };
    Some(Opened::new(line.at, Traceback::new(origin, 0)))
}

fn asyncio_report(line: Line, recent: &Recent) -> Option<Opened> {
    let detail = line.text.trim_start();
    let message = |words: &str| {
        let mut earlier = recent.newest_first().take(WRAPPED_LINES);
        earlier.find(|line| line.text.contains(words))
    };
    if detail.starts_with("task: <")
        && let Some(first) = message("Task was destroyed but")
    {
        let mut summary = Summary::new(first.text);
        summary.show(detail);
        let signature = "Task was destroyed but it is pending".to_owned();
        let trace = summary.into_trace(Runtime::Python, TraceShape::Handled, signature);
        return Some(Opened::new(first.at, Complete(trace)));
    }
    let (words, _) = ASYNCIO_REPORTS.iter().find(|(_, start)| detail.starts_with(start))?;
    let first = message(words)?;
    let origin = Origin::Runtime { announcement: first.text.to_owned(), certain: true };
    let traceback = Traceback::new(origin, syntax::indent(line.text));
    Some(Opened::new(first.at, traceback))
}

fn fatal_error(line: Line) -> Option<Opened> {
    let message = line.text.strip_prefix("Fatal Python error: ")?;
    let signature = match message.split_once(": ") {
        Some((function, _)) if !function.contains(' ') => signature("Fatal Python error", Some(function)),
        _ => without_values(line.text),
    };
    let continues = |text: &str| {
        let starts = ["  ", "Python runtime state: ", "Current thread ", "Thread 0x"];
        text.is_empty() || syntax::is_plain_header(text) || starts.iter().any(|start| text.starts_with(start))
    };
    Some(Opened::abort(line, Runtime::Python, signature, continues))
}

/// The main script did not compile, so there is a location but no header.
fn syntax_error(line: Line, recent: &Recent) -> Option<Opened> {
    let kinds = ["SyntaxError", "IndentationError", "TabError"];
    let kind = kinds.into_iter().find(|kind| line.text.starts_with(kind))?;
    let mut earlier = recent.newest_first().take(3);
    let distance = earlier.position(|line| line.text.starts_with("  File \""))?;
    let quoted: Vec<Line> = recent.newest_first().take(distance + 1).collect();
    let mut summary = Summary::default();
    quoted.iter().rev().for_each(|line| summary.show(line.text));
    summary.name_error(line.text);
    let trace = summary.into_trace(Runtime::Python, TraceShape::Ambiguous, kind.to_owned());
    Some(Opened::new(quoted[distance].at, Complete(trace)))
}

/// A trace that was recognised by its last line.
struct Complete(Trace);

impl Reader for Complete {
    fn read(&mut self, _: Line) -> Claim {
        Claim::Stray
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        Some(self.0)
    }
}

/// Writes a module into a folder, and returns what makes Python import it first.
pub fn preload(folder: &std::path::Path, module: &str, source: &str) -> std::io::Result<Vec<Addition>> {
    std::fs::write(folder.join(format!("{module}.py")), source)?;
    Ok(vec![
        Addition {
            variable: "PYTHONPATH",
            value: folder.to_string_lossy().into(),
            separator: if cfg!(windows) { ";" } else { ":" },
        },
        Addition { variable: "PYTHONWARNINGS", value: format!("ignore::{module}.NeverRaised"), separator: "," },
    ])
}

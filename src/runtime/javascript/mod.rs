//! Node, Bun and Deno.
//!
//! A logged error can have a source line and a caret too, so it is the version line at the end that
//! proves a crash in Node and Bun. Deno's logged errors look like Node's and are reported as such.

pub mod compile_cache;
pub(super) mod handles;
pub(super) mod packages;
mod syntax;

use super::diagnosis::Addition;
use std::time::Duration;

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, LONG_MESSAGE, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, signature, without_number};

/// Source lines of Node's own that it only quotes for an uncaught error.
const UNCAUGHT_SOURCES: [&str; 3] =
    ["throw er; // Unhandled 'error' event", "triggerUncaughtException(", "new UnhandledPromiseRejection("];
/// Node draws no caret beyond about this column, which minified code exceeds.
const CARET_LIMIT: usize = 1000;
/// Bun prints a cause like a second error. Only the time between them tells the two apart.
const SAME_WRITE: Duration = Duration::from_millis(100);
/// Stands for the class of something thrown that is no error.
const THROWN_VALUE: &str = "thrown value";

pub fn open(line: Line, recent: &Recent) -> Option<Opened> {
    if line.text.starts_with("FATAL ERROR: ") && line.text.ends_with(" out of memory") {
        let signature = "out of memory".to_owned();
        return Some(Opened::abort(line, Runtime::Node, signature, |_| false));
    }
    declared_uncaught(line)
        .or_else(|| quoted_source(line, recent))
        .or_else(|| logged(line, recent))
        .or_else(|| bun_thrown_value(line, recent))
}

/// Bun has neither source nor frames to show for a thrown string.
fn bun_thrown_value(line: Line, recent: &Recent) -> Option<Opened> {
    if !syntax::is_bun_version(line.text) || !recent.previous()?.text.is_empty() {
        return None;
    }
    let error = recent.newest_first().take(3).find(|line| line.text.starts_with("error: "))?;
    Some(Opened::abort(error, Runtime::Bun, THROWN_VALUE.to_owned(), |_| false))
}

fn declared_uncaught(line: Line) -> Option<Opened> {
    let (runtime, error) = match line.text.strip_prefix("error: Uncaught ") {
        Some(error) => (Runtime::Deno, error.trim_start_matches("(in promise) ")),
        None => {
            let warning = line.text.strip_prefix("(node:")?;
            let (_, error) = warning.split_once(") UnhandledPromiseRejectionWarning: ")?;
            // Each rejection is followed by this explanation.
            if error.starts_with("Unhandled promise rejection. ") {
                return None;
            }
            (Runtime::Node, error)
        }
    };
    let mut stack = Stack::new(runtime, line.at);
    stack.name_error(error);
    // A logger could print `error: Uncaught …` too, so that needs a source line with a caret.
    stack.uncaught = runtime == Runtime::Node || line.text.starts_with("error: Uncaught (in promise) ");
    Some(Opened::new(line.at, stack))
}

/// Opens at the caret under the line that threw.
fn quoted_source(line: Line, recent: &Recent) -> Option<Opened> {
    let mut earlier = recent.newest_first();
    let source = earlier.next()?;
    let caret_omitted = line.text.is_empty() && source.text.len() > CARET_LIMIT;
    if !syntax::is_caret(line.text) && !caret_omitted {
        return None;
    }
    if syntax::is_numbered_source(source.text) {
        let listing = earlier.take_while(|line| syntax::is_numbered_source(line.text));
        let first = listing.last().unwrap_or(source);
        return Some(Opened::new(first.at, Stack::new(Runtime::Bun, line.at)));
    }
    let location = earlier.next()?;
    without_number(location.text)?;
    let mut stack = Stack::new(Runtime::Node, line.at);
    stack.quoted_source = true;
    stack.uncaught =
        location.text.starts_with("node:") && UNCAUGHT_SOURCES.iter().any(|known| source.text.contains(known));
    Some(Opened::new(location.at, stack))
}

/// Opens at the first frame, since `Error: …` alone is no trace.
fn logged(line: Line, recent: &Recent) -> Option<Opened> {
    syntax::frame(line.text)?;
    let header = recent.newest_first().find(|Line { text, .. }| {
        syntax::is_notice(text) || syntax::error_class(text).is_some() || log_record::is_record(text)
    });
    let header = header.or(recent.previous())?;
    if syntax::is_notice(header.text) || log_record::is_json(header.text) {
        return None;
    }
    let mut stack = Stack::new(Runtime::Node, line.at);
    stack.name_error(header.text);
    stack.kind.as_ref()?;
    stack.read(line);
    Some(Opened::new(header.at, stack))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// The next line with text names the error.
    Header,
    Message,
    Frames,
    /// Properties and causes.
    Details,
    /// Other output has begun; only the version line can still belong here.
    Ended,
}

struct Stack {
    runtime: Runtime,
    part: Part,
    last_read: Duration,
    after_blank: bool,
    quoted_source: bool,
    uncaught: bool,
    has_frames: bool,
    kind: Option<String>,
    code: Option<String>,
    function: Option<String>,
    summary: Summary,
}

impl Stack {
    fn new(runtime: Runtime, at: Duration) -> Self {
        Self {
            runtime,
            part: Part::Header,
            last_read: at,
            after_blank: false,
            quoted_source: false,
            uncaught: false,
            has_frames: false,
            kind: None,
            code: None,
            function: None,
            summary: Summary::default(),
        }
    }

    fn name_error(&mut self, text: &str) {
        let kind = syntax::error_class(text).or_else(|| syntax::leading_class(text));
        self.kind = kind.map(str::to_owned);
        self.code = syntax::bracketed_code(text).map(str::to_owned);
        self.function = None;
        self.summary.restart_excerpt();
        self.summary.name_error(text);
        self.part = Part::Message;
    }

    /// The runtime that signs off with `text`, if this can be its crash.
    fn crashed_runtime(&self, text: &str) -> Option<Runtime> {
        if !self.after_blank {
            return None;
        }
        if self.quoted_source {
            return syntax::is_node_version(text).then_some(Runtime::Node);
        }
        (self.part != Part::Ended && syntax::is_bun_version(text)).then_some(Runtime::Bun)
    }

    fn read_frame(&mut self, text: &str, frame: syntax::Frame) {
        self.has_frames = true;
        if self.part == Part::Details {
            return;
        }
        self.part = Part::Frames;
        self.summary.show(text);
        if !frame.internal {
            self.function.get_or_insert_with(|| frame.function.to_owned());
        }
    }

    fn read_message(&mut self, text: &str) -> Claim {
        self.uncaught |= self.runtime == Runtime::Deno && syntax::is_caret(text);
        // Bun lists properties before the frames, and an error may have no frames at all.
        if let Some(code) = syntax::code_property(text) {
            self.read_code(text, code);
            return Claim::Mine;
        }
        Claim::Stray
    }

    fn read_code(&mut self, text: &str, code: &str) {
        self.code.get_or_insert_with(|| code.to_owned());
        self.summary.add_cause(text);
    }

    fn read_detail(&mut self, line: Line) -> Claim {
        let text = line.text;
        if self.runtime == Runtime::Bun && syntax::is_numbered_source(text) {
            let is_cause = line.at.saturating_sub(self.last_read) < SAME_WRITE;
            self.part = if is_cause { Part::Header } else { Part::Ended };
            return if is_cause { Claim::Mine } else { Claim::Stray };
        }
        let starts = [" ", "}", "]", "Emitted 'error' event", "Caused by: "];
        if !text.is_empty() && !starts.iter().any(|start| text.starts_with(start)) {
            self.part = Part::Ended;
            return Claim::Stray;
        }
        if let Some(code) = syntax::code_property(text) {
            self.read_code(text, code);
        } else if syntax::error_class(text).is_some() {
            self.summary.add_cause(text);
        }
        // Frames that do not parse, and the note on omitted ones, do not end the stack.
        if !["at ", "... "].iter().any(|start| text.trim_start().starts_with(start)) {
            self.part = Part::Details;
        }
        Claim::Mine
    }

    fn claim(&mut self, line: Line) -> Claim {
        let text = line.text;
        match (self.part, syntax::frame(text)) {
            (Part::Ended, _) => return Claim::Stray,
            (Part::Header, _) => {
                if !text.is_empty() && !syntax::is_caret(text) && !syntax::is_numbered_source(text) {
                    self.name_error(text);
                }
            }
            (_, Some(frame)) => self.read_frame(text, frame),
            (Part::Message, None) => return self.read_message(text),
            (Part::Frames | Part::Details, None) => return self.read_detail(line),
        }
        Claim::Mine
    }
}

impl Reader for Stack {
    fn read(&mut self, line: Line) -> Claim {
        if let Some(runtime) = self.crashed_runtime(line.text) {
            self.runtime = runtime;
            self.uncaught = true;
            return Claim::Last;
        }
        let claim = self.claim(line);
        self.last_read = line.at;
        self.after_blank = line.text.is_empty();
        claim
    }

    fn patience(&self) -> usize {
        match self.part {
            Part::Message if self.runtime == Runtime::Deno && !self.uncaught => 2,
            Part::Message => LONG_MESSAGE,
            _ if self.quoted_source => 8,
            _ => 0,
        }
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let shape = if self.uncaught {
            TraceShape::Unhandled
        } else if self.has_frames && self.kind.is_some() {
            TraceShape::Handled
        } else {
            return None;
        };
        let kind = self.kind.as_deref().unwrap_or(THROWN_VALUE);
        let kind = match self.code {
            Some(code) => format!("{kind} [{code}]"),
            None => kind.to_owned(),
        };
        let signature = signature(&kind, self.function.as_deref());
        let runtime = match (self.runtime, shape) {
            (Runtime::Deno, TraceShape::Handled) => Runtime::Node,
            (runtime, _) => runtime,
        };
        Some(self.summary.into_trace(runtime, shape, signature))
    }
}

/// Writes a script into a folder, and returns what makes Node load it first.
pub fn preload(folder: &std::path::Path, source: &str) -> std::io::Result<Vec<Addition>> {
    let path = folder.join("preload.cjs");
    std::fs::write(&path, source)?;
    let quoted = path.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
    Ok(vec![Addition { variable: "NODE_OPTIONS", value: format!(r#"--require "{quoted}""#), separator: " " }])
}

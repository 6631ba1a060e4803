//! Aborts from the C and C++ libraries, and sanitizer reports.

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, file_name, is_number, signature, without_number, without_values};

const LIBRARY_ABORTS: [&str; 14] = [
    "free(): double free",
    "free(): invalid ",
    "double free or corruption (",
    "malloc(): corrupted ",
    "malloc(): invalid ",
    "malloc(): unaligned ",
    "realloc(): invalid ",
    "munmap_chunk(): invalid pointer",
    "corrupted size vs. prev_size",
    "corrupted double-linked list",
    "*** stack smashing detected ***",
    "*** buffer overflow detected ***",
    "terminate called without an active exception",
    "pure virtual method called",
];

pub fn open(line: Line, _: &Recent) -> Option<Opened> {
    let text = line.text;
    if let Some(kind) = sanitizer_error(text) {
        let report = Report { kind, function: None, summary: Summary::new(text) };
        return Some(Opened::new(line.at, report));
    }
    if let Some(kind) = text.strip_prefix("terminate called after throwing an instance of '") {
        let throw = Throw { kind: kind.trim_end_matches('\'').to_owned(), summary: Summary::new(text) };
        return Some(Opened::new(line.at, throw));
    }
    let signature = if LIBRARY_ABORTS.iter().any(|start| text.starts_with(start)) {
        without_values(text)
    } else {
        assertion(text).or_else(|| undefined_behaviour(text))?
    };
    Some(Opened::abort(line, Runtime::Native, signature, |_| false))
}

/// ``program: file.c:5: function: Assertion `condition' failed.``
fn assertion(text: &str) -> Option<String> {
    let (place, condition) = text.strip_suffix("' failed.")?.split_once(": Assertion `")?;
    let mut parts = place.split(": ");
    let program = parts.next()?;
    let file = file_name(without_number(parts.next()?)?);
    (!program.contains(' ')).then(|| signature(&format!("assertion `{condition}`"), Some(file)))
}

/// `file.c:4:9: runtime error: what: values`
fn undefined_behaviour(text: &str) -> Option<String> {
    let (location, rest) = text.split_once(' ')?;
    let message = rest.strip_prefix("runtime error: ")?;
    let file = without_number(without_number(location.strip_suffix(':')?)?)?;
    let what = without_values(message.split(": ").next()?);
    Some(signature(&what, Some(file_name(file))))
}

/// `==12==ERROR: AddressSanitizer: heap-use-after-free on address …`
fn sanitizer_error(text: &str) -> Option<String> {
    let report = match text.strip_prefix("WARNING: ") {
        Some(race) => race.starts_with("ThreadSanitizer: ").then_some(race)?,
        None => {
            let (pid, rest) = text.strip_prefix("==")?.split_once("==")?;
            rest.strip_prefix("ERROR: ").filter(|_| is_number(pid))?
        }
    };
    let (tool, what) = report.split_once(": ")?;
    let what = without_values(what.split(" on ").next()?.split(" (").next()?);
    tool.ends_with("Sanitizer").then(|| format!("{tool}: {what}"))
}

/// An uncaught C++ exception.
struct Throw {
    kind: String,
    summary: Summary,
}

impl Reader for Throw {
    fn read(&mut self, line: Line) -> Claim {
        if !line.text.starts_with("  what():") {
            return Claim::Stray;
        }
        self.summary.add_cause(line.text);
        Claim::Last
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let shape = TraceShape::Unhandled;
        Some(self.summary.into_trace(Runtime::Native, shape, self.kind))
    }
}

/// A sanitizer's report, up to the first frame in the program's own code.
struct Report {
    kind: String,
    function: Option<String>,
    summary: Summary,
}

impl Reader for Report {
    fn read(&mut self, line: Line) -> Claim {
        let Some(frame) = line.text.trim_start().strip_prefix('#') else {
            return Claim::Stray;
        };
        self.summary.show(line.text);
        let function = frame
            .split_once(" in ")
            .and_then(|(_, rest)| rest.split(['(', ' ']).next())
            .filter(|name| !name.is_empty() && !name.starts_with("__"))
            .filter(|name| !["malloc", "calloc", "realloc", "free", "operator"].contains(name));
        self.function = function.map(str::to_owned);
        match function {
            Some(_) => Claim::Last,
            None => Claim::Mine,
        }
    }

    fn patience(&self) -> usize {
        4
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let signature = signature(&self.kind, self.function.as_deref());
        let shape = TraceShape::Unhandled;
        Some(self.summary.into_trace(Runtime::Native, shape, signature))
    }
}

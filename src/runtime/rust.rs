//! Rust panics and runtime aborts, and the versions that a Rust program gives away.

use crate::model::{Package, Runtime, Software, Trace, TraceShape};
use crate::runtime::files;
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, file_name, signature, without_number, without_values};
use crate::sys::activity::Program;

/// The runtime raises these because of a panic that it has already printed.
const FOLLOW_UPS: [&str; 2] = ["panic in a destructor during cleanup", "panic in a function that cannot unwind"];

const SDKS: [&str; 3] = ["rmcp", "tower-lsp", "lsp-server"];

/// The source paths in its panic messages name each crate with its version.
pub fn software(program: &Program) -> Software {
    let versioned = |name: &str, mark: &str| {
        let version = files::search(&program.executable, mark.as_bytes(), 20, files::leading_version)?;
        Some(Package::new(name, Some(&version)))
    };
    Software {
        package: None,
        sdk: SDKS.iter().find_map(|name| versioned(name, &format!("/{name}-"))),
        runtime: versioned("Rust", "rustc version ").or_else(|| Some(Package::new("Rust", None))),
    }
}

pub fn open(line: Line, _: &Recent) -> Option<Opened> {
    if line.text.starts_with("fatal runtime error: ") {
        let signature = without_values(line.text.trim_end_matches(", aborting"));
        return Some(Opened::abort(line, Runtime::Rust, signature, |_| false));
    }
    let thread = line.text.strip_prefix("thread '")?;
    let (_, rest) = thread.split_once(" panicked at ")?;
    let (message, location) = match rest.strip_prefix('\'') {
        // Before 1.73 the message shared the line.
        Some(quoted) => quoted.rsplit_once("', ").map(|(m, at)| (Some(m), at))?,
        None => (None, rest.strip_suffix(':')?),
    };
    let panic = Panic {
        file: file_name(without_number(location)?).to_owned(),
        message: message.map(without_values),
        summary: Summary::new(line.text),
    };
    Some(Opened::new(line.at, panic))
}

struct Panic {
    file: String,
    message: Option<String>,
    summary: Summary,
}

impl Reader for Panic {
    fn read(&mut self, line: Line) -> Claim {
        if self.message.is_some() {
            return Claim::Stray;
        }
        if line.text.is_empty() {
            return Claim::Mine;
        }
        self.message = Some(without_values(line.text));
        self.summary.name_error(line.text);
        Claim::Last
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let message = self.message.as_deref().unwrap_or("panic");
        if FOLLOW_UPS.contains(&message) {
            return None;
        }
        // Leaves room for the file's name.
        let message: String = message.chars().take(140).collect();
        let signature = signature(&message, Some(&self.file));
        let shape = TraceShape::Unhandled;
        Some(self.summary.into_trace(Runtime::Rust, shape, signature))
    }
}

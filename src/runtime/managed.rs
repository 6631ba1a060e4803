//! Java and .NET, whose exceptions print alike: a class name, then `at` frames.

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, LONG_MESSAGE, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, signature};

const JVM_CRASH: &str = "# A fatal error has been detected by the Java Runtime Environment:";
const CAUSES: [&str; 3] = ["Caused by: ", "Suppressed: ", "---> "];

pub fn open(line: Line, recent: &Recent) -> Option<Opened> {
    if line.text == JVM_CRASH {
        let signature = "fatal error in the JVM".to_owned();
        let continues = |text: &str| text.starts_with('#');
        return Some(Opened::abort(line, Runtime::Java, signature, continues));
    }
    if let Some((runtime, error)) = uncaught(line.text) {
        let exception = Exception::new(runtime, TraceShape::Unhandled, line.text, class(error)?);
        return Some(Opened::new(line.at, exception));
    }
    logged(line, recent)
}

fn uncaught(text: &str) -> Option<(Runtime, &str)> {
    match text.strip_prefix("Exception in thread \"") {
        Some(thread) => Some((Runtime::Java, thread.split_once("\" ")?.1)),
        None => Some((Runtime::Dotnet, text.strip_prefix("Unhandled exception. ")?)),
    }
}

/// Opens at the first frame, since a class name alone is no trace.
fn logged(line: Line, recent: &Recent) -> Option<Opened> {
    method(line.text)?;
    let runtime = if line.text.starts_with('\t') { Runtime::Java } else { Runtime::Dotnet };
    let (header, kind) = recent
        .newest_first()
        .take_while(|earlier| !log_record::is_json(earlier.text))
        .find_map(|earlier| Some((earlier, earlier.text.split(' ').find_map(exception_class)?)))?;
    let mut exception = Exception::new(runtime, TraceShape::Handled, header.text, kind);
    exception.read(line);
    Some(Opened::new(header.at, exception))
}

/// The class in `Class: message`, or in .NET's `Class (code): message`.
fn class(error: &str) -> Option<&str> {
    let name = error.split(':').next()?.split(" (").next()?;
    let simple_name = name.rsplit('.').next()?;
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "._$+`".contains(c));
    (is_name && simple_name.starts_with(char::is_uppercase)).then_some(name)
}

fn exception_class(word: &str) -> Option<&str> {
    let endings = ["Exception", "Error", "Throwable"];
    class(word).filter(|name| name.contains('.') && endings.iter().any(|end| name.ends_with(end)))
}

/// `a.B.run` from an indented `at module/a.B.run(…)`.
fn method(text: &str) -> Option<&str> {
    let frame = text.strip_prefix([' ', '\t'])?.trim_start().strip_prefix("at ")?;
    let name = frame.split_once('(')?.0.rsplit('/').next()?;
    (name.contains('.') && !name.contains(' ')).then_some(name)
}

struct Exception {
    runtime: Runtime,
    shape: TraceShape,
    kind: String,
    method: Option<String>,
    summary: Summary,
    in_message: bool,
}

impl Exception {
    fn new(runtime: Runtime, shape: TraceShape, header: &str, kind: &str) -> Self {
        Self { runtime, shape, kind: kind.to_owned(), method: None, summary: Summary::new(header), in_message: true }
    }
}

impl Reader for Exception {
    fn read(&mut self, Line { text, .. }: Line) -> Claim {
        let trimmed = text.trim_start();
        if let Some(method) = method(text) {
            self.method.get_or_insert_with(|| method.to_owned());
            self.summary.show(text);
            self.in_message = false;
        } else if let Some(cause) = CAUSES.iter().find_map(|start| trimmed.strip_prefix(start)) {
            // .NET prints the innermost exception's frames first, so its class goes with them.
            if self.runtime == Runtime::Dotnet
                && self.method.is_none()
                && let Some(kind) = class(cause)
            {
                kind.clone_into(&mut self.kind);
            }
            self.summary.add_cause(text);
            self.in_message = true;
        } else if !trimmed.starts_with("... ") && !trimmed.starts_with("--- End of ") {
            return Claim::Stray;
        }
        Claim::Mine
    }

    fn patience(&self) -> usize {
        if self.in_message { LONG_MESSAGE } else { 0 }
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let signature = signature(&self.kind, self.method.as_deref());
        Some(self.summary.into_trace(self.runtime, self.shape, signature))
    }
}

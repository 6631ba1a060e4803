//! Ruby backtraces.

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, signature, without_number};

const INTERRUPT: &str = "Interrupt";
const THREAD_DIED: &str = " terminated with exception (report_on_exception is true):";

pub fn open(line: Line, recent: &Recent) -> Option<Opened> {
    let (method, error) = frame(line.text)?;
    let previous = recent.previous();
    let record = previous.filter(|previous| log_record::reports_problem(previous.text));
    let Some(kind) = class(error) else {
        // `Logger` puts the error in its record and bare frames below.
        let record = record.filter(|_| error.is_empty())?;
        let mut backtrace = Backtrace::new(TraceShape::Handled, record, class(record.text)?, method);
        backtrace.summary.show(line.text);
        return Some(Opened::new(record.at, backtrace));
    };
    let thread = previous.filter(|previous| previous.text.ends_with(THREAD_DIED));
    let shape = match (thread, record) {
        (Some(_), _) => TraceShape::Unhandled,
        (None, Some(_)) => TraceShape::Handled,
        // `warn error.full_message` prints exactly what the interpreter does.
        (None, None) => TraceShape::Ambiguous,
    };
    let backtrace = Backtrace::new(shape, line, kind, method);
    Some(Opened::new(thread.unwrap_or(line).at, backtrace))
}

/// The method and the error, if any, in `file.rb:3:in 'method': error`.
fn frame(text: &str) -> Option<(&str, &str)> {
    let (location, rest) = text.split_once(' ')?;
    without_number(location.strip_suffix(":in")?)?;
    // A backtick opens the name before Ruby 3.4.
    let (method, error) = rest.strip_prefix(['\'', '`'])?.split_once('\'')?;
    Some((method, error.trim_start_matches([':', ' '])))
}

/// The class in `message (Class)`. It stands alone when the message is empty.
fn class(error: &str) -> Option<&str> {
    let name = match error.strip_suffix(')') {
        Some(rest) => rest.rsplit_once('(')?.1,
        None => error,
    };
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
    (is_name && name.starts_with(char::is_uppercase)).then_some(name)
}

struct Backtrace {
    shape: TraceShape,
    signature: String,
    interrupted: bool,
    summary: Summary,
    in_message: bool,
}

impl Backtrace {
    fn new(shape: TraceShape, header: Line, kind: &str, method: &str) -> Self {
        Self {
            shape,
            signature: signature(kind, Some(method)),
            interrupted: kind == INTERRUPT,
            summary: Summary::new(header.text),
            in_message: shape != TraceShape::Handled,
        }
    }
}

impl Reader for Backtrace {
    fn read(&mut self, Line { text, .. }: Line) -> Claim {
        match frame(text).and_then(|(_, error)| class(error)) {
            Some(cause) => {
                self.interrupted |= cause == INTERRUPT;
                self.summary.add_cause(text);
            }
            None if text.starts_with('\t') || frame(text).is_some() => {
                self.summary.show(text);
                self.in_message = false;
            }
            None => {
                // Such a line sets the next error apart from this one's causes.
                self.in_message &= !text.ends_with(THREAD_DIED) && !log_record::is_record(text);
                return Claim::Stray;
            }
        }
        Claim::Mine
    }

    fn patience(&self) -> usize {
        // Room for the highlighted source line and a spelling hint.
        if self.in_message { 8 } else { 0 }
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let mut trace = self.summary.into_trace(Runtime::Ruby, self.shape, self.signature);
        if self.interrupted {
            INTERRUPT.clone_into(&mut trace.signature);
        }
        Some(trace)
    }
}

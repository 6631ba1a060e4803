//! Go panics and fatal errors, and stacks logged after a `recover`.

pub(super) mod build_info;
pub(super) mod goroutines;

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, is_number, signature, without_values};

const FATAL_ERROR: &str = "fatal error: ";
const CRASH_HEADERS: [&str; 3] = ["panic: ", FATAL_ERROR, "SIGSEGV: "];

/// Opens at the first goroutine, since `panic: ` alone could be anyone's words.
pub fn open(line: Line, recent: &Recent) -> Option<Opened> {
    if !is_goroutine(line.text) {
        return None;
    }
    let crash = crash_header(recent);
    let header = crash
        .or_else(|| recent.newest_first().take(3).find(|l| !l.text.is_empty()))
        .filter(|header| !log_record::is_json(header.text))
        .unwrap_or(line);
    let mut stack = Stack {
        summary: Summary::new(header.text),
        has_crash_header: crash.is_some(),
        panicked_again: header.text.contains(" [recovered"),
        ..Stack::default()
    };
    for earlier in recent.newest_first().take(4) {
        if earlier.text.starts_with("\tpanic: ") {
            stack.panicked_again = true;
            stack.summary.add_cause(earlier.text);
        }
    }
    Some(Opened::new(header.at, stack))
}

fn is_goroutine(text: &str) -> bool {
    let id = text.strip_prefix("goroutine ").and_then(|rest| rest.split(' ').next());
    id.is_some_and(is_number) && text.ends_with("]:")
}

/// The runtime always leaves a blank line between its message and the stacks.
fn crash_header(recent: &Recent) -> Option<Line<'_>> {
    recent.previous().filter(|line| line.text.is_empty())?;
    let starts_crash = |text: &str| CRASH_HEADERS.iter().any(|start| text.starts_with(start));
    recent
        .newest_first()
        .find(|line| starts_crash(line.text) || log_record::is_record(line.text))
        .filter(|line| starts_crash(line.text))
}

/// `main.(*S).work` from `main.(*S).work(0x0?)`.
fn called_function(text: &str) -> Option<&str> {
    let (function, _) = text.strip_suffix(')')?.rsplit_once('(')?;
    (!function.is_empty() && !function.contains(' ')).then_some(function)
}

#[derive(Default)]
struct Stack {
    summary: Summary,
    has_crash_header: bool,
    panicked_again: bool,
    has_frames: bool,
    function: Option<String>,
    /// The stack was taken in a deferred function while a panic unwound.
    in_deferred_call: bool,
    /// The program asked for the stack itself.
    requested: bool,
    past_first_goroutine: bool,
}

impl Stack {
    fn read_call(&mut self, function: &str) {
        self.has_frames = true;
        if function == "panic" {
            // The frames below this one raised the panic.
            self.in_deferred_call |= self.function.take().is_some() || self.requested;
        } else if function.starts_with("runtime/debug.") || function.starts_with("runtime/pprof.") {
            self.requested = true;
        } else if !function.starts_with("runtime.") {
            self.function.get_or_insert_with(|| function.to_owned());
        }
    }
}

impl Reader for Stack {
    fn read(&mut self, Line { text, .. }: Line) -> Claim {
        if text.is_empty() || is_goroutine(text) {
            self.past_first_goroutine = true;
            return Claim::Mine;
        }
        let function = called_function(text);
        let details = ["\t", "created by ", "..."];
        if function.is_none() && !details.iter().any(|start| text.starts_with(start)) {
            return Claim::Stray;
        }
        if !self.past_first_goroutine {
            self.summary.show(text);
            if let Some(function) = function {
                self.read_call(function);
            }
        }
        Claim::Mine
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        if !self.has_frames {
            return None;
        }
        let headline = self.summary.headline();
        let fatal = headline.starts_with(FATAL_ERROR);
        let recovered = self.in_deferred_call && !self.panicked_again;
        let shape = if self.has_crash_header && !self.requested && !recovered {
            TraceShape::Unhandled
        } else if self.in_deferred_call {
            TraceShape::Handled
        } else {
            return None;
        };
        // Any goroutine may be the one that notices a deadlock or a race.
        let signature = if fatal { without_values(headline) } else { signature("panic", self.function.as_deref()) };
        Some(self.summary.into_trace(Runtime::Go, shape, signature))
    }
}

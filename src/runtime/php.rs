//! PHP's fatal errors, which it prints to stdout or stderr as its settings say.

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, is_number, without_number, without_values};

const HEADERS: [&str; 2] = ["Fatal error: ", "Parse error: "];
/// Room for a message of several lines before the frames.
const PATIENCE: usize = 8;

pub fn open(line: Line, _: &Recent) -> Option<Opened> {
    let after_the_time = line.text.strip_prefix('[').and_then(|rest| rest.split_once("] PHP "));
    let logged = after_the_time.map(|(_, rest)| rest).or(line.text.strip_prefix("PHP "));
    let error = HEADERS.iter().find_map(|header| logged.unwrap_or(line.text).strip_prefix(header))?.trim_start();
    let (message, place) = error.rsplit_once(" in ").unwrap_or((error, ""));
    let has_a_line = place.rsplit_once(" on line ").is_some_and(|(_, number)| is_number(number));
    let class = error.strip_prefix("Uncaught ").and_then(|rest| rest.split([':', ' ']).next());
    // Without `PHP` before it, `Fatal error:` could be any program's words.
    let names_a_script =
        without_number(place).or(place.split(" on line ").next()).is_some_and(|it| it.ends_with(".php"));
    let is_certain = logged.is_some() || (names_a_script && (has_a_line || class.is_some()));
    let signature = class.map_or_else(|| without_values(message), String::from);
    let fatal = Fatal { signature, summary: Summary::new(line.text), is_certain, has_frames: class.is_some() };
    (is_certain || class.is_some()).then(|| Opened::new(line.at, fatal))
}

struct Fatal {
    signature: String,
    summary: Summary,
    is_certain: bool,
    has_frames: bool,
}

impl Reader for Fatal {
    fn read(&mut self, Line { text, .. }: Line) -> Claim {
        if !self.has_frames {
            return Claim::Stray;
        }
        if text.starts_with("  thrown in ") {
            self.is_certain = true;
            return Claim::Last;
        }
        if text.starts_with("Next ") {
            self.summary.add_cause(text);
        } else if text.starts_with('#') {
            self.summary.show(text);
        } else if text != "Stack trace:" {
            return Claim::Stray;
        }
        Claim::Mine
    }

    fn patience(&self) -> usize {
        if self.has_frames { PATIENCE } else { 0 }
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        self.is_certain.then(|| self.summary.into_trace(Runtime::Php, TraceShape::Unhandled, self.signature))
    }
}

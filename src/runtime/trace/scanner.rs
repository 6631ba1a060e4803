//! Recognises crashes and logged stack traces in a server's output, line by line.
//!
//! Each runtime family offers an `open` function that spots the first telling line of a trace and
//! returns a `Reader` for the rest. One reader is open at a time, so no line is in two traces.

use std::borrow::Cow;
use std::time::Duration;

use super::log_record;
use super::reader::{Claim, Opened};
use super::recent::{Line, Recent};
use crate::model::{Trace, TraceShape};
use crate::runtime::{go, javascript, managed, native, perl, php, python, ruby, rust};

type Opener = fn(Line, &Recent) -> Option<Opened>;

const OPENERS: [Opener; 9] = [
    python::open,
    javascript::open,
    rust::open,
    go::open,
    managed::open,
    ruby::open,
    native::open,
    php::open,
    perl::open,
];

#[derive(Default)]
pub struct TraceScanner {
    recent: Recent,
    open: Option<Opened>,
    /// Lines in a row that the open reader did not claim.
    strays: usize,
    /// An ambiguous trace that the one right after it may prove to be a crash.
    unconfirmed: Option<(Duration, Trace)>,
}

impl TraceScanner {
    /// Takes one line, without its newline, and when it was read. Returns the traces that it
    /// completes, each with the time of its first line.
    ///
    /// Most traces have no last line of their own, so one may only come out many lines later, or
    /// from [`finish`](Self::finish).
    pub fn line(&mut self, at: Duration, line: &str) -> Vec<(Duration, Trace)> {
        let plain = without_ansi(line);
        let text = plain.trim_end();
        let line = Line { at, text };

        if let Some(open) = &mut self.open {
            let claim = open.reader.read(line);
            if claim != Claim::Stray {
                self.strays = 0;
                self.recent.clear();
                return match claim {
                    Claim::Last => self.close(),
                    _ => Vec::new(),
                };
            }
        }

        if let Some(next) = self.recognise(line) {
            let adjacent = self.strays == 0;
            let mut done = self.close();
            if adjacent {
                self.unconfirmed = done.pop_if(|(_, trace)| trace.shape == TraceShape::Ambiguous);
            }
            self.open = Some(next);
            self.recent.clear();
            return done;
        }

        self.recent.push(line);
        let Some(open) = &self.open else {
            return Vec::new();
        };
        self.strays += 1;
        if self.strays > open.reader.patience() { self.close() } else { Vec::new() }
    }

    /// The stream has ended: returns what was still open.
    pub fn finish(&mut self) -> Vec<(Duration, Trace)> {
        self.recent.clear();
        self.close()
    }

    fn recognise(&self, line: Line) -> Option<Opened> {
        if log_record::is_json(line.text) {
            return None;
        }
        OPENERS.iter().find_map(|open| open(line, &self.recent))
    }

    fn close(&mut self) -> Vec<(Duration, Trace)> {
        self.strays = 0;
        let closed = self.open.take().and_then(|open| Some((open.started, open.reader.finish()?)));
        match (self.unconfirmed.take(), closed) {
            (Some((at, mut first)), Some((_, second))) if confirms(&second, &first) => {
                first.shape = TraceShape::Unhandled;
                vec![(at, first)]
            }
            (first, second) => first.into_iter().chain(second).collect(),
        }
    }
}

/// A dying interpreter often meets the same error again, in its last flush or while it joins
/// threads. That is still one crash.
fn confirms(second: &Trace, first: &Trace) -> bool {
    second.shape == TraceShape::Unhandled && second.runtime == first.runtime && second.signature == first.signature
}

fn without_ansi(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') { Cow::Owned(anstream::adapter::strip_str(line).collect()) } else { Cow::Borrowed(line) }
}

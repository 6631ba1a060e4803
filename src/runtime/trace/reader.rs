//! What the scanner asks of the code that follows one trace.

use std::time::Duration;

use super::recent::Line;
use super::summary::Summary;
use crate::model::{Runtime, Trace, TraceShape};

/// How many lines an error's message may span. Validation errors run long.
pub const LONG_MESSAGE: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Mine,
    /// Mine, and the trace is complete.
    Last,
    /// More of a message, another thread's output, or the start of something else.
    Stray,
}

/// Follows one trace, in bounded memory however long it is.
pub trait Reader: Send {
    fn read(&mut self, line: Line) -> Claim;

    /// How many stray lines in a row the trace may still continue after.
    fn patience(&self) -> usize {
        0
    }

    /// `None` if the lines were no error after all.
    fn finish(self: Box<Self>) -> Option<Trace>;
}

pub struct Opened {
    pub started: Duration,
    pub reader: Box<dyn Reader>,
}

impl Opened {
    pub fn new(started: Duration, reader: impl Reader + 'static) -> Self {
        let reader = Box::new(reader);
        Self { started, reader }
    }

    /// A crash that `line` alone proves. Lines that `continues` accepts only add to the excerpt.
    pub fn abort(line: Line, runtime: Runtime, signature: String, continues: fn(&str) -> bool) -> Self {
        let abort = Abort { runtime, signature, summary: Summary::new(line.text), continues };
        Self::new(line.at, abort)
    }
}

struct Abort {
    runtime: Runtime,
    signature: String,
    summary: Summary,
    continues: fn(&str) -> bool,
}

impl Reader for Abort {
    fn read(&mut self, line: Line) -> Claim {
        if !(self.continues)(line.text) {
            return Claim::Stray;
        }
        self.summary.show(line.text);
        Claim::Mine
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let shape = TraceShape::Unhandled;
        Some(self.summary.into_trace(self.runtime, shape, self.signature))
    }
}

//! Picks the error that stands for a whole chain or group.

use super::syntax;
use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::summary::{BROKEN_PIPE, clip, is_broken_pipe, signature};

const INTERRUPT: &str = "KeyboardInterrupt";
const MAX_LEAVES: usize = 256;

#[derive(Clone)]
pub struct Error {
    signature: String,
    headline: String,
    excerpt: Vec<String>,
}

impl Error {
    /// `frames` are the lines to show above the error's own.
    pub fn new(kind: &str, function: Option<&str>, line: &str, mut frames: Vec<String>) -> Self {
        frames.push(clip(line));
        Self { signature: clip(&signature(kind, function)), headline: clip(line), excerpt: frames }
    }

    pub fn into_trace(self, shape: TraceShape) -> Trace {
        Trace {
            runtime: Runtime::Python,
            shape,
            signature: self.signature,
            headline: self.headline,
            excerpt: self.excerpt,
        }
    }

    fn signed(&self, signature: &str) -> Self {
        let signature = signature.to_owned();
        Self { signature, ..self.clone() }
    }
}

#[derive(Default)]
pub struct Errors {
    interrupt: Option<Error>,
    broken_pipe: Option<Error>,
    /// The last error of each member's chain.
    leaves: Vec<Error>,
    /// Stands in when the output ends before the first member.
    group: Option<Error>,
    /// For each member being read, outermost first: its depth and where its leaves begin.
    members: Vec<(usize, usize)>,
}

impl Errors {
    pub fn add(&mut self, line: &str, error: Error) {
        if syntax::error_type(line) == Some(INTERRUPT) {
            self.interrupt = Some(error.signed(INTERRUPT));
        } else if is_broken_pipe(line) {
            self.broken_pipe.get_or_insert_with(|| error.signed(BROKEN_PIPE));
        }
        if syntax::is_group_error(line) {
            self.group = Some(error);
        } else if self.leaves.len() < MAX_LEAVES {
            self.leaves.push(error);
        }
    }

    pub fn has_group(&self) -> bool {
        self.group.is_some()
    }

    pub fn begin_member(&mut self, depth: usize) {
        self.members.retain(|&(outer, _)| outer < depth);
        self.members.push((depth, self.leaves.len()));
    }

    /// The errors so far in the chain at `depth` only led to the next one.
    pub fn supersede(&mut self, depth: usize) {
        self.members.retain(|&(outer, _)| outer <= depth);
        self.leaves.truncate(self.members.last().map_or(0, |&(_, start)| start));
    }

    pub fn choose(self) -> Option<Error> {
        // Members are listed in the order in which they failed, which is a race.
        let leaf = self.leaves.into_iter().min_by(|a, b| a.signature.cmp(&b.signature));
        self.interrupt.or(self.broken_pipe).or(leaf).or(self.group)
    }
}

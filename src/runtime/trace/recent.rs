//! The lines just before a trace, which often hold its message or say who printed it.

use std::collections::VecDeque;
use std::time::Duration;

const CAPACITY: usize = 64;

/// A line without colours or trailing white space.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub at: Duration,
    pub text: &'a str,
}

/// The latest lines since the last one that belonged to a trace.
#[derive(Default)]
pub struct Recent {
    lines: VecDeque<(Duration, String)>,
}

impl Recent {
    pub fn push(&mut self, line: Line) {
        // Reusing the oldest buffer keeps a long log free of allocations.
        let mut text = match self.lines.len() {
            CAPACITY => self.lines.pop_front().unwrap_or_default().1,
            _ => String::new(),
        };
        line.text.clone_into(&mut text);
        self.lines.push_back((line.at, text));
    }

    pub fn clear(&mut self) {
        self.lines.clear();
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Line<'_>> {
        let lines = self.lines.iter().rev();
        lines.map(|(at, text)| Line { at: *at, text })
    }

    pub fn previous(&self) -> Option<Line<'_>> {
        self.newest_first().next()
    }
}

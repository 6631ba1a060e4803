//! Builds the reason why a server cannot be judged.

use crate::model::{History, Unjudged, shorten};

const LINES_SHOWN: usize = 12;

pub fn because(message: impl Into<String>) -> Unjudged {
    Unjudged { message: message.into(), ..Unjudged::default() }
}

pub fn with_output(message: String, history: &History) -> Unjudged {
    let tail = |text: &str| {
        let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(LINES_SHOWN);
        let mut lines: Vec<_> = lines.map(|line| shorten(line, 200)).collect();
        lines.reverse();
        lines
    };
    Unjudged { message, stdout: tail(&history.stdout), stderr: tail(&history.stderr), nothing_to_run: false }
}

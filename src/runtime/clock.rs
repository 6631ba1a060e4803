//! The preloads that move a server's clocks and timers on, and what they tell of it.

use super::diagnosis::{Addition, Mailbox};
use super::{javascript, python};
use crate::model::{Language, Reason, SkippedTime};
use serde::Deserialize;
use std::io;
use std::path::Path;
use std::time::Duration;

/// A preload's state. It writes this anew before each timer fires, so the last one outlives the process.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reading {
    /// The seconds that have been skipped.
    silence: f64,
    /// The timer's own length in seconds, and the `file:line` that set it.
    timer: Option<(f64, Option<String>)>,
    looked_outside: bool,
    pub is_done: bool,
}

impl Reading {
    /// `None` for one that was read while it was being written.
    pub fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub fn into_skipped_time(self) -> SkippedTime {
        let time = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let timer = |(length, at)| Reason { what: format!("a timer of {}", crate::model::roughly(time(length))), at };
        SkippedTime { silence: time(self.silence), timer: self.timer.map(timer), looked_outside: self.looked_outside }
    }
}

pub fn can_be_moved(language: Option<Language>) -> bool {
    matches!(language, Some(Language::Python | Language::TypeScript))
}

/// Writes the preload into an empty folder, and returns what the server's environment needs to load it.
pub fn install(language: Option<Language>, folder: &Path) -> io::Result<(Mailbox, Vec<Addition>)> {
    let additions = match language {
        Some(Language::Python) => python::preload(folder, "halfclose_clock", include_str!("python/halfclose_clock.py")),
        _ => javascript::preload(folder, include_str!("javascript/clock.cjs")),
    };
    Ok((Mailbox::at(folder), additions?))
}

//! Tells which of the files that users keep a text is, so that nothing else is written over it.

use super::{ExpectedFailures, servers};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Config,
    Case,
    ExpectedFailures,
    Conversation,
}

impl Kind {
    pub fn of(path: &Path, text: &str) -> Option<Self> {
        let is_a_list = || ExpectedFailures::parse(path, text).is_ok_and(|file| file.is_recognisable);
        let recording = super::conversation::is_a_recording(text).then_some(Self::Conversation);
        recording.or_else(|| servers::kind_of(path, text)).or_else(|| is_a_list().then_some(Self::ExpectedFailures))
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Config => "a config of servers",
            Self::Case => "a case or replay file",
            Self::ExpectedFailures => "a list of expected failures",
            Self::Conversation => "a recorded conversation",
        }
    }
}

//! How a command ends.

use crate::config::FileError;
use crate::model::{SignalName, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Passed,
    Failed,
    BadUsage,
    /// The server could not be judged.
    Unjudged,
    /// halfclose could not do its work, whatever the server.
    Broken,
    Signalled(SignalName),
}

impl Exit {
    pub fn status(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::BadUsage => 2,
            Self::Unjudged | Self::Broken => 3,
            Self::Signalled(signal) => signal.shell_status().unwrap_or(128),
        }
    }

    /// For `git bisect run`, where 125 skips the commit and 128 or more ends the search.
    pub fn bisect_status(self) -> u8 {
        match self {
            Self::Unjudged => 125,
            Self::BadUsage | Self::Broken => 128,
            Self::Passed | Self::Failed | Self::Signalled(_) => self.status(),
        }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Passed,
            Verdict::Fail => Self::Failed,
            Verdict::Inconclusive | Verdict::Error => Self::Unjudged,
        }
    }
}

/// Why a command stopped without a result.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self { exit: Exit::BadUsage, message: message.into() }
    }

    pub fn broken(message: impl Into<String>) -> Self {
        Self { exit: Exit::Broken, message: message.into() }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::usage(error.to_string())
    }
}

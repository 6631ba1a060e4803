//! What to change in a server so that a finding goes away.

use serde::{Deserialize, Serialize};
use std::fmt;

/// Code reads only the kind, so the text can be reworded freely.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fix {
    #[serde(rename = "fix")]
    pub text: String,
    #[serde(rename = "fix_kind", default)]
    pub kind: FixKind,
}

/// The change that a fix asks for. It decides which findings a report tells together, and which tested code it shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    /// Whatever the rule and the signature call for.
    Usual,
    /// Run the server's cleanup on this ending.
    Cleanup,
    /// Shorten a cleanup that does end.
    LeaveSooner,
    /// Keep locks and saved data usable when no cleanup can run.
    SurviveSigkill,
    /// Write a new file and rename it, since an ending has cut a write short.
    SaveByRenaming,
    /// Let one call at a time change the stored data.
    SerialiseCalls,
    /// Hold a lock that other copies respect, from a read to its save.
    LockAcrossCopies,
    /// Keep Node's repeating timers from holding the process.
    UnrefTimers,
    /// The fault is the SDK's, and a small change to the server mends it.
    WorkAroundSdk,
    /// The fault is the SDK's, and only the SDK can mend it.
    WaitForSdk,
    /// Leave a loop that retries a read or a write.
    StopSpinning,
    IgnoreFailedWrites,
    AnswerBadFrames,
    /// Ignore a message that EOF cut short.
    DropPartialFrame,
    /// Keep child processes from reading the server's stdin.
    IsolateChildStdin,
    /// Close the copy of stdin that keeps EOF from the server.
    ReleaseStdin,
    TimeOutChild,
    /// Remove the launcher, or make it pass signals on.
    BypassLauncher,
    StatusAfterDisconnect,
    StatusAfterSignal,
    StatusAfterExitRequest,
    /// A kind of a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

impl FixKind {
    pub fn is_from_sdk(self) -> bool {
        matches!(self, Self::WorkAroundSdk | Self::WaitForSdk)
    }

    pub fn worded(self, text: impl Into<String>) -> Fix {
        Fix { text: text.into(), kind: self }
    }
}

impl From<&str> for Fix {
    fn from(text: &str) -> Self {
        FixKind::Usual.worded(text)
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

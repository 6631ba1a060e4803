//! What a server leaves for its next start, and the user's check of it.

use super::Status;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Stands for a trial's own folder in an argument, a variable or the working folder.
pub const SCRATCH: &str = "{scratch}";

/// The shell command given with `--verify`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verify {
    pub command: String,
    /// The folder of the config that has it.
    pub cwd: Option<PathBuf>,
}

/// What that command said after a trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub status: Status,
    pub output: String,
    /// The count that it was given.
    pub answered: usize,
    /// It also fails when it is asked only for what an earlier life had stored.
    pub misses_earlier_data: bool,
}

/// What happened to one file or folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Wrote(PathBuf),
    Removed(PathBuf),
}

impl Change {
    /// How many of a trial's changes are kept, and listed with a finding.
    pub const MOST_KEPT: usize = 20;

    pub fn path(&self) -> &Path {
        let (Self::Wrote(path) | Self::Removed(path)) = self;
        path
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", if matches!(self, Self::Wrote(_)) { "wrote" } else { "removed" }, self.path().display())
    }
}

/// What became of a trial's private copy of the user's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CopyRecord {
    pub changes: Vec<Change>,
    /// The first new entries in the temporary folder itself.
    pub temporary: Vec<PathBuf>,
    /// The server changed a file of its own, if only one that it removed again.
    pub was_written: bool,
    /// The space that its changes took.
    pub bytes: u64,
    /// Something outside wrote, during the trial, to the original of a file that the trial changed.
    pub real_files_changed: bool,
    /// The copy was offline, and the server tried the network.
    pub used_the_network: bool,
}

/// Which files the trials of a run worked on, from the kind that proves most to the one that proves least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum IsolationKind {
    /// Each had a copy of its own, which was thrown away.
    Private,
    /// The real files, with the user's consent to every ending.
    InPlace,
    /// The real files, with no ending but EOF.
    Gentle,
}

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
}

/// What happened to one path, which is relative to the scratch folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    Wrote(PathBuf),
    Removed(PathBuf),
}

impl Change {
    pub fn path(&self) -> &Path {
        let (Self::Wrote(path) | Self::Removed(path)) = self;
        path
    }
}

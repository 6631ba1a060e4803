//! The executable that `{server}` names. Clients scrub the environment, so the file itself says what to play.

use crate::model::{Cell, Protocol, SpawnShape};
use crate::sys::{Pid, lineage};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const PLAYED_FLAG: &str = "--internal-played";

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub cell: Cell,
    pub protocol: Protocol,
    /// The request at which the server fails. Without one it fails at the first.
    pub failing_method: Option<String>,
    pub worker: Pid,
    /// The named pipe on which each played process tells the worker what it sees.
    pub pipe: PathBuf,
    pub lifetime: Duration,
}

impl Script {
    /// Returns the path for the client to spawn.
    pub fn install(&self, folder: &Path) -> io::Result<PathBuf> {
        let server = lineage::install_played(folder, PLAYED_FLAG, &serde_json::to_string(self)?)?;
        if self.cell.shape == SpawnShape::Shell { lineage::install_wrapper(&server) } else { Ok(server) }
    }

    /// Whether no copy of the server has failed yet in this cell.
    pub(super) fn is_unfailed(&self) -> bool {
        !self.failure_mark().exists()
    }

    /// Marks the cell as failed, and says whether this call was the first to do so.
    pub(super) fn claim_the_failure(&self) -> bool {
        fs::File::create_new(self.failure_mark()).is_ok()
    }

    fn failure_mark(&self) -> PathBuf {
        self.pipe.with_file_name("failed")
    }

    pub(super) fn read(path: &str) -> io::Result<Self> {
        Ok(serde_json::from_str(fs::read_to_string(path)?.lines().nth(1).unwrap_or_default())?)
    }
}

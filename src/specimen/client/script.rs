//! The executable that `{server}` names. Clients scrub the environment, so the file itself says what to play.

use crate::model::{Cell, SpawnShape};
use crate::sys::Pid;
use crate::sys::lineage::{self, write_executable};
use crate::wire::redact::quote;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const PLAYED_FLAG: &str = "--internal-played";

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub cell: Cell,
    pub warden: Pid,
    /// The named pipe on which each played process tells the warden what it sees.
    pub pipe: PathBuf,
    pub lifetime: Duration,
}

impl Script {
    /// Returns the path for the client to spawn.
    pub fn install(&self, folder: &Path) -> io::Result<PathBuf> {
        let server = folder.join("server");
        // With halfclose as the interpreter, no shell stands in the way of the direct shape.
        let interpreter = lineage::executable_of(self.warden);
        write_executable(&server, &format!("#!{interpreter} {PLAYED_FLAG}\n{}\n", serde_json::to_string(self)?))?;
        if self.cell.shape != SpawnShape::Shell {
            return Ok(server);
        }
        let shell = folder.join("shell");
        write_executable(&shell, &format!("#!/bin/sh\nexec {}\n", quote(&server.to_string_lossy())))?;
        Ok(shell)
    }

    pub(super) fn read(path: &str) -> io::Result<Self> {
        Ok(serde_json::from_str(fs::read_to_string(path)?.lines().nth(1).unwrap_or_default())?)
    }
}

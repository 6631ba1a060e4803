//! A trial's own folder, with the executable that `{server}` names and the pipe that it reports on.

use super::ClientPlan;
use crate::driver::Launch;
use crate::model::{Action, Played, SERVER_PLACEHOLDER};
use crate::specimen::client::Script;
use crate::sys::{lineage, procs};
use crate::wire::lines::Lines;
use crate::wire::redact::quote;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, path};
use tempfile::TempDir;

/// As much as a pipe holds, so that one read takes all that has been told.
const PIPE_SIZE: usize = 64 * 1024;

pub struct Stage {
    server: String,
    pipe: File,
    lines: Lines,
    _folder: TempDir,
}

impl Stage {
    /// Takes the first place where programs can run. One whose path a shell would split comes last,
    /// because `{server}` may stand in a script.
    pub fn build(plan: &ClientPlan, lifetime: Duration) -> io::Result<Self> {
        let usual = ["/tmp", "/var/tmp", "/dev/shm", "."].map(PathBuf::from);
        let mut places: Vec<_> = [env::temp_dir()].into_iter().chain(usual).flat_map(path::absolute).collect();
        places.sort_by_key(|place| place.to_str().is_none_or(|text| quote(text) != text));
        places.iter().find_map(|place| Self::build_in(place, plan, lifetime).ok()).ok_or_else(|| {
            io::Error::other("no temporary folder lets a program be written and run; set TMPDIR to one that does")
        })
    }

    fn build_in(place: &Path, plan: &ClientPlan, lifetime: Duration) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in("halfclose-", place)?;
        let script = Script { cell: plan.cell, warden: procs::own_pid(), pipe: folder.path().join("pipe"), lifetime };
        let server = script.install(folder.path())?;
        if !lineage::can_execute(&server) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let (server, pipe) = (server.to_string_lossy().into_owned(), lineage::create_pipe(&script.pipe)?);
        Ok(Self { server, pipe, lines: Lines::new(PIPE_SIZE), _folder: folder })
    }

    pub fn fill_in(&self, launch: &Launch) -> Launch {
        let mut launch = launch.clone();
        for text in launch.command.iter_mut().chain(launch.env.iter_mut().map(|(_, value)| value)) {
            *text = text.replace(SERVER_PLACEHOLDER, &self.server);
        }
        launch
    }

    pub fn pollable(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }

    pub fn hear(&mut self) -> io::Result<Vec<(Played, Action)>> {
        let (mut buffer, mut told) = ([0; PIPE_SIZE], Vec::new());
        match self.pipe.read(&mut buffer) {
            Ok(count) => self.lines.feed(&buffer[..count], |line| told.extend(serde_json::from_slice(line.bytes).ok())),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(told)
    }
}

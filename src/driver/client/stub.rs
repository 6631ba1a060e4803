//! The executable that `{server}` names, and the pipe on which its processes report.

use super::plan::ClientPlan;
use crate::driver::spec::Launch;
use crate::model::{Action, Played, SCRATCH, SERVER_PLACEHOLDER};
use crate::specimen::client::Script;
use crate::sys::streams::{ReadEnd, Reader, Waitable};
use crate::sys::{lineage, procs};
use crate::wire::lines::Lines;
use crate::wire::redact::quote;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io, path};
use tempfile::TempDir;

/// As much as a pipe holds, so that one read takes all that has been reported.
const PIPE_SIZE: usize = 64 * 1024;

pub struct Stub {
    path: String,
    scratch: String,
    pipe: Reader,
    lines: Lines,
}

/// Takes the first place where programs can run. One whose path a shell would split comes last,
/// because `{server}` may stand in a script.
pub fn create_folder() -> io::Result<TempDir> {
    let usual = ["/tmp", "/var/tmp", "/dev/shm", "."].map(PathBuf::from);
    let mut places: Vec<_> = [env::temp_dir()].into_iter().chain(usual).flat_map(path::absolute).collect();
    places.sort_by_key(|place| place.to_str().is_none_or(|text| quote(text) != text));
    let runs_programs = |folder: &TempDir| lineage::runs_programs(folder.path());
    places.iter().flat_map(|place| TempDir::with_prefix_in("halfclose-", place)).find(runs_programs).ok_or_else(|| {
        io::Error::other("no temporary folder lets a program be written and run; set TMPDIR to one that does")
    })
}

impl Stub {
    pub fn install(folder: &Path, plan: &ClientPlan, lifetime: Duration) -> io::Result<Self> {
        let ClientPlan { cell, protocol, .. } = *plan;
        let (failing_method, scratch) = (plan.failing_method.clone(), folder.join("scratch"));
        fs::create_dir(&scratch)?;
        let script =
            Script { cell, protocol, failing_method, worker: procs::own_pid(), pipe: folder.join("pipe"), lifetime };
        let path = script.install(folder)?.to_string_lossy().into_owned();
        Ok(Self {
            path,
            scratch: scratch.to_string_lossy().into_owned(),
            pipe: Reader::named(&script.pipe)?,
            lines: Lines::new(PIPE_SIZE),
        })
    }

    pub fn fill_in(&self, launch: &Launch) -> Launch {
        let mut launch = launch.clone();
        for text in launch.command.iter_mut().chain(launch.env.iter_mut().map(|(_, value)| value)) {
            *text = text.replace(SERVER_PLACEHOLDER, &self.path).replace(SCRATCH, &self.scratch);
        }
        launch
    }

    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.pipe.waitable()
    }

    pub fn read_reports(&mut self) -> io::Result<Vec<(Played, Action)>> {
        let (mut buffer, mut reports) = ([0; PIPE_SIZE], Vec::new());
        let count = self.pipe.read(&mut buffer)?.unwrap_or(0);
        self.lines.feed(&buffer[..count], |line| reports.extend(serde_json::from_slice(line.bytes).ok()));
        Ok(reports)
    }
}

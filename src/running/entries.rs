//! The config entries that a process may belong to.
//!
//! A host starts a project's servers in that project. So the configs are read for each process's working folder as
//! well as for ours, and `ps` knows the servers of every project from anywhere.

use super::commands::{Role, Stages};
use crate::config::{self, Environment, Installed, State};
use crate::sys::census::UserProcess;
use itertools::Itertools;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where an entry is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    pub host: &'static str,
    pub name: String,
    pub file: String,
}

/// The entries that one process belongs to.
pub struct Match {
    pub origins: Vec<Origin>,
    /// The first entry's.
    pub command: Vec<String>,
    pub role: Role,
}

impl Match {
    pub fn covers(&self, process: &UserProcess) -> bool {
        let folder = process.cwd.as_deref().unwrap_or("/".as_ref());
        Stages::of_entry(&self.command).role_of(&Stages::of_process(&process.command), folder).is_some()
    }
}

struct ConfigEntry {
    origin: Origin,
    command: Vec<String>,
    stages: Stages,
    /// The folder that it starts in, if its command names it, or something there. The same words elsewhere are another server.
    only_in: Option<PathBuf>,
}

pub struct Entries {
    here: PathBuf,
    by_folder: BTreeMap<PathBuf, Vec<ConfigEntry>>,
    secrets: Vec<(String, String)>,
    pub unread: Vec<String>,
}

impl Entries {
    pub fn new() -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let mut entries =
            Self { here: here.clone(), by_folder: BTreeMap::new(), secrets: Vec::new(), unread: Vec::new() };
        entries.read_for(&here);
        entries
    }

    /// Those of all the entries that have been read.
    pub fn secrets(&self) -> &[(String, String)] {
        &self.secrets
    }

    pub fn matching(&mut self, process: &UserProcess, stages: &Stages) -> Option<Match> {
        let folder = process.cwd.clone().unwrap_or(self.here.clone());
        self.read_for(&folder);
        let candidates = self.by_folder[&folder].iter().chain(&self.by_folder[&self.here]);
        // Many folders have a `main.py`, so a relative path proves less. Such a process needs a host's stdout too.
        let is_in = |only: &PathBuf| *only == folder && (process.stdout.is_some() || process.cwd.is_none());
        let candidates = candidates.filter(|entry| entry.only_in.as_ref().is_none_or(is_in));
        let found = Vec::from_iter(candidates.filter_map(|it| Some((it, it.stages.role_of(stages, &folder)?))));
        let origins = found.iter().map(|(entry, _)| entry.origin.clone()).sorted().dedup().collect();
        found.first().map(|(entry, role)| Match { origins, command: entry.command.clone(), role: *role })
    }

    fn read_for(&mut self, folder: &Path) {
        if self.by_folder.contains_key(folder) {
            return;
        }
        let (installed, errors) =
            config::installed(&Environment { current_dir: folder.into(), ..Environment::of_this_process(&[]) });
        self.unread = self.unread.drain(..).chain(errors.iter().map(ToString::to_string)).unique().collect();
        let mut entries = Vec::new();
        for Installed { host, file, listed, command, secrets, .. } in installed {
            let options = if let State::Ready(options) = listed.state { *options } else { Default::default() };
            self.secrets = self.secrets.drain(..).chain(secrets).chain(options.secrets).unique().collect();
            let Some(command) = command else { continue };
            let stages = Stages::of_entry(&command);
            let start = options.cwd.unwrap_or(folder.into()).join(stages.folder().unwrap_or_default());
            let start = start.canonicalize().unwrap_or(start);
            let is_in_it =
                |word: &String| !word.is_empty() && Path::new(word).is_relative() && start.join(word).is_file();
            entries.push(ConfigEntry {
                origin: Origin { host: host.name, name: listed.name, file: file.display().to_string() },
                only_in: (stages.folder().is_some() || stages.words().any(is_in_it)).then(|| start.clone()),
                stages,
                command,
            });
        }
        self.by_folder.insert(folder.into(), entries);
    }
}

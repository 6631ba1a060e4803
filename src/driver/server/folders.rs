//! A trial's temporary folders: a language server's workspace, the one that `{scratch}` stands for, and a preload's.

use crate::driver::spec::{Launch, Spec};
use crate::model::{Change, SCRATCH};
use crate::sys::files;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};
use walkdir::WalkDir;

/// Gives the `--verify` command the scratch folder, and stands for that folder in reports.
pub const SCRATCH_VARIABLE: &str = "HALFCLOSE_SCRATCH";
/// A fuller folder is not compared, because listing it would delay the fault.
const MOST_LISTED: usize = 2000;

pub struct Folders {
    pub workspace: Option<PathBuf>,
    pub scratch: Option<PathBuf>,
    /// Holds what is loaded into the server, and its answer.
    pub preload: Option<PathBuf>,
}

impl Folders {
    pub fn are_needed(spec: &Spec) -> bool {
        spec.catalog.adapter().needs_a_workspace() || spec.launch.uses_scratch() || spec.may_preload()
    }

    /// Creates them in `parent`, which the supervisor removes.
    pub fn create(spec: &Spec, parent: Option<&Path>) -> io::Result<Self> {
        let create = |name: &str, is_needed: bool| {
            let path = parent.filter(|_| is_needed).map(|parent| std::path::absolute(parent.join(name)));
            path.map(|path| path.and_then(|path| fs::create_dir(&path).map(|()| path))).transpose()
        };
        let workspace = create("workspace", spec.catalog.adapter().needs_a_workspace())?;
        for (workspace, document) in
            workspace.iter().flat_map(|it| spec.catalog.documents.iter().map(move |doc| (it, doc)))
        {
            let copy = workspace.join(document.place());
            fs::create_dir_all(files::folder_of(&copy))?;
            fs::write(copy, &document.text)?;
        }
        let scratch = spec.scratch.clone().or(create("scratch", spec.launch.uses_scratch())?);
        Ok(Self { workspace, scratch, preload: create("preload", spec.may_preload())? })
    }

    /// The spec with the scratch folder in place of its placeholder.
    pub fn fill_in(&self, spec: &Spec) -> io::Result<Spec> {
        let mut spec = spec.clone();
        let Some(scratch) = &self.scratch else { return Ok(spec) };
        let (launch, path) = (&mut spec.launch, scratch.to_string_lossy());
        for text in launch.command.iter_mut().chain(launch.env.iter_mut().map(|(_, value)| value)) {
            *text = text.replace(SCRATCH, &path);
        }
        if let Some(inside) = launch.cwd.as_ref().and_then(|cwd| cwd.strip_prefix(SCRATCH).ok()) {
            fs::create_dir_all(launch.cwd.insert(scratch.join(inside)))?;
        }
        // Windows programs expect the folders that `APPDATA` and its like name to exist.
        for (_, value) in launch.env.iter().filter(|(name, _)| name.ends_with("APPDATA")) {
            Path::new(value).starts_with(scratch).then(|| fs::create_dir_all(value)).transpose()?;
        }
        // The folder's name is random, and would make each trial's error look like a new one.
        spec.redactor = spec.redactor.with([&(SCRATCH_VARIABLE.into(), path.into())]);
        Ok(spec)
    }

    /// Undoes [`Self::fill_in`], so that a launch which was seen in this trial serves in another.
    pub fn with_the_placeholder(&self, mut launch: Launch) -> Launch {
        let Some(scratch) = &self.scratch else { return launch };
        for text in launch.command.iter_mut().chain(launch.env.iter_mut().map(|(_, value)| value)) {
            *text = text.replace(&*scratch.to_string_lossy(), SCRATCH);
        }
        let inside = launch.cwd.as_ref().and_then(|cwd| Some(Path::new(SCRATCH).join(cwd.strip_prefix(scratch).ok()?)));
        Launch { cwd: inside.or(launch.cwd), ..launch }
    }

    /// The first files in the scratch folder, under the name that the user knows it by.
    pub fn scratch_files(&self) -> Vec<Change> {
        let files = self.snapshot().into_iter().flat_map(|snapshot| snapshot.0).filter(|(_, stamp)| stamp.is_some());
        files.take(Change::MOST_KEPT).map(|(path, _)| Change::Wrote(Path::new(SCRATCH).join(path))).collect()
    }

    /// When a file was last put into the scratch folder, or taken out of it.
    pub fn scratch_time(&self) -> Option<SystemTime> {
        self.scratch.as_ref()?.metadata().ok()?.modified().ok()
    }

    pub fn snapshot(&self) -> Option<Snapshot> {
        let scratch = self.scratch.as_ref()?;
        let entries = WalkDir::new(scratch).min_depth(1).into_iter().flatten().filter_map(|entry| {
            let facts = entry.metadata().ok()?;
            let stamp = (!facts.is_dir()).then(|| (facts.len(), facts.modified().ok()));
            Some((entry.path().strip_prefix(scratch).ok()?.to_owned(), stamp))
        });
        Some(Snapshot(entries.take(MOST_LISTED + 1).collect())).filter(|snapshot| snapshot.0.len() <= MOST_LISTED)
    }
}

/// Each path in the scratch folder. A file has its size and time of change.
pub struct Snapshot(BTreeMap<PathBuf, Option<(u64, Option<SystemTime>)>>);

impl Snapshot {
    /// A folder that was removed stands for all that it held.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let is_gone = |path: &Path| self.0.contains_key(path) && !later.0.contains_key(path);
        let written = later.0.iter().filter(|(path, stamp)| stamp.is_some() && self.0.get(*path) != Some(stamp));
        let removed = self.0.keys().filter(|path| is_gone(path) && !path.parent().is_some_and(is_gone));
        written.map(|(path, _)| Change::Wrote(path.clone())).chain(removed.cloned().map(Change::Removed)).collect()
    }
}

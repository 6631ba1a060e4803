//! Replaces a file in one step, so that no reader, and no second run, ever meets half of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub use super::platform::is_named_pipe;

/// How the name of each temporary folder of ours begins.
pub const TEMPORARY_PREFIX: &str = "halfclose-";

/// Linux follows no more than this.
const MOST_LINKS: usize = 40;

/// Keeps a file's permissions. A link is replaced itself, so pass a path that the user named through [`resolved`].
pub fn replace(target: &Path, text: &str) -> io::Result<()> {
    let mut draft = draft_beside(target)?;
    if let Some(old) = fs::symlink_metadata(target).ok().filter(fs::Metadata::is_file) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file_mut().write_all(text.as_bytes())?;
    draft.persist(target)?;
    Ok(())
}

/// Refuses a path that [`replace`] could not write, before a run is spent on it.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    draft_beside(path).map(drop)
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let draft = tempfile::Builder::new().make_in(folder_of(path), |draft| File::create_new(draft));
    // The draft's random name would only confuse.
    draft.map_err(|error| io::Error::new(error.kind(), format!("in its folder: {}", error.kind())))
}

/// Removes a temporary folder, also where a server has made part of it read-only, as Go does with its cache.
pub fn remove_tree(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    // A folder can be listed only once it has been opened up, so no ready-made walk will do.
    let mut closed = Vec::from_iter((!folder.is_symlink()).then(|| folder.to_owned()));
    while let Some(next) = closed.pop() {
        super::platform::make_writable(&next);
        let entries = fs::read_dir(next).into_iter().flatten().flatten();
        closed.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    let _ = fs::remove_dir_all(folder);
}

/// One spelling for each file. Unlike `fs::canonicalize`, it also takes one that does not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let target = std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1).last().unwrap_or_default();
    let canonical = || Some(fs::canonicalize(folder_of(&target)).ok()?.join(target.file_name()?));
    canonical().unwrap_or(target)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Opens a file to add lines to, and to lock. A new one can be read only by its owner.
pub fn open_a_private_log(path: &Path) -> io::Result<fs::File> {
    super::platform::for_its_owner(&mut fs::File::options()).read(true).append(true).create(true).open(path)
}

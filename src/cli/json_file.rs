//! Where `--json` goes.

use super::console::Console;
use super::exit::Failure;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Linux follows no more than this.
const MOST_LINKS: usize = 40;

pub enum JsonFile {
    Stdout,
    /// A device, a pipe or an inherited descriptor, which a rename would destroy or miss.
    Stream(PathBuf),
    /// Replaced in one step, so that a reader never sees half a report.
    Regular(PathBuf),
}

impl JsonFile {
    /// Refuses a path that cannot be written, before a run is spent on it.
    pub fn at(path: &Path) -> Result<Self, Failure> {
        Self::probe(path).map_err(|error| cannot_write(path, &error))
    }

    fn probe(path: &Path) -> io::Result<Self> {
        if ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == Path::new(name)) {
            return Ok(Self::Stdout);
        }
        let kind = match fs::metadata(path) {
            Ok(metadata) => Some(metadata.file_type()),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !ends_in_a_slash(path) => None,
            Err(error) => return Err(error),
        };
        // Opening a named pipe would wait for its reader, and closing it would send that reader away.
        if kind.is_some_and(|kind| !kind.is_fifo()) {
            append_to(path)?;
        }
        let inherited = ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
        if kind.is_some_and(|kind| inherited || !kind.is_file()) {
            return Ok(Self::Stream(path.into()));
        }
        let target = behind_links(path);
        draft_beside(&target)?;
        Ok(Self::Regular(target))
    }

    pub fn write(&self, json: &str) -> Result<(), Failure> {
        let (path, written) = match self {
            Self::Stdout => return Console::Stdout.print(json),
            Self::Stream(path) => (path, append_to(path).and_then(|mut file| file.write_all(json.as_bytes()))),
            Self::Regular(path) => (path, replace(path, json)),
        };
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(cannot_write(path, &error)),
            _ => Ok(()),
        }
    }
}

fn ends_in_a_slash(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).open(path)
}

/// Unlike `fs::canonicalize`, this follows a link to a file that does not exist yet.
fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1).last().unwrap_or_default()
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    // The draft's random name would only confuse.
    draft.map_err(|error| io::Error::other(format!("in its folder: {}", error.kind())))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format!("--json: cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_stays_a_link_and_its_target_keeps_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        std::os::unix::fs::symlink("target", &link).unwrap();
        JsonFile::at(&link).unwrap().write("first").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
        JsonFile::at(&link).unwrap().write("2nd").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "2nd");
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_device_is_not_replaced() {
        assert!(matches!(JsonFile::at(Path::new("/dev/null")), Ok(JsonFile::Stream(_))));
        assert!(matches!(JsonFile::at(Path::new("/dev/stdout")), Ok(JsonFile::Stdout)));
    }

    #[test]
    fn a_folder_and_a_path_without_one_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["", "missing/report.json", "missing/"] {
            assert!(JsonFile::at(&folder.path().join(path)).is_err(), "{path}");
        }
    }
}

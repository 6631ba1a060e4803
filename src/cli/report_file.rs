//! Where one report goes.

use crate::sys::files::{check_replaceable, is_named_pipe, replace, resolved};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(PartialEq)]
pub enum ReportFile {
    Stdout,
    /// A device, a pipe or an inherited descriptor, which a rename would destroy or miss.
    Stream(PathBuf),
    /// Replaced in one step, so that a reader never sees half a report.
    Regular(PathBuf),
    /// Appended to, because other programs write to it too.
    Shared(PathBuf),
}

impl ReportFile {
    /// Refuses a path that cannot be written, before a run is spent on it. `shared` is a file not to replace.
    pub fn at(path: &Path, shared: Option<&Path>) -> io::Result<Self> {
        if ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == Path::new(name)) {
            return Ok(Self::Stdout);
        }
        let kind = match fs::metadata(path) {
            Ok(metadata) => Some(metadata.file_type()),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !ends_in_a_slash(path) => None,
            Err(error) => return Err(error),
        };
        // Opening a named pipe would wait for its reader, and closing it would send that reader away.
        if kind.is_some_and(|kind| !is_named_pipe(kind)) {
            append_to(path)?;
        }
        let inherited = ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
        if kind.is_some_and(|kind| inherited || !kind.is_file()) {
            return Ok(Self::Stream(path.into()));
        }
        let target = resolved(path);
        let is_shared = shared.is_some_and(|shared| resolved(shared) == target);
        if !(is_shared && kind.is_some()) {
            check_replaceable(&target)?;
        }
        Ok(if is_shared { Self::Shared(target) } else { Self::Regular(target) })
    }

    pub fn collides_with(&self, other: &Self) -> bool {
        self.path() == other.path() && self.path() != Some(Path::new("/dev/null"))
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdout => None,
            Self::Stream(path) | Self::Regular(path) | Self::Shared(path) => Some(path),
        }
    }

    /// A reader that has left is no error.
    pub fn write(&self, text: &str) -> io::Result<()> {
        let written = match self {
            Self::Stdout => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
            Self::Stream(path) => append_to(path).and_then(|mut file| file.write_all(text.as_bytes())),
            Self::Regular(path) => replace(path, text),
            Self::Shared(path) => {
                let mut file = OpenOptions::new().append(true).create(true).open(path)?;
                // What is there may lack its last newline.
                let gap = if file.metadata()?.len() > 0 { "\n" } else { "" };
                file.write_all(format!("{gap}{text}").as_bytes())
            }
        };
        written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}

fn ends_in_a_slash(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).open(path)
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_link_stays_a_link_and_its_target_keeps_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        std::os::unix::fs::symlink("target", &link).unwrap();
        ReportFile::at(&link, None).unwrap().write("first").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
        ReportFile::at(&link, None).unwrap().write("2nd").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "2nd");
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_device_is_not_replaced() {
        assert!(matches!(ReportFile::at(Path::new("/dev/null"), None), Ok(ReportFile::Stream(_))));
        assert!(matches!(ReportFile::at(Path::new("/dev/stdout"), None), Ok(ReportFile::Stdout)));
    }

    #[test]
    fn a_folder_and_a_path_without_one_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["", "missing/report.json", "missing/"] {
            assert!(ReportFile::at(&folder.path().join(path), None).is_err(), "{path}");
        }
    }
}

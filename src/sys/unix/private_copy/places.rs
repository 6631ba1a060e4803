//! What the real file system offers to a copy: folders to cover, a place for its layers, and sockets.

use crate::sys::private_copy::Store;
use crate::sys::unix::backend;
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use nix::unistd::{AccessFlags, access};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub const SHARED_MEMORY: &str = "/dev/shm";
/// These hold no files of the user's, and an overlay would hide what they do hold.
const KERNELS_OWN: [&str; 3] = ["/proc", "/sys", "/dev"];

/// These hold programs, settings and sockets, and take long to search.
const SYSTEMS_OWN: [&str; 12] = [
    "/bin",
    "/boot",
    "/etc",
    "/lib",
    "/lib64",
    "/lost+found",
    "/nix",
    "/run",
    "/sbin",
    "/snap",
    "/usr",
    "/var/lib/docker",
];
/// The kinds of file system that data lies on, and that answer at once. One on a network could hang the search.
const LOCAL: [&str; 8] = ["btrfs", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"];
/// The search for data folders reaches one such as `/var/lib/app`, and looks at no more than this many on the way.
const SEARCH_DEPTH: usize = 3;
const MOST_SEARCHED: usize = 1000;
/// Each costs every trial an overlay.
const MOST_DATA_FOLDERS: usize = 24;

/// The candidates, the user's own choice first. Fails if the back end does without namespaces.
pub fn stores() -> Result<Vec<Store>, String> {
    backend::allows_namespaces()?;
    let store = |folder: PathBuf| {
        let folder = folder.canonicalize().ok().filter(|folder| is_writable(folder))?;
        let facts = statfs(&folder).ok()?;
        let free_bytes = (facts.blocks_available() as u64).saturating_mul(facts.block_size() as u64);
        Some(Store { folder, free_bytes, is_in_memory: facts.filesystem_type() == TMPFS_MAGIC })
    };
    Ok([env::temp_dir(), "/var/tmp".into(), SHARED_MEMORY.into()].into_iter().filter_map(store).collect())
}

/// Whether a folder is one that the user can change, and that an overlay can stand on.
pub fn is_writable(folder: &Path) -> bool {
    let is_the_kernels = KERNELS_OWN.iter().any(|own| folder.starts_with(own)) && !folder.starts_with(SHARED_MEMORY);
    // A mount on the root would not be seen, because every path starts below it.
    folder.parent().is_some() && !is_the_kernels && folder.is_dir() && access(folder, AccessFlags::W_OK).is_ok()
}

/// The folder that needs an overlay so that a server can create, change or replace what a path names.
///
/// For a folder, that is its parent where possible: a lock may lie beside it, and a mount point cannot be renamed.
pub fn folder_to_cover(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok())?;
    let parent = existing.parent()?;
    let is_cheap = || mount_points().is_ok_and(|points| !has_a_mount_below(parent, &points));
    let takes_the_parent = !existing.is_dir() || (path.exists() && is_writable(parent) && is_cheap());
    Some(if takes_the_parent { parent } else { &existing }).filter(|folder| is_writable(folder)).map(Path::to_owned)
}

/// The highest folders that this user can write to, such as `/srv/notes` or a second disk, those near the root first.
/// One with a mount below it is searched further, because an overlay on it would be costly.
pub fn data_folders() -> Vec<PathBuf> {
    let mounts = mounts().unwrap_or_default();
    let points = Vec::from_iter(mounts.iter().map(|(point, _)| point.clone()));
    let is_off_limits = |folder: &PathBuf| {
        let is_remote = mounts.iter().any(|(point, kind)| point == folder && !LOCAL.contains(&kind.as_str()));
        is_remote || KERNELS_OWN.iter().chain(&SYSTEMS_OWN).any(|own| folder == Path::new(own))
    };
    let (mut found, mut level) = (Vec::new(), vec![PathBuf::from("/")]);
    for _ in 0..SEARCH_DEPTH {
        let entries = level.iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path());
        let is_found = |folder: &PathBuf| is_writable(folder) && !has_a_mount_below(folder, &points);
        let (writable, others): (Vec<_>, _) =
            folders.filter(|it| !is_off_limits(it)).take(MOST_SEARCHED).partition(is_found);
        found.extend(writable);
        level = others;
    }
    found.truncate(MOST_DATA_FOLDERS);
    found
}

/// The Unix sockets that have a file, and a process behind them.
pub fn live_sockets() -> Vec<PathBuf> {
    let paths = procfs::net::unix().unwrap_or_default().into_iter().filter_map(|socket| socket.path);
    let files = paths.filter(|path| path.is_absolute()).filter_map(|path| path.canonicalize().ok());
    files.filter(|path| fs::metadata(path).is_ok_and(|file| file.file_type().is_socket())).collect()
}

pub fn mount_points() -> io::Result<Vec<PathBuf>> {
    Ok(mounts()?.into_iter().map(|(point, _)| point).collect())
}

/// Each mount point, with the kind of its file system.
fn mounts() -> io::Result<Vec<(PathBuf, String)>> {
    let mount = |line: &[u8]| {
        let mut fields = line.split(|byte| *byte == b' ').skip(1);
        Some((OsString::from_vec(unescaped(fields.next()?)).into(), String::from_utf8_lossy(fields.next()?).into()))
    };
    Ok(fs::read("/proc/self/mounts")?.split(|byte| *byte == b'\n').filter_map(mount).collect())
}

/// The kernel writes a space, a tab, a newline and a backslash as `\` and three octal digits. `procfs` leaves them so.
fn unescaped(field: &[u8]) -> Vec<u8> {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |value, digit| value << 3 | digit & 7));
        bytes.extend(rest);
    }
    bytes
}

pub fn has_a_mount_below(folder: &Path, mount_points: &[PathBuf]) -> bool {
    mount_points.iter().any(|point| point != folder && point.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_is_read_back_as_it_is_named() {
        assert_eq!(unescaped(br"/home/a\040b/c\134\011d"), b"/home/a b/c\\\td");
    }

    #[test]
    fn a_path_is_covered_from_the_folder_that_holds_it() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("data/notes")).unwrap();
        fs::write(top.join("data/notes/a"), "").unwrap();
        std::os::unix::fs::symlink("data/notes/a", top.join("link")).unwrap();
        let covered =
            ["data/notes", "data/notes/a", "data/notes/new/b", "link"].map(|it| folder_to_cover(&top.join(it)));
        assert_eq!(covered, ["data", "data/notes", "data/notes", "data/notes"].map(|it| Some(top.join(it))));
        assert_eq!(["/", "/no-such-folder/a", "/dev/null"].map(|it| folder_to_cover(it.as_ref())), [None, None, None]);
    }
}

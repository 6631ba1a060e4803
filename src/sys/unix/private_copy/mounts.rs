//! Builds a copy's view of the files, in a new mount namespace.

use super::layers::{Layers, Mount, Overlay};
use super::places::SHARED_MEMORY;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const NONE: Option<&str> = None;
/// Root's overlays can rename a folder that was there before. In a user namespace only the second kind is allowed.
const KINDS_OF_OVERLAY: [&str; 2] = ["redirect_dir=on", "userxattr"];
/// Nothing in a copy has to reach the disk, and a file keeps its inode number when it is copied up.
const OVERLAY_OPTIONS: &str = "volatile,xino=auto";
const MOUNT_ATTR_RDONLY: u64 = 1;

/// Moves this process into the view. Afterwards it can write to no real file, but through a descriptor that it had.
pub fn enter(layers: &Layers) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    // Nothing that is mounted outside from now on appears here, where it would be writable.
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    // Each mount hides paths that later ones need, so all are opened first.
    let sources = layers.mounts.iter().map(|(target, kind)| Sources::open(target, kind));
    let sources: Vec<io::Result<Sources>> = sources.collect();
    let mut writable = Vec::new();
    for ((target, kind), sources) in layers.mounts.iter().zip(sources) {
        let is_required = matches!(kind, Mount::Overlay(Overlay { is_optional: false, .. }));
        match sources.and_then(|sources| sources.mount_on(target, is_required)) {
            Ok(is_overlay) => writable.extend(is_overlay.then_some(target.as_path())),
            Err(error) if is_required => return Err(io::Error::other(format!("{}: {error}", target.display()))),
            Err(_) => {}
        }
    }
    let shared_memory = Path::new(SHARED_MEMORY);
    if shared_memory.is_dir() && !writable.iter().any(|target| target.starts_with(shared_memory)) {
        mount_empty(shared_memory)?;
        writable.push(shared_memory);
    }
    // An overlay refuses to show its own layers, which would trip a server that walks through its folders.
    if layers.store.is_dir() {
        mount_empty(&layers.store)?;
    }
    set_read_only(Path::new("/"), true)?;
    writable.into_iter().try_for_each(|target| set_read_only(target, false))
}

/// What a mount is made of, opened before any path to it is hidden.
struct Sources {
    real: File,
    /// The lower, upper and work folders of an overlay.
    layers: Option<[File; 3]>,
}

impl Sources {
    fn open(target: &Path, kind: &Mount) -> io::Result<Self> {
        // With musl, `custom_flags` drops O_PATH. Opening a named pipe would then block, and opening a socket would fail.
        let open = |path: &Path| {
            let flags = nix::fcntl::OFlag::O_PATH | nix::fcntl::OFlag::O_CLOEXEC;
            nix::fcntl::open(path, flags, nix::sys::stat::Mode::empty()).map(File::from).map_err(io::Error::from)
        };
        let layers = match kind {
            Mount::Overlay(Overlay { lower, upper, work, .. }) => Some([open(lower)?, open(upper)?, open(work)?]),
            Mount::Real => None,
        };
        Ok(Self { real: open(target)?, layers })
    }

    /// Says whether the target now has an overlay. If it has none, it shows the real files.
    fn mount_on(&self, target: &Path, needs_an_overlay: bool) -> io::Result<bool> {
        match self.layers.as_ref().map(|layers| mount_overlay(layers, target)) {
            Some(Ok(())) => Ok(true),
            Some(Err(error)) if needs_an_overlay => Err(error.into()),
            _ => {
                mount(Some(path_of(&self.real).as_str()), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
                Ok(false)
            }
        }
    }
}

/// Such a path has none of the commas and colons that would need escaping in the options of a mount.
fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn mount_overlay(layers: &[File; 3], target: &Path) -> nix::Result<()> {
    let [lower, upper, work] = layers.each_ref().map(path_of);
    let attempt = |kind: &str| {
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},{OVERLAY_OPTIONS},{kind}");
        mount(Some("halfclose"), target, Some("overlay"), MsFlags::empty(), Some(options.as_str()))
    };
    match attempt(KINDS_OF_OVERLAY[0]) {
        Err(Errno::EPERM) => attempt(KINDS_OF_OVERLAY[1]),
        outcome => outcome,
    }
}

fn mount_empty(target: &Path) -> nix::Result<()> {
    mount(Some("halfclose"), target, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, NONE)
}

/// Makes a mount and all below it read-only, or that one mount writable again.
fn set_read_only(target: &Path, is_read_only: bool) -> io::Result<()> {
    let path = CString::new(target.as_os_str().as_bytes())?;
    // The fields of `struct mount_attr`: attributes to set, attributes to clear, propagation, and a user namespace.
    let (attributes, flags): ([u64; 4], _) = match is_read_only {
        true => ([MOUNT_ATTR_RDONLY, 0, 0, 0], libc::AT_RECURSIVE),
        false => ([0, MOUNT_ATTR_RDONLY, 0, 0], 0),
    };
    let size = size_of_val(&attributes);
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &attributes, size) };
    Ok(Errno::result(result).map(drop)?)
}

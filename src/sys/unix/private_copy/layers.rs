//! Works out the mounts that a layout takes, and creates their folders in the store.
//!
//! An overlay cannot show a mount that lies below its folder. Such a folder gets a *skeleton* as its lower layer:
//! copies of its files and links, and an empty folder for each of its own, which is then covered in the same way.

use super::places::{has_a_mount_below, is_writable, mount_points};
use crate::sys::files::TEMPORARY_PREFIX;
use crate::sys::private_copy::Layout;
use nix::unistd::{getegid, geteuid};
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::path::{Path, PathBuf};

/// Each costs every trial about a millisecond.
const MOST_MOUNTS: usize = 1000;
/// A larger file in a skeleton is shown read-only, and not copied for every trial.
const LARGEST_COPIED: u64 = 32 << 20;

pub enum Mount {
    Overlay(Overlay),
    /// The real file or folder, read-only like all that has no overlay.
    Real,
}

pub struct Overlay {
    /// The real folder, or its skeleton.
    pub lower: PathBuf,
    /// Takes the writes.
    pub upper: PathBuf,
    /// The kernel's own.
    pub work: PathBuf,
    pub is_optional: bool,
}

/// The mounts by their targets, so that each comes after those above it.
pub struct Layers {
    pub mounts: BTreeMap<PathBuf, Mount>,
    pub store: PathBuf,
    mount_points: Vec<PathBuf>,
    /// Outside a user namespace, every owner has an id, and the kernel can copy any folder up.
    knows_every_owner: bool,
}

impl Layers {
    /// `store` is an empty folder for this copy alone.
    pub fn create(layout: &Layout, store: &Path) -> io::Result<Self> {
        let (mounts, mount_points, knows_every_owner) = (BTreeMap::new(), mount_points()?, geteuid().is_root());
        let mut layers = Self { mounts, store: store.into(), mount_points, knows_every_owner };
        for folder in layout.folders.union(&layout.optional_folders).filter(|folder| folder.is_dir()) {
            let is_optional = !layout.folders.contains(folder);
            if !layers.takes_writes(folder)
                && let Err(error) = layers.cover(folder, is_optional)
                && !is_optional
            {
                return Err(io::Error::new(error.kind(), format!("{}: {error}", folder.display())));
            }
        }
        layers.mounts.extend(layout.sockets.iter().filter(|it| it.exists()).map(|it| (it.clone(), Mount::Real)));
        Ok(layers)
    }

    pub fn overlays(&self) -> impl Iterator<Item = (&Path, &Overlay)> {
        self.mounts.iter().filter_map(|(target, mount)| match mount {
            Mount::Overlay(overlay) => Some((target.as_path(), overlay)),
            Mount::Real => None,
        })
    }

    /// Whether an overlay above a folder serves for it too. To write there, the kernel copies up each folder on the
    /// way, and in a user namespace it can do that only with the user's own.
    fn takes_writes(&self, folder: &Path) -> bool {
        let is_own = |facts: Metadata| (facts.uid(), facts.gid()) == (geteuid().as_raw(), getegid().as_raw());
        for above in folder.ancestors() {
            match self.mounts.get(above) {
                Some(mount) => return matches!(mount, Mount::Overlay(_)),
                None if self.knows_every_owner || fs::metadata(above).is_ok_and(is_own) => {}
                None => return false,
            }
        }
        false
    }

    fn cover(&mut self, folder: &Path, is_optional: bool) -> io::Result<()> {
        if self.mounts.len() > MOST_MOUNTS {
            return Err(io::Error::other("it has a mount below it, and too many folders beside that"));
        }
        let own = tempfile::Builder::new().prefix("").tempdir_in(&self.store)?.keep();
        let [skeleton, upper, work] = ["lower", "upper", "work"].map(|name| own.join(name));
        [&upper, &work].into_iter().try_for_each(fs::create_dir)?;
        // The top of an overlay shows the owner and the permissions of its upper layer.
        self.imitate(&upper, &fs::metadata(folder)?)?;
        let lower = match has_a_mount_below(folder, &self.mount_points) {
            true => self.build_skeleton(folder, &skeleton).map(|()| skeleton)?,
            false => folder.into(),
        };
        self.mounts.insert(folder.into(), Mount::Overlay(Overlay { lower, upper, work, is_optional }));
        Ok(())
    }

    fn build_skeleton(&mut self, folder: &Path, skeleton: &Path) -> io::Result<()> {
        fs::create_dir(skeleton)?;
        let is_ours = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.parent() == self.store.parent() && name.starts_with(TEMPORARY_PREFIX)
        };
        let entries = fs::read_dir(folder)?.flatten().filter(|entry| !is_ours(&entry.path()));
        for entry in Vec::from_iter(entries) {
            match self.add_to_a_skeleton(entry.path(), &skeleton.join(entry.file_name())) {
                // Files come and go in a temporary folder.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn add_to_a_skeleton(&mut self, real: PathBuf, copy: &Path) -> io::Result<()> {
        let facts = fs::symlink_metadata(&real);
        match facts {
            Ok(facts) if facts.is_symlink() => symlink(fs::read_link(&real)?, copy)?,
            Ok(facts) if facts.is_dir() => {
                fs::create_dir(copy)?;
                match is_writable(&real) {
                    true => self.cover(&real, true)?,
                    false => drop(self.mounts.insert(real, Mount::Real)),
                }
            }
            Ok(facts) if facts.is_file() && facts.len() <= LARGEST_COPIED && fs::copy(&real, copy).is_ok() => {
                self.imitate(copy, &facts)?
            }
            // A socket gets an empty stand-in, on which it is mounted if the layout names it.
            Ok(facts) => {
                File::create(copy)?;
                self.mounts.extend(facts.is_file().then_some((real, Mount::Real)));
            }
            // Another user's FUSE mount refuses even this.
            Err(_) => {}
        }
        Ok(())
    }

    fn imitate(&self, copy: &Path, original: &Metadata) -> io::Result<()> {
        File::open(copy)?.set_modified(original.modified()?)?;
        if self.knows_every_owner {
            // Root in a container's user namespace may lack that owner.
            let _ = chown(copy, Some(original.uid()), Some(original.gid()));
        }
        fs::set_permissions(copy, original.permissions())
    }
}

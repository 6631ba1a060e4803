//! A private copy of the user's files, for one trial. Only Linux can make one.
//!
//! A copy is a set of namespaces. In its mount namespace, each folder of the [`Layout`] is an overlay: it shows the
//! real files, and takes every write into a layer that is thrown away. All other files are read-only. In its pid
//! namespace, no process outside can be seen or signalled. One process opens the copy and holds it, and each worker
//! of the trial [`join`]s it before it starts a server.

use super::Pid;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;

#[cfg(target_os = "linux")]
pub use super::platform::private_copy::{
    PrivateCopy, data_folders, folder_to_cover, is_writable, join, live_sockets, stores,
};

/// What a copy consists of. Every path is absolute, and has no link in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The folders that a server may write to. Without an overlay on each, there is no copy.
    pub folders: BTreeSet<PathBuf>,
    /// More such folders. One that cannot have an overlay stays read-only.
    pub optional_folders: BTreeSet<PathBuf>,
    /// The Unix sockets and named pipes in those folders that stay reachable. An overlay cuts off all others.
    pub sockets: BTreeSet<PathBuf>,
    /// Where the layers that take the writes are kept.
    pub store: PathBuf,
    /// The copy gets a network of its own, which leads nowhere.
    pub is_offline: bool,
}

/// Names an open copy to the processes outside it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyId(pub(super) Pid);

/// A folder that could keep the layers of copies.
#[derive(Debug)]
pub struct Store {
    pub folder: PathBuf,
    pub free_bytes: u64,
    pub is_in_memory: bool,
}

impl Layout {
    /// Whether writes below this path go to the copy.
    pub fn covers(&self, path: &std::path::Path) -> bool {
        self.folders.iter().chain(&self.optional_folders).any(|folder| path.starts_with(folder))
    }
}

#[cfg(unix)]
impl CopyId {
    /// The path by which a process outside the copy reaches a file inside it.
    pub fn reach(self, inside: &std::path::Path) -> PathBuf {
        PathBuf::from(format!("/proc/{}/root", self.0)).join(inside.strip_prefix("/").unwrap_or(inside))
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::{CopyId, Layout, Store};
    use crate::model::CopyRecord;
    use std::io;
    use std::path::{Path, PathBuf};

    pub enum PrivateCopy {}

    impl PrivateCopy {
        pub fn open(_: &Layout, _: &Path, _: Option<CopyId>) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn id(&self) -> CopyId {
            match *self {}
        }

        pub fn layer_of(&self, _: &Path) -> Option<PathBuf> {
            match *self {}
        }

        pub fn has_used_the_network(&self) -> bool {
            match *self {}
        }

        pub fn is_empty(&self) -> bool {
            match *self {}
        }

        pub fn close(self) -> CopyRecord {
            match self {}
        }
    }

    #[cfg(unix)]
    pub fn join(_: CopyId) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn stores() -> Result<Vec<Store>, String> {
        Err("only Linux can make one".into())
    }

    pub fn folder_to_cover(_: &Path) -> Option<PathBuf> {
        None
    }

    pub fn is_writable(_: &Path) -> bool {
        false
    }

    pub fn data_folders() -> Vec<PathBuf> {
        Vec::new()
    }

    pub fn live_sockets() -> Vec<PathBuf> {
        Vec::new()
    }
}

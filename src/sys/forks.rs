//! The interface to a fork server: a process that has loaded a server's dependencies, and forks for each warm start.
//!
//! A server has to descend from its worker. So the fork server forks twice, and the upper fork becomes the worker.

use super::Pid;
use super::private_copy::CopyId;
use super::streams::ChildEnd;
use super::tree::{NativeTree, Spawned};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command};

#[cfg(unix)]
pub use super::platform::Fork;

/// Where a fork server takes orders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    pub socket: PathBuf,
    /// The private copy that the fork server and its socket are in.
    pub copy: Option<CopyId>,
}

/// The checker's ends of a forked worker's stdin and stdout.
pub struct Forked {
    pub lifeline: ChildStdin,
    pub replies: ChildStdout,
}

/// A platform that implements none of this runs every trial cold.
pub trait Forks: Sized {
    fn are_possible() -> bool {
        false
    }

    /// Creates the folder for a fork server's address. Whoever can reach that can run a command as this user.
    fn create_private_folder(_path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Has the fork server start this executable with `flag`, in a private copy if one is given. If it does not, the replies just end.
    fn order_a_worker(_fork_server: &Address, _copy: Option<CopyId>, _flag: &str) -> io::Result<Forked> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Takes charge of the waiting fork, in such a worker. `arguments` are those after its flag.
    fn take_over(_arguments: impl Iterator<Item = OsString>) -> io::Result<(NativeTree, Self)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Does what [`super::tree::TreeControl::spawn`] does, with the program that the fork server runs.
    fn start(
        self,
        _command: impl FnOnce(Pid) -> Command,
        _stdio: [ChildEnd; 3],
        _with_host: bool,
    ) -> io::Result<Spawned> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(not(unix))]
pub enum Fork {}

#[cfg(not(unix))]
impl Forks for Fork {}

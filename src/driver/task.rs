//! What a worker can be asked to do: a trial of a server or of a client, or to keep a fork server or a private copy.

use super::process_tree::ProcessTree;
use crate::model::Abandoned;
use crate::sys::forks::Address;
use crate::sys::private_copy::CopyId;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io;
use std::path::Path;
use std::time::Duration;
use tempfile::TempDir;

pub trait Task: Serialize {
    type History: Serialize + DeserializeOwned;

    /// Tells the supervisor how to read it.
    const KIND: TaskKind;

    /// The time that a daemon which the trial has spared gets before each signal, if it works on real files.
    fn signals_after(&self) -> Option<Duration> {
        None
    }

    /// The history of a trial that could not run, or whose worker died.
    fn abandoned(why: Abandoned) -> Self::History;

    /// The trial's temporary folder, if it needs one. The supervisor removes it.
    fn create_folder(&self) -> io::Result<Option<TempDir>>;

    /// The address of the fork server that forks its worker, in place of a supervisor.
    fn fork_server(&self) -> Option<&Address> {
        None
    }

    /// The private copy that its worker joins first.
    fn copy(&self) -> Option<CopyId> {
        None
    }

    /// Runs in the worker, and ends with a sweep of `tree`.
    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<Self::History>;
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum TaskKind {
    Server,
    Client,
    ForkServer,
    Copy,
}

//! Runs each trial, of a server or of a client, in a process of its own, and cleans up however that process ends.

mod lifeline;
mod serve;
mod workers;

pub use lifeline::Lifeline;
pub use serve::serve_if_supervisor;
pub use workers::Workers;

use super::client::ClientPlan;
use super::plan::{Notice, Plan};
use super::process_tree::ProcessTree;
use super::server::ForkServerPlan;
use crate::model::Abandoned;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;
use std::time::Duration;
use tempfile::TempDir;

const SUPERVISOR_FLAG: &str = "--internal-supervisor";
const FORKED_WORKER_FLAG: &str = "--internal-forked-worker";

/// The plan of a trial that a worker can run.
pub trait TrialPlan {
    type History: Serialize + DeserializeOwned;

    fn job(&self) -> Job;

    /// The time that a daemon which the trial has spared gets before each signal, if it works on real files.
    fn signals_after(&self) -> Option<Duration> {
        None
    }

    /// The history of a trial that could not run, or whose worker died.
    fn abandoned(why: Abandoned) -> Self::History;

    /// The trial's temporary folder, if it needs one. The supervisor removes it.
    fn create_folder(&self) -> io::Result<Option<TempDir>>;

    /// The address of the fork server that forks its worker, in place of a supervisor.
    fn fork_server(&self) -> Option<&Path> {
        None
    }

    /// Runs in the worker, and ends with a sweep of `tree`.
    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<Self::History>;
}

/// A JSON line from the checker to a supervisor.
#[derive(Serialize, Deserialize)]
pub enum Job {
    Server(Box<Plan>),
    Client(Box<ClientPlan>),
    ForkServer(Box<ForkServerPlan>),
}

/// A JSON line from a worker or its supervisor to the checker.
#[derive(Serialize, Deserialize)]
enum Reply<H> {
    Notice(Notice<H>),
    /// The worker stays after `Done`, until the lifeline closes.
    Keeps(Kept),
    /// The trial has no history. Its processes and its folder are gone, and the supervisor exits.
    Failed(Abandoned),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Kept {
    /// An excused one, which other trials may be using.
    Daemon,
    ForkServer,
}

impl From<io::Error> for Abandoned {
    fn from(error: io::Error) -> Self {
        Self::Harness(error.to_string())
    }
}

fn worker_died() -> Abandoned {
    Abandoned::Harness("the process that ran the trial died".into())
}

//! Runs each trial, of a server or of a client, in a process of its own, and cleans up however that process ends.

mod guardian;
mod lifeline;
mod wardens;

pub use guardian::serve_if_warden;
pub use lifeline::Lifeline;
pub use wardens::Wardens;

use super::client::ClientPlan;
use super::plan::{Notice, Plan};
use super::process_tree::ProcessTree;
use crate::model::Abandoned;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;
use tempfile::TempDir;

const WARDEN_FLAG: &str = "--internal-warden";

/// The plan of a trial that a warden can run.
pub trait TrialPlan {
    type History: Serialize + DeserializeOwned;

    fn job(&self) -> Job;

    /// The history of a trial that could not run, or whose warden died.
    fn abandoned(why: Abandoned) -> Self::History;

    /// The trial's temporary folder, if it needs one. The supervisor removes it.
    fn create_folder(&self) -> io::Result<Option<TempDir>>;

    /// Runs in the warden, and ends with a sweep of `tree`.
    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<Self::History>;
}

/// A JSON line from the checker to a guardian.
#[derive(Serialize, Deserialize)]
pub enum Job {
    Server(Box<Plan>),
    Client(Box<ClientPlan>),
}

/// A JSON line from a warden or its guardian to the checker.
#[derive(Serialize, Deserialize)]
enum Reply<H> {
    Notice(Notice<H>),
    /// An excused daemon is still running. The warden stays after `Done`, until the lifeline closes.
    KeepsDaemon,
    /// The trial has no history. Its processes and its folder are gone, and the guardian exits.
    Failed(Abandoned),
}

impl From<io::Error> for Abandoned {
    fn from(error: io::Error) -> Self {
        Self::Harness(error.to_string())
    }
}

fn warden_died() -> Abandoned {
    Abandoned::Harness("the process that ran the trial died".into())
}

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
use super::server::TemplatePlan;
use crate::model::Abandoned;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;
use tempfile::TempDir;

const WARDEN_FLAG: &str = "--internal-warden";
const FORKED_WARDEN_FLAG: &str = "--internal-forked-warden";

/// The plan of a trial that a warden can run.
pub trait TrialPlan {
    type History: Serialize + DeserializeOwned;

    fn job(&self) -> Job;

    /// The history of a trial that could not run, or whose warden died.
    fn abandoned(why: Abandoned) -> Self::History;

    /// The trial's temporary folder, if it needs one. The supervisor removes it.
    fn create_folder(&self) -> io::Result<Option<TempDir>>;

    /// The address of the template that forks its warden, in place of a guardian.
    fn template(&self) -> Option<&Path> {
        None
    }

    /// Runs in the warden, and ends with a sweep of `tree`.
    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<Self::History>;
}

/// A JSON line from the checker to a guardian.
#[derive(Serialize, Deserialize)]
pub enum Job {
    Server(Box<Plan>),
    Client(Box<ClientPlan>),
    Template(Box<TemplatePlan>),
}

/// A JSON line from a warden or its guardian to the checker.
#[derive(Serialize, Deserialize)]
enum Reply<H> {
    Notice(Notice<H>),
    /// The warden stays after `Done`, until the lifeline closes.
    Keeps(Kept),
    /// The trial has no history. Its processes and its folder are gone, and the guardian exits.
    Failed(Abandoned),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Kept {
    /// An excused one, which other trials may be using.
    Daemon,
    Template,
}

impl From<io::Error> for Abandoned {
    fn from(error: io::Error) -> Self {
        Self::Harness(error.to_string())
    }
}

fn warden_died() -> Abandoned {
    Abandoned::Harness("the process that ran the trial died".into())
}

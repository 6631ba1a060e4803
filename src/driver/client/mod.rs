//! A trial of a client: runs one cell of the matrix against one fresh client, and only records.

mod played;
mod stub;
mod trial;

use super::plan::Launch;
use super::process_tree::ProcessTree;
use super::supervisor::{Job, TrialPlan};
use crate::model::{Abandoned, Cell, ClientHistory};
use crate::wire::redact::Redactor;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;
use std::time::Duration;
use tempfile::TempDir;
use trial::ClientTrial;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientPlan {
    /// With `{server}` still in it.
    pub launch: Launch,
    pub cell: Cell,
    pub grace: Duration,
    pub deadline: Duration,
    pub startup_timeout: Duration,
    pub redactor: Redactor,
}

impl TrialPlan for ClientPlan {
    type History = ClientHistory;

    fn job(&self) -> Job {
        Job::Client(Box::new(self.clone()))
    }

    fn abandoned(why: Abandoned) -> ClientHistory {
        ClientHistory::only(trial::Stopped::from(why).0)
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        stub::create_folder().map(Some)
    }

    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<ClientHistory> {
        ClientTrial::run(self, tree, folder.expect("a client's trial has a folder"))
    }
}

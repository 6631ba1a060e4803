//! Makes a client's trial a job that a worker can run.

use super::plan::ClientPlan;
use super::stub;
use super::trial::{self, ClientTrial};
use crate::driver::process_tree::ProcessTree;
use crate::driver::task::{Task, TaskKind};
use crate::model::{Abandoned, ClientHistory};
use crate::sys::private_copy::CopyId;
use std::io;
use std::path::Path;
use tempfile::TempDir;

impl Task for ClientPlan {
    type History = ClientHistory;

    const KIND: TaskKind = TaskKind::Client;

    fn abandoned(why: Abandoned) -> ClientHistory {
        ClientHistory::only(trial::Stopped::from(why).0)
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        stub::create_folder().map(Some)
    }

    fn copy(&self) -> Option<CopyId> {
        self.copy
    }

    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<ClientHistory> {
        ClientTrial::run(self, tree, folder.expect("a client's trial has a folder"))
    }
}

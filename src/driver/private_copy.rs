//! The task that holds a trial's private copy of the user's files, from before its first start to after its last.

use super::lifeline::Lifeline;
use super::process_tree::ProcessTree;
use super::spec::Notice;
use super::task::{Task, TaskKind};
use crate::model::{Abandoned, CopyRecord};
use crate::sys::private_copy::{CopyId, Layout, PrivateCopy};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// How often an offline copy is asked whether the server has tried the network.
const NETWORK_POLL: Duration = Duration::from_millis(50);
/// What the workers in a copy get to end their servers in order, once the checker has gone.
const LAST_CHANCE: Duration = Duration::from_millis(700);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CopySpec {
    pub layout: Layout,
    /// The copy of the fork server that is to start this trial's server.
    pub within: Option<CopyId>,
    /// The trial goes on, although the server has tried the network of an offline copy.
    pub outlasts_the_network: bool,
    /// The folder to send [`Notice::Layer`] for.
    pub shows: Option<PathBuf>,
}

impl Task for CopySpec {
    type History = Result<CopyRecord, String>;

    const KIND: TaskKind = TaskKind::Copy;

    fn abandoned(why: Abandoned) -> Self::History {
        Err(why.to_string())
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        TempDir::with_prefix_in(crate::sys::files::TEMPORARY_PREFIX, &self.layout.store).map(Some)
    }

    /// Holds the copy until the checker asks for its record. An offline copy ends as soon as its network is tried,
    /// because what a server does without the network that it needs is of no use.
    fn run(&self, tree: &mut ProcessTree, store: Option<&Path>) -> io::Result<Self::History> {
        let copy = match PrivateCopy::open(&self.layout, store.ok_or(io::ErrorKind::NotFound)?, self.within) {
            Ok(copy) => copy,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let mut lifeline = Lifeline::default();
        if let Some(layer) = self.shows.as_ref().and_then(|folder| copy.layer_of(folder)) {
            lifeline.tell(Notice::Layer(layer));
        }
        lifeline.tell(Notice::Opened(copy.id()));
        let period = if self.layout.is_offline { NETWORK_POLL } else { Duration::from_secs(60) };
        while lifeline.take_wakeup().is_none() && (self.outlasts_the_network || !copy.has_used_the_network()) {
            if lifeline.wait(tree, &[], period).is_err() {
                let began = Instant::now();
                while !copy.is_empty() && began.elapsed() < LAST_CHANCE {
                    std::thread::sleep(LAST_CHANCE / 100);
                }
                break;
            }
        }
        Ok(Ok(copy.close()))
    }
}

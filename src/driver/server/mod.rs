//! A trial of a server: an interpreter takes the scenario's steps on a session, which then awaits the exit.

mod conversation;
mod decisions;
mod diagnosis;
mod ending;
mod faults;
mod folders;
mod fork_server;
mod interpreter;
mod messages;
mod orderings;
mod outbox;
mod scene;
mod sender;
mod session;
mod survey;
mod swallowed;
mod system;
#[cfg(test)]
mod tests;
mod verify;
mod writes;

pub use conversation::PADDING;
pub use fork_server::{ForkServer, ForkServerPlan};
pub use sender::NOT_JSON;
pub use session::NO_SUCH_PID;

use super::Progress;
use super::plan::{Notice, Plan};
use super::process_tree::ProcessTree;
use super::supervisor::{Job, Lifeline, TrialPlan};
use crate::model::{Abandoned, History};
use crate::sys::{files, namespace};
use folders::Folders;
use std::io;
use std::path::Path;
use std::time::Duration;
use system::Native;
use tempfile::TempDir;

impl TrialPlan for Plan {
    type History = History;

    fn job(&self) -> Job {
        Job::Server(Box::new(self.clone()))
    }

    fn signals_after(&self) -> Option<Duration> {
        self.signals_after
    }

    fn abandoned(why: Abandoned) -> History {
        History::only(why)
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        let create = || match &self.fork_server {
            // A forked worker has no supervisor. If it is killed, its folder goes with the fork server's.
            Some(address) => TempDir::with_prefix_in("", files::folder_of(address)),
            None => TempDir::with_prefix("halfclose-"),
        };
        Folders::are_needed(self).then(create).transpose()
    }

    fn fork_server(&self) -> Option<&Path> {
        self.fork_server.as_deref()
    }

    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<History> {
        if let Some(Err(error)) = self.scenario.pid_namespace.map(namespace::enter) {
            let why = format!("needs user and pid namespaces, which are not available here ({error})");
            return Ok(History::only(Abandoned::Unsupported(why)));
        }
        let folders = Folders::create(self, folder)?;
        let plan = folders.fill_in(self)?;
        let mut history = live(&plan, tree, &folders)?;
        if history.abandoned().is_none() {
            match verify::run(&plan, tree, &folders, history.acknowledged) {
                Ok(verified) => history.verified = verified,
                Err(why) => history.abandon(why),
            }
        }
        if let Some(next) = self.restart.as_ref().filter(|_| history.abandoned().is_none()) {
            if next.fork_server.is_some() {
                lend_the_folders(tree, &folders).unwrap_or_else(|why| history.abandon(why));
            } else {
                tree.begin_again();
                history.restart = Some(Box::new(live(&folders.fill_in(next)?, tree, &folders)?));
            }
        }
        // The owner of a shared folder was interrupted too, and may have removed it before this copy last wrote.
        if let Some(shared) = self.scratch.as_ref().filter(|_| history.abandoned() == Some(&Abandoned::Interrupted)) {
            files::remove_tree(files::folder_of(shared));
        }
        Ok(history)
    }
}

/// Waits while the checker runs the next copy in another worker.
fn lend_the_folders(tree: &ProcessTree, folders: &Folders) -> Progress {
    let mut lifeline = Lifeline::default();
    lifeline.tell(Notice::Vacated { scratch: folders.scratch.clone() });
    while !lifeline.take_wakeup() {
        lifeline.wait(tree, &[], Duration::from_secs(60))?;
    }
    Ok(())
}

/// One life of the server, from its start to the sweep.
fn live(plan: &Plan, tree: &mut ProcessTree, folders: &Folders) -> io::Result<History> {
    interpreter::run(plan, tree, folders, Native::open(&plan.scenario)?)
}

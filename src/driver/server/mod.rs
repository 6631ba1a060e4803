//! A trial of a server: an interpreter takes the scenario's steps on a session, which then awaits the exit.

mod conversation;
mod ending;
mod faults;
mod interpreter;
mod messages;
mod orderings;
mod outbox;
mod phase;
mod session;
mod survey;
mod swallowed;

use super::plan::Plan;
use super::process_tree::ProcessTree;
use super::supervisor::{Job, TrialPlan};
use crate::model::{Abandoned, History};
use interpreter::Interpreter;
use session::Session;
use std::io;
use std::path::Path;
use tempfile::TempDir;

impl TrialPlan for Plan {
    type History = History;

    fn job(&self) -> Job {
        Job::Server(Box::new(self.clone()))
    }

    fn abandoned(why: Abandoned) -> History {
        History::only(why)
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        self.catalog.adapter().needs_a_workspace().then(|| TempDir::with_prefix("halfclose-")).transpose()
    }

    fn run(&self, tree: &mut ProcessTree, workspace: Option<&Path>) -> io::Result<History> {
        let mut session = Session::new(self, tree, workspace)?;
        let ran = Interpreter::new(&mut session).run(&self.scenario.steps).and_then(|()| session.await_exit());
        if let Err(why) = ran {
            session.abandon(why);
        }
        Ok(session.finish())
    }
}

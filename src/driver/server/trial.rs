//! Runs a spec in a worker: one life of the server, the `--verify` command, and a restart. The checker runs the others.

use super::folders::Folders;
use super::system::Native;
use super::verify;
use crate::driver::lifeline::Lifeline;
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::spec::{Notice, Spec};
use crate::driver::task::{Task, TaskKind};
use crate::model::{Abandoned, History};
use crate::sys::forks::Address;
use crate::sys::private_copy::CopyId;
use crate::sys::{files, namespace, write_filter};
use std::io;
use std::path::Path;
use std::time::Duration;
use tempfile::TempDir;

impl Task for Spec {
    type History = History;

    const KIND: TaskKind = TaskKind::Server;

    fn signals_after(&self) -> Option<Duration> {
        self.signals_after
    }

    fn abandoned(why: Abandoned) -> History {
        History::only(why)
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        let create = || match self.fork_server.as_ref().filter(|_| self.copy.is_none()) {
            // A forked worker has no supervisor. If it is killed, its folder goes with the fork server's.
            Some(address) => TempDir::with_prefix_in("", files::folder_of(&address.socket)),
            None => TempDir::with_prefix(files::TEMPORARY_PREFIX),
        };
        Folders::are_needed(self).then(create).transpose()
    }

    fn fork_server(&self) -> Option<&Address> {
        self.fork_server.as_ref()
    }

    fn copy(&self) -> Option<CopyId> {
        self.copy
    }

    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<History> {
        if let Some(Err(error)) = self.scenario.pid_namespace.map(namespace::enter) {
            let why = format!("needs user and pid namespaces, which are not available here ({error})");
            return Ok(History::only(Abandoned::Unsupported(why)));
        }
        if let Some(Err(error)) = self.scenario.skips_a_day().then(write_filter::forbid_unix_sockets) {
            return Ok(History::only(Abandoned::Unsupported(format!("has to cut off every socket, and {error}"))));
        }
        let folders = Folders::create(self, folder)?;
        let spec = folders.fill_in(self)?;
        let untouched = folders.scratch_time();
        let earlier = match self.earlier.as_ref().map(|_| lend_the_folders(tree, &folders)).transpose() {
            Ok(acknowledged) => acknowledged.unwrap_or_default(),
            Err(why) => return Ok(History::only(why)),
        };
        let mut history = live(&spec, tree, &folders)?;
        if history.abandoned().is_none() {
            let answered = history.acknowledged().count() + history.acknowledged_beside;
            match verify::run(&spec, tree, &folders, earlier, answered) {
                Ok(verified) => history.verified = verified,
                Err(why) => history.abandon(why),
            }
        }
        if let Some(next) = self.restart.as_ref().filter(|_| history.abandoned().is_none()) {
            if next.fork_server.is_some() {
                lend_the_folders(tree, &folders).err().into_iter().for_each(|why| history.abandon(why));
            } else {
                tree.begin_again();
                history.restart = Some(Box::new(live(&folders.fill_in(next)?, tree, &folders)?));
            }
        }
        history.scratch_files = folders.scratch_files();
        history.used_the_scratch = !history.scratch_files.is_empty() || folders.scratch_time() != untouched;
        // The owner of a shared folder was interrupted too, and may have removed it before this copy last wrote.
        if let Some(shared) = self.scratch.as_ref().filter(|_| history.abandoned() == Some(&Abandoned::Interrupted)) {
            files::remove_tree(files::folder_of(shared));
        }
        Ok(history)
    }
}

/// Waits while the checker runs another life in another worker. Returns how many calls that one has acknowledged.
fn lend_the_folders(tree: &ProcessTree, folders: &Folders) -> Progress<usize> {
    let mut lifeline = Lifeline::default();
    lifeline.tell(Notice::Vacated { scratch: folders.scratch.clone() });
    loop {
        match lifeline.take_wakeup() {
            Some(acknowledged) => return Ok(acknowledged),
            None => lifeline.wait(tree, &[], Duration::from_secs(60))?,
        }
    }
}

/// One life of the server, from its start to the sweep.
pub fn live(spec: &Spec, tree: &mut ProcessTree, folders: &Folders) -> io::Result<History> {
    super::interpreter::run(spec, tree, folders, Native::open(&spec.scenario)?)
}

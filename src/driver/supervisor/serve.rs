//! The entry point of a supervisor, which runs one trial after another, each in a new worker, and of a worker
//! that a fork server has forked.

use super::workers::{FORKED_WORKER_FLAG, SUPERVISOR_FLAG};
use crate::driver::client::ClientPlan;
use crate::driver::daemons;
use crate::driver::lifeline::{self, Kept, Lifeline, Reply, worker_died};
use crate::driver::private_copy::CopySpec;
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::server::{ForkServerSpec, container};
use crate::driver::spec::{Notice, Spec};
use crate::driver::task::Task;
use crate::model::Abandoned;
use crate::sys::files;
use crate::sys::forks::{Fork, Forks};
use crate::sys::tree::{NativeTree, TreeControl, WorkerEnd};
use serde::Deserialize;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;
use tempfile::TempDir;

/// A JSON line from the checker to a supervisor: a task, under the name of its kind.
#[derive(Deserialize)]
enum Job {
    Server(Box<Spec>),
    Client(Box<ClientPlan>),
    ForkServer(Box<ForkServerSpec>),
    Copy(Box<CopySpec>),
}

/// `None` unless this process was started as one of the two.
pub fn serve_if_supervisor() -> Option<ExitCode> {
    let served = match std::env::args_os().nth(1)?.to_str()? {
        SUPERVISOR_FLAG => serve(),
        FORKED_WORKER_FLAG => serve_one_fork(),
        _ => return None,
    };
    let Err(why) = served else { return Some(ExitCode::SUCCESS) };
    lifeline::send(&Reply::<()>::Failed(why));
    Some(ExitCode::FAILURE)
}

/// The fork server's own worker cleans up after this one, as a supervisor would.
fn serve_one_fork() -> Progress {
    let (control, fork) = Fork::take_over(std::env::args_os().skip(2))?;
    let Some(Job::Server(spec)) = lifeline::next_job()? else { return Ok(control.sweep()?) };
    let (folder, mut tree) = (spec.create_folder()?, ProcessTree::new(&control));
    tree.fork = Some(fork);
    Ok(run_trial(tree, &*spec, folder.as_ref().map(TempDir::path)).map(drop)?)
}

fn serve() -> Progress {
    let supervisor = NativeTree::install()?;
    while let Some(job) = lifeline::next_job()? {
        let next = match job {
            Job::Server(mut spec) => {
                let containers = container::mark(&mut spec);
                let next = supervise(&supervisor, &*spec);
                // The worker has reported any failure, unless it was killed before it got this far.
                containers.iter().for_each(|it| _ = container::remove(it, spec.signals_after));
                next?
            }
            Job::Client(spec) => supervise(&supervisor, &*spec)?,
            Job::ForkServer(spec) => supervise(&supervisor, &*spec)?,
            Job::Copy(spec) => supervise(&supervisor, &*spec)?,
        };
        if next.is_break() {
            break;
        }
        lifeline::send(&Reply::<()>::Ready);
    }
    Ok(())
}

/// Each trial gets a new worker, so that no server meets what another left under its parent's pid.
fn supervise(supervisor: &NativeTree, spec: &impl Task) -> Progress<ControlFlow<()>> {
    let folder = if spec.copy().is_some() { None } else { spec.create_folder()? };
    let worker = |control: io::Result<&NativeTree>| {
        let run = || -> Progress<WorkerEnd> {
            let tree = ProcessTree::new(control?);
            // In a copy the folder is created inside, and so goes with the copy however the worker ends.
            let own_folder = if spec.copy().is_some() { spec.create_folder()? } else { None };
            Ok(run_trial(tree, spec, own_folder.as_ref().or(folder.as_ref()).map(TempDir::path))?)
        };
        run().unwrap_or_else(|why| {
            lifeline::send(&Reply::<()>::Failed(why));
            WorkerEnd::Retired
        })
    };
    let end = supervisor.run_worker(spec.copy(), worker);
    folder.inspect(|folder| files::remove_tree(folder.path()));
    match end? {
        WorkerEnd::Finished => Ok(ControlFlow::Continue(())),
        WorkerEnd::Retired => Ok(ControlFlow::Break(())),
        WorkerEnd::Panicked => Err(worker_died()),
        WorkerEnd::Killed => Err(Abandoned::ParentSignalled),
    }
}

/// The whole life of a worker.
fn run_trial<P: Task>(mut tree: ProcessTree, spec: &P, folder: Option<&Path>) -> io::Result<WorkerEnd> {
    let history = spec.run(&mut tree, folder);
    // The supervisor removes it too, so that it goes whichever of the two is killed.
    folder.inspect(|folder| files::remove_tree(folder));
    let done = Reply::Notice(Notice::Done(Box::new(history?)));
    if !tree.has_spared_a_daemon() {
        lifeline::send(&done);
        return Ok(WorkerEnd::Finished);
    }
    lifeline::send(&Reply::<()>::Keeps(Kept::Daemon));
    lifeline::send(&done);
    let is_needed = |tree: &ProcessTree, timeout| Lifeline::default().wait(tree, &[], timeout).is_ok();
    daemons::keep(&mut tree, spec.signals_after(), is_needed).map(|()| WorkerEnd::Retired)
}

//! The entry point of a supervisor, which runs one trial after another, each in a new worker, and of a worker
//! that a fork server has forked.

use super::lifeline::{self, Lifeline};
use super::{FORKED_WORKER_FLAG, Job, Kept, Reply, SUPERVISOR_FLAG, TrialPlan, worker_died};
use crate::driver::Progress;
use crate::driver::daemons;
use crate::driver::plan::Notice;
use crate::driver::process_tree::ProcessTree;
use crate::model::Abandoned;
use crate::sys::files;
use crate::sys::forks::{Fork, Forks};
use crate::sys::tree::{NativeTree, TreeControl, WorkerEnd};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;
use tempfile::TempDir;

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
    let Some(Job::Server(plan)) = lifeline::next_job()? else { return Ok(control.sweep()?) };
    let (folder, mut tree) = (plan.create_folder()?, ProcessTree::new(&control));
    tree.fork = Some(fork);
    Ok(run_trial(tree, &*plan, folder.as_ref().map(TempDir::path)).map(drop)?)
}

fn serve() -> Progress {
    let supervisor = NativeTree::install()?;
    while let Some(job) = lifeline::next_job()? {
        let next = match job {
            Job::Server(plan) => supervise(&supervisor, &*plan)?,
            Job::Client(plan) => supervise(&supervisor, &*plan)?,
            Job::ForkServer(plan) => supervise(&supervisor, &*plan)?,
        };
        if next.is_break() {
            break;
        }
    }
    Ok(())
}

/// Each trial gets a new worker, so that no server meets what another left under its parent's pid.
fn supervise(supervisor: &NativeTree, plan: &impl TrialPlan) -> Progress<ControlFlow<()>> {
    let folder = plan.create_folder()?;
    let worker = |control: io::Result<&NativeTree>| {
        control
            .and_then(|control| run_trial(ProcessTree::new(control), plan, folder.as_ref().map(TempDir::path)))
            .unwrap_or_else(|error| {
                lifeline::send(&Reply::<()>::Failed(error.into()));
                WorkerEnd::Retired
            })
    };
    let end = supervisor.run_worker(worker);
    folder.inspect(|folder| files::remove_tree(folder.path()));
    match end? {
        WorkerEnd::Finished => Ok(ControlFlow::Continue(())),
        WorkerEnd::Retired => Ok(ControlFlow::Break(())),
        WorkerEnd::Panicked => Err(worker_died()),
        WorkerEnd::Killed => Err(Abandoned::ParentSignalled),
    }
}

/// The whole life of a worker.
fn run_trial<P: TrialPlan>(mut tree: ProcessTree, plan: &P, folder: Option<&Path>) -> io::Result<WorkerEnd> {
    let history = plan.run(&mut tree, folder);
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
    daemons::keep(&mut tree, plan.signals_after(), is_needed).map(|()| WorkerEnd::Retired)
}

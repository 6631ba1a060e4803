//! The entry point of a guardian, which runs one trial after another, each in a new warden, and of a warden
//! that a template has forked.

use super::lifeline::{self, Lifeline};
use super::{FORKED_WARDEN_FLAG, Job, Kept, Reply, TrialPlan, WARDEN_FLAG, warden_died};
use crate::driver::Progress;
use crate::driver::plan::Notice;
use crate::driver::process_tree::ProcessTree;
use crate::model::Abandoned;
use crate::sys::files;
use crate::sys::forks::{Fork, Forks};
use crate::sys::tree::{NativeTree, TreeControl, WardenEnd};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use tempfile::TempDir;

/// The portable back end is not woken when a daemon exits.
const DAEMON_POLL: Duration = Duration::from_secs(1);

/// `None` unless this process was started as one of the two.
pub fn serve_if_warden() -> Option<ExitCode> {
    let served = match std::env::args_os().nth(1)?.to_str()? {
        WARDEN_FLAG => serve(),
        FORKED_WARDEN_FLAG => serve_one_fork(),
        _ => return None,
    };
    let Err(why) = served else { return Some(ExitCode::SUCCESS) };
    lifeline::send(&Reply::<()>::Failed(why));
    Some(ExitCode::FAILURE)
}

/// The template's own warden cleans up after this one, as a guardian would.
fn serve_one_fork() -> Progress {
    let (control, fork) = Fork::take_over(std::env::args_os().skip(2))?;
    let Some(Job::Server(plan)) = lifeline::next_job()? else { return Ok(control.sweep()?) };
    let (folder, mut tree) = (plan.create_folder()?, ProcessTree::new(&control));
    tree.fork = Some(fork);
    Ok(run_trial(tree, &*plan, folder.as_ref().map(TempDir::path)).map(drop)?)
}

fn serve() -> Progress {
    let guardian = NativeTree::install()?;
    while let Some(job) = lifeline::next_job()? {
        let next = match job {
            Job::Server(plan) => supervise(&guardian, &*plan)?,
            Job::Client(plan) => supervise(&guardian, &*plan)?,
            Job::Template(plan) => supervise(&guardian, &*plan)?,
        };
        if next.is_break() {
            break;
        }
    }
    Ok(())
}

/// Each trial gets a new warden, so that no server meets what another left under its parent's pid.
fn supervise(guardian: &NativeTree, plan: &impl TrialPlan) -> Progress<ControlFlow<()>> {
    let folder = plan.create_folder()?;
    let warden = |control: io::Result<&NativeTree>| {
        control
            .and_then(|control| run_trial(ProcessTree::new(control), plan, folder.as_ref().map(TempDir::path)))
            .unwrap_or_else(|error| {
                lifeline::send(&Reply::<()>::Failed(error.into()));
                WardenEnd::Retired
            })
    };
    let end = guardian.run_warden(warden);
    folder.inspect(|folder| files::remove_tree(folder.path()));
    match end? {
        WardenEnd::Finished => Ok(ControlFlow::Continue(())),
        WardenEnd::Retired => Ok(ControlFlow::Break(())),
        WardenEnd::Panicked => Err(warden_died()),
        WardenEnd::Killed => Err(Abandoned::ParentSignalled),
    }
}

/// The whole life of a warden.
fn run_trial<P: TrialPlan>(mut tree: ProcessTree, plan: &P, folder: Option<&Path>) -> io::Result<WardenEnd> {
    let history = plan.run(&mut tree, folder);
    // The guardian removes it too, so that it goes whichever of the two is killed.
    folder.inspect(|folder| files::remove_tree(folder));
    let done = Reply::Notice(Notice::Done(Box::new(history?)));
    if !tree.has_spared_a_daemon() {
        lifeline::send(&done);
        return Ok(WardenEnd::Finished);
    }
    lifeline::send(&Reply::<()>::Keeps(Kept::Daemon));
    lifeline::send(&done);
    while !tree.is_empty() && Lifeline::default().wait(&tree, &[], DAEMON_POLL).is_ok() {
        tree.reap();
    }
    tree.control.sweep().map(|()| WardenEnd::Retired)
}

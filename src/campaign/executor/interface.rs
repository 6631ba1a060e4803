//! The one interface through which a campaign starts servers, so that its logic is tested without a process.

use crate::driver::{ForkServer, ForkServerSpec, Notice, Spec};
use crate::model::History;
use crate::sys::private_copy::Layout;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::future::ready;
use std::path::{Path, PathBuf};

/// Is shown each notice of a running trial.
pub type Watch<'a> = &'a mut dyn FnMut(&Notice);

pub trait Executor {
    /// Runs one trial with its restart and its second copy. With a layout, they run in a new private copy.
    fn run<'a>(&'a self, spec: &'a Spec, layout: Option<&'a Layout>, watch: Watch<'a>) -> LocalBoxFuture<'a, History>;

    /// Runs the ordinary session on the real files. It gives `None` as soon as it is clear that the server stays after
    /// EOF and has stopped writing. The session then waits out its time in the background.
    fn run_the_session<'a>(&'a self, spec: &'a Spec) -> LocalBoxFuture<'a, Option<History>> {
        async { Some(self.run(spec, None, &mut |_| ()).await) }.boxed_local()
    }

    /// Returns once that session has ended, and says whether it was still running.
    fn await_the_session(&self) -> LocalBoxFuture<'_, bool> {
        ready(false).boxed_local()
    }

    /// Runs a trial in a private copy that stays until the run ends. Returns the real place of what the trial has
    /// written to `folder`, if it has written anything there.
    fn run_and_keep<'a>(
        &'a self,
        _: &'a Spec,
        _: &'a Layout,
        _folder: &'a Path,
    ) -> LocalBoxFuture<'a, Option<PathBuf>> {
        ready(None).boxed_local()
    }

    fn open_a_fork_server<'a>(&'a self, _: ForkServerSpec, _: Option<&'a Layout>) -> LocalBoxFuture<'a, ForkServer> {
        ready(ForkServer::default()).boxed_local()
    }

    /// Returns once the fork server and all its forks have gone.
    fn close_the_fork_server(&self) -> LocalBoxFuture<'_, ()> {
        ready(()).boxed_local()
    }

    /// Returns once the processes of every trial that was dropped half-way have gone.
    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        ready(()).boxed_local()
    }
}

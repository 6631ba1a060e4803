//! The one interface through which a campaign runs trials, so that its logic is tested without a process.

use crate::driver::{Notice, Plan, Wardens};
use crate::model::History;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

pub trait Executor {
    /// Runs one trial, and shows `watch` each notice on the way.
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History>;

    /// Runs `second` while `first` is in its `wait` step. `None` if `first` never got there.
    fn run_beside<'a>(&'a self, first: &'a Plan, second: &'a Plan) -> LocalBoxFuture<'a, Option<[History; 2]>>;

    /// Returns once the processes of every trial that was dropped half-way have gone.
    fn settle(&self) -> LocalBoxFuture<'_, ()>;

    /// Returns once no process of the run is left.
    fn finish(&self) -> LocalBoxFuture<'_, ()>;
}

impl Executor for Wardens {
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History> {
        Wardens::run(self, plan, watch).boxed_local()
    }

    fn run_beside<'a>(&'a self, first: &'a Plan, second: &'a Plan) -> LocalBoxFuture<'a, Option<[History; 2]>> {
        let both = async {
            let mut first = self.start(first).await.ok()?;
            loop {
                match first.notice().await {
                    Notice::Paused => break,
                    Notice::Done(_) => return None,
                    Notice::Idle | Notice::Silent => {}
                }
            }
            let second = Wardens::run(self, second, |_| ()).await;
            first.wake().await;
            Some([first.finish(|_| ()).await, second])
        };
        both.boxed_local()
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        self.wait_for_sweeps().boxed_local()
    }

    fn finish(&self) -> LocalBoxFuture<'_, ()> {
        self.dismiss_all().boxed_local()
    }
}

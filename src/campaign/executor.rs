//! The one interface through which a campaign runs trials, so that its logic is tested without a process.

use crate::driver::{Notice, Plan, SecondCopy, Wardens};
use crate::model::History;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

pub trait Executor {
    /// Runs one trial with its other copies, and shows `watch` each notice on the way.
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History>;

    /// Returns once the processes of every trial that was dropped half-way have gone.
    fn settle(&self) -> LocalBoxFuture<'_, ()>;

    /// Returns once no process of the run is left.
    fn finish(&self) -> LocalBoxFuture<'_, ()>;
}

impl Executor for Wardens {
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History> {
        match &plan.second_copy {
            Some(second) => run_beside(self, plan, second, watch).boxed_local(),
            None => Wardens::run(self, plan, watch).boxed_local(),
        }
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        self.wait_for_sweeps().boxed_local()
    }

    fn finish(&self) -> LocalBoxFuture<'_, ()> {
        self.dismiss_all().boxed_local()
    }
}

/// Runs the second copy while the first is at its `second-copy` step.
async fn run_beside(wardens: &Wardens, plan: &Plan, second: &SecondCopy, watch: &mut dyn FnMut(&Notice)) -> History {
    let mut first = match wardens.start(plan).await {
        Ok(first) => first,
        Err(error) => return History::only(error.into()),
    };
    let mut second_copy = None;
    loop {
        match first.notice().await {
            Notice::Paused { scratch } => {
                let plan = Plan { scratch: scratch.filter(|_| second.shares_scratch), ..second.plan.clone() };
                second_copy = Some(Box::new(wardens.run(&plan, &mut *watch).await));
                first.wake().await;
            }
            Notice::Done(history) => return History { second_copy, ..*history },
            Notice::Idle | Notice::Silent => {}
        }
    }
}

//! The one interface through which a campaign runs trials, so that its logic is tested without a process.

use crate::driver::{ForkServer, ForkServerPlan, Notice, Plan, Workers};
use crate::model::{Abandoned, History};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

pub trait Executor {
    /// Runs one trial with its other copies, and shows `watch` each notice on the way.
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History>;

    fn open_a_fork_server<'a>(&'a self, _plan: &'a ForkServerPlan) -> LocalBoxFuture<'a, ForkServer> {
        std::future::ready(ForkServer::default()).boxed_local()
    }

    /// Returns once the fork server and all its forks have gone.
    fn close_the_fork_server(&self) -> LocalBoxFuture<'_, ()> {
        std::future::ready(()).boxed_local()
    }

    /// Returns once the processes of every trial that was dropped half-way have gone.
    fn settle(&self) -> LocalBoxFuture<'_, ()>;

    /// Returns once no process of the run is left.
    fn finish(&self) -> LocalBoxFuture<'_, ()>;
}

impl Executor for Workers {
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History> {
        run_with_its_copies(self, plan, watch).boxed_local()
    }

    fn open_a_fork_server<'a>(&'a self, plan: &'a ForkServerPlan) -> LocalBoxFuture<'a, ForkServer> {
        Workers::run(self, plan, |_| ()).boxed_local()
    }

    fn close_the_fork_server(&self) -> LocalBoxFuture<'_, ()> {
        self.dismiss_the_fork_server().boxed_local()
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        self.wait_for_sweeps().boxed_local()
    }

    fn finish(&self) -> LocalBoxFuture<'_, ()> {
        self.dismiss_all().boxed_local()
    }
}

/// Runs each copy that needs a worker of its own while the first worker waits for that.
async fn run_with_its_copies(workers: &Workers, plan: &Plan, watch: &mut dyn FnMut(&Notice)) -> History {
    let mut first = match workers.start(plan).await {
        Ok(first) => first,
        Err(error) => return History::only(Abandoned::Harness(format!("cannot start a trial: {error}"))),
    };
    let (mut second_copy, mut restart) = (None, None);
    loop {
        match (first.notice().await, &plan.second_copy, &plan.restart) {
            (Notice::Done(history), ..) => {
                return History { second_copy, restart: restart.or(history.restart), ..*history };
            }
            (Notice::Paused { scratch }, Some(second), _) => {
                let plan = Plan { scratch: scratch.filter(|_| second.shares_scratch), ..second.plan.clone() };
                second_copy = Some(Box::new(workers.run(&plan, &mut *watch).await));
                first.wake().await;
            }
            (Notice::Vacated { scratch }, _, Some(next)) => {
                restart = Some(Box::new(workers.run(&Plan { scratch, ..*next.clone() }, &mut *watch).await));
                first.wake().await;
            }
            // The second copy needs the first one's CPU slot.
            (notice, None, _) => watch(&notice),
            _ => {}
        }
    }
}

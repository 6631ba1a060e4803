//! The checker's end of its supervisors and their workers.

use crate::driver::lifeline::{Kept, Reply, worker_died};
use crate::driver::spec::{Notice, Spec};
use crate::driver::task::Task;
use crate::model::Abandoned;
use crate::sys::SupervisorProcess;
use crate::sys::forks::{Fork, Forks};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::marker::PhantomData;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};

pub const SUPERVISOR_FLAG: &str = "--internal-supervisor";
pub const FORKED_WORKER_FLAG: &str = "--internal-forked-worker";

/// A daemon that trials share is started by the first of them. One that every trial starts anew must not pile up.
const MOST_KEEPERS: usize = 8;

#[derive(Default)]
pub struct Workers {
    /// Supervisors between two trials. Starting a new one costs more than a native server does.
    idle: RefCell<Vec<Link>>,
    /// Workers that keep an excused daemon running until the run ends.
    keepers: RefCell<Vec<Link>>,
    /// The worker that keeps the fork server. All forked workers descend from it.
    fork_server: RefCell<Option<Link>>,
    /// Those whose lifeline has closed. They may still be sweeping.
    dismissed: RefCell<Vec<Dismissed>>,
}

type Replies = Lines<BufReader<ChildStdout>>;

struct Link {
    /// `None` for a worker that a fork server has forked.
    supervisor: Option<SupervisorProcess>,
    lifeline: ChildStdin,
    replies: Replies,
}

enum Dismissed {
    Supervisor(SupervisorProcess),
    /// It is no child of ours, so the end of its replies stands for its exit.
    Forked(Replies),
}

impl Link {
    fn new(supervisor: Option<SupervisorProcess>, lifeline: ChildStdin, replies: ChildStdout) -> Self {
        Self { supervisor, lifeline, replies: BufReader::new(replies).lines() }
    }
}

/// A running trial. Dropping it closes the lifeline, at which the worker sweeps and exits. It is never
/// killed, because that would skip the sweep.
pub struct Worker<'a, P = Spec> {
    /// `None` once its trial is done.
    link: Option<Link>,
    workers: &'a Workers,
    kept: Option<Kept>,
    spec: PhantomData<P>,
}

impl Workers {
    pub async fn start<P: Task>(&self, spec: &P) -> io::Result<Worker<'_, P>> {
        if let Some(fork_server) = spec.fork_server() {
            let forked = Fork::order_a_worker(fork_server, spec.copy(), FORKED_WORKER_FLAG)?;
            let link = Link::new(None, ChildStdin::from_std(forked.lifeline)?, ChildStdout::from_std(forked.replies)?);
            return self.assign(link, spec).await;
        }
        let idle = self.idle.borrow_mut().pop();
        if let Some(link) = idle
            && let Ok(worker) = self.assign(link, spec).await
        {
            return Ok(worker);
        }
        let (supervisor, lifeline, replies) = SupervisorProcess::start(SUPERVISOR_FLAG)?;
        self.assign(Link::new(Some(supervisor), lifeline, replies), spec).await
    }

    async fn assign<P: Task>(&self, link: Link, spec: &P) -> io::Result<Worker<'_, P>> {
        let mut worker = Worker { link: Some(link), workers: self, kept: None, spec: PhantomData };
        worker.write_line(serde_json::to_string(&BTreeMap::from([(P::KIND, spec)]))?).await?;
        Ok(worker)
    }

    /// Runs a whole trial, and shows `watch` each notice on the way.
    pub async fn run<P: Task>(&self, spec: &P, watch: impl FnMut(&Notice<P::History>)) -> P::History {
        match self.start(spec).await {
            Ok(worker) => worker.finish(watch).await,
            Err(error) => P::abandoned(Abandoned::Harness(format!("cannot start a trial: {error}"))),
        }
    }

    /// Returns once every trial that was dropped has been swept.
    pub async fn wait_for_sweeps(&self) {
        for dismissed in self.dismissed.take() {
            match dismissed {
                Dismissed::Supervisor(supervisor) => supervisor.wait().await,
                Dismissed::Forked(mut replies) => while let Ok(Some(_)) = replies.next_line().await {},
            }
        }
    }

    /// Returns once the fork server and all its forks have gone.
    pub async fn dismiss_the_fork_server(&self) {
        self.dismiss(self.fork_server.take());
        self.wait_for_sweeps().await;
    }

    /// Ends the run. Returns once no process of any worker is left, excused daemons included.
    pub async fn dismiss_all(&self) {
        self.idle.take().into_iter().chain(self.keepers.take()).for_each(|link| self.dismiss(Some(link)));
        // A warm trial that was dropped gets to end its server in order, before the fork server's sweep.
        self.wait_for_sweeps().await;
        self.dismiss_the_fork_server().await;
    }

    fn dismiss(&self, link: Option<Link>) {
        let mut dismissed = self.dismissed.borrow_mut();
        dismissed
            .retain_mut(|it| if let Dismissed::Supervisor(supervisor) = it { supervisor.is_running() } else { true });
        dismissed
            .extend(link.map(|link| link.supervisor.map_or(Dismissed::Forked(link.replies), Dismissed::Supervisor)));
    }

    fn keep(&self, link: Option<Link>) {
        let mut keepers = self.keepers.borrow_mut();
        keepers.retain_mut(|keeper| keeper.supervisor.as_mut().is_none_or(SupervisorProcess::is_running));
        if keepers.len() < MOST_KEEPERS { keepers.extend(link) } else { self.dismiss(link) }
    }
}

impl<P: Task> Worker<'_, P> {
    async fn write_line(&mut self, line: String) -> io::Result<()> {
        self.link.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.lifeline.write_all((line + "\n").as_bytes()).await
    }

    async fn next_reply(&mut self) -> Option<Reply<P::History>> {
        serde_json::from_str(&self.link.as_mut()?.replies.next_line().await.ok()??).ok()
    }

    pub async fn notice(&mut self) -> Notice<P::History> {
        loop {
            match self.next_reply().await.unwrap_or_else(|| Reply::Failed(worker_died())) {
                Reply::Keeps(what) => self.kept = Some(what),
                Reply::Notice(done @ Notice::Done(_)) => {
                    let is_supervised = self.link.as_ref().is_some_and(|link| link.supervisor.is_some());
                    let is_ready =
                        is_supervised && self.kept.is_none() && matches!(self.next_reply().await, Some(Reply::Ready));
                    let link = self.link.take();
                    match self.kept {
                        Some(Kept::Daemon) => self.workers.keep(link),
                        Some(Kept::ForkServer) => *self.workers.fork_server.borrow_mut() = link,
                        None if is_ready => self.workers.idle.borrow_mut().extend(link),
                        None => self.workers.dismiss(link.filter(|_| is_supervised)),
                    }
                    return done;
                }
                Reply::Notice(notice) => return notice,
                Reply::Ready => {}
                Reply::Failed(why) => {
                    self.workers.dismiss(self.link.take());
                    return Notice::Done(Box::new(P::abandoned(why)));
                }
            }
        }
    }

    /// Whether it has stayed after its trial, to keep an excused daemon running.
    pub fn keeps_a_daemon(&self) -> bool {
        matches!(self.kept, Some(Kept::Daemon))
    }

    /// Ends the current pause, in which other copies have acknowledged this many of the user's calls.
    pub async fn wake(&mut self, acknowledged: usize) {
        // A worker that has gone says so in its next notice.
        let _ = self.write_line(acknowledged.to_string()).await;
    }

    pub async fn finish(mut self, mut watch: impl FnMut(&Notice<P::History>)) -> P::History {
        loop {
            match self.notice().await {
                Notice::Done(history) => return *history,
                notice => watch(&notice),
            }
        }
    }
}

impl<P> Drop for Worker<'_, P> {
    fn drop(&mut self) {
        self.workers.dismiss(self.link.take());
    }
}

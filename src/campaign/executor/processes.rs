//! The executor that runs each spec in real processes, and opens the private copies for them.

use super::interface::{Executor, Watch};
use crate::driver::client::ClientPlan;
use crate::driver::{CopySpec, ForkServer, ForkServerSpec, Notice, Spec, Worker, Workers};
use crate::model::{Abandoned, ClientHistory, CopyRecord, History};
use crate::sys::private_copy::{CopyId, Layout};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// The worker that keeps a private copy open. Dropping it closes the copy.
type Holder<'a> = Worker<'a, CopySpec>;

pub struct Processes<'a> {
    workers: &'a Workers,
    /// The copies that warm starts depend on: the fork server's, and the one with the compile cache.
    kept_copies: RefCell<Vec<Holder<'a>>>,
    /// The first copy in which an excused daemon stayed. Later trials may reach that daemon through a port.
    daemons_copy: RefCell<Option<Holder<'a>>>,
    /// The ordinary session, while it waits for a server that stays.
    session: RefCell<Option<Worker<'a>>>,
    has_run_patiently: Cell<bool>,
}

impl<'a> Processes<'a> {
    pub fn new(workers: &'a Workers) -> Self {
        let (kept_copies, daemons_copy, session, has_run_patiently) = Default::default();
        Self { workers, kept_copies, daemons_copy, session, has_run_patiently }
    }

    /// Whether a server on the real files may still be getting its time to exit.
    pub fn may_be_waiting(&self) -> bool {
        self.has_run_patiently.get()
    }

    /// Returns once no process of the run is left.
    pub async fn finish(self) {
        drop((self.session, self.daemons_copy));
        self.workers.dismiss_all().await;
        drop(self.kept_copies);
        self.workers.wait_for_sweeps().await;
    }

    async fn open(&self, spec: &CopySpec) -> Result<(CopyId, Holder<'a>), Abandoned> {
        let mut holder = self.workers.start(spec).await?;
        match holder.notice().await {
            Notice::Opened(copy) => Ok((copy, holder)),
            Notice::Done(record) => Err(Abandoned::NoCopy(record.err().unwrap_or_default())),
            _ => Err(Abandoned::Harness("a private copy was not opened".into())),
        }
    }

    async fn start(&self, spec: &Spec) -> Result<Worker<'a>, Abandoned> {
        self.has_run_patiently.set(self.has_run_patiently.get() || spec.signals_after.is_some());
        self.workers.start(spec).await.map_err(|error| Abandoned::Harness(format!("cannot start a trial: {error}")))
    }

    async fn run_in(&self, spec: &Spec, layout: Option<&Layout>, watch: Watch<'_>) -> Result<History, Abandoned> {
        let Some(layout) = layout else { return Ok(self.run_lives(spec, None, watch).await?.0) };
        let (within, outlasts_the_network) =
            (spec.fork_server.as_ref().and_then(|it| it.copy), spec.scenario.skips_a_day());
        // A day of timers must not reach a service.
        let layout = &Layout { is_offline: layout.is_offline || outlasts_the_network, ..layout.clone() };
        let (copy, mut holder) =
            self.open(&CopySpec { layout: layout.clone(), within, outlasts_the_network, shows: None }).await?;
        let (history, has_kept_a_daemon) = self.run_lives(&spec.clone().in_copy(copy), Some(layout), watch).await?;
        if has_kept_a_daemon && !layout.is_offline && self.daemons_copy.borrow().is_none() {
            self.daemons_copy.replace(Some(holder));
            return Ok(history);
        }
        holder.wake(0).await;
        let copy = holder.finish(|_| ()).await.map_err(Abandoned::NoCopy)?;
        let needs_a_network = || History::only(Abandoned::Interference("the server tried the network".into()));
        let was_cut_short = copy.used_the_network && !outlasts_the_network;
        Ok(History { copy, ..if was_cut_short { needs_a_network() } else { history } })
    }

    /// Runs one cell of a client. With a layout, it runs in a new private copy.
    pub async fn run_a_cell(
        &self,
        plan: ClientPlan,
        layout: Option<&Layout>,
        watch: impl FnMut(&Notice<ClientHistory>),
    ) -> Result<(ClientHistory, CopyRecord), Abandoned> {
        let Some(layout) = layout.cloned() else {
            return Ok((self.workers.run(&plan, watch).await, CopyRecord::default()));
        };
        let (copy, mut holder) =
            self.open(&CopySpec { layout, outlasts_the_network: true, ..CopySpec::default() }).await?;
        let history = self.workers.run(&ClientPlan { copy: Some(copy), ..plan }, watch).await;
        holder.wake(0).await;
        Ok((history, holder.finish(|_| ()).await.map_err(Abandoned::NoCopy)?))
    }

    /// Runs each life that needs a worker of its own while the first worker waits for that. Also says whether the first
    /// has left an excused daemon running.
    async fn run_lives(
        &self,
        spec: &Spec,
        layout: Option<&Layout>,
        watch: Watch<'_>,
    ) -> Result<(History, bool), Abandoned> {
        let mut first = self.start(spec).await?;
        let (mut others, mut waiting) = (History::default(), None);
        loop {
            let is_before_the_start = spec.earlier.is_some() && others.earlier.is_none();
            let next = if is_before_the_start { &spec.earlier } else { &spec.restart };
            let life = match (first.notice().await, &spec.second_copy, next) {
                (Notice::Done(history), ..) => {
                    let History { earlier, second_copy, restart, .. } = others;
                    let history = History { earlier, second_copy, restart: restart.or(history.restart), ..*history };
                    return Ok((history, first.keeps_a_daemon()));
                }
                // A second copy that was to wait for this turn has ended before it.
                (Notice::Paused { .. }, ..) if others.second_copy.is_some() => &None,
                (Notice::Paused { scratch }, Some(second), _) => {
                    others.second_copy = match second.shares_files {
                        true => self.give_a_turn(&Spec { scratch, ..second.spec.clone() }, &mut waiting, watch).await?,
                        false => Some(Box::new(self.run(&second.spec, layout, watch).await)),
                    };
                    &others.second_copy
                }
                (Notice::Vacated { scratch }, _, Some(next)) => {
                    let life = if is_before_the_start { &mut others.earlier } else { &mut others.restart };
                    // Its rest says nothing of the lives after it.
                    let watch = |notice: &Notice| {
                        if !is_before_the_start {
                            watch(notice)
                        }
                    };
                    *life = Some(Box::new(self.workers.run(&Spec { scratch, ..*next.clone() }, watch).await));
                    life
                }
                // The second copy needs the first one's CPU slot.
                (notice, None, _) => {
                    watch(&notice);
                    continue;
                }
                _ => continue,
            };
            first.wake(life.as_ref().map_or(0, |life| life.acknowledged().count())).await;
        }
    }

    /// Starts a second copy, or wakes the one that is `waiting`. Returns its life, unless it has come to wait.
    async fn give_a_turn(
        &self,
        spec: &Spec,
        waiting: &mut Option<Worker<'a>>,
        watch: Watch<'_>,
    ) -> Result<Option<Box<History>>, Abandoned> {
        let mut worker = match waiting.take() {
            Some(mut worker) => {
                worker.wake(0).await;
                worker
            }
            None => self.start(spec).await?,
        };
        loop {
            match worker.notice().await {
                Notice::Done(history) => return Ok(Some(history)),
                Notice::Paused { .. } => break,
                notice => watch(&notice),
            }
        }
        *waiting = Some(worker);
        Ok(None)
    }

    async fn run_until_settled(&self, spec: &Spec) -> Result<Option<History>, Abandoned> {
        let mut worker = self.start(spec).await?;
        loop {
            match worker.notice().await {
                Notice::Done(history) => return Ok(Some(*history)),
                Notice::Settled => break,
                _ => {}
            }
        }
        self.session.replace(Some(worker));
        Ok(None)
    }

    async fn keep_a_folder(&self, spec: &Spec, layout: &Layout, folder: &Path) -> Option<PathBuf> {
        let copy = CopySpec { layout: layout.clone(), shows: Some(folder.into()), ..CopySpec::default() };
        let mut holder = self.workers.start(&copy).await.ok()?;
        let Notice::Layer(layer) = holder.notice().await else { return None };
        let Notice::Opened(copy) = holder.notice().await else { return None };
        self.workers.run(&spec.clone().in_copy(copy), |_| ()).await;
        // Node makes the folder at its start, and writes the files only if it gets to exit.
        WalkDir::new(&layer).into_iter().flatten().find(|entry| entry.file_type().is_file())?;
        self.kept_copies.borrow_mut().push(holder);
        Some(layer)
    }

    async fn keep_a_fork_server(&self, mut spec: ForkServerSpec, layout: Option<&Layout>) -> ForkServer {
        if let Some(layout) = layout {
            let (copy, holder) = match self.open(&CopySpec { layout: layout.clone(), ..CopySpec::default() }).await {
                Ok(opened) => opened,
                Err(why) => return ForkServer { obstacle: Some(why.to_string()), ..ForkServer::default() },
            };
            spec.learning = spec.learning.in_copy(copy);
            self.kept_copies.borrow_mut().push(holder);
        }
        self.workers.run(&spec, |_| ()).await
    }
}

impl Executor for Processes<'_> {
    fn run<'a>(&'a self, spec: &'a Spec, layout: Option<&'a Layout>, watch: Watch<'a>) -> LocalBoxFuture<'a, History> {
        self.run_in(spec, layout, watch).map(|history| history.unwrap_or_else(History::only)).boxed_local()
    }

    fn run_the_session<'a>(&'a self, spec: &'a Spec) -> LocalBoxFuture<'a, Option<History>> {
        self.run_until_settled(spec).map(|ended| ended.unwrap_or_else(|why| Some(History::only(why)))).boxed_local()
    }

    fn await_the_session(&self) -> LocalBoxFuture<'_, bool> {
        let wait = async {
            let Some(session) = self.session.take() else { return false };
            session.finish(|_| ()).await;
            true
        };
        wait.boxed_local()
    }

    fn run_and_keep<'a>(
        &'a self,
        spec: &'a Spec,
        layout: &'a Layout,
        folder: &'a Path,
    ) -> LocalBoxFuture<'a, Option<PathBuf>> {
        self.keep_a_folder(spec, layout, folder).boxed_local()
    }

    fn open_a_fork_server<'a>(
        &'a self,
        spec: ForkServerSpec,
        layout: Option<&'a Layout>,
    ) -> LocalBoxFuture<'a, ForkServer> {
        self.keep_a_fork_server(spec, layout).boxed_local()
    }

    fn close_the_fork_server(&self) -> LocalBoxFuture<'_, ()> {
        self.workers.dismiss_the_fork_server().boxed_local()
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        self.workers.wait_for_sweeps().boxed_local()
    }
}

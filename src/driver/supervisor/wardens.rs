//! The checker's end of its guardians and their wardens.

use super::{FORKED_WARDEN_FLAG, Kept, Reply, TrialPlan, WARDEN_FLAG, warden_died};
use crate::driver::plan::{Notice, Plan};
use crate::model::Abandoned;
use crate::sys::GuardianProcess;
use crate::sys::forks::{Fork, Forks};
use std::cell::RefCell;
use std::io;
use std::marker::PhantomData;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};

/// A daemon that trials share is started by the first of them. One that every trial starts anew must not pile up.
const MOST_KEEPERS: usize = 8;

#[derive(Default)]
pub struct Wardens {
    /// Guardians between two trials. Starting a new one costs more than a native server does.
    idle: RefCell<Vec<Link>>,
    /// Wardens that keep an excused daemon running until the run ends.
    keepers: RefCell<Vec<Link>>,
    /// The warden that keeps the template. All forked wardens descend from it.
    template: RefCell<Option<Link>>,
    /// Those whose lifeline has closed. They may still be sweeping.
    dismissed: RefCell<Vec<Dismissed>>,
}

type Replies = Lines<BufReader<ChildStdout>>;

struct Link {
    /// `None` for a warden that a template has forked.
    guardian: Option<GuardianProcess>,
    lifeline: ChildStdin,
    replies: Replies,
}

enum Dismissed {
    Guardian(GuardianProcess),
    /// It is no child of ours, so the end of its replies stands for its exit.
    Forked(Replies),
}

impl Link {
    fn new(guardian: Option<GuardianProcess>, lifeline: ChildStdin, replies: ChildStdout) -> Self {
        Self { guardian, lifeline, replies: BufReader::new(replies).lines() }
    }
}

/// A running trial. Dropping it closes the lifeline, at which the warden sweeps and exits. It is never
/// killed, because that would skip the sweep.
pub struct Warden<'a, P = Plan> {
    /// `None` once its trial is done.
    link: Option<Link>,
    wardens: &'a Wardens,
    plan: PhantomData<P>,
}

impl Wardens {
    pub async fn start<P: TrialPlan>(&self, plan: &P) -> io::Result<Warden<'_, P>> {
        if let Some(template) = plan.template() {
            let forked = Fork::order_a_warden(template, FORKED_WARDEN_FLAG)?;
            let link = Link::new(None, ChildStdin::from_std(forked.lifeline)?, ChildStdout::from_std(forked.replies)?);
            return self.assign(link, plan).await;
        }
        let idle = self.idle.borrow_mut().pop();
        if let Some(link) = idle
            && let Ok(warden) = self.assign(link, plan).await
        {
            return Ok(warden);
        }
        let (guardian, lifeline, replies) = GuardianProcess::start(WARDEN_FLAG)?;
        self.assign(Link::new(Some(guardian), lifeline, replies), plan).await
    }

    async fn assign<P: TrialPlan>(&self, link: Link, plan: &P) -> io::Result<Warden<'_, P>> {
        let mut warden = Warden { link: Some(link), wardens: self, plan: PhantomData };
        warden.write_line(serde_json::to_string(&plan.job())?).await?;
        Ok(warden)
    }

    /// Runs a whole trial, and shows `watch` each notice on the way.
    pub async fn run<P: TrialPlan>(&self, plan: &P, watch: impl FnMut(&Notice<P::History>)) -> P::History {
        match self.start(plan).await {
            Ok(warden) => warden.finish(watch).await,
            Err(error) => P::abandoned(Abandoned::Harness(format!("cannot start a trial: {error}"))),
        }
    }

    /// Returns once every trial that was dropped has been swept.
    pub async fn wait_for_sweeps(&self) {
        for dismissed in self.dismissed.take() {
            match dismissed {
                Dismissed::Guardian(guardian) => guardian.wait().await,
                Dismissed::Forked(mut replies) => while let Ok(Some(_)) = replies.next_line().await {},
            }
        }
    }

    /// Returns once the template and all its forks have gone.
    pub async fn dismiss_the_template(&self) {
        self.dismiss(self.template.take());
        self.wait_for_sweeps().await;
    }

    /// Ends the run. Returns once no process of any warden is left, excused daemons included.
    pub async fn dismiss_all(&self) {
        self.idle.take().into_iter().chain(self.keepers.take()).for_each(|link| self.dismiss(Some(link)));
        // A warm trial that was dropped gets to end its server in order, before the template's sweep.
        self.wait_for_sweeps().await;
        self.dismiss_the_template().await;
    }

    fn dismiss(&self, link: Option<Link>) {
        let mut dismissed = self.dismissed.borrow_mut();
        dismissed.retain_mut(|it| if let Dismissed::Guardian(guardian) = it { guardian.is_running() } else { true });
        dismissed.extend(link.map(|link| link.guardian.map_or(Dismissed::Forked(link.replies), Dismissed::Guardian)));
    }

    fn keep(&self, link: Option<Link>) {
        let mut keepers = self.keepers.borrow_mut();
        keepers.retain_mut(|keeper| keeper.guardian.as_mut().is_none_or(GuardianProcess::is_running));
        if keepers.len() < MOST_KEEPERS { keepers.extend(link) } else { self.dismiss(link) }
    }
}

impl<P: TrialPlan> Warden<'_, P> {
    async fn write_line(&mut self, line: String) -> io::Result<()> {
        self.link.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.lifeline.write_all((line + "\n").as_bytes()).await
    }

    async fn next_reply(&mut self) -> Option<Reply<P::History>> {
        serde_json::from_str(&self.link.as_mut()?.replies.next_line().await.ok()??).ok()
    }

    pub async fn notice(&mut self) -> Notice<P::History> {
        let mut kept = None;
        loop {
            match self.next_reply().await.unwrap_or_else(|| Reply::Failed(warden_died())) {
                Reply::Keeps(what) => kept = Some(what),
                Reply::Notice(done @ Notice::Done(_)) => {
                    let link = self.link.take();
                    match kept {
                        Some(Kept::Daemon) => self.wardens.keep(link),
                        Some(Kept::Template) => *self.wardens.template.borrow_mut() = link,
                        None => self.wardens.idle.borrow_mut().extend(link.filter(|link| link.guardian.is_some())),
                    }
                    return done;
                }
                Reply::Notice(notice) => return notice,
                Reply::Failed(why) => {
                    self.wardens.dismiss(self.link.take());
                    return Notice::Done(Box::new(P::abandoned(why)));
                }
            }
        }
    }

    /// Ends the current pause.
    pub async fn wake(&mut self) {
        // A warden that has gone says so in its next notice.
        let _ = self.write_line(String::new()).await;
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

impl<P> Drop for Warden<'_, P> {
    fn drop(&mut self) {
        self.wardens.dismiss(self.link.take());
    }
}

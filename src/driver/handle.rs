//! The checker's end of a warden.

use super::plan::{Notice, Plan, WARDEN_FLAG};
use crate::model::{Abandoned, History};
use crate::sys::machine;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::io;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};

#[derive(Default)]
pub struct Wardens {
    /// Guardians between two trials. Starting a new one costs more than a native server does.
    idle: RefCell<Vec<Link>>,
    /// They were dropped, and may still be sweeping.
    dismissed: RefCell<Vec<Child>>,
}

struct Link {
    child: Child,
    lifeline: ChildStdin,
    notices: Lines<BufReader<ChildStdout>>,
}

/// Dropping it in mid-trial closes the lifeline, at which the warden sweeps and exits. It is never
/// killed, because that would skip the sweep.
pub struct Warden<'a> {
    /// `None` once its trial is done.
    link: Option<Link>,
    wardens: &'a Wardens,
}

impl Wardens {
    pub async fn start(&self, plan: &Plan) -> io::Result<Warden<'_>> {
        let idle = self.idle.borrow_mut().pop();
        if let Some(link) = idle
            && let Ok(warden) = self.brief(link, plan).await
        {
            return Ok(warden);
        }
        self.start_as(WARDEN_FLAG, plan).await
    }

    pub(super) async fn start_as(&self, flag: &str, plan: &impl Serialize) -> io::Result<Warden<'_>> {
        let mut child = tokio::process::Command::from(machine::this_executable())
            .arg(flag)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (lifeline, notices) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        self.brief(Link { child, lifeline, notices: BufReader::new(notices).lines() }, plan).await
    }

    async fn brief(&self, link: Link, plan: &impl Serialize) -> io::Result<Warden<'_>> {
        let mut warden = Warden { link: Some(link), wardens: self };
        warden.write_line(serde_json::to_string(plan)?).await?;
        Ok(warden)
    }

    /// Runs a whole trial, and shows `watch` each notice on the way.
    pub async fn run(&self, plan: &Plan, watch: impl FnMut(&Notice)) -> History {
        match self.start(plan).await {
            Ok(warden) => warden.finish(watch).await,
            Err(error) => History::only(Abandoned::Harness(format!("cannot start a trial: {error}"))),
        }
    }

    pub async fn wait_for_sweeps(&self) {
        for mut child in self.dismissed.take() {
            let _ = child.wait().await;
        }
    }

    /// Returns once no process of any warden is left.
    pub async fn dismiss_all(&self) {
        self.dismissed.borrow_mut().extend(self.idle.take().into_iter().map(|link| link.child));
        self.wait_for_sweeps().await;
    }
}

impl Warden<'_> {
    async fn write_line(&mut self, line: String) -> io::Result<()> {
        self.link.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.lifeline.write_all((line + "\n").as_bytes()).await
    }

    pub(super) async fn next_line<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.link.as_mut()?.notices.next_line().await.ok()??).ok()
    }

    pub async fn notice(&mut self) -> Notice {
        let notice = self.next_line().await.unwrap_or_else(|| {
            Notice::Done(Box::new(History::only(Abandoned::Harness("the process that ran the trial died".into()))))
        });
        match &notice {
            Notice::Done(history) if history.abandoned().is_none() => {
                self.wardens.idle.borrow_mut().extend(self.link.take());
            }
            Notice::Done(_) => self.dismiss(),
            _ => {}
        }
        notice
    }

    /// Ends the current pause.
    pub async fn wake(&mut self) {
        // A warden that has gone says so in its next notice.
        let _ = self.write_line(String::new()).await;
    }

    pub async fn finish(mut self, mut watch: impl FnMut(&Notice)) -> History {
        loop {
            match self.notice().await {
                Notice::Done(history) => return *history,
                notice => watch(&notice),
            }
        }
    }

    fn dismiss(&mut self) {
        let mut dismissed = self.wardens.dismissed.borrow_mut();
        dismissed.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        dismissed.extend(self.link.take().map(|link| link.child));
    }
}

impl Drop for Warden<'_> {
    fn drop(&mut self) {
        self.dismiss();
    }
}

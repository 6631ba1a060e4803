//! The checker's end of a warden.

use super::plan::{Notice, Plan, WARDEN_FLAG};
use crate::model::{Abandoned, History};
use crate::sys::machine;
use std::cell::RefCell;
use std::io;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};

/// Starts wardens, and remembers those that were dropped and may still be sweeping.
#[derive(Default)]
pub struct Wardens {
    dismissed: RefCell<Vec<Child>>,
}

/// Dropping it closes the lifeline, at which the warden sweeps and exits. It is never killed,
/// because that would skip the sweep.
pub struct Warden<'a> {
    child: Option<Child>,
    lifeline: ChildStdin,
    notices: Lines<BufReader<ChildStdout>>,
    wardens: &'a Wardens,
}

impl Wardens {
    pub async fn start(&self, plan: &Plan) -> io::Result<Warden<'_>> {
        self.start_as(WARDEN_FLAG, plan).await
    }

    pub(super) async fn start_as(&self, flag: &str, plan: &impl serde::Serialize) -> io::Result<Warden<'_>> {
        let line = serde_json::to_string(plan)? + "\n";
        let mut command = machine::this_executable();
        let mut child = command.arg(flag).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (lifeline, notices) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut warden =
            Warden { child: Some(child), lifeline, notices: BufReader::new(notices).lines(), wardens: self };
        warden.lifeline.write_all(line.as_bytes()).await?;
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
}

impl Warden<'_> {
    pub(super) async fn next_line<T: serde::de::DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.notices.next_line().await.ok()??).ok()
    }

    pub async fn notice(&mut self) -> Notice {
        let notice = self.next_line().await.unwrap_or_else(|| {
            Notice::Done(Box::new(History::only(Abandoned::Harness("the process that ran the trial died".into()))))
        });
        if let (Notice::Done(_), Some(child)) = (&notice, &mut self.child) {
            let _ = child.wait().await;
            self.child = None;
        }
        notice
    }

    /// Ends the current pause.
    pub async fn wake(&mut self) {
        // A warden that has gone says so in its next notice.
        let _ = self.lifeline.write_all(b"\n").await;
    }

    pub async fn finish(mut self, mut watch: impl FnMut(&Notice)) -> History {
        loop {
            match self.notice().await {
                Notice::Done(history) => return *history,
                notice => watch(&notice),
            }
        }
    }
}

impl Drop for Warden<'_> {
    fn drop(&mut self) {
        self.wardens.dismissed.borrow_mut().extend(self.child.take());
    }
}

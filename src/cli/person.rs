//! The person who watches a campaign: they see its progress, and may be asked for consent.

use super::console::{Console, reads_a_yes};
use super::progress::{self, Meter};
use crate::campaign::{Progress, User};
use crate::report::page::{PLAIN, Page};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use tokio::sync::oneshot;

/// One answer holds for every server of a run.
static CONSENT: OnceLock<bool> = OnceLock::new();

/// A CI job's files are thrown away, so it consents without being asked.
pub fn is_in_ci() -> bool {
    std::env::var_os("CI").is_some_and(|value| value == "true")
}

pub struct Person {
    meter: RefCell<Meter>,
}

impl Person {
    pub fn new() -> Self {
        Self::watching(None)
    }

    /// `server` is a name to put before its progress.
    pub fn watching(server: Option<String>) -> Self {
        Self { meter: Meter::of(server).into() }
    }

    async fn ask(&self, obstacle: &str) -> bool {
        if CONSENT.get().is_none() && io::stdin().is_terminal() && io::stderr().is_terminal() {
            let mut page = Page::default();
            let stakes = format!(
                "halfclose cannot give this program a private copy of your files: {obstacle}. A whole check starts it \
                 about 100 times, side by side, and kills it in the middle of its work. That can destroy the data that \
                 it keeps. Otherwise a server only gets a few ordinary sessions."
            );
            page.wrapped(&[(PLAIN, "")], &stakes);
            let _hidden = progress::hide();
            let was_asked = Console::Stderr.print(&(page.finish() + "Run the whole check on your real files? [y/N] "));
            // A thread reads, so that Ctrl-C is still noticed.
            let (sender, answer) = oneshot::channel();
            std::thread::spawn(move || sender.send(was_asked.is_ok() && reads_a_yes()));
            let answer = answer.await.unwrap_or(false);
            CONSENT.get_or_init(|| answer);
        }
        CONSENT.get().is_some_and(|consent| *consent)
    }
}

impl User for Person {
    fn show(&self, progress: Progress) {
        self.meter.borrow_mut().show(progress);
    }

    fn consents<'a>(&'a self, obstacle: &'a str) -> LocalBoxFuture<'a, bool> {
        self.ask(obstacle).boxed_local()
    }
}

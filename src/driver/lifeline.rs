//! A worker's link to the checker. Stdin closes when the checker ends in any way, and stdout carries replies.

use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::spec::Notice;
use crate::model::Abandoned;
use crate::sys::streams::Waitable;
use crate::sys::tree::{TreeControl, Wakeup};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::mem::{Discriminant, discriminant};
use std::time::Duration;

/// A JSON line from a worker or its supervisor to the checker.
#[derive(Serialize, Deserialize)]
pub enum Reply<H> {
    Notice(Notice<H>),
    /// The worker stays after `Done`, until the lifeline closes.
    Keeps(Kept),
    /// The worker has exited after its `Done`, and the supervisor takes another task. Until then, closing the worker's
    /// private copy would kill it.
    Ready,
    /// The trial has no history. Its processes and its folder are gone, and the supervisor exits.
    Failed(Abandoned),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kept {
    /// An excused one, which other trials may be using.
    Daemon,
    ForkServer,
}

#[derive(Default)]
pub struct Lifeline {
    state: State,
    told: Vec<Discriminant<Notice>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Watched,
    /// The checker has asked for the current pause to end. Another copy has acknowledged this many calls meanwhile.
    Woken(usize),
    Ignored,
}

impl Lifeline {
    /// Waits until a stream is ready, a process ends or `timeout` passes. Fails if the trial has to stop.
    pub fn wait(&mut self, tree: &ProcessTree, streams: &[Option<Waitable>], timeout: Duration) -> Progress {
        let mut line = String::new();
        match tree.control.wait(streams, self.state != State::Ignored, timeout)? {
            Wakeup::Lifeline if io::stdin().read_line(&mut line)? == 0 => return Err(Abandoned::Interrupted),
            Wakeup::Lifeline => self.state = State::Woken(line.trim().parse().unwrap_or_default()),
            Wakeup::StopRequest => return Err(Abandoned::ParentSignalled),
            Wakeup::Other => {}
        }
        Ok(())
    }

    /// Set if the checker has asked for a pause to end since the last call, to the count that came with that.
    pub fn take_wakeup(&mut self) -> Option<usize> {
        let State::Woken(acknowledged) = self.state else { return None };
        self.state = State::Watched;
        Some(acknowledged)
    }

    /// Lets later waits go on after the checker has gone.
    pub fn ignore(&mut self) {
        self.state = State::Ignored;
    }

    pub fn tell(&self, notice: Notice) {
        send(&Reply::Notice(notice));
    }

    /// Ends the job in the checker's eyes, though this worker goes on keeping a fork server.
    pub fn report_and_stay(&self, result: impl Serialize) {
        send(&Reply::<()>::Keeps(Kept::ForkServer));
        send(&Reply::Notice(Notice::Done(Box::new(result))));
    }

    pub fn tell_once(&mut self, notice: Notice) {
        if !self.told.contains(&discriminant(&notice)) {
            self.told.push(discriminant(&notice));
            self.tell(notice);
        }
    }
}

/// `None` once the lifeline has closed. A line with a number is a wake-up that came after its pause had ended.
pub fn next_job<J: DeserializeOwned>() -> io::Result<Option<J>> {
    let line = io::stdin().lines().find(|line| !line.as_ref().is_ok_and(|line| line.parse::<usize>().is_ok()));
    line.map(|line| Ok(serde_json::from_str(&line?)?)).transpose()
}

/// All replies but the last fit the pipe together, so a checker that is stopped blocks no trial.
pub fn send(reply: &Reply<impl Serialize>) {
    let line = serde_json::to_string(reply).expect("replies have only string keys") + "\n";
    // A checker that has gone has closed the lifeline too.
    let _ = io::stdout().write_all(line.as_bytes());
}

impl From<io::Error> for Abandoned {
    fn from(error: io::Error) -> Self {
        Self::Harness(error.to_string())
    }
}

pub fn worker_died() -> Abandoned {
    Abandoned::Harness("the process that ran the trial died".into())
}

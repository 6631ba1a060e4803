//! Stops the container behind a server whose command is `docker run`, which no signal to the client's tree would end.
//!
//! The engine's `stop` takes as long as the server's cleanup, so it runs on a thread while the relay goes on. A
//! container is never removed, because what the server has saved may be in it.

use super::journal::Sent;
use crate::container::Container;
use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// As `docker ps` shows an id.
const SHORT_ID: usize = 12;

pub struct Stopper {
    /// `None` once nothing is left to do about it.
    container: Option<Container>,
    stopping: Option<JoinHandle<io::Result<Option<String>>>>,
    has_asked: bool,
}

impl Stopper {
    pub fn new(container: Option<Container>) -> Self {
        Self { container, stopping: None, has_asked: false }
    }

    pub fn may_be_running(&self) -> bool {
        self.container.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.stopping.is_some()
    }

    /// Asks once whether it has stopped by itself. Only for a container that has been started: otherwise the engine may
    /// still be about to.
    pub fn forget_if_stopped(&mut self) {
        if !std::mem::replace(&mut self.has_asked, true) && !self.is_busy() {
            self.container.take_if(|container| matches!(container.running(), Ok(None)));
        }
    }

    /// Has the engine send its stop signal, and SIGKILL after `grace`. Says whether there is a container to do that to.
    pub fn begin(&mut self, grace: Duration) -> bool {
        if let Some(container) = self.container.clone().filter(|_| !self.is_busy()) {
            self.stopping = thread::Builder::new().spawn(move || container.stop(grace)).ok();
            self.container.take_if(|_| self.stopping.is_none());
        }
        self.is_busy()
    }

    /// What there is to report, once the engine has answered. Unless this was the last try, a container that was not
    /// stopped is kept in mind, since its client may yet start it.
    pub fn finish(&mut self, is_the_last_try: bool) -> Option<(Sent, Vec<String>)> {
        let outcome = self.stopping.take_if(|thread| thread.is_finished())?.join();
        self.container.take_if(|_| is_the_last_try || matches!(outcome, Ok(Ok(Some(_)))));
        match outcome {
            Ok(Ok(id)) => Some((Sent::Stop, vec![id?.chars().take(SHORT_ID).collect()])),
            _ => is_the_last_try.then_some((Sent::FailedStop, Vec::new())),
        }
    }
}

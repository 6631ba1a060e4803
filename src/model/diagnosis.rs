//! Why a server hangs, as far as a look at its processes showed.

use super::{EventKind, History, select};
use serde::{Deserialize, Serialize};

/// One thing that keeps a process from exiting or answering.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reason {
    pub what: String,
    /// `file:line`, where that is known.
    pub at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub symptom: Symptom,
    pub why: Vec<Reason>,
    /// What the fix has to deal with. Only causes that are certain are listed.
    pub obstacles: Vec<Obstacle>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Symptom {
    /// The server missed its deadline to exit.
    Stays,
    /// It left a request unanswered.
    Silent,
    /// It kept a CPU busy while it had nothing to do.
    Restless,
}

/// The kinds of cause that have a fix of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Obstacle {
    Timer,
    /// A repeating timer that the server's own code has set.
    Interval,
    /// The server's own handler for the signal ran, and did not end it.
    Handler,
    Child,
    /// A socket, a listener, a watcher or a worker.
    Handle,
    /// A thread that is not a daemon.
    Thread,
    /// The main thread waits for something that does not come.
    Wait,
    StdinRead,
    IgnoredSignal,
    /// Another process keeps EOF from the server.
    HeldStdin,
    ChildOnStdin,
    SpinOnFailedWrite,
    SpinOnEmptyRead,
}

impl History {
    pub fn diagnosis(&self, symptom: Symptom) -> Option<&Diagnosis> {
        select!(self.events, (_, EventKind::Diagnosed(found)) if found.symptom == symptom => found).next()
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.at {
            Some(at) => write!(f, "{at}: {}", self.what),
            None => f.write_str(&self.what),
        }
    }
}

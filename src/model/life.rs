//! What is seen of a server between its start and its end: its helpers, its load at rest, and what its work adds.

use super::{Process, Reason};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A child of the server that was still there when a control run had done its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Helper {
    /// See [`Process::signature`].
    pub signature: String,
    /// It was there when the handshake had been answered.
    pub is_early: bool,
}

/// The CPU time of a server that had nothing to do, and never came to rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// Of one CPU, in the quietest second.
    pub percent: u32,
    pub watched_for: Duration,
    /// The process that used most, unless that is the server's own.
    pub child: Option<Process>,
}

/// What can pile up. A child brings descriptors, threads and memory with it, so the first that grows is the cause.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    Children,
    Zombies,
    Descriptors,
    Threads,
    /// In MiB.
    Memory,
}

impl Resource {
    /// The most that a pool or a cache is taken to add when calls come one at a time.
    pub fn largest_pool(self) -> u64 {
        match self {
            Self::Children | Self::Zombies => 32,
            Self::Descriptors | Self::Threads => 64,
            Self::Memory => 128,
        }
    }
}

/// A count that rose with every few rounds of the same work, and did not fall again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub resource: Resource,
    pub from: u64,
    pub to: u64,
    pub rounds: usize,
}

/// What became of moving a server's clocks and timers on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedTime {
    /// How far they got.
    pub silence: Duration,
    /// The last timer that fired, if the server then left, printed or stopped reading.
    pub timer: Option<Reason>,
    /// Meanwhile it looked at something that the clocks left behind, such as a file's time or a socket.
    pub looked_outside: bool,
}

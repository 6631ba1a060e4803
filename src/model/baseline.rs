//! What a control run measured about a server when nothing was wrong.

use super::{Change, Fault, Helper, Language, Process, RequestKind, Store};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Start-up and service times are added to deadlines, so measuring them too short would cause false alarms. They
/// therefore come from the wall clock, which also counts any wait for a CPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// From the spawn to the first answer after the handshake.
    pub startup: Duration,
    /// The longest that a request of each kind took.
    pub service: BTreeMap<RequestKind, Duration>,
    /// The size of a reply of each kind.
    pub reply_bytes: BTreeMap<RequestKind, usize>,
    /// From EOF to the exit; `None` if it did not exit.
    pub exit: Option<Duration>,
    /// The commands of the processes that it left behind.
    #[serde(default)]
    pub orphans: BTreeSet<String>,
    /// Signatures of the tracebacks that it logs in normal operation.
    pub usual_traces: BTreeSet<String>,
    /// Codes of the errors that it answers with in normal operation.
    pub usual_errors: BTreeSet<i64>,
    /// The names of the processes above the one that speaks, the highest first.
    pub launchers: Vec<String>,
    /// From the command down to the process that speaks.
    pub chain: Vec<Process>,
    pub helpers: Vec<Helper>,
    pub language: Option<Language>,
    /// What it left in the temporary folder of its private copy.
    pub temporary: Vec<std::path::PathBuf>,
    pub footprint: Footprint,
    /// What each orderly ending did to the server's files, for `keeps-state` to compare other endings with. Empty
    /// unless there is a scratch folder and no `--verify`.
    #[serde(default)]
    pub endings: Vec<OrderlyEnding>,
    /// The place of the call that a fault is to meet in flight: one that is clearly the slowest, or else the last.
    pub slowest_call: Option<usize>,
    /// `None` for a server that writes no file and was given no check of its data.
    pub store: Option<Store>,
    /// It did not go to sleep within the grace after its last answer, as a server that polls does not.
    #[serde(default)]
    pub never_rests: bool,
    /// Set for a single trial, whose faults have made the server hang in others.
    #[serde(default)]
    pub is_known_to_hang: bool,
}

/// What the server did to its scratch folder on one way out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderlyEnding {
    pub fault: Fault,
    /// How many calls it had acknowledged.
    pub acknowledged: usize,
    pub changes: Vec<Change>,
}

/// What a tree of processes takes of the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub memory_bytes: u64,
    pub threads: usize,
}

impl Baseline {
    /// Makes it the baseline of the process that speaks, started by itself.
    pub fn forget_the_launchers(&mut self) {
        self.launchers.clear();
        self.chain.drain(..self.chain.len().saturating_sub(1));
    }

    pub fn service_time(&self, kind: RequestKind) -> Duration {
        self.service.get(&kind).copied().unwrap_or_default()
    }
}

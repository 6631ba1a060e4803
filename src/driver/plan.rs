//! What the checker asks of a trial, and what it hears while the trial runs.

use crate::model::{Baseline, History, Scenario};
use crate::protocol::RequestCatalog;
use crate::wire::redact::Redactor;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// Stands for the pid of the server's host in an argument or a variable.
pub const HOST_PID: &str = "{host_pid}";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub launch: Launch,
    pub scenario: Scenario,
    pub catalog: RequestCatalog,
    pub baseline: Baseline,
    pub grace: Duration,
    pub startup_timeout: Duration,
    pub purpose: Purpose,
    pub allow_process: Vec<String>,
    pub redactor: Redactor,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    Trial,
    /// Learns what the server offers, keeps results, and waits for each answer.
    Control {
        /// Gives up when the server has read the handshake and then sleeps for this long.
        patience: Option<Duration>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice<H = History> {
    /// Every process is asleep, so the trial needs no CPU slot. Sent once.
    Idle,
    /// The server has read the handshake and sleeps without answering. Sent once.
    Silent,
    /// A control run has reached a `wait` step, which a line from the checker ends.
    Paused,
    /// Sent last, after the sweep.
    Done(Box<H>),
}

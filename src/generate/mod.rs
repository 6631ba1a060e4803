//! Makes scenarios from a seed, and simpler scenarios from a failing one.

mod coverage;
mod dice;
mod faults;
mod legal;
mod shrink;
mod swarm;
#[cfg(test)]
mod tests;
mod writes;

pub use coverage::Coverage;
pub use legal::{Illegal, check_legal};
pub use shrink::simpler;
pub use swarm::scenario;
pub use writes::at_a_write;

use crate::model::{Fault, Platform, Protocol, RequestKind};
use std::time::Duration;

const IDLE_TIME: Duration = Duration::from_secs(1);

/// What generated scenarios may use.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    pub protocol: Protocol,
    /// Whether the user allowed a slow request.
    pub slow: bool,
    /// Whether each trial has its own state, so that one may break it.
    pub restarts: bool,
    pub platform: Platform,
}

impl Palette {
    fn kinds(self) -> Vec<RequestKind> {
        use RequestKind::*;
        [Cheap, List, Padded, Unknown].into_iter().chain(self.slow.then_some(Slow)).collect()
    }

    fn faults(self) -> Vec<Fault> {
        use Fault::*;
        let common = [BrokenStderr, BrokenStdout, Eof, HostDeath, Sighup, Sigint, Sigterm];
        common
            .into_iter()
            .filter(|fault| self.platform.has(*fault))
            .chain(self.has_shutdown().then_some(ExitRequest))
            .collect()
    }

    fn has_notifications(self) -> bool {
        self.protocol.facts().has_notifications
    }

    fn has_batch(self) -> bool {
        self.protocol.facts().has_batch_handshake
    }

    fn has_shutdown(self) -> bool {
        self.protocol.facts().has_exit_request
    }
}

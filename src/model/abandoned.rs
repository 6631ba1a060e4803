//! Why a trial stopped before it could be judged.

use super::RpcError;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Abandoned {
    CannotSpawn(String),
    HandshakeRefused(RpcError),
    HandshakeUnanswered,
    /// The reply to the handshake is not of this protocol.
    HandshakeForeign,
    /// The wall-clock cap came before the deadline: the server got too little CPU time.
    Starved,
    /// The `--verify` command could not run, or did not end.
    CannotVerify(String),
    /// This machine cannot stage the scenario.
    Unsupported(String),
    /// The private copy could not be made.
    NoCopy(String),
    /// The server met an error that comes from the private copy or from other trials, and not from a fault.
    Interference(String),
    /// halfclose itself failed.
    Harness(String),
    /// The process that the server takes for its host was told to stop, or was killed.
    ParentSignalled,
    Interrupted,
}

impl Abandoned {
    /// Whether the server caused it, and not the machine, the user or halfclose.
    pub fn is_the_servers_doing(&self) -> bool {
        matches!(
            self,
            Self::CannotSpawn(_) | Self::HandshakeRefused(_) | Self::HandshakeUnanswered | Self::HandshakeForeign
        )
    }
}

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CannotSpawn(cause) | Self::CannotVerify(cause) | Self::Unsupported(cause) => f.write_str(cause),
            Self::NoCopy(cause) => write!(f, "no private copy could be made: {cause}"),
            Self::Interference(cause) => f.write_str(cause),
            Self::HandshakeRefused(error) => write!(f, "the server refused the handshake with {error}"),
            Self::HandshakeUnanswered => f.write_str("the server did not answer the handshake"),
            Self::HandshakeForeign => f.write_str("the reply to the handshake is not of this protocol"),
            Self::Starved => f.write_str("the machine was too busy for the server's time to be measured"),
            Self::Harness(cause) => write!(f, "halfclose failed: {cause}"),
            Self::ParentSignalled => f.write_str("the server, or something else, sent its parent a fatal signal"),
            Self::Interrupted => f.write_str("the run was interrupted"),
        }
    }
}

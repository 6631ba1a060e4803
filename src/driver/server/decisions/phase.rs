//! How far a trial has come.

use crate::model::Fault;

/// A trial moves only forwards through these, and may skip any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Nothing has given the server a reason to exit.
    Serving,
    /// The host has closed an output or sent a bad frame. The server may stay or exit.
    Disturbed,
    /// EOF, an exit request or the host's death has told the server to exit.
    Ending,
    /// A signal has told the server to exit, without finishing its work.
    Signalled,
    /// The server has missed its deadline.
    Overdue,
    /// The server has gone as far as an `escalate` step watches, so later ones send nothing.
    HostSatisfied,
}

impl Phase {
    pub fn after(fault: Fault) -> Self {
        match fault {
            _ if fault.is_signal() => Self::Signalled,
            _ if fault.ends_the_server() => Self::Ending,
            _ if fault.permits_an_exit() => Self::Disturbed,
            _ => Self::Serving,
        }
    }

    pub fn advance(&mut self, to: Self) {
        *self = to.max(*self);
    }

    /// Whether the server has been told to exit.
    pub fn is_ending(self) -> bool {
        self >= Self::Ending
    }
}

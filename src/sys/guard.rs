//! The interface to what a guard needs beyond a trial: its own streams, its host, and a second process.
//!
//! The *front* is the process that the host started, and so may kill. The *keeper* is out of the host's reach, and
//! is the server's parent. Each takes over the server's processes if the other dies.

use crate::model::{SignalName, Status};

pub use super::platform::guard::{
    FOR_EVER, Front, Host, Inlet, Keeper, Outlet, end_as, ends_a_process, spawn, split, wait_for_any,
};

pub enum Half {
    Front(Front),
    Keeper(Keeper),
}

/// What the keeper hears of the front.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    /// Only the guard got it, so the server still has to.
    Signal(SignalName),
    /// It was sent to every process of the tree, as far as the keeper can tell.
    #[cfg_attr(windows, expect(dead_code, reason = "only the front is on the host's console"))]
    Broadcast(SignalName),
    FrontKilled,
}

/// How the front's wait ended.
pub enum Outcome {
    EndAs(Status),
    KeeperDied,
}

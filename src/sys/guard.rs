//! The interface to what a guard needs: a start that leaves the server in its place, the server's processes, and the
//! guard's own streams.
//!
//! The *leader* is the process that the server's command starts. The *keeper* is the guard's own process, which is out
//! of the host's reach. On Unix the leader has the very pid that the host started. Windows cannot replace a running
//! program, so there a *front* stays in that place and stands in for the leader.

use super::Pid;
use super::streams::{Reader, Writer};
use super::tree::Member;
use std::io;

pub use super::platform::guard::{
    FOR_EVER, Family, Inlet, Leader, Outlet, Starter, inputs_fed_by, inputs_of, start, step_aside, takes_clients,
    wait_for_any,
};

/// What the keeper has of a server that has been started.
pub struct Started {
    pub leader: Leader,
    pub family: Family,
    pub stdin: Writer,
    /// `None` if the server writes straight to a file or a terminal.
    pub stdout: Option<Reader>,
    /// The server did not inherit an ignored SIGHUP.
    pub heeds_hangups: bool,
}

/// Whose failure kept the server from starting.
pub enum Unstarted {
    Server(io::Error),
    Guard(io::Error),
}

impl From<io::Error> for Unstarted {
    fn from(error: io::Error) -> Self {
        Self::Guard(error)
    }
}

/// One living process of a server's.
pub struct Relative {
    pub member: Member,
    /// On Windows, the processes on the server's console share one, and every other has its own.
    pub session: Pid,
}

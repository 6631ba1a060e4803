//! The Unix side of [`crate::sys::guard`].

mod halves;
mod host;
mod streams;

pub use super::wait::{FOR_EVER, for_any as wait_for_any};
pub use halves::{Front, Keeper, end_as, ends_a_process, split};
pub use host::Host;
pub use streams::{Inlet, Outlet};

use super::{ChildEnd, NativeTree, Pid, spawn::prepare};
use std::io;
use std::process::Command;

/// Starts the leader of a new group. Unlike a trial's server, it keeps its inherited descriptors and its core dumps.
pub fn spawn(_: &NativeTree, command: Command, stdio: [ChildEnd; 3]) -> io::Result<Pid> {
    Ok(prepare(command, stdio).spawn()?.id() as Pid)
}

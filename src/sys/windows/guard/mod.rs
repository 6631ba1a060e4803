//! The Windows side of [`crate::sys::guard`].

mod halves;
mod host;
mod streams;

pub use super::wait::{FOR_EVER, for_any as wait_for_any};
pub(super) use halves::KEEPER_HANDLES;
pub use halves::{Front, Keeper, end_as, ends_a_process, split};
pub use host::Host;
pub use streams::{Inlet, Outlet};

use super::{ChildEnd, NativeTree, Pid};
use crate::sys::tree::TreeControl;
use std::io;
use std::process::Command;

pub fn spawn(tree: &NativeTree, command: Command, stdio: [ChildEnd; 3]) -> io::Result<Pid> {
    Ok(tree.spawn(|_| command, stdio, false)?.pid)
}

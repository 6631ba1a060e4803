//! Linux and macOS.

pub mod backend;
pub mod census;
mod forks;
pub mod guard;
pub mod inspect;
pub mod limits;
pub mod lineage;
mod listing;
pub mod machine;
pub mod misbehave;
#[cfg(target_os = "linux")]
pub mod namespace;
mod permissions;
#[cfg(target_os = "linux")]
pub mod private_copy;
pub mod procs;
mod reaper;
mod signal_numbers;
mod signals;
mod spawn;
mod stdio;
#[cfg(target_os = "linux")]
pub mod stdout_watch;
mod supervisor;
mod supervisor_process;
mod tracker;
mod wait;
#[cfg(target_os = "linux")]
pub mod write_filter;

use super::Pid;

pub use forks::Fork;
pub use listing::executable;
pub use permissions::{for_its_owner, make_writable};
pub use reaper::Reaper as NativeTree;
pub use stdio::{ChildEnd, Reader, Writer, is_named_pipe};
pub use supervisor_process::SupervisorProcess;
pub use wait::Waitable;

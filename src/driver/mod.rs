//! Runs one scenario against one fresh process, and only records.
//!
//! The checker hands each trial to a worker through [`Workers`]. Everything else here runs inside that process.

pub mod client;
mod clock;
mod deadline;
mod output;
mod plan;
mod process_tree;
mod recorder;
mod server;
mod supervisor;
mod traces;

pub use plan::{HOST_PID, Launch, Notice, Plan, Probe, Purpose, SecondCopy};
pub use process_tree::{ProcessTree, cannot_spawn, matches_any};
pub use server::{ForkServer, ForkServerPlan, NO_SUCH_PID, NOT_JSON, PADDING};
pub use supervisor::{Workers, serve_if_supervisor};

/// The result of a part of a trial, which may have to stop short.
type Progress<T = ()> = Result<T, crate::model::Abandoned>;

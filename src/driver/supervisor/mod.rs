//! Runs each trial, of a server or of a client, in a process of its own, and cleans up however that process ends.

mod serve;
mod workers;

pub use serve::serve_if_supervisor;
pub use workers::{Worker, Workers};

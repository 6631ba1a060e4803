//! Runs specs. `Processes` does it with real processes, and the tests have a fake in its place.
//!
//! `Forking` wraps either of them and adds warm starts. Nothing below it decides how a server starts.

mod forking;
mod interface;
mod processes;

pub use forking::{Forking, Start};
pub use interface::{Executor, Watch};
pub use processes::Processes;

//! Runs specs. `Processes` does it with real processes, and the tests have a fake in its place.
//!
//! `Forking` wraps either of them and adds warm starts. Nothing below it decides how a server starts.

mod direct;
mod forking;
mod interface;
mod processes;

pub use direct::Direct;
pub use forking::{Forking, Start};
pub use interface::{Executor, Watch};
pub use processes::Processes;

//! Runs specs. `Processes` does it with real processes, and the tests have a fake in its place.
//!
//! `WarmStarts` wraps either of them and adds warm starts. Nothing below it decides how a server starts.

mod direct;
mod interface;
mod processes;
mod warm_starts;

pub use direct::Direct;
pub use interface::{Executor, Watch};
pub use processes::Processes;
pub use warm_starts::{Start, WarmStarts};

//! Checks that a stdio JSON-RPC server ends its life properly. The README describes the command.
//!
//! To check a server from `cargo test`, see [`test_main`].

// Each module imports only from those before it.
mod model;

mod wire;

mod sys;

mod container;

mod protocol;

mod runtime;

mod specimen;

mod rules;

mod judge;

mod generate;

mod config;

mod driver;

mod guard;

mod record;

mod running;

mod campaign;

mod report;

mod cli;

pub use cli::{Suite, test_main};

/// What the targets in `fuzz/` reach. No part of the public API.
#[cfg(fuzzing)]
pub mod parsers {
    pub use crate::config::{case_to_toml, parse_case};
    pub use crate::model::Framing;
    pub use crate::runtime::TraceScanner;
    pub use crate::wire::frames::{Frames, Piece};
}

/// Runs the `halfclose` command with this process's arguments. It must be all that `main` does,
/// because halfclose starts its own helper processes by running the current executable again.
pub fn run() -> std::process::ExitCode {
    sys::machine::enter().or_else(driver::serve_if_supervisor).unwrap_or_else(cli::main)
}

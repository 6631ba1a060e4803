// Copy this to `tests/shutdown.rs`, and add to Cargo.toml:
//
//     [[test]]
//     name = "shutdown"
//     harness = false

use halfclose::Suite;
use std::process::ExitCode;

/// Put your server here. This one is built into halfclose.
const SERVER: &[&str] = &[env!("CARGO_BIN_EXE_halfclose"), "specimen", "correct"];

fn main() -> ExitCode {
    halfclose::test_main(|| [Suite::new("server", SERVER).flags(["--call", "slow"])])
}

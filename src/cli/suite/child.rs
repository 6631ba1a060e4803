//! The test executable, run again as the `halfclose` command, a worker or a specimen.

use crate::cli::exit::Failure;
use crate::sys::machine::{self, THIS_EXECUTABLE, this_executable};
use crate::sys::procs;
use std::ffi::OsString;
use std::io;
use std::process::{ExitCode, Output, Stdio};

const HOOK_FIRST: &str = "halfclose::test_main has to be the first thing that `main` does, in a test target with \
                          `harness = false` and no async runtime; move any set-up into its closure";

/// Told by the way that it was started, because a first argument may be a test filter.
pub fn is_this_process() -> bool {
    let args: Vec<OsString> = std::env::args_os().take(3).collect();
    match args.as_slice() {
        _ if machine::was_started_again() => true,
        [name, role, quirk] if name == THIS_EXECUTABLE.as_str() && role == "specimen" && quirk == "leaks-daemon" => {
            true
        }
        [_, role, flag] => role == "specimen" && flag == "--helper",
        _ => false,
    }
}

pub fn serve() -> Result<ExitCode, Failure> {
    // A worker blocks signals in order to wait for them, and another thread would take them instead.
    if procs::own_thread_count() > 1 {
        return Err(Failure::usage("a thread was already running"));
    }
    Ok(crate::run())
}

/// Proves that running this executable again reaches [`serve`], with stdout still unused.
pub fn verify_hook() -> Result<(), Failure> {
    let output = run(&["--version".into()])
        .map_err(|error| Failure::broken(format!("cannot run the test executable again: {error}")))?;
    if output.status.success() && output.stdout == concat!("halfclose ", env!("CARGO_PKG_VERSION"), "\n").as_bytes() {
        return Ok(());
    }
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Err(Failure::usage(format!("{HOOK_FIRST}\nAsked for halfclose's version, the test executable printed:\n{printed}")))
}

/// A check confirms findings with no other trial running, and some servers cannot run twice at once.
/// The lock is on a file because nextest gives each test a process of its own.
pub fn run_in_turn(args: &[OsString]) -> io::Result<Output> {
    let turn = machine::own_lock_file()?;
    turn.lock()?;
    run(args)
}

fn run(args: &[OsString]) -> io::Result<Output> {
    this_executable().args(args).stdin(Stdio::null()).output()
}

//! The tests that the built-in harness cannot run, because they are listed or ignored at run time.
//!
//! They share one target, so that some work while others wait for a deadline.

mod privileged;
mod specimens;
mod suite;
#[path = "../support/mod.rs"]
mod support;

use libtest_mimic::{Arguments, Trial};
use std::process::ExitCode;

fn main() -> ExitCode {
    suite::play_a_users_target().unwrap_or_else(|| {
        let mut arguments = Arguments::from_args();
        // The built-in harness obeys this too. `.cargo/config.toml` sets it.
        let threads = || std::env::var("RUST_TEST_THREADS").ok()?.parse().ok();
        arguments.test_threads = arguments.test_threads.or_else(threads);
        let tests = [privileged::tests(), suite::tests(), specimens::tests()];
        libtest_mimic::run(&arguments, tests.into_iter().flatten().collect()).exit_code()
    })
}

/// A test that fails by panicking.
fn test(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

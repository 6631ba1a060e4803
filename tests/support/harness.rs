//! The runner of the targets whose tests are known only at run time.

use libtest_mimic::{Arguments, Trial};
use std::process::ExitCode;

/// A test that fails by panicking.
pub fn test(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

/// Obeys `RUST_TEST_THREADS` as the built-in harness does. `.cargo/config.toml` sets it.
pub fn run(tests: Vec<Trial>) -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads = arguments.test_threads.or_else(|| std::env::var("RUST_TEST_THREADS").ok()?.parse().ok());
    libtest_mimic::run(&arguments, tests).exit_code()
}

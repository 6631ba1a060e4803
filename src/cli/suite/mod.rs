//! The entry point for a Rust test suite. Each test runs the test executable again as the
//! `halfclose` command, so a test and the command line cannot disagree.

mod child;
mod plan;

use super::console;
use super::exit::{Exit, Failure};
use crate::model::Report;
use libtest_mimic::{Arguments, Completion, Trial};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::ExitCode;

/// The tests of one server: `NAME::CASE` for each case, and `NAME::generated` for the generated runs.
#[derive(Clone, Debug)]
#[must_use = "only the suites that are given to `test_main` run"]
pub struct Suite {
    name: String,
    command: Vec<OsString>,
    flags: Vec<OsString>,
}

impl Suite {
    /// `command` is the server's program and its arguments.
    pub fn new(name: impl Into<String>, command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { name: name.into(), command: command.into_iter().map(Into::into).collect(), flags: Vec::new() }
    }

    /// Adds flags of `halfclose check`, such as `["--protocol", "lsp"]`.
    ///
    /// Those that choose among cases or write reports are refused, since the test runner does both.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }
}

/// The whole `main` of a test target with `harness = false`, for `cargo test` and `cargo nextest`.
///
/// halfclose starts its helper processes by running the test executable again, so nothing may come
/// before this call. Set-up belongs in `suites`, which those processes never call.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     halfclose::test_main(|| [halfclose::Suite::new("server", ["./server"]).flags(["--call", "slow"])])
/// }
/// ```
///
/// A test that cannot be judged fails. One that needs a request which no flag allows, or that does not apply to
/// the server, is ignored.
/// The tests of one executable take turns, whatever the runner's number of threads.
pub fn test_main<Suites: IntoIterator<Item = Suite>>(suites: impl FnOnce() -> Suites) -> ExitCode {
    let outcome = if child::is_this_process() { child::serve() } else { run(suites) };
    outcome.unwrap_or_else(|Failure { exit, message }| {
        console::complain(&message);
        ExitCode::from(exit.status())
    })
}

fn run<Suites: IntoIterator<Item = Suite>>(suites: impl FnOnce() -> Suites) -> Result<ExitCode, Failure> {
    child::verify_hook()?;
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(1);
    let (mut trials, mut names) = (Vec::new(), BTreeSet::new());
    for suite in suites() {
        let in_suite =
            |failure: Failure| Failure { message: format!("suite {:?}: {}", suite.name, failure.message), ..failure };
        for test in plan::tests(&suite).map_err(in_suite)? {
            let name = format!("{}::{}", suite.name, test.name);
            if !names.insert(name.clone()) {
                return Err(Failure::usage(format!("two tests are named {name}; rename the suite or the case file")));
            }
            let ignored = test.ignored;
            trials.push(Trial::ignorable_test(name, move || run_test(&test.args, ignored)).with_ignored_flag(ignored));
        }
    }
    if trials.is_empty() {
        return Err(Failure::usage("test_main was given no suite, so there is nothing to test"));
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}

/// Runs one test. An ignored one is `forced`: it runs only because the user asked for it, so it has to be judged.
fn run_test(args: &[OsString], forced: bool) -> Result<Completion, libtest_mimic::Failed> {
    // With the JSON on stdout, the report for people goes to stderr.
    let args = [&args[..1], &["--json=-".into()], &args[1..]].concat();
    let output = child::run_in_turn(&args).map_err(|error| format!("cannot run halfclose: {error}"))?;
    if output.status.code() == Some(Exit::Passed.status().into()) {
        return Ok(Completion::Completed);
    }
    let report: Option<Report> = serde_json::from_slice(&output.stdout).ok();
    match report.and_then(|mut report| report.servers.pop()?.error).filter(|error| error.nothing_to_run && !forced) {
        Some(error) => Ok(Completion::ignored_with(error.message)),
        None => {
            Err(format!("{}\nhalfclose ended with {}", String::from_utf8_lossy(&output.stderr), output.status).into())
        }
    }
}

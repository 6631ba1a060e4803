//! Lists a suite's tests from its flags alone, without starting the server.

use super::Suite;
use crate::cli::check::DEFAULT_RUNS;
use crate::cli::exit::Failure;
use crate::cli::{Cli, safe_to_print};
use crate::config;
use crate::model::{Case, Protocol};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};
use std::ffi::OsString;
use std::path::PathBuf;

/// Any other flag would mean something else, or nothing, in a run of one case.
const FOR_EVERY_TEST: &[&str] = &[
    "protocol",
    "mcp-version",
    "call",
    "request",
    "read",
    "conversation",
    "call-read-only",
    "open",
    "verify",
    "idle",
    "framing",
    "handshake",
    "env",
    "cwd",
    "in-place",
    "grace",
    "startup-timeout",
    "fail-on",
    "allow",
    "allow-process",
    "expected-failures",
    "jobs",
    "out",
];
const FOR_CASES: &[&str] = &["cases", "allow-calls"];
const FOR_GENERATED_RUNS: &[&str] = &["runs", "seed"];

pub struct Test {
    pub name: String,
    /// The arguments of the `halfclose` command that decides it.
    pub args: Vec<OsString>,
    pub ignored: bool,
}

pub fn tests(suite: &Suite) -> Result<Vec<Test>, Failure> {
    if suite.name.is_empty() || suite.name.contains(char::is_control) {
        return Err(Failure::usage("its name has to be one line of text"));
    }
    let flags = Flags::parse(suite)?;
    let command_line = |start: &[&str], own: &[&str]| -> Vec<OsString> {
        let flags = flags.spelled(FOR_EVERY_TEST).chain(flags.spelled(own));
        start.iter().map(Into::into).chain(flags).chain(["--".into()]).chain(suite.command.clone()).collect()
    };
    let mut tests = Vec::new();
    for case in flags.cases()? {
        let args = command_line(&["check", &format!("--only={}", case.name), "--runs=0"], FOR_CASES);
        tests.push(Test { args, ignored: flags.leave_out(&case), name: case.name });
    }
    let runs = flags.number("runs").unwrap_or(DEFAULT_RUNS);
    if runs > 0 {
        let seed = flags.number("seed").unwrap_or_default();
        let args = command_line(&["fuzz", &format!("--runs={runs}"), &format!("--seed={seed}")], &[]);
        tests.push(Test { name: "generated".into(), args, ignored: false });
    }
    Ok(tests)
}

/// A suite's flags, as `check` reads them.
struct Flags {
    matches: ArgMatches,
    given: Vec<Arg>,
}

impl Flags {
    fn parse(suite: &Suite) -> Result<Self, Failure> {
        if suite.command.is_empty() || suite.flags.iter().any(|flag| flag == "--") {
            return Err(Failure::usage("the server's command has to be the second argument of Suite::new"));
        }
        let check = Cli::command().find_subcommand("check").expect("there is a check command").clone();
        let mut check = check.no_binary_name(true).disable_help_flag(true);
        let words = suite.flags.iter().cloned().chain(["--".into()]).chain(suite.command.clone());
        let matches = check.try_get_matches_from_mut(words).map_err(|error| {
            let text = safe_to_print(error).render().to_string();
            Failure::usage(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
        })?;
        let is_given = |arg: &&Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
        let given: Vec<Arg> = check.get_arguments().filter(is_given).cloned().collect();
        let taken = [FOR_EVERY_TEST, FOR_CASES, FOR_GENERATED_RUNS].concat();
        if let Some(flag) = given.iter().filter_map(Arg::get_long).find(|flag| !taken.contains(flag)) {
            let message = format!("--{flag} cannot be used in a test suite, which takes --{}", taken.join(", --"));
            return Err(Failure::usage(message));
        }
        Ok(Self { matches, given })
    }

    fn has(&self, flag: &str) -> bool {
        self.given.iter().any(|arg| arg.get_long() == Some(flag))
    }

    fn number(&self, id: &str) -> Option<u64> {
        self.matches.get_one(id).copied()
    }

    /// Those of `wanted` that were given, as words of a command line.
    fn spelled(&self, wanted: &[&str]) -> impl Iterator<Item = OsString> + use<> {
        let mut words = Vec::new();
        for arg in &self.given {
            let Some(flag) = arg.get_long().filter(|flag| wanted.contains(flag)) else { continue };
            for value in self.matches.get_raw(arg.get_id().as_str()).into_iter().flatten() {
                let mut word = OsString::from(format!("--{flag}"));
                if arg.get_action().takes_values() {
                    word.extend(["=".as_ref(), value]);
                }
                words.push(word);
            }
        }
        words.into_iter()
    }

    fn cases(&self) -> Result<Vec<Case>, Failure> {
        let mut cases = config::built_in_cases();
        for folder in self.matches.get_many::<PathBuf>("cases").into_iter().flatten() {
            cases.extend(config::load_cases(folder)?);
        }
        let protocol = self.matches.get_one::<Protocol>("protocol").copied().unwrap_or_default();
        cases.retain(|case| case.applies_to(protocol));
        Ok(cases)
    }

    fn leave_out(&self, case: &Case) -> bool {
        let brings_its_own = self.has("allow-calls") && !case.calls.is_empty();
        case.scenario.needs_calls()
            && !(brings_its_own
                || ["call", "request", "conversation", "call-read-only"].iter().any(|flag| self.has(flag)))
    }
}

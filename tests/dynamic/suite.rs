//! Tests `halfclose::test_main`. With `SUITES` set, this executable is a user's test target, and with
//! `EXAMPLE` it is the one in `examples/`.

mod example {
    include!("../../examples/rust/shutdown.rs");

    pub const MAIN: fn() -> ExitCode = main;
}

use crate::support::{HALFCLOSE, stdout};
use assert_cmd::assert::{Assert, OutputAssertExt};
use halfclose::Suite;
use libtest_mimic::{Arguments, Trial};
use predicates::prelude::PredicateBooleanExt;
use predicates::str::contains;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, thread};

/// A name, a command and flags.
type Described<'a> = (&'a str, &'a [&'a str], &'a [&'a str]);

/// `None` unless one of these tests has started this process.
pub fn play_a_users_target() -> Option<ExitCode> {
    // The daemon that halfclose leaks to test itself has no environment.
    if env::var("SUITES").is_ok() || env::args().any(|arg| arg == "--helper") {
        return Some(users_main());
    }
    env::var("EXAMPLE").is_ok().then(example::MAIN)
}

pub fn tests() -> Vec<Trial> {
    macro_rules! trials {
        ($($test:ident),+ $(,)?) => {
            vec![$(crate::test(concat!("suite::", stringify!($test)), || $test(tempfile::tempdir().unwrap().path()))),+]
        };
    }
    trials![
        every_test_of_the_example_passes,
        listing_starts_no_server_and_marks_what_cannot_run,
        a_defect_fails_its_own_case_with_the_report,
        flags_reach_cases_and_generated_runs,
        what_cannot_be_judged_fails,
        a_case_file_becomes_a_test,
        tests_take_turns,
        a_late_hook_is_named,
        bad_suites_are_refused,
        a_filter_is_never_taken_for_a_role,
    ]
}

fn users_main() -> ExitCode {
    match env::var("FIRST").as_deref() {
        Ok("print") => println!("setting up"),
        Ok("thread") => drop(thread::spawn(thread::park)),
        Ok("parse") => drop(Arguments::from_args()),
        _ => {}
    }
    halfclose::test_main(|| {
        let suites = env::var("SUITES").unwrap();
        let suites: Vec<(String, Vec<String>, Vec<String>)> = serde_json::from_str(&suites).unwrap();
        suites.into_iter().map(|(name, command, flags)| Suite::new(name, command).flags(flags))
    })
}

fn target(folder: &Path, suites: &[Described], args: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env("CI", "true");
    command.env("SUITES", serde_json::to_string(suites).unwrap()).env("NO_COLOR", "1");
    command.args(args.split(' ')).current_dir(folder).stdin(Stdio::null());
    command
}

fn run(folder: &Path, suites: &[Described], args: &str) -> Assert {
    target(folder, suites, args).assert()
}

/// The tests of one executable take turns, so they are dealt out to copies of it.
fn every_test_of_the_example_passes(folder: &Path) {
    const COPIES: usize = 8;
    let example = |program: &Path, args: &[&str]| {
        Command::new(program)
            .envs([("EXAMPLE", "1"), ("CI", "true")])
            .args(args)
            .current_dir(folder)
            .stdin(Stdio::null())
            .assert()
            .success()
    };
    let original = env::current_exe().unwrap();
    let listing = stdout(&example(&original, &["--list", "--format", "terse"]));
    let names: Vec<&str> = listing.lines().map(|line| line.strip_suffix(": test").unwrap()).collect();
    assert!(names.contains(&"server::eof-slow-request") && names.contains(&"server::generated"), "{listing}");
    // The example's server writes no file, has no helper, and runs on neither Node nor Python.
    let applies = |name: &str| {
        let file = format!("{}/cases/{}.toml", env!("CARGO_MANIFEST_DIR"), name.trim_start_matches("server::"));
        !crate::specimens::needs_more_than_a_specimen(&std::fs::read_to_string(file).unwrap_or_default())
    };
    let run_part = |part: usize| {
        let copy = folder.join(format!("copy-{part}"));
        // A file that this process has open for writing is open in each fork too, and then cannot be run.
        Command::new("cp").arg(&original).arg(&copy).assert().success();
        let others: Vec<_> = names.iter().enumerate().filter(|(index, _)| index % COPIES != part).collect();
        let args: Vec<&str> = others.iter().flat_map(|(_, name)| ["--skip", name]).chain(["--exact"]).collect();
        let own = names.iter().skip(part).step_by(COPIES);
        example(&copy, &args).stdout(contains(format!("ok. {} passed", own.filter(|name| applies(name)).count())));
    };
    thread::scope(|scope| {
        for part in 0..COPIES {
            scope.spawn(move || run_part(part));
        }
    });
}

fn listing_starts_no_server_and_marks_what_cannot_run(folder: &Path) {
    let server = &["touch", "started"][..];
    let suites =
        [("a", server, &[][..]), ("b", server, &["--protocol", "lsp", "--request", "slow", "--runs", "0"][..])];
    let all = run(folder, &suites, "--list --format terse").success();
    let all = String::from_utf8_lossy(&all.get_output().stdout);
    assert!(all.lines().all(|line| line.ends_with(": test")), "{all}");
    let listed = |name: &str| all.lines().any(|line| line == format!("{name}: test"));
    assert!(["a::eof-idle", "a::generated", "b::lsp-exit-alone"].into_iter().all(listed), "{all}");
    assert!(!["a::lsp-exit-alone", "b::generated"].into_iter().any(listed), "{all}");
    let only_slow_cases = contains("a::eof-slow-request:").and(contains("eof-idle").or(contains("b::")).not());
    run(folder, &suites, "--list --format terse --ignored").success().stdout(only_slow_cases);
    assert!(!folder.join("started").exists());
}

fn a_defect_fails_its_own_case_with_the_report(folder: &Path) {
    let suites = [("s", &[HALFCLOSE, "specimen", "panics-on-epipe"][..], &[][..])];
    run(folder, &suites, "s::eof-idle --exact").success().stdout(contains("1 passed"));
    let report = contains("FAIL broken-stdout:no-crash").and(contains("Again: halfclose replay"));
    run(folder, &suites, "s::broken-stdout --nocapture --exact").code(101).stdout(report);
}

fn flags_reach_cases_and_generated_runs(folder: &Path) {
    let server = &[HALFCLOSE, "specimen", "banner"][..];
    fs::write(folder.join("known.yml"), "server:\n  - none:clean-stdout\n  - eof:no-crash\n").unwrap();
    let lax = &["--runs=2", "--expected-failures", "known.yml"][..];
    let suites = [("strict", server, &["--runs=2"][..]), ("lax", server, lax)];
    for test in ["eof-idle", "generated"] {
        run(folder, &suites, &format!("strict::{test} --exact")).code(101).stdout(contains("FAIL none:clean-stdout"));
        run(folder, &suites, &format!("lax::{test} --exact")).success().stdout(contains("1 passed"));
    }
}

fn what_cannot_be_judged_fails(folder: &Path) {
    run(folder, &[("s", &["false"], &[])], "s::eof-idle --exact").code(101).stdout(contains("NOT JUDGED"));
    let suites = [("s", &[HALFCLOSE, "specimen", "correct"][..], &[][..])];
    run(folder, &suites, "s::eof-slow-request --exact").success().stdout(contains("1 ignored"));
    run(folder, &suites, "s::eof-slow-request --exact --ignored").code(101).stdout(contains("--call"));
}

fn a_case_file_becomes_a_test(folder: &Path) {
    fs::create_dir(folder.join("own")).unwrap();
    fs::write(folder.join("own/mine.toml"), include_str!("../../cases/eof-idle.toml")).unwrap();
    let suites = [("s", &[HALFCLOSE, "specimen", "correct"][..], &["--cases", "own"][..])];
    run(folder, &suites, "s::mine --exact").success().stdout(contains("1 passed"));
}

/// Each server leaves the name of its suite in a log, where turns show as unbroken runs.
fn tests_take_turns(folder: &Path) {
    let server = |name| ["sh", "-c", r#"echo "$1" >>log; exec "$0" specimen correct"#, HALFCLOSE, name];
    let suites = [("a", &server("a")[..], &["--in-place"][..]), ("b", &server("b")[..], &["--in-place"][..])];
    thread::scope(|scope| {
        for name in ["a", "b"] {
            scope.spawn(move || run(folder, &suites, &format!("{name}::eof-idle --exact")).success());
        }
    });
    let log = fs::read_to_string(folder.join("log")).unwrap();
    let mut turns: Vec<&str> = log.lines().collect();
    turns.dedup();
    assert_eq!(turns.len(), 2, "{log}");
}

fn a_late_hook_is_named(folder: &Path) {
    for first in ["print", "thread", "parse"] {
        let run = target(folder, &[("s", &["true"], &[])], "--list").env("FIRST", first).assert();
        run.code(2).stderr(contains("test_main has to be the first thing"));
    }
}

fn bad_suites_are_refused(folder: &Path) {
    let good: Described = ("s", &["true"], &[]);
    let bad: [(&[Described], &str); 7] = [
        (&[], "no suite"),
        (&[good, good], "two tests are named s::"),
        (&[("a\nb", &["true"], &[])], "one line"),
        (&[("s", &[], &[])], "second argument of Suite::new"),
        (&[("s", &["true"], &["--json", "x"])], "--json cannot be used in a test suite"),
        (&[("s", &["true"], &["--grace", "soon"])], "a number and a unit"),
        (&[("s", &["true"], &["--cases", "nowhere"])], "nowhere"),
    ];
    for (suites, cause) in bad {
        run(folder, suites, "--list").code(2).stdout("").stderr(contains(cause));
    }
}

fn a_filter_is_never_taken_for_a_role(folder: &Path) {
    run(folder, &[("specimen", &["true"], &[])], "specimen --list").success().stdout(contains("specimen::eof-idle"));
}

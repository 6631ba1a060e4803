//! Whole runs: seeds, interruption and secrets.

pub use crate::support::processes_with;
use crate::{Desk, list, stdout};
use assert_cmd::assert::OutputAssertExt;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use predicates::str::contains;
use serde_json::Value;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

#[test]
fn a_seed_gives_the_same_scenarios_at_any_number_of_jobs() {
    let scenarios = |seed, jobs| -> Vec<Value> {
        let desk = Desk::new();
        desk.sh(&format!("halfclose fuzz --seed {seed} --runs 12 --jobs {jobs} --json r.json -- halfclose specimen"))
            .success();
        list(&desk.server_in("r.json")["trials"]).iter().map(|trial| trial["scenario"].clone()).collect()
    };
    let alone = scenarios(5, 1);
    assert!(alone.len() >= 12);
    assert_eq!(alone, scenarios(5, 8));
    assert_ne!(alone, scenarios(6, 8));
}

#[test]
fn allow_and_fail_on_excuse_a_finding() {
    let check =
        |flags| Desk::new().sh(&format!("halfclose check --only eof-idle {flags} -- halfclose specimen fails-on-eof"));
    check("--allow sigint:exit-code").code(1).stdout(contains("FAIL eof:exit-code"));
    check("--allow eof:exit-code").success().stdout(contains("allowed eof:exit-code"));
    check("--fail-on must").success().stdout(contains("warning eof:exit-code"));
}

fn assert_stops_cleanly(signal: Signal) {
    const STARTS_BEFORE_THE_SIGNAL: usize = 12;
    let desk = Desk::new();
    let tag = desk.path("tag").display().to_string();
    let fuzz = "HALFCLOSE_LOG=info exec halfclose fuzz --seed 1 --time 10m --json report.json 2> log";
    let mut command = desk.command(&format!("{fuzz} -- halfclose specimen --tag {tag} leaks-daemon"));
    let mut checker = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let starts = || fs::read_to_string(desk.path("log")).unwrap_or_default().matches(" start, ").count();
    while starts() < STARTS_BEFORE_THE_SIGNAL || processes_with(&tag) == 0 {
        assert_eq!(checker.try_wait().unwrap(), None, "it ended before the signal");
        std::thread::sleep(Duration::from_millis(20));
    }
    // To the whole group, as a terminal sends it.
    killpg(Pid::from_raw(checker.id() as i32), signal).unwrap();
    checker.wait_with_output().unwrap().assert().code(128 + signal as i32).stdout(contains("INTERRUPTED"));
    assert_eq!(processes_with(&tag), 0);
    assert_eq!(desk.server_in("report.json")["interrupted"], true);
}

#[test]
fn ctrl_c_prints_a_report_and_leaves_no_process() {
    assert_stops_cleanly(Signal::SIGINT);
}

#[test]
fn sigterm_prints_a_report_and_leaves_no_process() {
    assert_stops_cleanly(Signal::SIGTERM);
}

#[test]
fn a_killed_checker_leaves_no_process() {
    let desk = Desk::new();
    let tag = desk.path("tag").display().to_string();
    let script =
        format!("exec halfclose fuzz --seed 1 --time 10m -- halfclose specimen --tag {tag} leaks-daemon ignores-eof");
    let mut checker = desk.command(&script).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while processes_with(&tag) < 10 {
        assert_eq!(checker.try_wait().unwrap(), None, "it ended before the signal");
        std::thread::sleep(Duration::from_millis(20));
    }
    checker.kill().unwrap();
    // Every worker holds this stderr, so it ends when the last of them has swept and gone.
    checker.wait_with_output().unwrap();
    assert_eq!(processes_with(&tag), 0);
}

#[test]
fn secrets_that_a_server_echoes_are_written_nowhere() {
    let desk = Desk::new();
    let echo = r#"echo "key $API_KEY $DB_PASSWORD $2"; echo "key $API_KEY $DB_PASSWORD $2" >&2"#;
    desk.write("fails.sh", format!("{echo}; exec halfclose specimen"));
    desk.write("dies.sh", echo);
    for (server, status) in [("fails.sh", 1), ("dies.sh", 3)] {
        let flags = "--only eof-idle --env DB_PASSWORD=swordfish-2 --json out/report.json --out out";
        let check = format!("API_KEY=swordfish-1 halfclose check {flags} -- sh {server} --token swordfish-3");
        desk.sh(&format!("mkdir -p out; {check} > out/printed 2>&1")).code(status);
        let written = stdout(&desk.sh("find out -type f -exec cat {} +").success());
        assert!(written.contains("key $API_KEY $DB_PASSWORD $TOKEN") && !written.contains("swordfish"), "{written}");
    }
}

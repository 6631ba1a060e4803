//! The commands that only print, and where output goes.

use crate::{Desk, SAMPLES, stdout};
use predicates::prelude::*;
use predicates::str::contains;
use serde_json::Value;

#[test]
fn help_has_examples() {
    for command in ["", "check", "fuzz", "replay", "diff", "explain"] {
        Desk::new().sh(&format!("halfclose {command} --help")).success().stdout(contains("Example"));
    }
}

#[test]
fn list_and_explain() {
    let desk = Desk::new();
    desk.sh("halfclose list").success().stdout(contains("eof-idle").and(contains("no-orphans")));
    let explain = |what: &str| desk.sh(&format!("halfclose explain {what}")).success();
    let (of_a_server, of_a_client) = (|| contains("traceback, panic"), || contains("For a client"));
    explain("no-crash").stdout(of_a_server().and(of_a_client()));
    explain("close:no-crash").stdout(of_a_client().and(of_a_server().not()));
    explain("broken-stdout+sigint:no-crash")
        .stdout(contains("EPIPE").and(contains("Ctrl-C")).and(of_a_server()).and(of_a_client().not()));
    explain("eof-slow-request").stdout(contains(r#"do = "close""#).and(contains("add --call")));
    explain("helix").stdout(contains("check --protocol lsp --only lsp-as-helix"));
    explain("parent-watch").stdout(contains("holds when").and(contains("is a case")));
    explain("killed outright").stdout(contains("not the server's fault"));
    explain("").stdout(contains("killed outright").and(contains("control run")));
}

#[test]
fn colour_is_off_in_a_pipe_unless_it_is_asked_for() {
    let is_coloured = |script| stdout(&Desk::new().sh(script).success()).contains('\x1b');
    assert!(!is_coloured("halfclose list"));
    assert!(is_coloured("FORCE_COLOR=1 halfclose list"));
    assert!(!is_coloured("FORCE_COLOR=1 NO_COLOR=1 halfclose list"));
    assert!(!is_coloured("FORCE_COLOR=1 halfclose list --color never"));
    assert!(is_coloured("NO_COLOR=1 halfclose --color always list"));
}

#[test]
fn a_closed_stdout_ends_quietly() {
    for arguments in ["list", "--help", "fuzz --seed 1 --runs 1 -- halfclose specimen"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Desk::new().command(&format!("halfclose {arguments}")).stdout(writer).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("pipe"), "{arguments}: {output:?}");
    }
}

#[test]
fn json_on_stdout_moves_the_report_to_stderr() {
    let script = "halfclose fuzz --seed 7 --runs 1 --json - --color always -- halfclose specimen";
    let run = Desk::new().sh(script).success().stderr(contains("PASSED").and(predicate::str::starts_with("seed 7\n")));
    let report: Value = serde_json::from_str(&stdout(&run)).unwrap();
    assert_eq!([&report["seed"], &report["servers"][0]["verdict"]], ["7", "pass"]);
}

#[test]
fn diff_reads_a_report_as_powershell_saves_it() {
    let desk = Desk::new();
    let sample = std::fs::read_to_string(format!("{SAMPLES}/report-v1.json")).unwrap();
    let text = format!("\u{feff}{}", sample.replace('\n', "\r\n"));
    desk.write("old.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    desk.sh("halfclose diff old.json \"$SAMPLES/report-v1.json\"").success().stdout(contains("3 unchanged"));
}

#[test]
fn diff_shows_a_regression_and_its_fix() {
    let desk = Desk::new();
    desk.sh("halfclose check --only eof-idle --json good.json -- halfclose specimen correct").success();
    desk.sh("halfclose check --only eof-idle --json bad.json -- halfclose specimen fails-on-eof").code(1);
    desk.sh("halfclose check --only eof-idle --json error.json -- false").code(3);
    desk.sh("halfclose diff good.json bad.json").code(1).stdout(contains("NEW           eof:exit-code"));
    desk.sh("halfclose diff bad.json good.json").success().stdout(contains("fixed         eof:exit-code"));
    desk.sh("halfclose diff bad.json error.json").code(3).stdout(contains("not compared  eof:exit-code"));
}

//! A finding's saved file shows it again.

use crate::{Desk, list, stdout};
use predicates::str::contains;

fn again_command(report: &str) -> &str {
    report.lines().find_map(|line| line.strip_prefix("  Again: ")).expect(report)
}

#[test]
fn the_printed_command_shows_the_finding_again() {
    let desk = Desk::new();
    desk.write("it's here/server.sh", r#"exec halfclose specimen "$DEFECT""#);
    let flags = r#"--only eof-idle --cwd "it's here" --env DEFECT=fails-on-eof --out 'saved files'"#;
    let report = stdout(&desk.sh(&format!("halfclose check {flags} -- sh server.sh 'a \"b\" $c'")).code(1));
    desk.sh(again_command(&report)).code(1).stdout(contains("FAIL eof:exit-code"));
}

#[test]
fn a_saved_file_brings_its_protocol_and_serves_as_a_case() {
    let desk = Desk::new();
    desk.sh("halfclose check --protocol lsp --only lsp-exit-alone --json r.json -- halfclose specimen lsp-always-zero")
        .code(1);
    let file = desk.server_in("r.json")["findings"][0]["replay"].as_str().unwrap().to_owned();
    desk.sh(&format!("mkdir mine && cp '{file}' mine/regression.toml")).success();
    desk.sh("halfclose replay mine/regression.toml -- halfclose specimen --protocol lsp")
        .success()
        .stdout(contains("exit, without shutdown"));
    desk.sh("halfclose check --protocol lsp --cases mine --only regression -- halfclose specimen lsp-always-zero")
        .code(1)
        .stdout(contains("FAIL exit-request:exit-code"));
}

const CASE_WITH_A_CALL: &str = r#"version = 1
steps = [{ do = "handshake" }, { do = "request", kind = "slow" }]
calls = [{ method = "tools/call", params = '{"name":"slow","arguments":{"ms":50}}' }]
"#;

#[test]
fn the_calls_in_a_file_are_sent_only_when_allowed() {
    let desk = Desk::new();
    desk.write("mine/slow.toml", CASE_WITH_A_CALL);
    let ran_the_case = |arguments| {
        desk.sh(&format!("halfclose {arguments} --json r.json -- halfclose specimen")).success();
        list(&desk.server_in("r.json")["trials"]).iter().any(|trial| trial["scenario"]["steps"][1]["kind"] == "slow")
    };
    assert!(!ran_the_case("check --cases mine --only slow --only eof-idle"));
    assert!(ran_the_case("check --cases mine --only slow --only eof-idle --allow-calls"));
    assert!(ran_the_case("replay mine/slow.toml --allow-calls"));
}

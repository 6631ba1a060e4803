//! Servers from `halfclose.toml` and from a host's config.

use crate::{Desk, list, stdout};
use predicates::prelude::*;
use predicates::str::contains;
use serde_json::Value;
use std::fs;

fn report(desk: &Desk) -> Value {
    serde_json::from_slice(&fs::read(desk.path("r.json")).unwrap()).unwrap()
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    list(rows).iter().map(|row| row[key].as_str().unwrap()).collect()
}

const MANY: &str = r#"version = 1
[servers.missing]
command = ["./missing"]
[servers."a b"]
command = ["halfclose", "specimen", "fails-on-eof"]
[servers.A-B]
command = ["halfclose", "specimen", "fails-on-eof"]
fail-on = "must"
"#;

#[test]
fn every_server_is_checked_and_the_worst_sets_the_status() {
    let desk = Desk::new();
    desk.write("halfclose.toml", MANY);
    desk.sh("halfclose check --only eof-idle --json r.json").code(1);
    let servers = &report(&desk)["servers"];
    assert_eq!(column(servers, "name"), ["missing", "a b", "A-B"]);
    assert_eq!(column(servers, "verdict"), ["error", "fail", "pass"]);
    assert_ne!(servers[1]["findings"][0]["replay"], servers[2]["findings"][0]["replay"]);
    desk.sh(servers[1]["findings"][0]["again"].as_str().unwrap()).code(1).stdout(contains("FAIL eof:exit-code"));
    desk.sh("halfclose check --only eof-idle --server missing --server A-B").code(3);
    desk.sh("halfclose check --only eof-idle --server A-B --fail-on convention").code(1);
    desk.sh("halfclose check --server b").code(2).stderr(contains("it has: missing, a b, A-B"));
}

#[test]
fn servers_that_share_expected_failures_get_entries_of_their_own() {
    let desk = Desk::new();
    desk.write("halfclose.toml", format!("expected-failures = 'known.yml'\n{MANY}"));
    let check = "halfclose check --only eof-idle --fail-on convention";
    desk.sh(&format!("{check} --server 'a b' --update-expected-failures")).success();
    desk.sh("cat known.yml").stdout(contains("eof:exit-code@a b | exit 1"));
    desk.sh(&format!("{check} --server 'a b'")).success();
    desk.sh(&format!("{check} --server A-B")).code(1);
}

#[test]
fn init_writes_a_config_once() {
    let desk = Desk::new();
    desk.sh("halfclose init --env API_KEY=swordfish -- halfclose specimen").success().stdout(contains("API_KEY"));
    desk.sh("halfclose init -- false").code(2).stderr(contains("already exists"));
    desk.sh("cat halfclose.toml").stdout(contains("swordfish").not());
    desk.sh("API_KEY=x halfclose check --only eof-idle").success();
}

#[test]
fn a_hosts_config_runs_what_is_local_and_its_env_is_written_nowhere() {
    let desk = Desk::new();
    let text = r#"{ // Mine
      "servers": {
        "echoes": { "command": "sh", "args": ["server.sh"], "env": { "PLAIN": "swordfish-1" }, "envFile": ".env", },
        "remote": { "type": "http", "url": "https://example.invalid" },
        "unset": { "command": "${env:UNSET}" },
      },
    }"#;
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    desk.write("app/.vscode/mcp.json", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    desk.write("app/.env", "OTHER=swordfish-2\n");
    desk.write("app/server.sh", r#"echo "got $PLAIN $OTHER"; exec halfclose specimen"#);
    let check = "halfclose check --only eof-idle --config app/.vscode/mcp.json --json r.json";
    desk.sh(check).code(2).stderr(contains("mcp.json:5: the variable UNSET is not set"));
    desk.sh(&format!("{check} --server remote")).code(3);
    desk.sh(&format!("{check} --server remote --server echoes > printed 2>&1")).code(1);
    assert_eq!(column(&report(&desk)["skipped_servers"], "id"), ["remote"]);
    let written = stdout(&desk.sh("find printed r.json .halfclose -type f -exec cat {} +").success());
    assert!(written.contains("got $PLAIN $OTHER") && !written.contains("swordfish"), "{written}");
}

#[test]
fn the_control_run_knows_the_calls_of_a_case() {
    let desk = Desk::new();
    let case = |tool: &str| {
        let params = format!(r#"{{"name":"{tool}","arguments":{{"ms":60}}}}"#);
        let steps = r#"[{ do = "handshake" }, { do = "request", kind = "slow" }]"#;
        format!("version = 1\nsteps = {steps}\ncalls = [{{ method = 'tools/call', params = '{params}' }}]")
    };
    let check = "halfclose check --cases mine --allow-calls --only own --only eof-slow-request --json r.json -- halfclose specimen";
    desk.write("mine/own.toml", case("sloww"));
    desk.sh(check).code(3).stdout(contains("no tool `sloww`"));
    desk.write("mine/own.toml", case("slow"));
    desk.sh(check).success();
    let server = desk.server_in("r.json");
    assert_eq!((&server["calls"][0], &server["thin"]), (&"tools/call slow".into(), &Value::Null));
    assert_eq!(column(&server["skipped"], "id"), ["eof-slow-request"]);
}

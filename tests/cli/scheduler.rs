//! The servers of one config share the machine.

use crate::{Desk, HALFCLOSE, list};
use serde_json::{Value, json};
use std::net::TcpListener;

/// Checks two entries with the same command. Returns the verdicts in the report's order, and the log.
fn check_twins(desk: &Desk, flags: &str, command: &[&str]) -> (Vec<String>, String) {
    let entry = json!({ "command": command[0], "args": command[1..] });
    desk.write("c.json", json!({ "mcpServers": { "a": entry, "b": entry } }).to_string());
    let check = format!("halfclose check --config c.json --only eof-idle --grace 500ms --json r.json {flags}");
    let run = desk.sh(&format!("HALFCLOSE_LOG=info {check}"));
    let verdict = |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["verdict"].as_str().unwrap());
    let verdicts = list(&desk.json("r.json")["servers"]).iter().map(verdict).collect();
    (verdicts, String::from_utf8_lossy(&run.get_output().stderr).into())
}

#[test]
fn servers_are_checked_side_by_side_unless_there_is_one_job() {
    for (jobs, overlaps) in [("-j 2", true), ("-j 1", false)] {
        let command = [HALFCLOSE, "specimen", "ignores-eof"];
        let (verdicts, log) = check_twins(&Desk::on_the_full_back_end(), jobs, &command);
        assert_eq!(verdicts, ["a fail", "b fail"]);
        let place = |text| log.find(text).unwrap_or_else(|| panic!("{log}"));
        assert_eq!(place("b (2 of 2)") < place("a: found eof:exit-on-eof"), overlaps, "{log}");
    }
}

#[test]
fn servers_with_the_same_port_take_turns() {
    let desk = Desk::on_the_full_back_end();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = format!(
        "import os, socket, time; held = socket.create_server(('127.0.0.1', {port})); held.set_inheritable(True); \
         time.sleep(0.2); os.execv('{HALFCLOSE}', ['halfclose', 'specimen'])"
    );
    let (verdicts, log) = check_twins(&desk, "-j 2", &["python3", "-c", &serve]);
    assert_eq!(verdicts, ["a pass", "b pass"], "{log}");
    assert!(!log.contains("void") && !log.contains("is_sealed=true"), "{log}");
}

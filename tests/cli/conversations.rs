//! Work that takes several calls: passing results on, what hosts send, and recorded conversations.

use crate::{Desk, list, stdout};
use predicates::prelude::*;
use predicates::str::contains;

pub const SERVER: &str = "python3 -S $SAMPLES/workbench.py";
const CLIENT: &str = "python3 -S $SAMPLES/workbench_client.py";
const QUICK: &str = "--grace 500ms --only restart-after-eof";
const WORKFLOW: &str =
    r#"--call open --call 'use={"session_id":"{open.session_id}"}' --call 'finish={"session_id":"{open.session_id}"}'"#;

/// The ids of the failing findings. The report is in `r.json`.
pub fn failing(desk: &Desk, flags: &str, habits: &str) -> Vec<String> {
    let run = desk.sh(&format!("halfclose check -j 2 --cold --json r.json {flags} -- {SERVER} {habits}"));
    let server = desk.server_in("r.json");
    let failing = list(&server["findings"]).iter().filter(|found| found["failing"] == true);
    let ids = Vec::from_iter(failing.map(|found| found["id"].as_str().unwrap().to_owned()));
    run.code(i32::from(!ids.is_empty()));
    ids
}

/// The status of the first finding's repro script.
fn script_status(desk: &Desk, habits: &str) -> Option<i32> {
    let script = desk.server_in("r.json")["findings"][0]["repro"].as_str().unwrap().to_owned();
    desk.sh(&format!("python3 -S {script} --in-place -- {SERVER} {habits}")).get_output().status.code()
}

#[test]
fn a_result_is_passed_on_to_the_call_that_leaks_and_in_its_script() {
    let desk = Desk::on_the_full_back_end();
    assert_eq!(failing(&desk, &format!("{QUICK} {WORKFLOW}"), "leaks"), ["eof:no-orphans"]);
    assert_eq!([script_status(&desk, "leaks"), script_status(&desk, "")], [Some(1), Some(0)]);
    assert_eq!(failing(&desk, &format!("{QUICK} {WORKFLOW}"), ""), [""; 0]);
    assert_eq!(list(&desk.server_in("r.json")["calls"]).len(), 3);
}

#[test]
fn a_call_that_fails_is_not_listed_as_tested() {
    let desk = Desk::new();
    failing(&desk, &format!(r#"{QUICK} --call open --call 'use={{"session_id":"{{open.id}}"}}'"#), "");
    let server = desk.server_in("r.json");
    assert_eq!(list(&server["calls"]), ["tools/call open"]);
    assert!(server["notes"].to_string().contains("no result so far has a value for {open.id}"), "{}", server["notes"]);
    failing(&desk, &format!("{QUICK} --call use"), "");
    assert!(desk.server_in("r.json")["thin"]["reason"].as_str().unwrap().contains("no such session"));
}

#[test]
fn a_call_has_a_progress_token_and_gets_the_input_that_it_asks_for() {
    let desk = Desk::on_the_full_back_end();
    assert_eq!(failing(&desk, "--grace 500ms --only eof-with-call --call open", "progress"), ["eof:exit-on-eof"]);
    let flags = format!("{QUICK} --mcp-version 2026-07-28 --call confirm");
    assert_eq!(failing(&desk, &flags, "modern leaks"), ["eof:no-orphans"]);
    assert_eq!(script_status(&desk, "modern leaks"), Some(1));
}

#[test]
fn tools_are_found_on_a_later_page_and_when_they_come_late() {
    let desk = Desk::new();
    for habits in ["", "late"] {
        assert_eq!(failing(&desk, &format!("{QUICK} {WORKFLOW}"), habits), [""; 0]);
        let server = desk.server_in("r.json");
        assert!(list(&server["calls"]).len() == 3 && !server["notes"].to_string().contains("did not list"), "{server}");
    }
    desk.sh(&format!("halfclose check {QUICK} --call typo -- {SERVER}")).code(3).stdout(contains("notes, confirm"));
}

#[test]
fn an_agent_is_told_how_to_open_a_session() {
    let check = format!("halfclose check --protocol acp --only eof-idle -- {SERVER} acp");
    Desk::new().sh(&check).success().stdout(contains(r#"check --protocol acp --request 'session/new={"cwd":"/"#));
}

#[test]
fn a_recording_has_no_secret_and_no_result_and_finds_the_leak_in_its_last_step() {
    let desk = Desk::on_the_full_back_end();
    let session = stdout(&desk.sh(&format!("{CLIENT} halfclose record c.jsonl -- {SERVER} prose")).success());
    let recording = desk.read("c.jsonl");
    assert!(!recording.contains("hunter2") && !recording.contains(session.trim()), "{recording}");
    let check = format!("halfclose check {QUICK} --conversation c.jsonl -- {SERVER} prose");
    desk.sh(&check).code(2).stderr(contains("PASSWORD"));
    let flags = format!("{QUICK} --conversation c.jsonl --env PASSWORD=hunter2-tango");
    assert_eq!(failing(&desk, &flags, "prose leaks"), ["eof:no-orphans"]);
    let again = crate::state::again(&desk);
    desk.sh(&format!("export PASSWORD=hunter2-tango; {again}")).code(1).stdout(contains("eof:no-orphans"));
    desk.sh("grep -r hunter2 .halfclose r.json").code(1);
}

#[test]
fn a_plain_copy_of_the_clients_side_gets_the_live_ids_too() {
    let desk = Desk::on_the_full_back_end();
    desk.sh(&format!(r#"{CLIENT} sh -c "tee c.jsonl | {SERVER}""#)).success();
    assert_eq!(failing(&desk, &format!("{QUICK} --conversation c.jsonl"), "leaks"), ["eof:no-orphans"]);
}

#[test]
fn record_passes_every_byte_and_the_status_on_and_writes_over_nothing() {
    let desk = Desk::new();
    let echo = r#"printf 'no JSON\n{"a"' | { halfclose record c.jsonl -- sh -c 'cat; exit 7'; echo " $?" >&2; } | cat"#;
    desk.sh(echo).stdout("no JSON\n{\"a\"").stderr(" 7\n");
    assert_eq!(desk.read("c.jsonl"), "");
    desk.write("notes.txt", "mine\n");
    desk.sh("halfclose record notes.txt -- true").code(2).stderr(contains("not a recorded").and(contains("notes.txt")));
    assert_eq!(desk.read("notes.txt"), "mine\n");
}

//! The portable back end: each way in which it finds a process, and what it says where it is blind.

use crate::support::processes_with;
use crate::{Desk, list};
use predicates::str::contains;
use serde_json::Value;

const CHECK: &str = "HALFCLOSE_BACKEND=portable halfclose check --runs 0 --json r.json";

fn rule<'a>(server: &'a Value, id: &str) -> &'a Value {
    list(&server["rules"]).iter().find(|rule| rule["rule"] == id).unwrap()
}

/// `start` is a line of a script in which `LEAK` stands for a process that stays.
fn assert_found_and_swept(start: &str) {
    let desk = Desk::new();
    let tag = desk.path("tag").display().to_string();
    let leak = format!("\"$(command -v halfclose)\" specimen --helper stay --tag {tag} >/dev/null 2>&1");
    desk.write("server.sh", start.replace("LEAK", &leak) + "\nexec halfclose specimen");
    let run = desk.sh(&format!("{CHECK} --only eof-idle --grace 500ms -- sh server.sh"));
    run.code(1).stdout(contains("FAIL eof:no-orphans"));
    assert_eq!(processes_with(&tag), 0);
}

#[test]
fn an_orphan_is_found_by_its_session() {
    assert_found_and_swept("(env -i LEAK &)");
}

#[test]
fn an_orphan_is_found_by_the_marker() {
    assert_found_and_swept("setsid --fork LEAK");
}

#[test]
fn an_orphan_is_found_by_the_parent_that_it_had() {
    assert_found_and_swept("env -i setsid LEAK & sleep 0.3");
}

#[test]
fn an_orphan_that_cannot_be_seen_gives_a_skip_and_no_pass() {
    let desk = Desk::new();
    // Whether or not a sample catches it on its way out, it leaves within the grace.
    desk.write("server.sh", "env -i setsid --fork sleep 0.2 >/dev/null 2>&1\nexec halfclose specimen");
    desk.sh(&format!("{CHECK} --only eof-idle -- sh server.sh")).success().stdout(contains("portable back end"));
    let server = desk.server_in("r.json");
    assert_eq!(rule(&server, "no-orphans")["verdict"], "skip");
    assert!(rule(&server, "no-orphans")["detail"].to_string().contains("can miss"));
    assert!(server["notes"].to_string().contains("The portable back end was used"));
    desk.sh("halfclose report r.json --json again.json").success();
    assert_eq!(rule(&desk.server_in("again.json"), "no-orphans")["verdict"], "skip");
}

#[test]
fn the_status_after_a_host_death_is_not_judged_but_the_exit_is() {
    let desk = Desk::new();
    desk.sh(&format!("{CHECK} --only host-death -- halfclose specimen fails-on-host-death")).success();
    assert_eq!(rule(&desk.server_in("r.json"), "exit-on-host-death")["verdict"], "pass");
    let run = desk.sh(&format!("{CHECK} --only host-death --grace 1s --verbose -- halfclose specimen survives-host"));
    run.code(1).stdout(contains("FAIL host-death:exit-on-host-death")).stdout(contains("an unseen status"));
}

#[test]
fn a_living_host_tells_the_status() {
    let desk = Desk::new();
    let steps = r#"[{ do = "handshake" }, { do = "wait", for = "20s" }, { do = "kill-host" }]"#;
    desk.write("cases/late.toml", format!("version = 1\nabout = \"The host dies late\"\nsteps = {steps}\n"));
    let run = desk.sh(&format!("{CHECK} --cases cases --only late -- halfclose specimen exits-when-idle"));
    run.code(1).stdout(contains("ended with exit 0"));
}

#[test]
fn a_client_is_not_checked() {
    let run = Desk::new().sh("HALFCLOSE_BACKEND=portable halfclose client -- halfclose specimen-client {server}");
    run.code(3).stderr(contains("the portable back end can miss"));
}

#[test]
fn an_unknown_back_end_is_bad_usage() {
    let run = Desk::new().sh("HALFCLOSE_BACKEND=macos halfclose check -- halfclose specimen");
    run.code(2).stderr(contains("HALFCLOSE_BACKEND holds \"macos\""));
}

#[test]
fn a_case_that_needs_a_pid_namespace_is_skipped_and_leaves_no_gap() {
    let desk = Desk::new();
    let run = desk.sh(&format!("{CHECK} --only 'parent-watch*' -- halfclose specimen")).success();
    run.stdout(contains("(needs user and pid"))
        .stdout(predicates::boolean::PredicateBooleanExt::not(contains("cases skipped")));
    assert_eq!(desk.server_in("r.json")["skipped"].as_array().map(Vec::len), Some(2));
}

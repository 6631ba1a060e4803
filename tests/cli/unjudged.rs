//! A server that cannot be judged is status 3, with the cause and without findings.

use crate::{Desk, list};
use predicates::str::contains;

fn assert_unjudged(desk: &Desk, arguments: &str, evidence: &[&str]) {
    let run = desk.sh(&format!("halfclose check --json report.json {arguments}")).code(3);
    evidence.iter().fold(run, |run, text| run.stdout(contains(*text)));
    let server = desk.server_in("report.json");
    assert_eq!(server["verdict"], "error");
    assert!(list(&server["findings"]).is_empty(), "{server}");
}

#[test]
fn a_missing_command() {
    assert_unjudged(&Desk::new(), "-- ./absent", &["ERROR", "./absent"]);
}

#[test]
fn a_command_that_is_not_executable() {
    let desk = Desk::new();
    desk.write("server.sh", "#!/bin/sh\n");
    assert_unjudged(&desk, "-- ./server.sh", &["executable"]);
}

#[test]
fn a_server_that_exits_at_once() {
    assert_unjudged(&Desk::new(), "-- sh -c 'echo no licence >&2; exit 7'", &["exit 7", "| no licence"]);
}

#[test]
fn a_server_that_never_answers() {
    assert_unjudged(
        &Desk::new(),
        "--startup-timeout 1s -- sh -c 'echo loading >&2; sleep 100'",
        &["handshake", "| loading"],
    );
}

#[test]
fn a_server_that_speaks_another_protocol() {
    assert_unjudged(&Desk::new(), "-- halfclose specimen --protocol lsp", &["--protocol lsp"]);
    assert_unjudged(&Desk::new(), "--protocol lsp -- halfclose specimen", &["--protocol mcp"]);
}

//! Servers that go wrong only once they have worked, and gates that have to hold for them.

use crate::state::{again, findings};
use crate::unusual::server;
use crate::{Desk, list};
use predicates::prelude::*;
use predicates::str::contains;

const STARTS_A_HELPER: &str =
    r#"*tools/call*) sleep 30 < /dev/null > /dev/null & helper=$!; answer result '{"content":[]}' ;;"#;
const STOPS_THE_HELPER: &str = r#"[ -z "$helper" ] || kill $helper"#;

#[test]
fn each_ending_meets_the_helper_that_a_call_started() {
    let desk = server("unset helper", STARTS_A_HELPER, STOPS_THE_HELPER);
    let flags = "--grace 500ms --only restart-after-eof --only restart-after-sigterm --only restart-after-broken-*";
    let full = Desk::on_the_full_back_end();
    full.write("server.sh", desk.read("server.sh"));
    assert_eq!(findings(&full, flags, 0), [""; 0]);
    assert_eq!(findings(&full, &format!("{flags} --call t"), 1), ["broken-stdout:no-orphans!", "sigterm:no-orphans!"]);
}

#[test]
fn a_real_host_stops_a_server_that_has_worked() {
    let check = "halfclose check --host python-sdk --call slow -- halfclose specimen timer-after-call";
    Desk::new().sh(check).stdout(contains("needed SIGTERM    python-sdk"));
}

#[test]
fn only_tools_that_are_marked_read_only_are_called_and_only_when_asked() {
    let marked = r#""annotations":{"readOnlyHint":true}"#;
    let schema = r#""inputSchema":{"required":["n"],"properties":{"n":{"default":7}}}"#;
    let tools = format!(r#"{{"name":"drop"}},{{"name":"get",{marked},{schema}}},{{"name":"picky",{marked}}}"#);
    let arms = format!(
        r#"*tools/list*) answer result '{{"tools":[{tools}]}}' ;;
        *'"picky"'*) answer result '{{"isError":true}}' ;;
        *tools/call*) echo "$line" >> calls; answer result '{{}}' ;;"#
    );
    let desk = server("", &arms, "");
    desk.sh("halfclose check --in-place --only restart-after-eof -- sh server.sh")
        .success()
        .stdout(contains("--call 'picky={}'"));
    assert!(!desk.path("calls").exists());
    let run =
        desk.sh("halfclose check --in-place --only restart-after-eof --call-read-only --json r.json -- sh server.sh");
    run.success().stdout(contains("called these tools: get.").and(contains("picky")));
    assert!(desk.read("calls").lines().all(|call| call.contains(r#""name":"get","arguments":{"n":7}"#)));
    assert_eq!(list(&desk.server_in("r.json")["calls"]), ["tools/call get"]);
}

#[test]
fn a_language_server_is_given_a_copy_of_the_document() {
    let desk = Desk::new();
    desk.write("src/a b.py", "x = 'é'\n");
    let server = r#"sh -c 'tee -a input | halfclose specimen --protocol lsp; cat tmp/*/workspace/src/*.py >> copies'"#;
    let check = "mkdir tmp; TMPDIR=$PWD/tmp halfclose check --in-place -j 1 --protocol lsp --only eof-idle";
    desk.sh(&format!("{check} --open './src/a b.py' -- {server}")).success();
    let opened = r#"/workspace/src/a%20b.py","languageId":"python","version":1,"text":"x = 'é'\n""#;
    assert!(desk.read("input").contains(opened) && desk.read("copies").starts_with("x = 'é'\n"));
    desk.sh("halfclose check --protocol lsp --open missing.py -- true").code(2).stderr(contains("missing.py"));
    desk.sh("halfclose check --open 'src/a b.py' -- true").code(2).stderr(contains("--open is for --protocol lsp"));
}

#[test]
fn only_what_needs_a_call_is_listed_as_such() {
    let arms = r#"*tools/call*) trap 'exit 9' TERM; answer result '{}' ;; '?'*) kill -ABRT $$ ;;"#;
    let desk = server("ulimit -c 0", arms, "");
    let flags = "--call t --only bad-frame --only restart-after-sigterm --expected-failures known.yml";
    findings(&desk, &format!("{flags} --update-expected-failures"), 0);
    let known = desk.read("known.yml");
    assert!(
        known.contains("server:\n  - bad-frame:no-crash |") && known.contains("needs-call:\n  - sigterm:exit-code |"),
        "{known}"
    );
}

#[test]
fn a_race_states_its_rate_and_is_not_new_without_evidence() {
    let flags = "--in-place --only sigterm --mcp-version 2025-06-18 --jobs 1";
    let desk = server("", "", "");
    desk.sh(&format!("halfclose check {flags} --json old.json -- sh server.sh")).success();
    // It fails in every other trial that gets SIGTERM.
    let racy = server("trap 'mkdir turn 2> /dev/null && exit 9; rmdir turn; exit 0' TERM", "", "");
    desk.write("server.sh", racy.read("server.sh"));
    let run = desk.sh(&format!("halfclose check {flags} --json new.json -- sh server.sh"));
    run.code(1).stdout(contains("a race: it shows in 5 of 10 replays"));
    desk.sh("halfclose diff old.json new.json").success().stdout(contains("not compared").and(contains("is a race")));
}

#[test]
fn the_again_line_of_a_replay_keeps_what_the_replay_was_told() {
    let desk = server("", "*tools/call*) status=9; answer result '{}' ;;", "exit $status");
    desk.write("case.toml", include_str!("../../cases/eof-after-slow-request.toml"));
    desk.sh(r#"halfclose replay case.toml --call 't={"a":1}' --json r.json -- sh server.sh"#).code(1);
    desk.sh(&again(&desk)).code(1).stdout(contains("FAIL eof:exit-code"));
}

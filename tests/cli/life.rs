//! A server's start, its rest and a skipped day. `tests/dynamic` has the specimens for piling up, helpers and cancelling.

use crate::{Desk, list};
use predicates::str::contains;
use serde_json::Value;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

const PYTHON: &str = "python3 -S $SAMPLES/life.py";
const NODE: &str = "node $SAMPLES/hangs/idle.cjs";

/// The report of a check that comes to a verdict.
fn check(desk: &Desk, flags: &str, command: &str) -> Value {
    let run = desk.sh(&format!("halfclose check --grace 500ms --json r.json {flags} -- {command}"));
    run.code(predicates::iter::in_iter([0, 1]));
    desk.server_in("r.json")
}

/// Each finding as `id level: message`.
fn findings(report: &Value) -> Vec<String> {
    let text = |found: &Value, key| found[key].as_str().unwrap().to_owned();
    let line = |it| format!("{} {}: {}", text(it, "id"), text(it, "level"), text(it, "message"));
    list(&report["findings"]).iter().map(line).collect()
}

#[track_caller]
fn assert_one(report: &Value, parts: &[&str]) {
    let found = findings(report);
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{found:?} {}", report["skipped"]);
}

#[track_caller]
fn assert_none(report: &Value) {
    assert!(findings(report).is_empty() && list(&report["skipped"]).is_empty(), "{report}");
    assert!(list(&report["trials"]).iter().all(|trial| trial["orderings_reached"] == true), "{report}");
}

/// `file:line` of the line with this comment.
fn place(file: &str, comment: &str) -> String {
    let source = std::fs::read_to_string(format!("{}/tests/samples/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    format!("{file}:{}", source.lines().position(|line| line.contains(comment)).unwrap() + 1)
}

#[test]
fn a_signal_comes_just_after_a_helper_has_started() {
    let (desk, flags) = (Desk::on_the_full_back_end(), "--only sigterm-at-helper-start");
    assert_one(
        &check(&desk, flags, &format!("{PYTHON} helper late-handlers")),
        &["sigterm:no-orphans advice", "sleep"],
    );
    assert_none(&check(&desk, flags, &format!("{PYTHON} helper")));
}

#[test]
fn a_start_is_compared_with_each_hosts_limit() {
    let desk = Desk::new();
    let host = |limit| {
        let steps = r#"[{ do = "handshake" }, { do = "close", stream = "stdin" }]"#;
        desk.write(
            "cases/as-editor.toml",
            format!("version = 1\nhost = 'editor'\ngives-up-after = '{limit}'\nsteps = {steps}"),
        );
        "halfclose check --cases cases --only as-editor --json r.json --mcp-version 2025-11-25 -- halfclose specimen slow-start"
    };
    desk.sh(host("1s")).success().stdout(contains("editor: gives up after 1 s"));
    assert_one(&desk.server_in("r.json"), &["none:starts-in-time advice", "editor gives up after 1 s"]);
    desk.sh(host("9s")).success();
    assert_none(&desk.server_in("r.json"));
}

#[test]
fn an_exit_before_the_handshake_gets_its_likely_cause() {
    let desk = Desk::new();
    for (code, cause) in [
        ("pass", "not wait for input"),
        ("import nothing_such", "dependency"),
        ("raise SystemExit('Usage: s')", "usage"),
    ] {
        desk.sh(&format!(r#"halfclose check --json r.json -- python3 -S -c "{code}""#)).code(3);
        let error = &desk.server_in("r.json")["error"]["message"];
        assert!(error.as_str().unwrap().contains(cause), "{error}");
    }
}

#[test]
fn a_server_without_a_handler_gets_advice_as_pid_1_and_only_in_a_copy() {
    let (desk, flags) = (Desk::on_the_full_back_end(), "--only sigterm-as-pid-1 --only eof-idle");
    assert_one(&check(&desk, flags, &format!("{PYTHON} no-handlers")), &["sigterm:exit-on-signal advice", "pid 1"]);
    assert_none(&check(&desk, flags, PYTHON));
    let in_place =
        check(&desk, &format!("{flags} --only idle-for-a-day --in-place"), &format!("{PYTHON} no-handlers quits"));
    assert!(findings(&in_place).is_empty(), "{in_place}");
    assert_eq!(Vec::from_iter(list(&in_place["skipped"]).iter().map(|it| &it["reason"])), ["needs a private copy"; 2]);
}

#[test]
fn a_busy_loop_is_named_by_its_line() {
    let report = check(&Desk::on_the_full_back_end(), "--only long-life", &format!("{PYTHON} spins"));
    assert_one(&report, &["none:rests advice"]);
    let at = report["findings"][0]["why"][0]["at"].as_str().unwrap();
    assert!(
        [place("life.py", "The busy loop"), place("life.py", "        pass")].iter().any(|it| at.ends_with(it)),
        "{at}"
    );
}

#[test]
fn a_new_temporary_folder_in_each_life_is_advice_and_a_cache_is_not() {
    let desk = Desk::on_the_full_back_end();
    assert_one(
        &check(&desk, "--only long-life", &format!("{PYTHON} litters")),
        &["eof:no-pile-up advice", "temporary"],
    );
    desk.sh(&crate::state::again(&desk)).stdout(predicates::str::contains("eof:no-pile-up"));
    assert_none(&check(&desk, "--only long-life", &format!("{PYTHON} caches")));
}

#[test]
fn a_skipped_day_names_the_timer_and_the_silence() {
    let desk = Desk::on_the_full_back_end();
    let day = |command: String| check(&desk, "--only idle-for-a-day", &command);
    for (command, file) in [(PYTHON, "life.py"), (NODE, "hangs/idle.cjs")] {
        let (timer, banner) = (place(file, "The idle timer"), place(file, "The late banner"));
        assert_one(&day(format!("{command} quits")), &["none:stays-alive", "min", "a timer of 60 s", &timer]);
        assert_one(&day(format!("{command} prints")), &["none:clean-stdout", "after 2 h of silence", &banner]);
        assert_none(&day(format!("{command} heartbeat")));
    }
    assert_none(&day(format!("{NODE} packs")));
    assert_none(&day(format!("{PYTHON} polls")));
}

#[test]
fn a_server_that_stops_reading_in_a_skipped_day_is_found() {
    let report = check(&Desk::on_the_full_back_end(), "--only idle-for-a-day", &format!("{NODE} deaf"));
    assert_one(&report, &["none:keeps-serving", "min", &place("hangs/idle.cjs", "Goes deaf")]);
}

#[test]
fn a_skipped_day_reaches_no_service_and_fails_nothing_for_that() {
    let (desk, name) = (Desk::on_the_full_back_end(), format!("life-{}", std::process::id()));
    let database = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let flags = format!("--only idle-for-a-day --only eof-idle --env DATABASE={name} --env PORT={port}");
    for command in [format!("{PYTHON} purges"), format!("{NODE} offline")] {
        let report = check(&desk, &flags, &command);
        assert!(findings(&report).is_empty() && list(&report["skipped"]).len() == 1, "{report}");
    }
    database.set_nonblocking(true).and(service.set_nonblocking(true)).unwrap();
    assert!(database.accept().is_err() && service.accept().is_err());
}

#[test]
fn a_store_that_only_a_timer_saves_loses_its_writes_at_eof() {
    let flags = r#"--only restart-after-eof --env 'HOME={scratch}' --call 'add={"text":"{unique}"}' --read list"#;
    let report = check(&Desk::on_the_full_back_end(), flags, &format!("{PYTHON} saves-on-a-timer"));
    assert_one(&report, &["eof:keeps-state convention"]);
}

//! Bad usage is status 2, names its cause, and starts no server.

use crate::Desk;
use predicates::prelude::*;
use predicates::str::contains;

fn assert_refused(desk: &Desk, arguments: &str, cause: &str) {
    desk.sh(&format!("halfclose {arguments} -- touch started")).code(2).stdout("").stderr(contains(cause));
    assert!(!desk.path("started").exists(), "{arguments}");
}

#[test]
fn bad_flags() {
    let desk = Desk::new();
    desk.write("file", "");
    for (arguments, cause) in [
        ("check --frobnicate", "--frobnicate"),
        ("check --grace 2", "a number and a unit"),
        ("check --grace 0s", "at least 1ms"),
        ("check --jobs 0", "--jobs"),
        ("check --allow eof:exit-on-eol", "unknown rule `exit-on-eol`"),
        ("check --call 'search={query:1}'", "not JSON"),
        ("check --env NAME", "NAME=VALUE"),
        ("check --cwd missing", "no such folder"),
        ("check --out file/below", "not a folder"),
        ("check --json missing/report.json", "cannot write missing/report.json"),
        ("check --only eof-idle --only 'nothing*'", "'nothing*' matches no mcp case"),
        ("check --only 'lsp-*'", "matches no mcp case"),
        ("check --mcp-version latest", "is a date"),
        ("check --protocol lsp --call tool", "use --request"),
        ("check --protocol acp --mcp-version 2025-06-18", "--mcp-version is for --protocol mcp"),
        ("check --framing headers", "--framing is for --protocol jsonrpc"),
        ("fuzz --handshake hello", "--handshake is for --protocol jsonrpc"),
        ("fuzz --runs 0", "--runs"),
        ("replay missing.toml", "missing.toml"),
        ("replay \"$SAMPLES/replay-v1.toml\" --protocol lsp", "is for --protocol mcp"),
    ] {
        assert_refused(&desk, arguments, cause);
    }
}

#[test]
fn a_refused_value_that_may_hold_a_secret_is_not_repeated() {
    for flag in ["--env TOKEN:swordfish", r#"--call 'login={"key":"swordfish"'"#] {
        Desk::new().sh(&format!("halfclose check {flag} -- true")).code(2).stderr(contains("swordfish").not());
    }
}

#[test]
fn bad_case_files() {
    let desk = Desk::new();
    desk.write("bad/mine.toml", "version = 1\nsteps = [\n  { do = \"dance\" },\n]\n");
    assert_refused(&desk, "check --cases bad", "mine.toml:3");
    assert_refused(&desk, "replay bad/mine.toml", "mine.toml:3");
    desk.write("clash/eof-idle.toml", "version = 1\nsteps = [{ do = \"handshake\" }]\n");
    assert_refused(&desk, "check --cases clash", "already a case named eof-idle");
}

#[test]
fn a_replay_shows_the_calls_that_it_may_not_send() {
    assert_refused(&Desk::new(), "replay \"$SAMPLES/replay-v1.toml\"", r#"tools/call {"name":"sleep""#);
}

#[test]
fn a_forgotten_separator_is_pointed_out() {
    for arguments in ["check", "check python server.py --verbose", "replay case.toml python server.py"] {
        Desk::new().sh(&format!("halfclose {arguments}")).code(2).stderr(contains("goes after `--`"));
    }
}

#[test]
fn diff_and_explain_name_what_they_cannot_use() {
    let desk = Desk::new();
    desk.write("package.json", r#"{"name": "x"}"#);
    desk.sh("halfclose diff package.json package.json").code(2).stderr(contains("package.json: this JSON is not"));
    desk.sh("halfclose explain exit").code(2).stderr(contains("exit-on-eof"));
}

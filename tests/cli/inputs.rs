//! What halfclose reads is never lost, and means what it meant to its writer.

use crate::{Desk, SAMPLES, stdout};
use predicates::str::contains;
use std::fs;

fn desk_with_reports() -> Desk {
    let desk = Desk::new();
    for name in ["check.json", "fuzz.json", "shard-1.json", "shard-2.json", "merged.json", "replay-case.toml"] {
        desk.write(name, fs::read(format!("{SAMPLES}/0.1.0/{name}")).unwrap());
    }
    desk
}

/// Each command has to be refused for its cause, with every file left as it was.
fn assert_refused(desk: &Desk, commands: &[(&str, &str)]) {
    let contents = || stdout(&desk.sh("find . -type f | sort | xargs cksum"));
    let before = contents();
    for (command, cause) in commands {
        desk.sh(&format!("halfclose {command}")).code(2).stderr(contains(*cause));
    }
    assert_eq!(contents(), before);
}

#[test]
fn an_output_never_replaces_an_input() {
    let desk = desk_with_reports();
    desk.write("c.toml", "version = 1\nexpected-failures = 'new.yml'\n[servers.s]\ncommand = ['touch', 'ran']");
    desk.write("mcp.json", r#"{"servers": {"s": {"command": "touch", "args": ["ran"], "envFile": ".env"}}}"#);
    desk.sh("touch .env server.sh && ln -s c.toml soft && ln server.sh hard").success();
    let input = "is an input of this command";
    assert_refused(
        &desk,
        &[
            ("check --config c.toml --json c.toml", input),
            ("check --config c.toml --html soft", "--html: soft is an input of this command, as c.toml"),
            ("check --config c.toml --update-expected-failures --json ./new.yml", input),
            ("fuzz --config mcp.json --junit .env", input),
            ("check --json hard -- sh server.sh", input),
            ("check --json server.sh -- sh -c 'exec sh server.sh'", input),
            ("client --json server.sh -- sh server.sh {server}", input),
            ("replay replay-case.toml --json replay-case.toml -- touch ran", input),
            ("report check.json --json check.json", input),
        ],
    );
}

#[test]
fn an_output_never_replaces_a_file_of_another_kind() {
    let desk = desk_with_reports();
    desk.write("c.toml", "version = 1\n[servers.s]\ncommand = ['x']");
    desk.write("mcp.json", r#"{"mcpServers": {"s": {"command": "x"}}}"#);
    desk.write("known.yml", "server: []");
    desk.write("notes.txt", "anything else");
    desk.sh("halfclose report check.json --html page --junit notes.txt").code(1);
    desk.sh("halfclose report fuzz.json --html page").code(1);
    assert_refused(
        &desk,
        &[
            ("report --html shard-*.json", "--html: shard-1.json is a report that --json wrote"),
            ("report check.json --json page", "is a report that --html wrote"),
            ("check --json c.toml -- touch ran", "is a config of servers"),
            ("check --json mcp.json -- touch ran", "is a config of servers"),
            ("check --badge replay-case.toml -- touch ran", "is a case or replay file"),
            ("check --checks known.yml -- touch ran", "is a list of expected failures"),
            ("check --expected-failures check.json --update-expected-failures -- touch ran", "is a report that"),
        ],
    );
}

#[test]
fn a_merge_replaces_an_earlier_merge_and_no_report_of_a_run() {
    let desk = desk_with_reports();
    let lost = "is the report of a run";
    assert_refused(&desk, &[("report --json check.json fuzz.json", lost), ("report --json shard-*.json", lost)]);
    for command in
        ["shard-*.json --json merged.json", "check.json fuzz.json --json all.json", "fuzz.json --json all.json"]
    {
        desk.sh(&format!("halfclose report {command}")).code(1);
    }
    assert_eq!(desk.server_in("all.json")["mode"], "fuzz");
}

#[test]
fn diff_does_not_pass_a_server_that_cannot_start() {
    let desk = desk_with_reports();
    desk.sh("halfclose check --only eof-idle --json dead.json -- ./missing").code(3);
    desk.sh("halfclose diff check.json dead.json").code(3).stdout(contains("NOT JUDGED"));
}

#[test]
fn a_report_may_name_a_rule_of_a_later_release() {
    let desk = desk_with_reports();
    desk.write("later.json", desk.read("check.json").replace("no-crash", "stays-calm"));
    desk.sh("halfclose report later.json --json again.json --junit j --checks c --markdown m --html h --badge b")
        .code(1)
        .stdout(contains(":stays-calm"));
    assert!(desk.read("again.json").contains(r#""rule": "stays-calm""#));
    desk.sh("halfclose diff check.json later.json").code(1).stdout(contains(":stays-calm"));
}

#[test]
fn a_replay_says_when_it_cannot_read_the_revision() {
    let desk = desk_with_reports();
    let text = desk.read("replay-case.toml").replace("2025-06-18", "18.06.2025");
    desk.write("edited.toml", text);
    desk.sh("halfclose replay edited.toml --repeat 1 -- halfclose specimen")
        .success()
        .stderr(contains("warning: edited.toml: `revision` is ignored: an MCP revision is a date"));
}

#[test]
fn init_turns_a_hosts_servers_into_a_config_without_their_secrets() {
    let desk = Desk::new();
    let text = r#"{"inputs": [{"id": "port", "default": "80"}], "servers": {
        "one": {"command": "sh", "args": ["run.sh", "${env:LATER}", "${A%b}", "--port=${input:port}", "--token", "made-up-1"],
                "env": {"API_KEY": "made-up-2", "MODE": "production", "ID": "made-up-3"}, "envFile": ".env"},
        "two words": {"command": "two", "env": {"API_KEY": "made-up-4", "PATH": "/opt", "DB": "db://me:pw@${env:HOST}"}},
        "off": {"command": "x", "disabled": true}}}"#;
    desk.write("app/.vscode/mcp.json", text);
    desk.write("app/.env", "FROM_FILE=made-up-5");
    desk.write("app/run.sh", r#"echo "$* $MODE $API_KEY" > ../started; exec halfclose specimen"#);
    desk.sh("halfclose init --config app/.vscode/mcp.json")
        .success()
        .stdout(contains("API_KEY, API_KEY_2, FROM_FILE, HOST, ID, LATER, PASSWORD, PATH, TOKEN\n"))
        .stderr(contains("`off` is left out, because it is disabled"));
    let config = desk.read("halfclose.toml");
    assert!(!config.contains("made-up") && config.contains("cwd = \"app\""), "{config}");
    let two = r#"env = { API_KEY = "${API_KEY_2}", PATH = "${PATH}:/opt", DB = "db://me:${PASSWORD}@${HOST}" }"#;
    assert!(config.contains(two), "{config}");
    let check = "halfclose check --in-place --server one --only eof-idle --mcp-version 2025-06-18";
    desk.sh(&format!("LATER=l TOKEN=t API_KEY=k ID=i FROM_FILE=f {check}")).success();
    assert_eq!(desk.read("started"), "l ${A%b} --port=80 --token t production k\n");
}

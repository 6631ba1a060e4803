//! What a trial leaves when its worker dies, and how long an excused daemon lives.

use crate::{BACKEND, Desk, HALFCLOSE};
use predicates::str::contains;
use serde_json::{Value, json};
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

/// Ends with status 0 once every process has gone that holds the named pipe `alive`, which is open as descriptor 3.
const AWAIT_HOLDERS: &str = "timeout 60 cat <&3";

fn is_empty(desk: &Desk, folder: &str) -> bool {
    fs::read_dir(desk.path(folder)).unwrap().next().is_none()
}

#[test]
fn a_client_that_kills_its_parent_leaves_no_process_and_no_folder() {
    let desk = Desk::on_the_full_back_end();
    desk.write("client.sh", "exec 3> alive; setsid sleep 100 & kill -KILL $PPID; exec sleep 100");
    let client = "TMPDIR=$PWD/tmp halfclose client --in-place --only direct/polite/close -- sh client.sh {server}";
    let script = format!("mkdir tmp; mkfifo alive; {client} & exec 3< alive; {AWAIT_HOLDERS} && wait $!");
    desk.sh(&script).code(3).stdout(contains("the client, or something else, sent its parent a fatal signal"));
    assert!(is_empty(&desk, "tmp"));
}

#[test]
fn a_language_server_that_kills_its_parent_leaves_no_workspace() {
    let desk = Desk::new();
    let check = "mkdir tmp; TMPDIR=$PWD/tmp halfclose check --in-place --protocol lsp -- sh -c 'ls tmp > seen; kill -KILL $PPID'";
    desk.sh(check).code(3).stdout(contains("its parent"));
    assert!(desk.read("seen").starts_with("halfclose-") && is_empty(&desk, "tmp"));
}

/// The command line never passes on an empty command, so this test stands in for the checker.
#[test]
fn a_panic_in_a_worker_is_reported_while_the_lifeline_is_open() {
    let desk = Desk::new();
    fs::create_dir(desk.path("tmp")).unwrap();
    let time = json!({ "secs": 1, "nanos": 0 });
    let job = json!({ "Client": {
        "launch": { "command": [], "env": [], "unset": [] },
        "protocol": "mcp",
        "cell": { "shape": "direct", "server": "polite", "ending": "close" },
        "grace": time, "deadline": time, "startup_timeout": time,
        "redactor": { "secrets": [] },
    }});
    let mut command = Command::new("timeout");
    command.args(["60", HALFCLOSE, "--internal-supervisor"]).env("TMPDIR", desk.path("tmp")).env_remove(BACKEND);
    let mut supervisor = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lifeline = supervisor.stdin.take().unwrap();
    writeln!(lifeline, "{job}").unwrap();
    let output = supervisor.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("panicked"), "{output:?}");
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(reply, json!({ "Failed": { "Harness": "the process that ran the trial died" } }));
    assert!(is_empty(&desk, "tmp"));
}

/// Its first copy starts a daemon, and every later copy needs that daemon.
const SHARES_A_DAEMON: &str = r#"
    if mkdir started 2> /dev/null; then
        setsid sleep 100 > alive 2>&1 & echo $! > daemon
    else
        kill -0 "$(cat daemon)" || exit 7
        eval "$LATER"
    fi
    exec halfclose specimen legacy-only"#;

fn check_with_a_daemon(later: &str, meanwhile: &str) -> assert_cmd::assert::Assert {
    let desk = Desk::new();
    desk.write("server.sh", SHARES_A_DAEMON);
    let flags = "--in-place --only eof-idle --only sigterm --mcp-version 2025-11-25 --allow-process sleep";
    let check = format!("LATER='{later}' halfclose check {flags} -- sh server.sh");
    desk.sh(&format!("mkfifo alive ready; {check} & exec 3< alive; {meanwhile}; {AWAIT_HOLDERS} && wait $!"))
}

#[test]
fn an_excused_daemon_serves_every_trial_and_ends_with_the_run() {
    check_with_a_daemon("", "true").success().stdout(contains("pass  exit-on-signal"));
}

#[test]
fn an_excused_daemon_ends_when_halfclose_is_killed() {
    check_with_a_daemon("echo > ready; exec cat", "timeout 60 cat ready && kill -KILL $!").code(137);
}

//! Real hosts, launchers and a host's death.

use super::{Desk, list};
use predicates::str::contains;
use serde_json::Value;

/// Stays as the server's parent and forwards nothing, under any shell.
const SHIM: &str = "#!/bin/sh\n\"$@\"\nexit $?\n";

fn desk_with_a_shim() -> Desk {
    let desk = Desk::new();
    desk.write("shim", SHIM);
    desk.sh("chmod +x shim").success();
    desk
}

fn outcomes(server: &Value) -> Vec<String> {
    let outcome = |row: &Value| format!("{} {}", row["host"].as_str().unwrap(), row["outcome"].as_str().unwrap());
    list(&server["hosts"]).iter().map(outcome).collect()
}

fn ids(server: &Value, failing: bool) -> Vec<&str> {
    let findings = list(&server["findings"]).iter().filter(|finding| finding["failing"] == failing);
    findings.map(|finding| finding["id"].as_str().unwrap()).collect()
}

#[test]
fn the_table_says_what_it_took_each_host() {
    let desk = Desk::new();
    let check = "halfclose check --json r.json --host python-sdk --host zed -- halfclose specimen";
    desk.sh(check).success();
    assert_eq!(outcomes(&desk.server_in("r.json")), ["python-sdk left", "zed killed-outright"]);
    desk.sh(&format!("{check} ignores-eof")).code(1).stdout(contains("eof:exit-on-eof"));
    assert_eq!(outcomes(&desk.server_in("r.json")), ["python-sdk needed-sigterm", "zed killed-outright"]);
    desk.sh(&format!("{check} ignores-eof ignores-sigterm")).code(1);
    assert_eq!(outcomes(&desk.server_in("r.json")), ["python-sdk needed-sigkill", "zed killed-outright"]);
}

#[test]
fn a_launcher_leaks_a_stubborn_server_only_where_the_pid_is_signalled() {
    let desk = desk_with_a_shim();
    let hosts = "--host typescript-sdk --host python-sdk --host csharp-sdk --only sigterm";
    desk.sh(&format!("halfclose check --json r.json {hosts} -- ./shim halfclose specimen ignores-eof no-watchdog"))
        .code(1)
        .stdout(contains("The launcher shim (sh) did not pass SIGTERM on; halfclose (pid"));
    let server = desk.server_in("r.json");
    assert_eq!(outcomes(&server), ["csharp-sdk killed-outright", "python-sdk needed-sigterm", "typescript-sdk leaked"]);
    assert_eq!(ids(&server, true), ["eof:exit-on-eof", "sigterm:no-orphans"]);
    assert_eq!(list(&server["processes"]).len(), 2);
}

#[test]
fn a_correct_server_passes_behind_a_launcher_and_one_that_execs_is_no_launcher() {
    let desk = desk_with_a_shim();
    desk.sh("halfclose check --json r.json -- ./shim halfclose specimen").success();
    assert!(ids(&desk.server_in("r.json"), false).contains(&"sigint:exit-on-signal"));
    desk.sh("halfclose check --json r.json --only sigint -- sh -c 'exec halfclose specimen'").success();
    let server = desk.server_in("r.json");
    assert_eq!((list(&server["processes"]).len(), list(&server["findings"]).len()), (0, 0));
}

#[test]
fn only_a_matching_daemon_is_excused() {
    let check = |pattern| {
        format!("halfclose check --only eof-idle --allow-process '{pattern}' -- halfclose specimen leaks-daemon")
    };
    Desk::new().sh(&check("*--helper*")).success();
    Desk::new().sh(&check("gradle*")).code(1).stdout(contains("eof:no-orphans"));
}

#[test]
fn a_wrapper_can_watch_the_host_by_its_pid() {
    let desk = Desk::new();
    // The watcher ends with the server, whose pid is this script's.
    desk.write("watch.sh", "(while kill -0 $1 && kill -0 $$; do sleep 0.1; done; kill -0 $1 || kill $$) 2>/dev/null >&2 &\nexec halfclose specimen no-watchdog\n");
    let check = "halfclose check --only parent-watch --fail-on advice --";
    desk.sh(&format!("{check} sh watch.sh {{host_pid}}")).success().stdout(contains("left after"));
    desk.sh(&format!("{check} halfclose specimen no-watchdog")).code(1).stdout(contains("host-death:parent-watch"));
}

#[test]
fn explain_shows_the_lines_of_the_hardened_fixture() {
    let run = Desk::new().sh("halfclose explain sigint:exit-on-signal --lang python").success();
    run.stdout(contains("    signal.signal(signal.SIGINT, signal.SIG_DFL)\n"));
}

//! Real hosts, launchers and a host's death.

use super::{Desk, list, unusual};
use predicates::str::contains;
use serde_json::Value;

/// Stays as the server's parent and forwards nothing, under any shell.
const SHIM: &str = "#!/bin/sh\n\"$@\"\nexit $?\n";

/// A correct language server that takes 3 s to answer `shutdown`.
const SLOW_SHUTDOWN: &str = r#"
answer() { reply="{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; printf 'Content-Length: %d\r\n\r\n%s' ${#reply} "$reply"; }
status=1
while read -r _ length && read -r _; do
  body=$(head -c "${length%?}" | tr -s ' ')
  id=${body#*\"id\":}; id=${id%%[,\}]*}
  case $body in
    *'"initialize"'*) answer '"result":{"capabilities":{}}' ;;
    *'"shutdown"'*) sleep 3; status=0; answer '"result":null' ;;
    *'"exit"'*) exit $status ;;
    *'"id":'*) answer '"error":{"code":-32601,"message":"no"}' ;;
  esac
done
"#;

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
fn a_cleanup_that_outlasts_a_host_but_not_the_grace_fails_no_rule() {
    let desk = unusual::server("trap 'sleep 1.5; exit 0' INT TERM", "", "");
    let run = desk
        .sh("halfclose check --json r.json --grace 5s --host claude-code --host typescript-sdk-old -- sh server.sh");
    run.success().stdout(contains("claude-code: this host waits only 0.5 s"));
    let server = desk.server_in("r.json");
    assert_eq!(outcomes(&server), ["claude-code needed-sigkill", "typescript-sdk-old left"]);
    assert_eq!(list(&server["findings"]).len(), 0);
}

#[test]
fn a_node_host_closes_stdin_once_its_launcher_has_gone() {
    let desk = desk_with_a_shim();
    let check =
        "halfclose check --json r.json --host typescript-sdk-old --host claude-code -- ./shim halfclose specimen";
    desk.sh(check).success();
    assert!(!outcomes(&desk.server_in("r.json")).iter().any(|row| row.ends_with("leaked")));
    desk.sh(&format!("{check} ignores-eof no-watchdog")).code(1);
    assert_eq!(outcomes(&desk.server_in("r.json")), ["claude-code leaked", "typescript-sdk-old leaked"]);
}

#[test]
fn zed_and_opencode_reach_the_server_behind_a_launcher() {
    let desk = desk_with_a_shim();
    let check = "halfclose check --json r.json --host opencode --host zed --";
    desk.sh(&format!("{check} ./shim halfclose specimen ignores-eof no-watchdog"));
    assert_eq!(outcomes(&desk.server_in("r.json")), ["opencode left", "zed killed-outright"]);
    desk.sh(&format!("{check} halfclose specimen ignores-eof")).code(1);
    assert_eq!(outcomes(&desk.server_in("r.json")), ["opencode needed-sigterm", "zed killed-outright"]);
}

#[test]
fn hosts_with_one_sequence_share_a_trial() {
    let desk = Desk::new();
    desk.sh("halfclose check --json r.json --host goose --host rust-sdk-old -- halfclose specimen").success();
    let server = desk.server_in("r.json");
    assert_eq!(outcomes(&server), ["goose left", "rust-sdk-old left"]);
    assert_eq!(server["trials_run"], 1);
    desk.sh("halfclose check --json r.json --host goose -- halfclose specimen").success();
    assert_eq!(outcomes(&desk.server_in("r.json")), ["goose left"]);
}

#[test]
fn a_host_that_stops_at_sigterm_leaks_only_a_server_that_ignores_it() {
    let desk = Desk::new();
    let ending = r#"{ do = "close", stream = "stdin" }, { do = "escalate", after = "2s", signal = "SIGTERM" }"#;
    desk.write("mine.toml", format!("version = 1\nhost = 'mine'\nsteps = [{{ do = 'handshake' }}, {ending}]\n"));
    let check = "halfclose check --json r.json --cases . --host mine -- halfclose specimen ignores-eof";
    desk.sh(check).code(1);
    assert_eq!(outcomes(&desk.server_in("r.json")), ["mine needed-sigterm"]);
    desk.sh(&format!("{check} ignores-sigterm")).code(1);
    assert_eq!(outcomes(&desk.server_in("r.json")), ["mine leaked"]);
}

#[test]
fn vscode_sends_no_exit_after_a_slow_shutdown() {
    let desk = Desk::new();
    let check = "halfclose check --json r.json --protocol lsp --host vscode --host helix --";
    desk.sh(&format!("{check} halfclose specimen --protocol lsp")).success();
    assert_eq!(outcomes(&desk.server_in("r.json")), ["helix killed-outright", "vscode left"]);
    desk.write("slow.sh", SLOW_SHUTDOWN);
    desk.sh(&format!("{check} sh slow.sh")).success().stdout(contains("waits only 2 s for an answer"));
    assert_eq!(outcomes(&desk.server_in("r.json")), ["helix killed-outright", "vscode needed-sigkill"]);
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
fn explain_shows_code_only_where_there_is_a_small_and_safe_fix() {
    let explain = |words| Desk::new().sh(&format!("halfclose explain {words}")).success();
    explain("broken-stdout:no-crash --lang typescript").stdout(contains("\n    process.stdout.on("));
    explain("sigint:exit-on-signal --lang python").stdout(contains("There is no tested code"));
}

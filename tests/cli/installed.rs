//! `halfclose check --installed`, with the desk as the home folder.

use crate::Desk;
use crate::containers::{Engine, containers};
use crate::support::{HALFCLOSE, stdout};
use predicates::str::contains;
use serde_json::json;

const CHECK: &str = "halfclose check --installed --grace 1s";
const DESKTOP: &str = ".config/Claude/claude_desktop_config.json";

fn config(name: &str, command: &[&str]) -> String {
    json!({ "mcpServers": { name: { "command": command[0], "args": command[1..] } } }).to_string()
}

/// The table's cells for one server and host.
fn row(text: &str, name: &str, host: &str) -> Vec<String> {
    let rows =
        text.lines().map(|line| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>());
    let row = rows.into_iter().find(|cells| cells.starts_with(&[name, host])).unwrap_or_else(|| panic!("{text}"));
    row[2..].iter().map(ToString::to_string).collect()
}

#[test]
fn nothing_starts_without_consent() {
    let desk = Desk::new();
    desk.sh(CHECK).code(3).stderr(contains("no host's config names a server"));
    desk.write(DESKTOP, config("toucher", &["touch", "started"]));
    desk.sh(&format!("echo y | {CHECK}")).code(2).stderr(contains("touch started")).stderr(contains("add --yes"));
    let on_a_terminal = format!("python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' {CHECK}");
    desk.sh(&format!("echo | {on_a_terminal}")).stdout(contains("[y/N]")).stdout(contains("nothing was started"));
    assert!(!desk.path("started").exists());
    desk.sh(&format!("echo y | {on_a_terminal}")).stdout(contains("toucher could not be checked"));
    assert!(desk.path("started").exists());
}

#[test]
fn a_leak_is_named_and_the_printed_keys_stop_it() {
    let desk = Desk::on_the_full_back_end();
    let leaky = config("leaky", &["halfclose", "specimen", "legacy-only", "leaks-daemon"]);
    desk.write(DESKTOP, &leaky);
    desk.write(".codex/config.toml", "model = 'x'\n[mcp_servers.fine]\ncommand = 'halfclose'\nargs = ['specimen']");
    // No server hides in other settings, and none that is switched off starts.
    desk.write(".config/zed/settings.json", r#"{"terminal": {"command": "touch", "args": ["started"]}}"#);
    desk.write(
        ".cursor/mcp.json",
        r#"{"mcpServers": {"off": {"command": "touch", "args": ["started"], "disabled": true}}}"#,
    );
    let text = stdout(&desk.sh(&format!("{CHECK} --yes")).code(1));
    assert_eq!(row(&text, "leaky", "Claude Desktop*"), ["LEAKS", "LEAKS", "no leak seen"]);
    assert_eq!(row(&text, "fine", "Codex"), ["no leak seen", "no leak seen"]);
    assert!(text.contains("off in Cursor: it is disabled") && !desk.path("started").exists(), "{text}");
    assert_eq!(desk.read(DESKTOP), leaky);

    let keys: String = text.lines().filter(|line| line.starts_with("    \"")).collect();
    assert!(keys.contains(HALFCLOSE) && keys.contains("--end-detached") && text.contains("leaks: its child"), "{text}");
    desk.write(DESKTOP, format!(r#"{{"mcpServers": {{"leaky": {{ {keys} }}}}}}"#));
    desk.sh(&format!("{CHECK} --yes --server leaky")).success();
}

#[test]
fn a_lock_that_only_eof_releases_is_not_stranded() {
    let desk = Desk::new();
    desk.write("server.sh", "mkdir lock || exit 1; halfclose specimen legacy-only && echo bye >&2 && rmdir lock");
    desk.write(".claude.json", config("locks", &["sh", "server.sh"]));
    desk.write(
        ".config/zed/settings.json",
        r#"{"context_servers": {"same": {"command": "sh", "args": ["server.sh"]}}}"#,
    );
    let text = stdout(&desk.sh(&format!("{CHECK} --yes --json r.json")).success());
    assert_eq!([row(&text, "locks", "Claude Code"), row(&text, "same", "Zed")], [["no leak seen"; 2]; 2]);
    assert!(!desk.path("lock").exists());
    assert_eq!(crate::list(&desk.json("r.json")["servers"]).len(), 2);
}

#[test]
fn a_secret_is_not_printed_and_a_broken_file_hides_no_other() {
    let desk = Desk::on_the_full_back_end();
    let script = "exec halfclose specimen legacy-only leaves-child";
    desk.write(DESKTOP, config("leaky", &["sh", "-c", script, "--api-key=hunter2hunter2"]));
    desk.write(".cursor/mcp.json", "{");
    let text = stdout(&desk.sh(&format!("{CHECK} --yes 2>&1")).code(1));
    assert!(!text.contains("hunter2") && text.contains(r#"["guard", "--grace=1000ms", "--", "sh", "…"]"#), "{text}");
    assert!(text.contains("not checked:") && text.contains("this is not JSON"), "{text}");
}

#[test]
fn a_server_gets_only_the_variables_that_its_host_passes_on() {
    let desk = Desk::new();
    let script = r#"test "$ASKED,$PLAIN" = yes, && exec halfclose specimen"#;
    let entry = format!("[mcp_servers.s]\ncommand = 'sh'\nargs = ['-c', '{script}']\n");
    desk.write(".codex/config.toml", format!("{entry}env_vars = ['ASKED']"));
    desk.sh(&format!("ASKED=yes PLAIN=yes {CHECK} --yes")).success();
    desk.write(".codex/config.toml", entry);
    desk.sh(&format!("ASKED=yes {CHECK} --yes")).code(3).stdout(contains("s could not be checked"));
}

#[test]
fn what_a_host_holds_back_is_listed_and_not_started() {
    let desk = Desk::new();
    let entry = json!({ "command": "touch", "args": [desk.path("started")] });
    desk.write("app/.mcp.json", json!({ "mcpServers": { "new": entry } }).to_string());
    desk.write("app/.vscode/mcp.json", json!({ "servers": { "asked": entry } }).to_string());
    desk.write(".config/Code/User/mcp.json", r#"{"servers": {"boxed": {"command": "x", "sandboxEnabled": true}}}"#);
    let run = |flags: &str| desk.sh(&format!("cd app && {CHECK} --yes {flags}")).code(3);
    run("").stderr(contains("new in Claude Code is skipped: its host waits")).stderr(contains("name it with --server"));
    run("--server new --server boxed").stderr(contains("boxed in VS Code is skipped: its host runs it in a sandbox"));
    assert!(!desk.path("started").exists());
    run("--server asked").stdout(contains("asked could not be checked"));
}

/// The output for one server of Cursor's, which is a script in which `serve` reads stdin to its end.
fn check_script(desk: &Desk, script: &str, flags: &str, status: i32) -> String {
    desk.write("server.sh", format!("serve() {{ halfclose specimen legacy-only; }}\n{script}"));
    desk.write(".cursor/mcp.json", config("s", &["sh", "server.sh"]));
    stdout(&desk.sh(&format!("halfclose check --installed --yes {flags}")).code(status))
}

#[test]
fn a_server_that_leaves_by_itself_is_slow_and_is_offered_no_guard() {
    let text = check_script(&Desk::on_the_full_back_end(), "serve; exec sleep 14", "", 0);
    assert_eq!(row(&text, "s", "Cursor*"), ["no leak seen", "slow"]);
    assert!(!text.contains(HALFCLOSE), "{text}");
}

#[test]
fn the_guard_gets_its_own_time_for_a_server_that_ignores_sigterm() {
    let desk = Desk::on_the_full_back_end();
    desk.write(
        ".cursor/mcp.json",
        config("s", &["halfclose", "specimen", "legacy-only", "ignores-eof", "ignores-sigterm", "no-watchdog"]),
    );
    let text = stdout(&desk.sh(&format!("{CHECK} --yes")).code(1));
    assert_eq!(row(&text, "s", "Cursor*"), ["no leak seen", "LEAKS", "no leak seen"]);
    assert!(text.contains("s leaks: the server itself") && !text.contains("--end-detached"), "{text}");
}

#[test]
fn the_guard_is_not_offered_where_it_would_cut_a_late_save_short() {
    let (desk, flags) = (Desk::on_the_full_back_end(), "--grace 2s");
    let text = check_script(&desk, "serve; sleep 5; touch notes; exec sleep 600", flags, 1);
    assert_eq!(row(&text, "s", "Cursor*").last().unwrap(), "LOSES DATA");
    assert!(text.contains("/notes.") && !text.contains(HALFCLOSE), "{text}");
    let text = check_script(&desk, "serve; touch early log.$$; exec sleep 600", flags, 1);
    assert!(text.contains(HALFCLOSE), "{text}");
}

#[test]
fn a_container_that_stays_is_a_leak_which_the_guard_stops_and_none_is_left() {
    let desk = Desk::on_the_full_back_end();
    let _engine = Engine::start(&desk);
    let arguments = "run -i --init image halfclose specimen legacy-only ignores-eof no-watchdog";
    let entry = json!({ "command": "engine/docker", "args": Vec::from_iter(arguments.split(' ')) });
    desk.write(".config/zed/settings.json", json!({ "context_servers": { "boxed": entry } }).to_string());
    let text = stdout(&desk.sh(&format!("{CHECK} --yes")).code(1));
    assert_eq!(row(&text, "boxed", "Zed"), ["LEAKS", "LEAKS", "no leak seen"]);
    assert!(text.contains("its container"), "{text}");
    assert_eq!(containers(&desk), 0);
}

//! `halfclose ps`, always in a pid namespace of the test's own, among the servers of `support/leaked_servers.py`.

use crate::{Desk, list};
use serde_json::{Value, json};

const UNSHARE: &str = "unshare --map-root-user --pid --fork --kill-child --mount-proc";
const SCENE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/leaked_servers.py");
const UNTOUCHED: [&str; 7] =
    ["live pipe", "live socket", "live orphan", "no pipe", "no entry", "other project", "guarded"];

/// `None` where there are no namespaces.
fn among_servers(script: &str, flags: &str) -> Option<Desk> {
    let desk = Desk::on_the_full_back_end();
    if !desk.command(&format!("{UNSHARE} true")).status().unwrap().success() {
        eprintln!("skipped: this needs user and pid namespaces");
        return None;
    }
    desk.write("script.sh", script);
    desk.sh(&format!("{UNSHARE} python3 '{SCENE}' 'sh script.sh' {flags}")).success();
    Some(desk)
}

/// `name: value value` for each server with an entry.
fn of_each_copy(listing: &Value, key: &str) -> Vec<String> {
    let line = |server: &Value| {
        let values = list(&server["copies"]).iter().map(|copy| copy[key].as_str().unwrap_or("-"));
        format!("{}: {}", server["entries"][0]["name"].as_str().unwrap_or("-"), Vec::from_iter(values).join(" "))
    };
    list(&listing["servers"]).iter().map(line).collect()
}

#[test]
fn servers_are_listed_by_entry_and_nothing_is_ended_without_consent() {
    let script = r#"mkdir -p .local/state/halfclose; cp "$SAMPLES/guard-v1.jsonl" .local/state/halfclose/guard.jsonl
        halfclose ps > table; (cd app; halfclose ps --json) > listing.json
        echo y | halfclose ps --end 2> refusal; echo "status $?" >> refusal
        echo n | python3 -c 'import pty; pty.spawn(["halfclose", "ps", "--end"])' > declined"#;
    let Some(desk) = among_servers(script, "") else { return };
    let wanted = [
        "guarded: guarded",
        "notes: abandoned abandoned in-use unknown",
        "named: abandoned",
        "search: abandoned abandoned in-use in-use",
        "stubborn: abandoned",
        "local: abandoned",
    ];
    let states = of_each_copy(&desk.json("listing.json"), "state");
    assert_eq!((&states[..6], &states[6..]), (&wanted.map(String::from)[..], &["-: unknown".to_owned()][..]));
    let [table, refusal, declined] = ["table", "refusal", "declined"].map(|name| desk.read(name));
    let squeezed = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(squeezed.contains("Claude Code, Cursor notes 4 1 2 ") && squeezed.contains("abandoned: 7 "), "{table}");
    assert!(table.contains("sent SIGTERM to node"), "{table}");
    assert!(refusal.contains("add --yes") && refusal.contains("status 2"), "{refusal}");
    assert!(
        declined.contains("End 7 abandoned servers? [y/N]") && declined.contains("nothing was ended"),
        "{declined}"
    );
    assert!(![table, refusal, desk.read("listing.json")].concat().contains("hunter2"));
    assert!(desk.json("fates.json").as_object().unwrap().values().all(|fate| fate == "runs"));
}

#[test]
fn the_seven_leaked_servers_are_ended_and_no_live_one_is_touched() {
    let script = "halfclose ps --end --yes > out; echo $? >> out; engine/docker ps --all --quiet > containers";
    let Some(desk) = among_servers(script, "") else { return };
    let saved = ["pipe", "socket", "launched", "orphan", "project", "named"].map(|name| (name, "SIGTERM saved"));
    let fates = saved.into_iter().chain([("stubborn", "SIGTERM")]).chain(UNTOUCHED.map(|name| (name, "runs")));
    assert_eq!(desk.json("fates.json"), Value::from_iter(fates));
    assert_eq!(desk.read("out"), "7 abandoned servers gone.\n0\n");
    assert_eq!(desk.read("containers").lines().count(), 1, "a stopped container is not removed");
}

#[test]
fn what_is_saving_answering_or_serving_others_is_not_cut_off_and_no_stop_is_claimed_without_proof() {
    let script = "{ halfclose ps --end --yes --json > out.json; echo $? > status; } 2>&1 | (grep -q 'to finish'; touch asked; cat)";
    let Some(desk) = among_servers(script, "--hard-cases") else { return };
    let fates = desk.json("fates.json");
    let wanted = json!({
        "saving": "saved", "nameless": "runs SIGTERM", "answering": "runs", "daemon": "runs",
        "forker": "SIGTERM saved", "fork": "started", "parent": "SIGTERM saved", "child": "runs",
        "moved to app": "SIGTERM saved", "moved to other": "runs",
    });
    for (name, fate) in wanted.as_object().unwrap() {
        assert_eq!(&fates[name], fate, "{name}");
    }
    assert!(of_each_copy(&desk.json("out.json"), "outcome").contains(&"nameless: container-still-running".into()));
    assert_eq!(desk.read("status"), "1\n");
}

#[test]
fn a_pid_that_passes_to_a_live_server_during_the_question_is_not_signalled() {
    // The newcomer has the same pid and the same command as the listed one, and an open stdin.
    let script = r#"exec python3 - <<'END'
import json, os, pty, subprocess, time
home = os.getcwd()
command = [home + "/bin/server", "again"]
open(".claude.json", "w").write(json.dumps({"mcpServers": {"s": {"command": command[0], "args": command[1:]}}}))
for config in (".cursor/mcp.json", ".gemini/settings.json", ".codex/config.toml", "app/.vscode/mcp.json"):
    os.remove(config)
def start():
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    return child
old = start()
old.stdin.close()
terminal, its_end = pty.openpty()
ps = subprocess.Popen(["halfclose", "ps", "--end"], stdin=its_end, stderr=subprocess.PIPE)
while ps.stderr.read(1) not in (b"?", b""):
    pass
old.kill()
old.wait()
open("/proc/sys/kernel/ns_last_pid", "w").write(str(old.pid - 1))
new = start()
os.write(terminal, b"y\n")
open("result", "w").write(str((new.pid == old.pid, ps.wait(), new.poll())))
END"#;
    let Some(desk) = among_servers(script, "") else { return };
    assert_eq!(desk.read("result"), "(True, 0, None)");
    assert!(!desk.path("again.notes").exists());
}

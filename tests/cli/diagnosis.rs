//! Hangs in real runtimes, and what the report says holds them.

use crate::{Desk, SAMPLES, list, stdout};
use serde_json::Value;
use std::fs;

const CHECK: &str = "halfclose check --only eof-idle --mcp-version 2025-06-18 --grace 300ms --json r.json";

/// The finding and the terminal's report. No file may be left in the temporary folder.
fn diagnose(desk: &Desk, flags: &str, command: &str) -> (Value, String) {
    let run = desk.sh(&format!("mkdir 'my tmp'; TMPDIR=\"$PWD/my tmp\" {CHECK} {flags} -- {command}")).code(1);
    assert_eq!(fs::read_dir(desk.path("my tmp")).unwrap().count(), 0);
    let server = desk.server_in("r.json");
    let [finding] = list(&server["findings"]) else { panic!("{server:#}") };
    assert_eq!(finding["id"], "eof:exit-on-eof");
    (finding.clone(), stdout(&run))
}

/// `file:line` of the line that ends in a comment with this word.
fn marked(file: &str, word: &str) -> String {
    let path = format!("{SAMPLES}/hangs/{file}");
    let is_marked = |line: &str| line.ends_with(&format!("// {word}")) || line.ends_with(&format!("# {word}"));
    format!("{path}:{}", fs::read_to_string(&path).unwrap().lines().position(is_marked).unwrap() + 1)
}

fn places(finding: &Value) -> Vec<&str> {
    list(&finding["why"]).iter().map(|reason| reason["at"].as_str().unwrap_or_default()).collect()
}

fn says(value: &Value, words: &str) -> bool {
    value.as_str().unwrap().contains(words)
}

#[test]
fn a_node_server_behind_a_shell_has_its_timer_and_child_named_in_every_format() {
    let desk = Desk::on_the_full_back_end();
    let command = r#"sh -c 'node "$SAMPLES/hangs/server.cjs" handles; :'"#;
    let (finding, terminal) = diagnose(&desk, "--env API_TOKEN=hunter2-hunter2", command);
    assert_eq!(places(&finding), [marked("server.cjs", "timer"), marked("server.cjs", "child")]);
    assert!(says(&finding["why"][1]["what"], "sh -c read line $API_TOKEN"), "{finding:#}");
    assert!(
        says(&finding["fix"], "clear each timer")
            && says(&finding["fix"], "end each child")
            && !desk.read("r.json").contains("hunter2")
    );
    assert!(terminal.find("Why:").unwrap() < terminal.find("still there").unwrap(), "{terminal}");
    assert_eq!(desk.server_in("r.json")["software"]["runtime"]["name"], "Node");
    for format in ["junit", "markdown", "html", "checks"] {
        let text = stdout(&desk.sh(&format!("halfclose report r.json --{format} -")));
        assert!(text.find(&marked("server.cjs", "timer")).unwrap() < text.find("still there").unwrap(), "{text}");
    }
}

#[test]
fn a_socket_that_node_opens_late_is_traced_to_its_call() {
    let (finding, _) = diagnose(&Desk::on_the_full_back_end(), "", r#"node "$SAMPLES/hangs/server.cjs" sockets"#);
    let is_named = |word| places(&finding).contains(&&*marked("server.cjs", word));
    assert!(is_named("listen") && is_named("fetch"), "{finding:#}");
}

#[test]
fn a_spin_in_node_is_interrupted_to_find_its_line() {
    let (finding, _) = diagnose(&Desk::on_the_full_back_end(), "", r#"node "$SAMPLES/hangs/server.cjs" spin"#);
    assert_eq!(places(&finding), [marked("server.cjs", "spin")]);
}

#[test]
fn a_dependency_is_named_with_its_version_and_its_source() {
    let desk = Desk::on_the_full_back_end();
    let map = r#"{"version":3,"sources":["pool.ts"],"names":[],"mappings":"AAMA"}"#;
    desk.write("node_modules/pool/package.json", r#"{"name":"pool","version":"3.1.4"}"#);
    desk.write("node_modules/pool/index.js", "setImmediate(() => setInterval(Date, 500));\n//# sourceMappingURL=map");
    desk.write("node_modules/pool/map", map);
    desk.write("node_modules/pool/pool.ts", "");
    let (finding, _) = diagnose(&desk, "", r#"node "$SAMPLES/hangs/server.cjs" dependency"#);
    assert_eq!(places(&finding), ["node_modules/pool/pool.ts:7", ""]);
    assert!(says(&finding["why"][1]["what"], "the bug is in pool 3.1.4"), "{finding:#}");
}

#[test]
fn the_python_thread_that_blocks_the_exit_is_named_even_without_site() {
    let (finding, _) = diagnose(&Desk::on_the_full_back_end(), "", r#"python3 -S "$SAMPLES/hangs/server.py" thread"#);
    assert_eq!(places(&finding), [marked("server.py", "thread")]);
    assert!(says(&finding["why"][0]["what"], "thread `flusher` is sleeping"), "{finding:#}");
}

#[test]
fn a_pending_task_is_named_and_the_users_own_sitecustomize_still_runs() {
    let desk = Desk::on_the_full_back_end();
    desk.write("site/sitecustomize.py", "import os; os.environ['CUSTOMIZED'] = '1'");
    let (finding, _) = diagnose(&desk, "--env PYTHONPATH=site", r#"python3 "$SAMPLES/hangs/server.py" task"#);
    assert_eq!(places(&finding), [marked("server.py", "task")]);
}

#[test]
fn the_work_that_asyncio_waits_for_at_its_end_is_named_and_an_idle_worker_is_not() {
    let (finding, _) = diagnose(&Desk::on_the_full_back_end(), "", r#"python3 "$SAMPLES/hangs/server.py" executor"#);
    assert_eq!(places(&finding), [marked("server.py", "thread")]);
    assert!(says(&finding["why"][0]["what"], "`asyncio.run` waits for this work"), "{finding:#}");
}

#[test]
fn a_python_that_ignores_its_environment_is_seen_from_outside() {
    let (finding, _) = diagnose(&Desk::on_the_full_back_end(), "", r#"python3 -IS "$SAMPLES/hangs/server.py" thread"#);
    assert!(places(&finding) == [""] && says(&finding["why"][0]["what"], "the main thread is waiting"), "{finding:#}");
}

#[test]
fn the_process_that_keeps_eof_from_a_server_is_named() {
    let desk = Desk::on_the_full_back_end();
    let (finding, _) = diagnose(&desk, "", "sh -c '(sed -u \"\"; exec sleep 30) | halfclose specimen correct'");
    assert!(says(&finding["why"][0]["what"], "`sleep 30` holds its stdin open"), "{finding:#}");
}

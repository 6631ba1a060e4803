//! The samples are captured dumps with neutral paths.

use super::*;
use crate::model::{Reason, SignalName, Software, Symptom};
use crate::runtime::software;
use crate::sys::activity::{Activity, IoCounts, Program, ThreadActivity};
use serde_json::json;
use std::fs;
use std::time::Duration;

const GO: &str = include_str!("samples/go-wait-group.txt");
const JVM: &str = include_str!("samples/jvm-threads.txt");

/// A server that sleeps after EOF.
fn scene() -> Scene {
    let (program, spinner, io, stdin, signals, ignored_signals, silence, sockets, neighbours) = Default::default();
    let threads = vec![ThreadActivity { id: 1, name: "server".into(), activity: Activity::Sleeping }];
    let (symptom, is_stdin_closed) = (Symptom::Stays, true);
    Scene {
        symptom,
        program,
        threads,
        spinner,
        io,
        stdin,
        is_stdin_closed,
        signals,
        ignored_signals,
        silence,
        sockets,
        neighbours,
    }
}

fn lines(scene: &Scene, language: Language, dump: &str) -> Vec<String> {
    explain(scene, Some((language, dump))).why.iter().map(Reason::to_string).collect()
}

#[test]
fn go_names_the_main_goroutine_and_what_it_may_wait_for() {
    assert_eq!(
        lines(&scene(), Language::Go, GO),
        [
            "/app/main.go:29: the main goroutine is waiting for a WaitGroup",
            "/app/main.go:17: a goroutine is waiting to receive from a channel"
        ]
    );
}

#[test]
fn the_jvm_names_only_threads_that_are_no_daemons() {
    let found = lines(&scene(), Language::Java, JVM);
    let [own, pool] = &found[..] else { panic!("{found:?}") };
    assert!(own.starts_with("com/example/Notes.java:20: thread `flusher` is sleeping"), "{own}");
    assert!(pool.starts_with("thread `pool-1-thread-1` is idle in an executor"), "{pool}");
}

#[test]
fn a_dump_that_is_cut_or_foreign_leaves_what_was_seen_from_outside() {
    for language in [Language::Go, Language::Java, Language::Python, Language::TypeScript] {
        assert_eq!(lines(&scene(), language, "{]"), ["the main thread is sleeping"]);
        for dump in [GO, JVM] {
            assert!(Dump::is_complete(dump) && !Dump::is_complete(&dump[..dump.len() / 2]));
            (0..dump.len()).step_by(61).for_each(|end| drop(lines(&scene(), language, &dump[..end])));
        }
    }
}

#[test]
fn a_join_is_told_with_what_the_other_thread_waits_for() {
    let why = |name: &str| {
        let thread = |id, name: &str, activity| ThreadActivity { id, name: name.into(), activity };
        let threads = vec![thread(1, "server", Activity::Joining(2)), thread(2, name, Activity::Sleeping)];
        explain(&Scene { threads, ..scene() }, None).why.iter().map(Reason::to_string).collect::<Vec<_>>()
    };
    assert_eq!(why("writer"), ["the main thread is joining thread `writer`, which is sleeping"]);
    assert_eq!(why("server"), ["the main thread is joining another thread, which is sleeping"]);
}

#[test]
fn a_spin_is_told_by_the_calls_that_get_nowhere() {
    let obstacle = |reads, bytes_read, writes, bytes_written| {
        let io = IoCounts { reads, bytes_read, writes, bytes_written };
        explain(&Scene { spinner: Some(1), io, ..scene() }, None).obstacles.pop()
    };
    assert_eq!(obstacle(900, 0, 900, 0), Some(Obstacle::SpinOnFailedWrite));
    assert_eq!(obstacle(900, 0, 900, 7200), Some(Obstacle::SpinOnEmptyRead));
    assert_eq!([obstacle(900, 7200, 0, 0), obstacle(1, 0, 1, 0)], [None, None]);
}

#[test]
fn node_names_a_handler_only_for_its_signal_and_a_handle_only_if_it_is_younger_than_a_silent_call() {
    let handle = |kind, name, age, line| json!({"kind": kind, "name": name, "age": age, "period": 5000, "frames": [{"file": "/app/a.js", "line": line}]});
    let handles = [
        handle("timer", "", 9, 1),
        handle("timer", "", 7, 2),
        handle("signal", "SIGINT", 0, 3),
        handle("signal", "SIGTERM", 0, 4),
    ];
    let places = |scene: Scene| {
        let why = explain(&scene, Some((Language::TypeScript, &json!({"handles": handles}).to_string()))).why;
        why.into_iter().filter_map(|reason| reason.at).collect::<Vec<_>>()
    };
    assert_eq!(
        places(Scene { signals: vec![SignalName::Term], ..scene() }),
        ["/app/a.js:4", "/app/a.js:1", "/app/a.js:2"]
    );
    assert_eq!(places(Scene { symptom: Symptom::Silent, silence: Duration::from_secs(8), ..scene() }), ["/app/a.js:2"]);
}

#[test]
fn a_dependency_is_not_blamed_for_work_that_a_pool_was_given() {
    let place = |file, function| json!({"file": file, "line": 5, "function": function});
    let is_blamed = |caller| {
        let thread = |main, stack| json!({"name": "t", "id": null, "main": main, "daemon": false, "samples": [stack]});
        let main = thread(true, vec![place("/lib/threading.py", "_shutdown")]);
        let threads = [main, thread(false, vec![place("/lib/site-packages/http2/client.py", "get"), caller])];
        let dump = json!({"library": "/lib", "threads": threads, "tasks": [], "handlers": []});
        lines(&scene(), Language::Python, &dump.to_string()).concat().contains("the bug is in http2")
    };
    assert!(is_blamed(place("/lib/threading.py", "run")));
    assert!(!is_blamed(place("/lib/concurrent/futures/thread.py", "_worker")));
    assert!(!is_blamed(place("/app/server.py", "fetch")));
}

fn software_in(language: Language, files: &[(&str, &str)], arguments: &[&str]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let program = Program {
        invoked_as: Some(folder.path().join("bin/python")),
        arguments: arguments.iter().map(|word| word.to_string()).collect(),
        folders: vec![folder.path().into()],
        ..Program::default()
    };
    Software { runtime: None, ..software(language, &program) }.in_words()
}

#[test]
fn a_node_server_has_the_sdk_that_it_imports() {
    let files = [
        ("package.json", r#"{"name":"notes","version":"1.2.0"}"#),
        ("old.js", r#"import "@modelcontextprotocol/sdk/server/mcp.js";"#),
        ("lazy.js", "const { main } = await import(`./old.js`);"),
        ("by-path.js", "await import('./node_modules/@modelcontextprotocol/sdk/dist/esm/server/mcp.js');"),
        ("plain.js", r#"import "@modelcontextprotocol/server-memory";"#),
        (
            "node_modules/@modelcontextprotocol/sdk/package.json",
            r#"{"name":"@modelcontextprotocol/sdk","version":"1.9.0"}"#,
        ),
        ("node_modules/@modelcontextprotocol/server/package.json", r#"{"name":"@modelcontextprotocol/server"}"#),
    ];
    let found = |arguments| software_in(Language::TypeScript, &files, arguments).unwrap();
    assert_eq!(found(&["-r", "plain.js", "old.js"]), "notes 1.2.0, @modelcontextprotocol/sdk 1.9.0");
    assert_eq!([found(&["lazy.js"]), found(&["by-path.js"])], [(); 2].map(|()| found(&["old.js"])));
    assert_eq!(found(&["plain.js"]), "notes 1.2.0");
}

#[test]
fn a_python_server_has_an_installed_sdk_only_if_it_uses_it() {
    let files = [
        ("lib/python3/site-packages/mcp-1.30.0.dist-info/RECORD", "mcp/__init__.py,,"),
        ("lib/python3/site-packages/my_notes-0.3.dist-info/RECORD", "notes/__init__.py,,"),
        ("lib/python3/site-packages/my_notes-0.3.dist-info/METADATA", "Requires-Dist: mcp>=1.2"),
        ("bin/notes", "import sys\nfrom notes.cli import main"),
        ("script.py", "from mcp.server import Server"),
        ("plain.py", "import json"),
    ];
    let found = |arguments| software_in(Language::Python, &files, arguments);
    assert_eq!(
        [found(&["bin/notes"]), found(&["-m", "notes"])],
        [(); 2].map(|()| Some("my-notes 0.3, mcp 1.30.0".into()))
    );
    assert_eq!([found(&["-u", "script.py"]), found(&["plain.py"])], [Some("mcp 1.30.0".into()), None]);
}

#[test]
fn a_python_sdk_is_found_in_the_folders_of_windows() {
    let files = [("Lib/site-packages/mcp-2.4.1.dist-info/RECORD", "mcp/__init__.py,,"), ("script.py", "import mcp")];
    assert_eq!(software_in(Language::Python, &files, &["script.py"]), Some("mcp 2.4.1".into()));
}

//! The user's real files stay whole: in a private copy, and where none can be made.

use crate::state::findings;
use crate::support::store::{self, Store};
use crate::unusual::server;
use crate::{Desk, list};
use predicates::prelude::*;
use predicates::str::contains;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::thread;

const NO_COPY: &str = "CI= HALFCLOSE_BACKEND=no-namespaces";
const LOGS_ITS_STARTS: &str = "echo start >> starts";

fn starts(desk: &Desk) -> usize {
    std::fs::read_to_string(desk.path("starts")).unwrap_or_default().lines().count()
}

fn isolation(desk: &Desk) -> String {
    desk.server_in("r.json")["isolation"].as_str().unwrap().into()
}

#[test]
fn no_kind_of_store_is_touched_in_a_copy() {
    store::assert_untouched_by("");
}

#[test]
fn without_a_copy_or_consent_every_kind_of_store_stays_whole_and_the_status_is_3() {
    for mode in store::MODES {
        let store = Store::new();
        let run = store.desk.sh(&format!("{NO_COPY} halfclose check --call add -j 4 -- {}", store.command(mode)));
        run.code(3).stdout(contains("--in-place"));
        store.assert_whole(mode);
    }
}

#[test]
fn generated_scenarios_leave_a_store_whole_that_they_destroy_in_place() {
    let fuzz = |store: &Store, seed: u64, flags: &str| {
        let command = store.command("at-start");
        store.desk.sh(&format!("halfclose fuzz --seed {seed} --runs 40 -j 4 --call add {flags} -- {command}"))
    };
    let store = Store::new();
    let before = store.files();
    for seed in [1, 2] {
        fuzz(&store, seed, "--json r.json");
        assert_eq!((store.files(), &store.desk.server_in("r.json")["trials_run"]), (before.clone(), &40.into()));
    }
    fuzz(&store, 1, "--in-place");
    assert_ne!(store.files(), before);
}

#[test]
fn a_scratch_home_also_moves_the_xdg_folders() {
    let store = Store::new();
    let before = store.files();
    let check = "halfclose check --only eof-idle --env 'HOME={scratch}' -- sh store.sh at-start";
    store.desk.sh(&format!("XDG_DATA_HOME=$PWD/data {NO_COPY} {check}")).success();
    assert_eq!(store.files(), before);
}

#[test]
fn ci_is_consent_except_for_a_hosts_config() {
    let desk = server("", "", "");
    desk.write("mcp.json", r#"{"mcpServers":{"s":{"command":"sh","args":["server.sh"]}}}"#);
    let check = format!("{NO_COPY} CI=true halfclose check --only sigterm --json r.json");
    desk.sh(&format!("{check} -- sh server.sh")).success();
    desk.sh(&format!("{check} --config mcp.json")).code(3);
    assert_eq!(isolation(&desk), "gentle");
    desk.sh(&format!("{check} --config mcp.json --in-place")).success();
}

#[test]
fn a_terminal_is_asked_once() {
    for (answer, status) in [("y", 0), ("n", 3)] {
        let desk = server("", "", "");
        let entry = |name| format!("[servers.{name}]\ncommand = ['sh', 'server.sh']\n");
        desk.write("halfclose.toml", format!("version = 1\n{}{}", entry("a"), entry("b")));
        let spawn =
            "import os, pty; exit(os.waitstatus_to_exitcode(pty.spawn('halfclose check --only sigterm'.split())))";
        let run = desk.sh(&format!("echo {answer} | {NO_COPY} python3 -c \"{spawn}\""));
        run.code(status).stdout(contains("[y/N]").count(1));
    }
}

#[test]
fn a_finding_lists_the_files_that_its_trial_changed() {
    let desk = server("rm old; echo > new; trap 'exit 7' TERM", "", "");
    desk.write("old", "");
    let files = contains("Files:").and(contains("wrote")).and(contains("/new")).and(contains("removed"));
    desk.sh("halfclose check --only sigterm -- sh server.sh").code(1).stdout(files);
    assert!(desk.path("old").exists() && !desk.path("new").exists());
}

#[test]
fn a_restart_a_second_copy_and_verify_share_the_trials_copy_and_no_other() {
    let desk = server(LOGS_ITS_STARTS, "", "");
    let verify = |lines| format!("--verify 'test $(wc -l < starts) = {lines}'");
    assert_eq!(findings(&desk, &format!("--only 'eof-idle*' {}", verify(1)), 0), [""; 0]);
    assert_eq!(findings(&desk, &format!("--only second-copy --idle 1ms {}", verify(2)), 0), [""; 0]);
    assert_eq!(findings(&server("mkdir once || exit 1", "", ""), "--only restart-after-eof", 1), ["eof:restarts!"]);
    assert_eq!(starts(&desk), 0);
}

#[test]
fn no_signal_reaches_a_process_outside_the_trial() {
    let desk = server("kill $(cat owner.pid) 2> /dev/null", "", "");
    let check = |flags: &str| {
        let check = format!("halfclose check --only eof-idle {flags} -- sh server.sh");
        desk.sh(&format!("sleep 60 & echo $! > owner.pid; {check} > /dev/null; kill -KILL $!; wait $!"))
    };
    check("").code(128 + 9);
    check("--in-place").code(128 + 15);
}

#[test]
fn a_write_to_a_folder_that_nothing_names_works_and_stays_in_the_copy() {
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let write = format!("echo > '{}/file'", elsewhere.path().display());
    let desk = server(&format!("{write} || exit 1; trap \"{write} || exit 1; exit 0\" TERM"), "", "");
    // Without the folder, only the ordinary session would have written there.
    assert_eq!(findings(&desk, "--only sigterm", 0), [""; 0]);
    let had_a_session = desk.read("r.json").contains("ordinary session");
    assert!(isolation(&desk) == "private" && elsewhere.path().join("file").exists() == had_a_session);
}

#[test]
fn an_error_of_the_copy_is_no_finding_and_any_other_is() {
    for (error, status) in [("attempt to write a readonly database", 3), ("EXDEV: rename", 3), ("no such table", 1)] {
        let desk = server(&format!("trap 'echo {error} >&2; exit 1' TERM"), "", "");
        assert_eq!(findings(&desk, "--only sigterm", status).is_empty(), status == 3);
    }
}

#[test]
fn a_server_that_only_talks_to_itself_never_sees_the_real_files() {
    let talk = "import socket as s; own = s.create_server((\"127.0.0.1\", 0)); s.create_connection(own.getsockname())";
    let desk = server(&format!("{LOGS_ITS_STARTS}; python3 -S -c '{talk}' || exit 1"), "", "");
    assert_eq!((findings(&desk, "--only sigterm", 0).len(), starts(&desk)), (0, 0));
}

#[test]
fn a_socket_that_the_server_needs_is_reachable() {
    let connect = "python3 -S -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"daemon.sock\")' || exit 1";
    let desk = server(connect, "", "");
    let daemon = UnixListener::bind(desk.path("daemon.sock")).unwrap();
    thread::spawn(move || daemon.incoming().for_each(drop));
    for (flags, is_noted) in [("", true), ("--env SOCKET=daemon.sock", false)] {
        assert_eq!(findings(&desk, &format!("--only eof-idle {flags}"), 0), [""; 0]);
        let notes = desk.server_in("r.json")["notes"].to_string();
        assert_eq!((isolation(&desk).as_str(), notes.contains("needs a socket")), ("private", is_noted));
    }
}

#[test]
fn a_token_that_the_server_renews_at_its_start_is_kept() {
    let issuer = TcpListener::bind("127.0.0.1:0").unwrap();
    let fetch = format!(
        "python3 -S -c 'import socket; print(socket.create_connection((\"127.0.0.1\", {})).recv(9).decode())'",
        issuer.local_addr().unwrap().port()
    );
    thread::spawn(move || issuer.incoming().flatten().try_for_each(|mut client| client.write_all(b"renewed")));
    let desk = server(&format!("{LOGS_ITS_STARTS}; grep -q renewed token || {fetch} > token"), "", "");
    desk.write("token", "expired");
    assert_eq!(findings(&desk, "--only sigterm", 0), [""; 0]);
    assert_eq!((desk.read("token").as_str(), starts(&desk), isolation(&desk).as_str()), ("renewed\n", 1, "private"));
}

#[test]
fn a_server_that_works_only_outside_a_copy_gets_the_fallback() {
    let desk = server(&format!("{LOGS_ITS_STARTS}; grep -q '^halfclose ' /proc/mounts && exit 1"), "", "");
    desk.sh("CI= halfclose check --json r.json -- sh server.sh").code(3).stdout(contains("--in-place"));
    let report = desk.server_in("r.json");
    assert!(report["error"]["message"].as_str().unwrap().contains("does not answer inside"), "{report}");
    assert!(starts(&desk) <= 8 && list(&report["findings"]).is_empty(), "{report}");
}

#[test]
fn calls_that_depend_on_each_other_do_not_keep_trials_from_overlapping() {
    let calls = r#"*tools/list*) answer result '{"tools":[{"name":"a"},{"name":"b"}]}' ;;
        *'"name":"a"'*) (sleep 0.05; touch made; answer result '{}') & ;;
        *'"name":"b"'*) if [ -e made ]; then answer result '{}'; else answer result '{"isError":true}'; fi ;;"#;
    let desk = server("", calls, "wait");
    findings(&desk, "--call a --call b --only eof-idle", 0);
    assert!(!desk.read("r.json").contains("side by side"));
}

#[test]
fn the_log_says_why_each_start_was_made() {
    let desk = server("trap '' TERM", "", "");
    let run = desk.sh("HALFCLOSE_LOG=info halfclose check --only sigterm --grace 200ms --json r.json -- sh server.sh");
    let reasons = [
        "the control run of",
        "sigterm@2025-06-18 (the plainest case for its fault)",
        "to confirm sigterm:exit-on-signal",
    ];
    let log = String::from_utf8_lossy(&run.get_output().stderr).into_owned();
    assert!(reasons.iter().all(|reason| log.contains(reason)), "{log}");
    desk.sh("HALFCLOSE_LOG=loud halfclose list").code(2).stderr(contains("HALFCLOSE_LOG"));
}

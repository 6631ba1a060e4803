//! What the guard ends, and what it says about that.

use super::*;
use crate::list;
use std::os::unix::process::ExitStatusExt;

/// Each note's cause, signal and names.
fn notes(desk: &Desk) -> Vec<String> {
    let note = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let summary =
        |note: serde_json::Value| format!("{} {} {}", note["cause"], note["sent"], note["to"]).replace('"', "");
    desk.read(LOG).lines().map(note).map(summary).collect()
}

#[test]
fn a_server_that_ignores_eof_and_sigterm_is_killed_and_the_log_says_so_without_its_arguments() {
    let desk = Desk::new();
    let guard = "exec halfclose guard --grace 100ms -- sh server.sh --key=hunter2";
    server(&desk, "trap '' TERM", "exec sleep 90");
    let mut session = Session::start(&desk, guard);
    session.close_stdin(&desk);
    let (status, stderr) = session.finish();
    assert!(status.signal() == Some(9) && survivors(&desk).is_empty());
    assert!(stderr.ends_with("halfclose guard: sent SIGKILL to sleep, which kept running after stdin had closed\n"));
    assert_eq!(notes(&desk), ["eof SIGTERM [sleep]", "eof SIGKILL [sleep]"]);
    assert!(!desk.read(LOG).contains("hunter2"));
}

#[test]
fn sigterm_goes_past_the_launcher_and_spares_the_child_that_the_cleanup_needs() {
    let desk = Desk::on_the_full_back_end();
    let child = "sleep 90 & child=$!; trap 'kill -USR1 $child; wait $child 2> /dev/null; echo $? > saved; exit 9' TERM";
    server(&desk, child, "wait");
    let mut session = Session::start(&desk, "exec halfclose guard --grace 2s sh -c 'sh server.sh; exit $(($? + 1))'");
    session.close_stdin(&desk);
    assert_eq!((session.finish().0.code(), desk.read("saved").as_str()), (Some(10), "138\n"));
}

#[test]
fn what_a_kill_of_the_launcher_leaves_gets_eof_and_is_then_ended() {
    let desk = Desk::new();
    server(&desk, "(env -i sleep 90 &)", &format!(": > saved; {HANG}"));
    let session = Session::start(&desk, "exec halfclose guard --grace 500ms -- sh -c 'sh server.sh; :'");
    kill(session.pid(), Signal::SIGKILL).unwrap();
    assert!(survivors(&desk).is_empty() && desk.path("saved").exists());
    assert_eq!(notes(&desk)[0], "leader-gone EOF []");
}

#[test]
fn a_child_in_another_group_is_ended_after_a_kill_of_the_group() {
    let desk = Desk::new();
    // `timeout` starts a group of its own.
    server(&desk, "mkfifo up; timeout 90 sh -c ': > up; exec sleep 90' & : < up", "");
    let mut session = Session::start(&desk, "exec halfclose guard --grace 100ms -- sh server.sh");
    nix::sys::signal::killpg(session.pid(), Signal::SIGKILL).unwrap();
    session.close_stdin(&desk);
    assert_eq!(survivors(&desk), [""; 0]);
}

#[test]
fn a_process_that_the_server_did_not_start_is_left_alone() {
    let desk = Desk::new();
    server(&desk, "", HANG);
    // Both have the server's session, group and stderr, and the second has a guard of its own.
    let others = "tail -f /dev/null --pid $PPID > /dev/null & echo $! > other";
    let guarded = "mkfifo in; halfclose guard sh -c ': > up; exec cat' <> in > /dev/null & echo $! > guarded";
    let script = format!("{others}; {guarded}; exec halfclose guard --grace 100ms --end-detached sh server.sh");
    let mut session = Session::start(&desk, &script);
    wait_until(|| desk.path("up").exists());
    session.close_stdin(&desk);
    wait_until(|| processes(&desk).iter().all(|(_, name)| name != "sh" && name != "sleep"));
    wait_until(|| processes(&desk).iter().filter(|(_, name)| name == "guard-keeper").count() == 1);
    desk.sh("kill $(cat other) && kill $(cat guarded)").success();
    session.finish();
}

#[test]
fn the_hosts_death_is_noticed_behind_a_launcher_without_eof() {
    let desk = Desk::on_the_full_back_end();
    desk.write("launcher.sh", "halfclose guard --grace 200ms -- halfclose specimen no-watchdog; exit $?");
    let flags = "--only parent-watch --mcp-version 2025-11-25 --fail-on advice --json report.json";
    desk.sh(&format!("halfclose check {flags} -- sh launcher.sh")).success();
    let server = desk.server_in("report.json");
    let rule = list(&server["rules"]).iter().find(|rule| rule["rule"] == "parent-watch").unwrap();
    assert_eq!(rule["verdict"], "pass");
}

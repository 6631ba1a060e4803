//! The command line, the streams and the status.

use super::*;
use predicates::str::contains;
use std::os::unix::process::ExitStatusExt;

#[test]
fn messages_pass_unchanged_and_stray_text_moves_to_stderr() {
    let desk = Desk::new();
    let large = format!("{{\"params\": \"{}\", \"method\":\"é\"}}\r\n", "x".repeat(1 << 20));
    desk.write("in", format!("{large}not JSON\n{large}"));
    desk.sh("cat in | halfclose guard -- cat | cat > out").success().stderr("not JSON\n");
    assert!(desk.read("out") == large.repeat(2));
}

#[test]
fn the_two_dashes_are_optional_and_every_word_after_the_program_is_the_servers() {
    for dashes in ["", "--"] {
        let script = format!("halfclose guard --grace 9s {dashes} echo --grace --help -- --color -y >&2");
        Desk::new().sh(&script).success().stderr("--grace --help -- --color -y\n");
    }
}

#[test]
fn eof_is_held_back_for_an_answer_only_with_hold() {
    let desk = Desk::new();
    // It answers only if stdin stays open and silent for a while.
    desk.write("server.sh", format!("read -r line; timeout $1 cat || echo '{REPLY}'"));
    desk.sh(&format!("echo '{REQUEST}' | halfclose guard sh server.sh 60")).stdout("");
    desk.sh(&format!("echo '{REQUEST}' | halfclose guard --hold 60s sh server.sh 0.2")).stdout(format!("{REPLY}\n"));
}

#[test]
fn a_failure_comes_through() {
    let desk = Desk::new();
    desk.sh("halfclose guard -- sh -c 'echo broken >&2; exit 7'").code(7).stderr("broken\n");
    let crash = desk.sh("ulimit -c 0; exec halfclose guard -- sh -c 'kill -ABRT $$'");
    assert_eq!(crash.get_output().status.signal(), Some(6));
    desk.sh("halfclose guard -- no-such-server").code(127).stderr(contains("command not found"));
    desk.sh("halfclose guard").code(2).stderr(contains("<COMMAND>"));
    assert!(survivors(&desk).is_empty() && !desk.path(LOG).exists());
}

#[test]
fn stray_text_does_not_block_a_server_whose_stderr_is_never_read() {
    let desk = Desk::new();
    desk.write("server.sh", format!("yes banner | head -n 200000; echo '{REPLY}'"));
    let script = "mkfifo unread; exec 3<> unread; halfclose guard sh server.sh 2>&3";
    desk.sh(script).success().stdout(format!("{REPLY}\n"));
}

#[test]
fn stray_text_leaves_room_for_the_servers_own_in_a_stderr_that_is_never_read() {
    let desk = Desk::on_the_full_back_end();
    desk.write("server.sh", "yes banner | head -n 200000; yes saving | head -n 2000 >&2; echo saved > notes");
    desk.sh("mkfifo unread; exec 3<> unread; timeout 60 halfclose guard sh server.sh 2>&3").success();
    assert_eq!(desk.read("notes"), "saved\n");
}

#[test]
fn the_server_inherits_what_it_would_have_without_the_guard() {
    let desk = Desk::new();
    let shows =
        ["grep -E '^(PPid|Sig(Ign|Blk))' /proc/self/status", "ls /proc/self/fd", "cut -d' ' -f5-7 /proc/self/stat"];
    let script = shows.map(|show| format!("{show} >> bare; halfclose guard {show} >> guarded")).join("; ");
    desk.sh(&format!("trap '' PIPE HUP; exec 7< /dev/null; {script}")).success();
    assert_eq!(desk.read("guarded"), desk.read("bare"));
}

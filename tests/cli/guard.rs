//! `halfclose guard`, with this test as its host.

use crate::support::processes_with;
use crate::{Desk, list};
use predicates::str::contains;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};

const REQUEST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"work"}"#;
const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;

/// A server that answers every line, after a `setup` of its own, and then runs `at_eof`.
fn server(desk: &Desk, setup: &str, at_eof: &str) {
    desk.write("server.sh", format!("{setup}\nwhile read -r line; do echo '{REPLY}'; done\n{at_eof}\n"));
}

/// Waits for up to a minute, and still runs its traps at once.
const HANG: &str = "sleep 60 & wait";

struct Session {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Session {
    /// Returns after two answers, so the server has its traps and the guard knows which process it is.
    fn start(desk: &Desk, script: &str) -> Self {
        let mut command = desk.command(script);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().unwrap();
        let mut session = Self { stdout: BufReader::new(child.stdout.take().unwrap()), child };
        (0..2).for_each(|_| session.ask());
        session
    }

    fn ask(&mut self) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{REQUEST}").unwrap();
        let mut reply = String::new();
        self.stdout.read_line(&mut reply).unwrap();
        assert_eq!(reply.trim_end(), REPLY);
    }

    /// `target` is `` for the pid and `-` for the group.
    fn signal(&self, signal: &str, target: &str) {
        let script = format!("kill -{signal} {target}{}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Keeps stdin open. Returns stderr once its last holder has gone.
    fn finish(mut self) -> (std::process::ExitStatus, String) {
        let (stdin, mut stderr) = (self.child.stdin.take(), String::new());
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        let status = self.child.wait().unwrap();
        drop(stdin);
        (status, stderr)
    }
}

#[test]
fn messages_pass_unchanged_and_stray_text_moves_to_stderr() {
    let desk = Desk::new();
    let large = format!("{{\"params\": \"{}\", \"method\":\"é\"}}\r\n", "x".repeat(1 << 20));
    desk.write("in", format!("{large}not JSON\n{large}"));
    desk.sh("cat in | halfclose guard -- cat > out").success().stderr("not JSON\n");
    assert!(desk.read("out") == large.repeat(2));
}

#[test]
fn eof_is_held_back_until_the_answer_has_come() {
    let desk = Desk::new();
    // It answers only if stdin stays open and silent for a while.
    desk.write("server.sh", format!("read -r line; timeout 0.2 cat || echo '{REPLY}'"));
    desk.sh(&format!("echo '{REQUEST}' | sh server.sh")).stdout("");
    desk.sh(&format!("echo '{REQUEST}' | halfclose guard -- sh server.sh")).success().stdout(format!("{REPLY}\n"));
}

#[test]
fn a_server_that_ignores_eof_and_sigterm_ends_with_status_0_and_one_line() {
    let line = "halfclose guard: the server kept running after stdin closed, so it got SIGKILL\n";
    let script = ": | halfclose guard --grace 100ms -- sh -c 'trap \"\" TERM; exec sleep 60'";
    Desk::new().sh(script).success().stderr(line);
}

#[test]
fn a_failure_comes_through() {
    let desk = Desk::new();
    desk.sh("halfclose guard -- sh -c 'echo broken >&2; exit 7'").code(7).stderr("broken\n");
    let crash = desk.sh("ulimit -c 0; exec halfclose guard -- sh -c 'kill -ABRT $$'");
    assert_eq!(crash.get_output().status.signal(), Some(6));
    desk.sh("halfclose guard -- no-such-server").code(127).stderr(contains("command not found"));
    desk.sh("halfclose guard cat").code(2).stderr(contains("halfclose guard -- python"));
}

#[test]
fn dead_and_unread_outputs_neither_fail_nor_block_the_server() {
    let desk = Desk::new();
    let flood = format!("set -e; for i in 1 2 3; do head -c 400000 /dev/zero >&2; echo '{REPLY}'; done; : > done");
    desk.write("server.sh", flood);
    // Descriptor 3 is a pipe that is never read, and 5 is one without a reader.
    let pipes = "mkfifo unread dead; exec 3<> unread 4<> dead 5> dead 4<&-";
    desk.sh(&format!("{pipes}; timeout 60 halfclose guard --grace 30s -- sh server.sh >&5 2>&3 && rm done")).success();
}

#[test]
fn a_signal_passes_the_launcher_and_spares_the_helper_that_the_cleanup_needs() {
    let desk = Desk::on_the_full_back_end();
    let cleanup = "trap 'kill $helper && wait $helper; exit 9' INT";
    let helper = "mkfifo up; sh -c 'trap \"echo saved >&2; kill \\$!; exit\" TERM; sleep 60 & : > up; wait' &";
    server(&desk, &format!("{helper} helper=$!; : < up; {cleanup}"), "");
    let session = Session::start(&desk, "exec halfclose guard --grace 30s -- sh -c 'sh server.sh; exit $(($? + 1))'");
    session.signal("INT", "");
    let (status, stderr) = session.finish();
    assert_eq!((status.code(), stderr.as_str()), (Some(10), "saved\n"));
}

#[test]
fn a_kill_of_either_half_leaves_nothing_and_lets_the_server_clean_up() {
    for victim in ["pid", "group", "keeper"] {
        let desk = Desk::new();
        let tag = desk.path("daemon").display().to_string();
        let daemon = format!("(setsid sh -c 'sleep 60; :' {tag} &); echo $PPID > keeper");
        server(&desk, &daemon, &format!("echo farewell && : > saved; {HANG}"));
        desk.sh("mkfifo alive").success();
        let alive = std::thread::spawn({
            let path = desk.path("alive");
            move || std::fs::read(path).unwrap()
        });
        let began = std::time::Instant::now();
        let session = Session::start(&desk, "exec halfclose guard --grace 200ms -- sh server.sh 3> alive");
        match victim {
            "keeper" => drop(desk.sh("kill -KILL $(cat keeper)").success()),
            _ => session.signal("KILL", if victim == "group" { "-" } else { "" }),
        }
        alive.join().unwrap();
        assert!(began.elapsed().as_secs() < 50 && processes_with(&tag) == 0, "{victim}");
        assert!(desk.path("saved").exists(), "{victim}");
        assert_eq!(session.finish().0.code(), (victim == "keeper").then_some(3));
    }
}

#[test]
fn an_allowed_daemon_is_spared() {
    let desk = Desk::new();
    // The daemon ends once it has answered through the pipe.
    let server = "mkfifo ask; (setsid timeout 60 sh -c 'echo alive > ask' > /dev/null 2>&1 &)";
    let guard = "halfclose guard --grace 1s --allow-process '*echo alive*' -- sh server.sh";
    desk.write("server.sh", server);
    desk.sh(&format!("{guard}; timeout 60 cat ask")).stdout("alive\n").stderr("");
}

#[test]
fn the_death_of_a_launcher_on_either_side_does_not_end_a_connected_server() {
    let desk = Desk::on_the_full_back_end();
    server(&desk, "echo $PPID > inner", "echo EOF >&2");
    let guard = "halfclose guard --grace 10ms -- sh -c 'sh server.sh; :'";
    let mut session = Session::start(&desk, &format!("{guard}; :"));
    session.signal("KILL", "");
    desk.sh("kill -KILL $(cat inner) && sleep 0.2").success();
    session.ask();
    drop(session.child.stdin.take());
    assert!(session.finish().1.starts_with("EOF\n"));
}

#[test]
fn the_hosts_death_is_noticed_behind_a_launcher_without_eof() {
    let desk = Desk::on_the_full_back_end();
    desk.write("launcher.sh", "halfclose guard -- halfclose specimen no-watchdog; exit $?");
    let flags = "--only parent-watch --mcp-version 2025-11-25 --fail-on advice --json report.json";
    desk.sh(&format!("halfclose check {flags} -- sh launcher.sh")).success();
    let server = desk.server_in("report.json");
    let rule = list(&server["rules"]).iter().find(|rule| rule["rule"] == "parent-watch").unwrap();
    assert_eq!(rule["verdict"], "pass");
}

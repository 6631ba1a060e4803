//! What a correct server saves, prints or leaves on purpose without the guard, it does behind it.

use super::*;
use nix::sys::signal::killpg;

/// With no flags, as a host's config has it.
const GUARDED: &str = "exec halfclose guard sh server.sh";

#[test]
fn a_slow_save_at_eof_is_finished_although_the_host_has_gone() {
    let desk = Desk::new();
    server(&desk, "mkdir lock", "sleep 2 && : > saved && rmdir lock; exit 5");
    let Session { mut child, stdout } = Session::start(&desk, GUARDED);
    drop((child.stdin.take(), stdout, child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(5));
    assert!(desk.path("saved").exists() && !desk.path("lock").exists() && !desk.path(LOG).exists());
}

#[test]
fn a_slow_save_on_sigterm_is_finished() {
    let desk = Desk::new();
    server(&desk, "trap 'sleep 6 && : > saved; exit 5' TERM", "");
    let mut session = Session::start(&desk, GUARDED);
    kill(session.pid(), Signal::SIGTERM).unwrap();
    session.close_stdin(&desk);
    assert!(session.finish().0.code() == Some(5) && desk.path("saved").exists());
}

/// As opencode does. Returns what the server has written to stderr.
fn signal_every_descendant(desk: &Desk, script: &str) -> String {
    let mut session = Session::start(desk, script);
    descendants(session.pid()).into_iter().for_each(|pid| kill(pid, Signal::SIGTERM).unwrap());
    session.close_stdin(desk);
    session.finish().1
}

#[test]
fn a_signal_to_every_descendant_reaches_only_those_that_it_would_have() {
    let desk = Desk::new();
    server(&desk, "", "sleep 0.05; echo saved >&2");
    assert_eq!(signal_every_descendant(&desk, GUARDED), "saved\n");
    server(&desk, "trap 'echo SIGTERM >&2' TERM", "sleep 0.05; echo saved >&2");
    assert_eq!(signal_every_descendant(&desk, "exec halfclose guard sh -c 'sh server.sh; :'"), "SIGTERM\nsaved\n");
}

#[test]
fn a_new_copy_does_not_meet_the_lock_of_one_that_the_host_has_killed() {
    let desk = Desk::new();
    server(&desk, "exec 3> lock; flock -n 3 || exit 1", "sleep 1");
    for _ in 0..3 {
        let mut session = Session::start(&desk, GUARDED);
        session.child.kill().unwrap();
        session.child.wait().unwrap();
    }
}

/// The server starts a process named `tail` with this Python code and leaves at EOF, along with a child that it leaks.
/// Returns whether the guard has spared `tail`.
fn spares(flags: &str, start: &str) -> bool {
    let desk = Desk::on_the_full_back_end();
    let script = format!(
        "import os, signal, socket, sys\nfrom subprocess import *\n\
         tail = ['tail', '-f', '/dev/null', '--pid={}']\nquiet = dict(stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)\n\
         apart = dict(quiet, start_new_session=True)\nPopen(['sleep', '90'], **quiet)\n{start}\n\
         for line in sys.stdin: print('{REPLY}', flush=True)\n",
        std::process::id()
    );
    desk.write("server.py", script);
    let mut session = Session::start(&desk, &format!("exec halfclose guard --grace 100ms {flags} python3 server.py"));
    session.close_stdin(&desk);
    let survivors = survivors(&desk);
    assert!(survivors.iter().all(|name| name == "tail"), "{survivors:?}");
    !survivors.is_empty()
}

#[test]
fn a_process_that_was_detached_on_purpose_is_spared_unless_the_flag_says_otherwise() {
    let nohup = "Popen(tail, **quiet, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))";
    for start in ["Popen(tail, **apart)", nohup] {
        assert!(spares("", start) && !spares("--end-detached", start), "{start}");
    }
    assert!(!spares("", "signal.signal(signal.SIGHUP, signal.SIG_IGN); Popen(tail, **quiet)"));
}

#[test]
fn a_job_under_nohup_is_spared_although_the_server_left_without_a_message() {
    let job = "Popen(tail, **quiet, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))";
    let desk = Desk::on_the_full_back_end();
    let start = format!(
        "import signal\nfrom subprocess import *\ntail = ['tail', '-f', '/dev/null', '--pid={}']\n\
         quiet = dict(stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)\n{job}\nPopen(['sleep', '90'])",
        std::process::id()
    );
    desk.write("server.py", start);
    // The leaked `sleep` holds stdout, so `cat` ends once the guard has done its work.
    desk.sh("mkfifo open; halfclose guard --grace 100ms python3 server.py 0<> open | cat").success();
    assert!(survivors(&desk).contains(&"tail".to_owned()));
}

#[test]
fn a_detached_process_is_ended_only_if_the_server_alone_can_drive_it() {
    assert!(!spares("", "helper = Popen(tail, **dict(apart, stdin=PIPE))"));
    assert!(!spares("", "a, b = socket.socketpair(); Popen(tail, **apart, pass_fds=[b.fileno()]); b.close()"));
    let only_heard = "a, b = socket.socketpair(); r, w = os.pipe()\n\
                      Popen(tail, **dict(apart, stderr=b), pass_fds=[w]); b.close(); os.close(w)";
    let lent = "r, w = os.pipe(); Popen(tail, **apart, pass_fds=[r]); Popen(['sleep', '90'], stdin=r); os.close(r)";
    let shared = "s = socket.socket(socket.AF_UNIX); s.bind('socket'); s.listen()\n\
                  p = Popen(tail, **dict(apart, stdin=PIPE), pass_fds=[s.fileno()]); s.close()";
    for start in [only_heard, lent, shared] {
        assert!(spares("", start), "{start}");
    }
}

#[test]
fn a_detached_process_that_reads_a_stdin_that_it_was_lent_is_not_taken_for_the_server() {
    let desk = Desk::on_the_full_back_end();
    // As with ssh's master, the client only waits while the daemon does the talking.
    // `tail` would exit by itself once nobody reads its stdout, so it holds that under another number.
    let daemon = format!("sed -u 's/.*/{REPLY}/' /dev/fd/3; exec tail -f /dev/null --pid=$1 4>&1 >/dev/null");
    desk.write("daemon.sh", daemon);
    let client = format!("exec 3<&0; setsid sh daemon.sh {} & exec sleep 90", std::process::id());
    let mut session = Session::start(&desk, &format!("exec halfclose guard --grace 100ms sh -c '{client}'"));
    session.close_stdin(&desk);
    session.child.wait().unwrap();
    drop(session);
    // It becomes `tail` only after EOF, and shows no environment in the middle of that.
    wait_until(|| processes(&desk).iter().any(|(_, name)| name == "tail"));
    assert_eq!(survivors(&desk), ["tail"]);
}

#[test]
fn an_allowed_process_is_spared() {
    assert!(spares("--end-detached --allow-process tail", "Popen(tail, **quiet)"));
}

#[test]
fn a_ctrl_c_that_the_server_survives_ends_nothing() {
    let desk = Desk::new();
    server(&desk, "trap '' INT", "echo EOF >&2");
    let mut session = Session::start(&desk, "exec halfclose guard --grace 10ms sh server.sh");
    killpg(session.pid(), Signal::SIGINT).unwrap();
    outlast_a_guard(&desk, "10ms");
    session.ask();
}

/// Lets as much time pass as another guard needs to get all the way to SIGKILL.
fn outlast_a_guard(desk: &Desk, grace: &str) {
    desk.sh(&format!("trap '' TERM; HOME=$PWD/other halfclose guard --grace {grace} sleep 90")).code(137);
}

#[test]
fn a_spawner_that_exits_ends_nothing_once_a_message_has_come() {
    let desk = Desk::on_the_full_back_end();
    server(&desk, "", "");
    // The spawner gives the guard new streams, as a host does, and leaves their other ends to the test.
    desk.write("spawn.sh", "mkfifo in out; halfclose guard --grace 1s sh server.sh < in > out & read -r line; :");
    let mut spawner = desk.command("exec sh spawn.sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| desk.path("out").exists());
    let mut requests = fs::File::create(desk.path("in")).unwrap();
    let mut replies = BufReader::new(fs::File::open(desk.path("out")).unwrap()).lines();
    let mut ask = || assert!(writeln!(requests, "{REQUEST}").is_ok() && replies.next().unwrap().unwrap() == REPLY);
    ask();
    assert!(spawner.wait().unwrap().success());
    (0..3).for_each(|_| ask());
    outlast_a_guard(&desk, "1s");
    ask();
}

#[test]
fn a_host_that_reads_late_gets_all_the_output_and_the_save() {
    let desk = Desk::new();
    server(&desk, "", &format!("yes '{REPLY}' | head -n 20000; : > saved"));
    let mut session = Session::start(&desk, "exec halfclose guard --grace 1s sh server.sh");
    session.close_stdin(&desk);
    outlast_a_guard(&desk, "1s");
    assert_eq!(session.stdout.by_ref().lines().filter(|line| line.as_ref().unwrap() == REPLY).count(), 20000);
    assert!(session.finish().0.success() && desk.path("saved").exists());
}

#[test]
fn a_paused_machine_costs_the_save_no_time() {
    let desk = Desk::new();
    server(&desk, "mkfifo saving go", ": > saving; : < go; sleep 0.3; : > saved");
    let mut session = Session::start(&desk, "exec halfclose guard --grace 2s sh server.sh");
    session.close_stdin(&desk);
    fs::read(desk.path("saving")).unwrap();
    let paused = processes(&desk);
    paused.iter().for_each(|(pid, _)| kill(*pid, Signal::SIGSTOP).unwrap());
    outlast_a_guard(&desk, "2s");
    paused.iter().for_each(|(pid, _)| kill(*pid, Signal::SIGCONT).unwrap());
    desk.sh("timeout 60 sh -c ': > go'").success();
    assert!(session.finish().0.success() && desk.path("saved").exists());
}

#[test]
fn on_a_terminal_the_command_has_the_terminal_and_its_prompt_shows() {
    let desk = Desk::new();
    desk.write("login.sh", "test -t 0 && test -t 1 && printf 'Code: ' && read -r code < /dev/tty && echo $code > code");
    let on_a_terminal = "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' halfclose guard sh login.sh";
    desk.sh(&format!("echo 1234 | {on_a_terminal}")).stdout(predicates::str::contains("Code: "));
    assert_eq!(desk.read("code"), "1234\n");
}

#[test]
fn pretty_printed_json_stays_on_stdout() {
    let desk = Desk::new();
    let pretty = format!("{:#}\n", serde_json::from_str::<serde_json::Value>(REPLY).unwrap());
    desk.write("reply", &pretty);
    let script = format!("echo '{REQUEST}' | halfclose guard sh -c 'read -r line; echo ready; cat reply'");
    desk.sh(&script).stdout(pretty).stderr("ready\n");
}

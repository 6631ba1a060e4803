//! Generated hosts against generated correct servers, once without the guard and once behind it.
//!
//! The server takes turns with the host over a socket of their own, so each step has had its effect before the next
//! begins. No race is left, and the two runs have to agree in everything.

use super::descendants;
use crate::{Desk, SAMPLES, stdout};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{ExitStatus, Stdio};

const RUNS: usize = 60;
/// What `tests/samples/turn_taker.py` can be told to be.
const HABITS: [&str; 8] = ["launcher", "child", "SIGTERM", "SIGINT", "SIGHUP", "pretty", "banner", "long-farewell"];

#[derive(Clone, Copy, Debug)]
enum Target {
    Pid,
    Group,
    Descendants,
}

#[derive(Clone, Debug)]
enum Step {
    /// With so many bytes of padding.
    Request(usize),
    Signal(Signal, Target),
    CloseStdin,
    CloseStdout,
}

#[derive(Clone, Debug)]
struct Scenario {
    habits: Vec<&'static str>,
    has_sockets: bool,
    steps: Vec<Step>,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    status: ExitStatus,
    /// The requests, EOF, EPIPE and signals that the server met, in order. `None` if it did not live to save them.
    saved: Option<String>,
    /// The signals that its child got.
    child: Option<String>,
    /// Without the banner, which the guard moves to stderr.
    output: String,
}

fn scenarios() -> impl Strategy<Value = Scenario> {
    let signals = select(&[Signal::SIGTERM, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGKILL][..]);
    let targets = select(&[Target::Pid, Target::Group, Target::Descendants][..]);
    let step = prop_oneof![
        4 => select(&[0, 10, 300_000][..]).prop_map(Step::Request),
        3 => (signals, targets).prop_map(|(signal, target)| Step::Signal(signal, target)),
        1 => Just(Step::CloseStdin),
        1 => Just(Step::CloseStdout),
    ];
    let parts = (subsequence(&HABITS[..], 0..=HABITS.len()), any::<bool>(), prop::collection::vec(step, 1..7));
    parts.prop_map(|(habits, has_sockets, steps)| Scenario { habits, has_sockets, steps })
}

/// A reading and a writing end.
fn channel(is_a_socket: bool) -> (OwnedFd, OwnedFd) {
    match is_a_socket {
        true => UnixStream::pair().map(|(read, write)| (read.into(), write.into())).unwrap(),
        false => io::pipe().map(|(read, write)| (read.into(), write.into())).unwrap(),
    }
}

struct Host {
    leader: Pid,
    has_a_launcher: bool,
    turns: UnixStream,
    stdin: Option<File>,
    stdout: Option<File>,
}

impl Host {
    /// Says whether the server is still there.
    fn take(&mut self, step: &Step) -> bool {
        let turn = match *step {
            Step::Request(_) | Step::CloseStdin if self.stdin.is_none() => return true,
            Step::Request(_) => b"r",
            Step::CloseStdin => b"e",
            Step::CloseStdout => b"o",
            Step::Signal(signal, target) => {
                self.signal(signal, target);
                b"s"
            }
        };
        // A server that has died shows in the missing answer.
        let _ = self.turns.write_all(turn);
        match *step {
            Step::Request(size) => {
                let request = format!("{{\"id\":{size},\"method\":\"work\",\"params\":\"{}\"}}\n", "x".repeat(size));
                self.stdin.as_ref().unwrap().write_all(request.as_bytes()).unwrap();
            }
            Step::CloseStdin => self.stdin = None,
            Step::CloseStdout => self.stdout = None,
            Step::Signal(..) => {}
        }
        self.turns.read_exact(&mut [0]).is_ok()
    }

    /// The leader is not reaped before the end, so its pid stays its own.
    fn signal(&self, signal: Signal, target: Target) {
        match target {
            Target::Pid => kill(self.leader, signal).unwrap(),
            Target::Group => killpg(self.leader, signal).unwrap(),
            // The deepest first, since one whose parent has died may leave by itself.
            Target::Descendants => return descendants(self.leader).iter().rev().for_each(|pid| _ = kill(*pid, signal)),
        }
        if self.has_a_launcher {
            waitid(Id::Pid(self.leader), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).unwrap();
        }
    }
}

fn run(Scenario { habits, has_sockets, steps }: &Scenario, python: &str) -> Outcome {
    let desk = Desk::new();
    let listener = UnixListener::bind(desk.path("turns")).unwrap();
    let ((its_stdin, stdin), (stdout, its_stdout)) = (channel(*has_sockets), channel(*has_sockets));
    let mut command = desk.command(&format!("exec {python} -S {SAMPLES}/turn_taker.py {}", habits.join(" ")));
    let child = command.stdin(its_stdin).stdout(its_stdout).stderr(Stdio::piped()).process_group(0).spawn().unwrap();
    drop(command);
    let mut host = Host {
        leader: Pid::from_raw(child.id() as i32),
        has_a_launcher: habits.contains(&"launcher"),
        turns: listener.accept().unwrap().0,
        stdin: Some(stdin.into()),
        stdout: Some(stdout.into()),
    };
    steps.iter().chain([&Step::CloseStdin]).all(|step| host.take(step));

    // The server saves once the turns are over. Only now is its output read.
    let (Host { stdout, .. }, mut output) = ({ host }, String::new());
    if let Some(mut stdout) = stdout {
        stdout.read_to_string(&mut output).unwrap();
    }
    let status = child.wait_with_output().unwrap().status;
    let [saved, child] = ["saved", "child"].map(|name| fs::read_to_string(desk.path(name)).ok());
    Outcome { status, saved, child, output: output.replace("banner\n", "") }
}

#[test]
fn the_state_the_output_and_the_status_are_the_same_behind_the_guard() {
    // `python3` may be a script that starts the interpreter.
    let python = stdout(&Desk::new().sh("python3 -c 'import sys; print(sys.executable, end=\"\")'").success());
    let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let mut met = HashSet::new();
    for _ in 0..RUNS {
        let scenario = scenarios().new_tree(&mut runner).unwrap().current();
        let bare = run(&scenario, &python);
        assert_eq!(run(&scenario, &format!("halfclose guard {python}")), bare, "{scenario:?}");
        met.extend(bare.saved.as_deref().unwrap_or("death").split_whitespace().map(String::from));
    }
    for event in ["300000", "EOF", "EPIPE", "SIGTERM", "SIGINT", "SIGHUP", "death"] {
        assert!(met.contains(event), "no server met {event}");
    }
}

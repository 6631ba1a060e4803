//! `halfclose guard`, with the test as its host.

mod containers;
mod differential;
mod ends;
mod keeps;
mod streams;

use crate::Desk;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const REQUEST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"work"}"#;
const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const LOG: &str = ".local/state/halfclose/guard.jsonl";
/// Stays for longer than a test waits, and still runs its traps at once.
const HANG: &str = "sleep 90 & wait";

/// Writes `server.sh`, which answers every line, after a `setup` of its own, and then runs `at_eof`.
fn server(desk: &Desk, setup: &str, at_eof: &str) {
    desk.write("server.sh", format!("{setup}\nwhile read -r line; do echo '{REPLY}'; done\n{at_eof}\n"));
}

#[track_caller]
fn wait_until(mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed().as_secs() < 60, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The living processes that work in the desk's folder, each with its name.
fn processes(desk: &Desk) -> Vec<(Pid, String)> {
    let process = |folder: PathBuf| {
        fs::read_link(folder.join("cwd")).ok().filter(|cwd| *cwd == desk.path(""))?;
        let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?);
        Some((pid, fs::read_to_string(folder.join("comm")).ok()?.trim_end().to_owned()))
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| process(entry.ok()?.path())).collect()
}

/// Waits for the guard to go, and then kills what it has left. Returns their names, sorted.
fn survivors(desk: &Desk) -> Vec<String> {
    wait_until(|| processes(desk).iter().all(|(_, name)| !["guard-keeper", "halfclose"].contains(&name.as_str())));
    let (pids, mut names): (Vec<_>, Vec<_>) = processes(desk).into_iter().unzip();
    for pid in pids {
        let _ = kill(pid, Signal::SIGKILL);
    }
    names.sort();
    names
}

struct Session {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Session {
    /// Returns after two answers, so the server has done its setup.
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

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Waits until the server has gone back to reading, so that the guard can tell which process it is.
    fn close_stdin(&mut self, desk: &Desk) {
        let is_asleep = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |it| it.contains(") S "));
        wait_until(|| processes(desk).iter().all(|(pid, _)| is_asleep(*pid)));
        drop(self.child.stdin.take());
    }

    /// Leaves stdin as it is. Returns stderr once its last holder has gone.
    fn finish(mut self) -> (ExitStatus, String) {
        let (stdin, mut stderr) = (self.child.stdin.take(), String::new());
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        let status = self.child.wait().unwrap();
        drop(stdin);
        (status, stderr)
    }
}

/// The children of a process, theirs, and so on.
fn descendants(pid: Pid) -> Vec<Pid> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    let children = children.split_whitespace().map(|child| Pid::from_raw(child.parse().unwrap()));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

//! The processes that a client under test spawns: the server, its shim and its child.

use super::listener;
use super::responder::{HAS_ANSWERED, Responder};
use super::script::{PLAYED_FLAG, Script};
use crate::model::{Action, Manner, Part, Played, SLOW_EXIT, SignalName, SpawnShape};
use crate::specimen::log;
use crate::sys::{Pid, lineage, machine, misbehave, procs};
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::process::{self, Command, ExitCode, Stdio};
use std::sync::{Once, mpsc};
use std::thread;

/// Followed by a part and the pid that the client spawned.
const AS_PART: &str = "--internal-part";

struct Player {
    script: Script,
    path: String,
    who: Played,
    pipe: File,
    eof: Once,
}

/// `args` are the script's path, then whatever the client or another played process added.
pub fn play(args: &[String]) -> ExitCode {
    let Err(error) = start(args);
    log(&format!("halfclose: cannot play the server, which exists only during its own trial: {error}"));
    ExitCode::FAILURE
}

fn start(args: &[String]) -> io::Result<Infallible> {
    let (path, rest) = args.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let script = Script::read(path)?;
    let (part, spawn, client) = match rest {
        [flag, role] if flag == AS_PART => {
            let (part, spawn): (Part, Pid) = serde_json::from_str(role)?;
            (part, spawn, None)
        }
        _ => {
            let lineage = lineage::own_lineage(script.worker);
            let part = if script.cell.shape == SpawnShape::Shim { Part::Shim } else { Part::Server };
            (part, lineage.spawn, lineage.client)
        }
    };
    let (who, pipe) = (Played { pid: procs::own_pid(), part, spawn }, lineage::open_pipe(&script.pipe)?);
    let player: &'static Player =
        Box::leak(Box::new(Player { script, path: path.clone(), who, pipe, eof: Once::new() }));
    if part != Part::Child {
        player.tell(Action::Started { client });
    }
    match part {
        Part::Shim => player.be_the_shim(),
        Part::Server => player.be_the_server(),
        Part::Child => player.outstay(),
    }
}

impl Player {
    fn be_the_shim(&'static self) -> io::Result<Infallible> {
        misbehave::on_signal(|signal| self.on_signal(signal))?;
        thread::spawn(|| self.outstay());
        let status = self.command(Part::Server)?.status()?;
        self.tell(Action::Leaving);
        process::exit(status.code().unwrap_or(1))
    }

    fn be_the_server(&'static self) -> io::Result<Infallible> {
        // The child comes first, or it would inherit the blocked signals.
        if self.script.cell.shape == SpawnShape::Child {
            let mut child = self.command(Part::Child)?;
            let pid = child.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.id() as Pid;
            // The trial may be over before the child gets to say so itself.
            self.tell_of(Played { pid, part: Part::Child, ..self.who }, Action::Started { client: None });
        }
        misbehave::on_signal(|signal| self.on_signal(signal))?;
        // One thread listens while the other answers, so that a server which is stuck still reports what it is sent.
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            listener::listen(self.script.protocol, &sender, &HAS_ANSWERED, |action| self.tell(action));
            if self.script.cell.failure.is_some() {
                self.tell_of_eof();
            }
        });
        thread::spawn(move || {
            let mut responder = Responder::start(&self.script, |action| self.tell(action));
            for message in messages {
                match responder.is_exit(&message) {
                    true => self.leave(Action::SawExit, responder.is_stuck()),
                    false => responder.take(&message),
                }
            }
            self.leave(Action::SawEof, responder.is_stuck());
        });
        self.outstay()
    }

    fn command(&self, part: Part) -> io::Result<Command> {
        let mut command = Command::new(&*machine::THIS_EXECUTABLE);
        command.args([PLAYED_FLAG, &self.path, AS_PART, &serde_json::to_string(&(part, self.who.spawn))?]);
        Ok(command)
    }

    /// Does what the cell's server does when it is asked to go.
    fn leave(&self, request: Action, is_stuck: bool) {
        if request == Action::SawEof {
            self.tell_of_eof()
        } else {
            self.tell(request)
        }
        match self.script.cell.server {
            _ if is_stuck => return,
            Manner::Polite => {}
            Manner::Slow => thread::sleep(SLOW_EXIT),
            Manner::IgnoresEof | Manner::Stubborn => return,
        }
        self.tell(Action::Leaving);
        process::exit(0)
    }

    fn on_signal(&self, signal: SignalName) {
        // The thread that reads stdin may not have run since the end came.
        if lineage::stdin_has_ended() {
            self.tell_of_eof();
        }
        self.tell(Action::Signalled(signal));
        if self.who.part == Part::Shim || self.script.cell.server != Manner::Stubborn {
            misbehave::die_by(signal);
        }
    }

    /// Stays until the worker has gone or the lifetime is over.
    fn outstay(&self) -> ! {
        let began = std::time::Instant::now();
        while began.elapsed() < self.script.lifetime {
            if misbehave::closes_within(&self.pipe, self.script.lifetime.saturating_sub(began.elapsed())) {
                break;
            }
        }
        self.tell(Action::Expired);
        process::exit(1)
    }

    fn tell_of_eof(&self) {
        self.eof.call_once(|| self.tell(Action::SawEof));
    }

    fn tell(&self, action: Action) {
        self.tell_of(self.who, action);
    }

    /// One short write, which a pipe never mixes with another.
    fn tell_of(&self, who: Played, action: Action) {
        let line = serde_json::to_string(&(who, action)).expect("actions have no map keys") + "\n";
        // Without a worker there is nobody left to tell.
        let _ = (&self.pipe).write_all(line.as_bytes());
    }
}

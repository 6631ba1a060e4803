//! The processes that a client under test spawns: the server, its shim and its child.

use super::replies;
use super::script::{PLAYED_FLAG, Script};
use crate::model::{Action, Manner, Part, Played, SLOW_EXIT, SignalName, SpawnShape};
use crate::specimen::log;
use crate::sys::{Pid, lineage, machine, misbehave, procs};
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::process::{self, Command, ExitCode, Stdio};
use std::sync::Once;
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
        thread::spawn(|| {
            replies::serve(self.script.cell.ending, |action| self.tell(action));
            self.on_eof();
        });
        self.outstay()
    }

    fn command(&self, part: Part) -> io::Result<Command> {
        let mut command = Command::new(&*machine::THIS_EXECUTABLE);
        command.args([PLAYED_FLAG, &self.path, AS_PART, &serde_json::to_string(&(part, self.who.spawn))?]);
        Ok(command)
    }

    fn on_eof(&self) {
        self.tell_of_eof();
        match self.script.cell.server {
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

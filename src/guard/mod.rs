//! Runs a server so that it cannot leak, and takes nothing away from it. `docs/guard.md` says what a user sees.
//!
//! ```text
//! host ──── starts, signals, waits for ───► server ─► its descendants
//!   └── stdin, stdout ──► keeper ◄── pipes ───┘
//! ```
//!
//! The process that the host starts forks the *keeper* and becomes the server. So signals, stderr and the status need
//! no passing on, and cannot be passed on wrongly. The keeper relays stdin and stdout, to learn when the host has
//! finished. Only a whole grace after that does it signal anything: a leak that lasts a minute costs nothing, and a
//! save that was cut short cannot be undone.
//!
//! [`ending`] decides when, [`processes`] decides who, and [`watch`] joins them to the [`relay`]. A container
//! is out of a signal's reach, so the [`stopper`] has its engine stop it. What had to be ended goes in the [`journal`].

mod abandoned;
mod backlog;
mod conversation;
mod ending;
pub mod journal;
mod log;
mod processes;
mod relay;
mod speaker;
mod stopper;
mod stopwatch;
mod watch;

pub use abandoned::Abandoned;
pub use backlog::Backlog;
pub use ending::Limits;
pub use processes::Spared;

use crate::container::Container;
use crate::driver::{Launch, cannot_spawn};
use crate::sys::guard::{self, Starter, Unstarted};
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, exit};
use watch::Watch;

/// As in a shell.
const CANNOT_START: i32 = 127;

pub struct Settings {
    pub command: Vec<OsString>,
    pub limits: Limits,
    pub spared: Spared,
    pub watches_the_starter: bool,
}

pub fn run(settings: &Settings) -> ! {
    let command = |words: &[OsString]| {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        command
    };
    // A person is there, as in an agent's login, and no host.
    if io::stdin().is_terminal() {
        cannot_start(settings, &guard::step_aside(command(&settings.command)));
    }
    let starter = settings.watches_the_starter.then(Starter::find).flatten();
    let mut marked = settings.command.clone();
    let container = Container::mark(&mut marked);
    match guard::start(command(&marked)) {
        Ok(started) => exit(Watch::new(settings, started, starter, container).run().is_err().into()),
        Err(Unstarted::Server(error)) => cannot_start(settings, &error),
        Err(Unstarted::Guard(error)) => {
            say(&format!("the server runs unguarded: {error}"));
            cannot_start(settings, &guard::step_aside(command(&settings.command)))
        }
    }
}

fn cannot_start(settings: &Settings, error: &io::Error) -> ! {
    let program = settings.command[0].to_string_lossy().into_owned();
    say(&cannot_spawn(&Launch { command: vec![program], ..Launch::default() }, error).to_string());
    exit(CANNOT_START)
}

fn say(text: &str) {
    // With the stream gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "halfclose guard: {text}");
}

/// Whether a server's command already runs it behind `halfclose guard`.
pub fn is_started_by(command: &[String]) -> bool {
    let is_ours = |program| {
        std::path::Path::new(program).file_name().is_some_and(|name| name.to_string_lossy().starts_with("halfclose"))
    };
    command.windows(2).any(|words| is_ours(&words[0]) && words[1] == "guard")
}

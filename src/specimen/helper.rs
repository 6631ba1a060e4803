//! The processes that a specimen starts.

use super::options::Options;
use std::io;
use std::process::{Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::Duration;

/// Well over the grace, and under the time that an unanswered call is waited for.
pub const LINGER: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Role {
    /// Outlives its parent.
    Stay,
    /// Outlives its parent for a while.
    Linger,
    /// Leaves shortly after its parent, whose end it sees as the end of stdin.
    Follow,
}

pub fn command(role: Role, options: &Options) -> io::Result<Command> {
    let (name, stdin) = match role {
        Role::Stay => ("stay", Stdio::null()),
        Role::Linger => ("linger", Stdio::null()),
        Role::Follow => ("follow", Stdio::piped()),
    };
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["specimen", "--helper", name]).args(options.tag.iter().map(|tag| format!("--tag={tag}")));
    command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

pub fn play(role: Role) -> ExitCode {
    super::end_after_lifetime();
    match role {
        Role::Stay => sleep(super::LIFETIME),
        Role::Linger => sleep(LINGER),
        Role::Follow => {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            sleep(Duration::from_millis(300));
        }
    }
    ExitCode::SUCCESS
}

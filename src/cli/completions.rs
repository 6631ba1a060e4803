//! `halfclose completions`

use super::Cli;
use super::console::Console;
use super::exit::{Exit, Failure};
use clap::CommandFactory;
use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  halfclose completions bash > ~/.local/share/bash-completion/completions/halfclose
  halfclose completions fish > ~/.config/fish/completions/halfclose.fish";

/// Print a script that makes a shell complete halfclose's commands and flags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit, Failure> {
        // The generator panics on a failed write, so it is kept away from stdout.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "halfclose", &mut script);
        Console::Stdout.print(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Passed)
    }
}

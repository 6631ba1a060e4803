//! `halfclose guard`

use super::exit::{Exit, Failure};
use super::values;
use crate::guard::{self, Limits, Settings, Spared};
use crate::sys::backend;
use std::ffi::OsString;
use std::time::Duration;

const EXAMPLES: &str = r#"Examples:
  halfclose guard -- npx -y some-server
  halfclose guard --allow-process '*GradleDaemon*' -- ./server
  In a host's config:  "command": "halfclose", "args": ["guard", "--", "npx", "-y", "some-server"]

Exit status: the server's own; 127 if it cannot be started."#;

/// Run a server so that it cannot leak; it goes in front of the server's command
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Guard {
    /// How long the server may take after EOF before it gets SIGTERM; SIGKILL follows after as long again [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    grace: Option<Duration>,
    /// Hold EOF back for up to this long for each answer that is owed, for a server that drops them at EOF
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    hold: Option<Duration>,
    /// Also end processes that left the server's session on purpose, such as daemons, tmux and browsers
    #[arg(long)]
    end_detached: bool,
    /// Let processes whose name or command line matches outlive the server, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    allow_process: Vec<String>,
    /// Keep the server when the process that started the guard exits, as it must if another holds the streams
    #[arg(long)]
    no_host_watch: bool,
    /// The server's command and its arguments; `--` before it is optional
    #[arg(trailing_var_arg = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Guard {
    pub fn run(self) -> Result<Exit, Failure> {
        backend::validate().map_err(Failure::usage)?;
        let settings = Settings {
            command: self.command,
            limits: Limits {
                grace: self.grace.unwrap_or(Limits::USUAL.grace),
                hold: self.hold.unwrap_or(Limits::USUAL.hold),
            },
            spared: Spared { patterns: self.allow_process, detached: !self.end_detached },
            watches_the_starter: !self.no_host_watch,
        };
        guard::run(&settings)
    }
}

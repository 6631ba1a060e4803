//! `halfclose guard`

use super::exit::{Exit, Failure};
use super::values;
use crate::guard::{self, Limits, Settings};
use crate::sys::{backend, machine};
use std::ffi::OsString;
use std::time::Duration;

const EXAMPLES: &str = r#"Examples:
  halfclose guard -- npx -y some-server
  halfclose guard --allow-process '*GradleDaemon*' -- ./server
  In a host's config:  "command": "halfclose", "args": ["guard", "--", "npx", "-y", "some-server"]

Exit status: the server's; 0 if the guard had to end it after EOF; 127 if it cannot be started."#;

/// Run a server so that it cannot leak; put it in a host's config, in front of the server's command
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Guard {
    /// How long the server may take to exit before it gets SIGTERM; SIGKILL follows after twice as long [default: 1.5s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    grace: Option<Duration>,
    /// How long EOF is held back for the next answer [default: 7s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    hold: Option<Duration>,
    /// Let processes whose name or command line matches outlive the server, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    allow_process: Vec<String>,
    /// Keep the server when the process that started the guard exits, as it must if another holds the streams
    #[arg(long)]
    no_host_watch: bool,
    /// The server's command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Guard {
    pub fn run(self) -> Result<Exit, Failure> {
        backend::validate().map_err(Failure::usage)?;
        machine::verify().map_err(Failure::broken)?;
        let settings = Settings {
            command: self.command,
            limits: Limits {
                grace: self.grace.unwrap_or(Limits::USUAL.grace),
                hold: self.hold.unwrap_or(Limits::USUAL.hold),
            },
            excused: self.allow_process,
            watches_the_host: !self.no_host_watch,
        };
        let Err(error) = guard::run(&settings);
        Err(Failure::broken(format!("the guard cannot run here: {error}")))
    }
}

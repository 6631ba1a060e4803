//! `halfclose record`

use super::exit::{Exit, Failure};
use crate::driver::{Launch, cannot_spawn};
use crate::sys::{backend, files};
use crate::{config, record};
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

const EXAMPLES: &str = r#"Examples:
  In a host's config:  "command": "halfclose", "args": ["record", "/tmp/work.jsonl", "--", "node", "server.js"]
  Afterwards:          halfclose check --conversation /tmp/work.jsonl -- node server.js

Exit status: the server's own."#;

/// Save what a real host asks of a server, so that a check can repeat it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Record {
    /// The file to add the conversation to
    file: PathBuf,

    /// The server's command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Record {
    pub fn run(self) -> Result<Exit, Failure> {
        backend::validate().map_err(Failure::usage)?;
        let name = self.file.display();
        if io::stdin().is_terminal() {
            return Err(Failure::usage(
                "record needs a host: put it in a host's config or a test, in front of the server",
            ));
        }
        let head = self.file.exists().then(|| config::read_head(&self.file)).transpose()?.unwrap_or_default();
        if !head.is_empty() && !config::is_a_recording(&head) {
            return Err(Failure::usage(format!("{name} is not a recorded conversation; name another file")));
        }
        let file = files::open_a_private_log(&self.file).map_err(|error| Failure::usage(format!("{name}: {error}")))?;
        let error = record::run(file, &self.command);
        let launch = Launch { command: vec![self.command[0].to_string_lossy().into()], ..Launch::default() };
        Err(Failure::usage(cannot_spawn(&launch, &error).to_string()))
    }
}

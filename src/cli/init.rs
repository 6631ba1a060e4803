//! `halfclose init`

use super::console::Console;
use super::exit::{Exit, Failure};
use super::values;
use crate::config::{self, CONFIG_NAME, Environment};
use crate::model::Protocol;
use std::fs::File;
use std::io::{ErrorKind, Write};

const EXAMPLES: &str = "\
Examples:
  halfclose init -- python server.py
  halfclose init --name ruff --protocol lsp -- ruff server";

/// Write a halfclose.toml, so that `halfclose check` needs no arguments
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Init {
    /// The server's name in the file and in reports
    #[arg(long, default_value = "server", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// The protocol that the server speaks
    #[arg(long, default_value = "mcp")]
    protocol: Protocol,
    /// Add a variable to the server's environment; a secret is written as ${NAME}; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable)]
    env: Vec<(String, String)>,
    /// The server's command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Init {
    pub fn run(self) -> Result<Exit, Failure> {
        // Of two values for one name, the last counts.
        let env = Vec::from_iter(std::collections::BTreeMap::from_iter(self.env));
        let environment = Environment::of_this_process(&env);
        let (text, needed) = config::first_config(&self.name, self.protocol, &self.command, &environment);
        File::create_new(CONFIG_NAME).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            Failure::usage(match error.kind() {
                ErrorKind::AlreadyExists => format!("{CONFIG_NAME} already exists; add a [servers.NAME] table to it"),
                _ => format!("cannot write {CONFIG_NAME}: {error}"),
            })
        })?;
        let secrets = match Vec::from_iter(needed).join(", ") {
            none if none.is_empty() => none,
            names => format!("It holds no secret, and takes these from the environment: {names}\n"),
        };
        Console::Stdout.print(&format!("Wrote {CONFIG_NAME}.\n{secrets}Next: halfclose check\n"))?;
        Ok(Exit::Passed)
    }
}

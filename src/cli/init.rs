//! `halfclose init`

use super::console::{self, Console};
use super::exit::{Exit, Failure};
use super::targets::listed_in;
use super::values;
use crate::config::{self, CONFIG_NAME, Environment, FirstConfig, Listed, Options, State, verbatim};
use crate::model::Protocol;
use crate::wire::inert;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  halfclose init -- python server.py
  halfclose init --name ruff --protocol lsp -- ruff server
  halfclose init --config .vscode/mcp.json";
const CAUTION: &str = "Read it before you commit it: a secret that looks like ordinary words is not recognised.";

/// Write a halfclose.toml, so that `halfclose check` needs no arguments
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Init {
    /// Take the servers from a host's own config
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "name"])]
    config: Option<PathBuf>,
    /// Take only this server of that config; repeatable
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    server: Vec<String>,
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
    #[arg(last = true, required_unless_present = "config", value_name = "COMMAND")]
    command: Vec<String>,
}

impl Init {
    pub fn run(self) -> Result<Exit, Failure> {
        let environment = Environment { defers: true, ..Environment::of_this_process(&self.env) };
        // Of two values for one name, the last counts.
        let env = BTreeMap::from_iter(self.env.iter().map(|(name, value)| (name.clone(), verbatim(value))));
        let given = Options {
            command: self.command.iter().map(|word| verbatim(word)).collect(),
            env: env.into_iter().collect(),
            protocol: Some(self.protocol),
            ..Options::default()
        };
        let servers = match &self.config {
            Some(file) => self.servers_in(file, &environment)?,
            None => vec![(self.name.clone(), Options::default())],
        };
        let of_the_host = servers.iter().flat_map(|(_, options)| &options.env);
        let hidden = Vec::from_iter(of_the_host.filter(|(_, value)| config::is_opaque(value)).cloned());
        let servers = Vec::from_iter(servers.into_iter().map(|(name, options)| (name, given.clone().over(options))));
        let FirstConfig { text, needed } = config::first_config(&servers, &hidden, &environment);
        File::create_new(CONFIG_NAME).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            Failure::usage(match error.kind() {
                ErrorKind::AlreadyExists => format!("{CONFIG_NAME} already exists; add a [servers.NAME] table to it"),
                _ => format!("cannot write {CONFIG_NAME}: {error}"),
            })
        })?;
        let variables = match inert::text(&Vec::from_iter(needed).join(", ")) {
            none if none.is_empty() => none,
            names => format!("It takes these from the environment: {names}\n"),
        };
        Console::Stdout.print(&format!("Wrote {CONFIG_NAME}.\n{variables}{CAUTION}\nNext: halfclose check\n"))?;
        Ok(Exit::Passed)
    }

    /// The chosen servers that the host would start on stdio.
    fn servers_in(&self, file: &Path, environment: &Environment) -> Result<Vec<(String, Options)>, Failure> {
        let mut servers = Vec::new();
        for Listed { name, state } in listed_in(file, &self.server, environment)? {
            match state {
                _ if !(self.server.is_empty() || self.server.contains(&name)) => {}
                State::Ready(options) => servers.push((name, *options)),
                State::Skipped(why) => console::inform(&format!("`{name}` is left out, because {why}")),
                State::Broken(error) => return Err(error.into()),
            }
        }
        if servers.is_empty() {
            return Err(Failure::usage(format!(
                "{}: every server was left out, so nothing is written",
                file.display()
            )));
        }
        Ok(servers)
    }
}

//! Reads servers from `halfclose.toml` or a host's own config. `docs/configuration.md` describes both.

mod env_file;
mod host;
mod host_entry;
mod own;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod variables;

pub use template::first_config;
pub use variables::Environment;

use super::{FileError, Options};
use std::path::Path;
use tree::Source;

/// The file that is looked for in the working directory.
pub const CONFIG_NAME: &str = "halfclose.toml";

#[derive(Debug)]
pub struct Listed {
    pub name: String,
    pub state: State,
}

#[derive(Debug)]
pub enum State {
    Ready(Box<Options>),
    Skipped(&'static str),
    /// It matters only if this server is chosen.
    Broken(FileError),
}

impl State {
    fn of(read: Result<Options, FileError>) -> Self {
        read.map_or_else(Self::Broken, |options| Self::Ready(Box::new(options)))
    }
}

const MOST_SERVERS: usize = 200;
const DISABLED: &str = "it is disabled";

/// In the file's order.
pub fn parse_servers(path: &Path, text: &str, environment: &Environment) -> Result<Vec<Listed>, FileError> {
    let source = Source { path, text };
    // No TOML document starts with a brace or a slash.
    let is_json = text.trim_start().starts_with(['{', '/']) || path.extension().is_some_and(|it| it == "json");
    let root = if is_json { source.json()? } else { source.toml()? };
    let is_ours = !is_json && root.get("mcp_servers").is_none();
    let servers =
        if is_ours { own::servers(source, &root, environment) } else { host::servers(source, &root, environment) }?;
    if servers.is_empty() {
        return Err(FileError::whole(path, "this file names no server"));
    }
    Ok(servers)
}

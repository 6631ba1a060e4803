//! Reads servers from `halfclose.toml` or a host's own config. `docs/configuration.md` describes both.

mod host;
mod own;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod variables;

pub use host::{Hold, HostSpec, Installed, Written, installed};
pub use template::{FirstConfig, first_config, is_opaque, verbatim};
pub use variables::Environment;

use super::{FileError, Kind, Options};
use std::path::Path;
use tree::{Node, Source};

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
    let (root, is_ours) = parse(source)?;
    let servers = match is_ours {
        true if environment.defers => return Err(FileError::whole(path, "this is not a host's config")),
        true => own::servers(source, &root, environment)?,
        false => host::servers(source, &root, environment)?,
    };
    if servers.is_empty() {
        return Err(FileError::whole(path, "this file names no server"));
    }
    Ok(servers)
}

/// `None` unless the text is a config or a case.
pub fn kind_of(path: &Path, text: &str) -> Option<Kind> {
    // The name of a file that is about to be replaced says nothing about what it holds.
    let source = Source { path: &path.with_extension(""), text };
    let (root, is_ours) = parse(source).ok()?;
    let has = |key| is_ours && root.get("version").is_some() && root.get(key).is_some();
    match has("servers") || (!is_ours && host::is_a_config(source, &root)) {
        true => Some(Kind::Config),
        false => has("steps").then_some(Kind::Case),
    }
}

/// The file's tree, and whether it is in halfclose's own format.
fn parse(source: Source) -> Result<(Node, bool), FileError> {
    let root = source.tree()?;
    let is_ours = !source.is_json() && root.get("mcp_servers").is_none();
    Ok((root, is_ours))
}

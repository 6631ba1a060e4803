//! Reads the servers in a host's own config, as that host would.

mod entry;
mod env_file;
mod layout;
mod location;
mod switches;
#[cfg(test)]
mod tests;
mod written;

pub use layout::has_servers;
pub use written::{Written, written};

use super::tree::{Node, Source};
use super::variables::{Environment, Expander, Syntax};
use super::{DISABLED, Listed, State};
use crate::config::FileError;
use layout::Layout;
use location::Location;
use switches::Switches;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    ClaudeCode,
    /// One of Claude Code's plugins, whose file lies outside the project.
    ClaudePlugin,
    ClaudeDesktop,
    Codex,
    Gemini,
    OpenCode,
    VsCode,
    Zed,
    /// Cursor, Windsurf and any other that uses `mcpServers`.
    Other,
}

impl Host {
    fn syntax(self) -> Syntax {
        match self {
            Self::ClaudeDesktop | Self::Codex | Self::Zed => Syntax::Literal,
            Self::ClaudeCode | Self::ClaudePlugin | Self::VsCode | Self::Other => Syntax::Braces,
            Self::Gemini => Syntax::Gemini,
            Self::OpenCode => Syntax::OpenCode,
        }
    }
}

pub fn servers(source: Source, root: &Node, environment: &Environment) -> Result<Vec<Listed>, FileError> {
    let layout = Layout::of(source, root, &environment.current_dir)?;
    let location = Location::of(source.path, root, layout.host, environment);
    let switches = Switches::load(source, root, layout.host, &location, environment)?;
    let listed = layout.entries.iter().map(|(name, entry)| {
        let mut expander = Expander::new(source, environment, layout.host.syntax(), location.workspace());
        (expander.inputs, expander.folders) = (layout.inputs, &location.folders);
        let state = match switches.is_off(name) {
            Ok(true) => State::Skipped(DISABLED),
            Ok(false) => entry::read(name, entry, expander, layout.host, &location),
            Err(error) => State::Broken(error),
        };
        Listed { name: name.clone(), state }
    });
    Ok(listed.collect())
}

/// Whether the file holds servers under a key that some host reads.
pub fn is_a_config(source: Source, root: &Node) -> bool {
    let starts_a_server = |(_, entry): &&(String, Node)| layout::is_an_entry(entry);
    Layout::of(source, root, "".as_ref()).is_ok_and(|layout| layout.entries.iter().any(starts_a_server))
}

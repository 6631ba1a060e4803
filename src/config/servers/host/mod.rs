//! Reads the servers in a host's own config, as that host would.
//!
//! [`spec`] has one row for each host. [`installed`] starts from a row and finds its files. [`servers`] starts from a
//! file that the user named, so [`layout`] first has to find the row.

mod approval;
mod entry;
mod env_file;
mod inherited;
mod installed;
mod layout;
mod location;
mod places;
mod spec;
mod switches;
#[cfg(test)]
mod tests;
mod written;

pub use approval::Hold;
pub use installed::{Installed, installed};
pub use spec::HostSpec;
pub use written::Written;

use super::tree::{Node, Source};
use super::variables::{Environment, Expander};
use super::{DISABLED, Listed, State};
use crate::config::FileError;
use layout::Layout;
use location::Location;
use switches::Switches;

/// One file of a known host.
struct Config<'a> {
    source: Source<'a>,
    layout: Layout<'a>,
    location: &'a Location,
    switches: Switches<'a>,
    environment: &'a Environment,
}

impl<'a> Config<'a> {
    fn new(
        source: Source<'a>,
        root: &'a Node,
        layout: Layout<'a>,
        location: &'a Location,
        environment: &'a Environment,
    ) -> Result<Self, FileError> {
        let switches = Switches::load(source, root, layout.host, location, environment)?;
        Ok(Self { source, layout, location, switches, environment })
    }

    fn expander(&self) -> Expander<'a> {
        let mut expander =
            Expander::new(self.source, self.environment, self.layout.host.syntax, self.location.workspace());
        (expander.inputs, expander.folders) = (self.layout.inputs, &self.location.folders);
        expander
    }

    fn listed(&self, name: &str, entry: &Node) -> Listed {
        let state = match self.switches.is_off(name) {
            Ok(true) => State::Skipped(DISABLED),
            Ok(false) => entry::read(name, entry, self.expander(), self.layout.host, self.location),
            Err(error) => State::Broken(error),
        };
        Listed { name: name.into(), state }
    }
}

pub fn servers(source: Source, root: &Node, environment: &Environment) -> Result<Vec<Listed>, FileError> {
    let layout = Layout::of(source, root, &environment.current_dir)?;
    let location = Location::of(source.path, root, layout.host, environment);
    let config = Config::new(source, root, layout, &location, environment)?;
    Ok(config.layout.entries.iter().map(|(name, entry)| config.listed(name, entry)).collect())
}

/// Whether the file holds servers under a key that some host reads.
pub fn is_a_config(source: Source, root: &Node) -> bool {
    Layout::of(source, root, "".as_ref()).is_ok_and(|layout| layout.has_servers())
}

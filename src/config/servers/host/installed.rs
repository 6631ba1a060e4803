//! Reads the configs of the hosts on this machine, each as its own host would.

use super::approval::{Held, Hold};
use super::layout::Layout;
use super::location::Location;
use super::places::{self, ConfigFile, SettingsFile};
use super::spec::HostSpec;
use super::written::Written;
use super::{Config, entry};
use crate::config::{Environment, FileError, Listed, State};
use std::path::PathBuf;

/// One server in one of a host's files.
pub struct Installed {
    pub host: &'static HostSpec,
    pub file: PathBuf,
    /// With the environment that the host would give it.
    pub listed: Listed,
    pub hold: Option<Hold>,
    /// Its command and arguments, with their variables still in them.
    pub written: Option<Written>,
    /// The same as the host would run them. It is there even if the entry is switched off, or the rest is broken.
    pub command: Option<Vec<String>>,
    /// The names and values that went into `command`, and must not be shown.
    pub secrets: Vec<(String, String)>,
}

/// The servers of the user and of the working folder. A file that cannot be read hides no other.
pub fn installed(environment: &Environment) -> (Vec<Installed>, Vec<FileError>) {
    let (mut servers, mut errors) = (Vec::new(), Vec::new());
    for file in places::config_files(environment) {
        read(&file, environment).map_or_else(|error| errors.push(error), |found| servers.extend(found));
    }
    (servers, errors)
}

/// Most of these files hold other settings too, and many hold no server.
fn read(file: &ConfigFile, environment: &Environment) -> Result<Vec<Installed>, FileError> {
    let (host, here) = (file.host, &environment.current_dir);
    let Some(settings) = SettingsFile::read(file.path.clone(), environment)? else { return Ok(Vec::new()) };
    let (source, root) = (settings.source(), &settings.root);
    let Some(layout) = Layout::for_host(host, source, root, here)? else { return Ok(Vec::new()) };
    let location = Location::new(&file.path, file.is_a_projects.then(|| here.clone()), Vec::new(), environment);
    let config = Config::new(source, root, layout, &location, environment)?;
    let held = Held::of(file, environment).map_err(|error| {
        FileError::whole(&file.path, format_args!("cannot tell which servers {} trusts: {error}", host.name))
    })?;
    let install = |(name, node): &&(String, _)| {
        let (mut listed, mut expander) = (config.listed(name, node), config.expander());
        if let State::Ready(options) = &mut listed.state {
            options.unset.extend(host.inherits.withheld(node, environment));
            let exported = host.exports.iter().filter_map(|name| Some((name.to_string(), expander.folder(name)?)));
            options.env.splice(..0, exported);
        }
        let is_sandboxed = host.sandbox_key.is_some_and(|key| node.get(key).is_some() && !node.is(key, false));
        Installed {
            host,
            file: file.path.clone(),
            listed,
            hold: is_sandboxed.then_some(Hold::Sandboxed).or(held.server(name)),
            written: Written::of(source, node),
            command: node.get("command").and_then(|_| entry::command(node, &mut expander).ok()),
            secrets: expander.secrets,
        }
    };
    Ok(config.layout.entries.iter().map(install).collect())
}

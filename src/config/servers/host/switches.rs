//! What a user switched off outside a server's own entry. Hosts keep that in several files.

use super::layout::claude_project;
use super::location::Location;
use super::places::{self, SettingsFile, file_name};
use super::spec::{CLAUDE_PLUGIN, GEMINI, HostSpec};
use crate::config::servers::tree::{Node, Source};
use crate::config::{Environment, FileError};
use std::path::{Path, PathBuf};

/// Gemini CLI's `{"name": {"enabled": false}}`.
const GEMINI_ENABLEMENT: &str = "mcp-server-enablement.json";

pub struct Switches<'a> {
    host: &'static HostSpec,
    workspace: &'a Path,
    config: &'a Node,
    others: Vec<SettingsFile>,
}

impl<'a> Switches<'a> {
    pub fn load(
        source: Source<'a>,
        root: &'a Node,
        host: &'static HostSpec,
        location: &'a Location,
        environment: &Environment,
    ) -> Result<Self, FileError> {
        let paths = files(host, location, environment).into_iter().filter(|path| *path != location.path);
        let others = paths.filter_map(|path| SettingsFile::read(path, environment).transpose());
        let others = others.collect::<Result<_, _>>().map_err(|error| {
            FileError::whole(source.path, format_args!("cannot tell which servers are switched off: {error}"))
        })?;
        Ok(Self { host, workspace: location.workspace(), config: root, others })
    }

    pub fn is_off(&self, name: &str) -> Result<bool, FileError> {
        let others = self.others.iter().map(|file| (file.source(), &file.root));
        for (source, root) in others {
            if self.is_listed(root, name)
                || self.entry_in(source, root, name).map_or(Ok(false), |it| source.is_off(it))?
            {
                return Ok(true);
            }
        }
        Ok(self.is_listed(self.config, name))
    }

    fn is_listed(&self, root: &Node, name: &str) -> bool {
        // Claude Code lists a plugin's server as `plugin:PLUGIN:SERVER`.
        let of_a_plugin = |listed: &str| Some(listed.strip_prefix("plugin:")?.split_once(':')?.1 == name);
        let is_claudes =
            |listed: &str| listed == name || (*self.host == CLAUDE_PLUGIN && of_a_plugin(listed) == Some(true));
        let scopes = [root].into_iter().chain(claude_project(root, self.workspace));
        let lists =
            scopes.flat_map(|scope| ["disabledMcpjsonServers", "disabledMcpServers"].map(|key| names(scope, &[key])));
        let [excluded, allowed] = ["excluded", "allowed"].map(|key| names(root, &["mcp", key]));
        let is_geminis = |listed: &&str| gemini_id(listed) == gemini_id(name);
        lists.flatten().any(is_claudes)
            || excluded.iter().any(is_geminis)
            || !(allowed.is_empty() || allowed.iter().any(is_geminis))
    }

    /// The entry in another file whose `enabled` or `disabled` counts for this server.
    fn entry_in<'n>(&self, source: Source, root: &'n Node, name: &str) -> Option<&'n Node> {
        if file_name(source.path) == GEMINI_ENABLEMENT {
            return root.get(&gemini_id(name)).or(root.get(name));
        }
        self.host.tables.iter().find_map(|keys| root.at(keys)?.get(name)).filter(|_| self.host.projects_override)
    }
}

fn names<'n>(scope: &'n Node, keys: &[&str]) -> Vec<&'n str> {
    scope.at(keys).map_or(&[][..], Node::items).iter().filter_map(Node::as_text).collect()
}

fn gemini_id(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The files in which the host may switch off a server of this config.
fn files(host: &HostSpec, location: &Location, environment: &Environment) -> Vec<PathBuf> {
    // Claude Code's other files are about a project's servers and a plugin's.
    let switch_files = if file_name(&location.path) == ".claude.json" { &[] } else { host.switch_files };
    let overriding = host.project_files.iter().filter(|_| host.projects_override);
    let paths =
        switch_files.iter().chain(overriding).flat_map(|it| places::paths(it, location.workspace(), environment));
    // The file's own folder may be the global one of another home.
    paths.chain((*host == GEMINI).then(|| location.path.with_file_name(GEMINI_ENABLEMENT))).collect()
}

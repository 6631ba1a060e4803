//! What a user switched off outside a server's own entry. Hosts keep that in several files.

use super::Host;
use super::layout::claude_project;
use super::location::{Location, file_name};
use crate::config::servers::tree::{Node, Source};
use crate::config::{Environment, FileError};
use std::path::{Path, PathBuf};

/// Gemini CLI's `{"name": {"enabled": false}}`.
const GEMINI_ENABLEMENT: &str = "mcp-server-enablement.json";

struct File {
    path: PathBuf,
    text: String,
    root: Node,
}

pub struct Switches<'a> {
    host: Host,
    workspace: &'a Path,
    config: (Source<'a>, &'a Node),
    others: Vec<File>,
}

impl<'a> Switches<'a> {
    pub fn load(
        source: Source<'a>,
        root: &'a Node,
        host: Host,
        location: &'a Location,
        environment: &Environment,
    ) -> Result<Self, FileError> {
        let read = |path: PathBuf| {
            let text = environment.read(&path)?;
            let root = (!text.trim().is_empty()).then(|| Source { path: &path, text: &text }.json()).transpose()?;
            Ok(root.map(|root| File { path, text, root }))
        };
        let paths = files(host, location, environment).into_iter().filter(|it| it.is_file() && *it != location.path);
        let others = paths.filter_map(|path| read(path).transpose()).collect::<Result<_, FileError>>();
        let others = others.map_err(|error| {
            FileError::whole(source.path, format_args!("cannot tell which servers are switched off: {error}"))
        })?;
        Ok(Self { host, workspace: location.workspace(), config: (source, root), others })
    }

    pub fn is_off(&self, name: &str) -> Result<bool, FileError> {
        let others = self.others.iter().map(|file| (Source { path: &file.path, text: &file.text }, &file.root));
        for (source, root) in others {
            if self.is_listed(root, name)
                || self.entry_in(source, root, name).map_or(Ok(false), |it| source.is_off(it))?
            {
                return Ok(true);
            }
        }
        Ok(self.is_listed(self.config.1, name))
    }

    fn is_listed(&self, root: &Node, name: &str) -> bool {
        // Claude Code lists a plugin's server as `plugin:PLUGIN:SERVER`.
        let of_a_plugin = |listed: &str| Some(listed.strip_prefix("plugin:")?.split_once(':')?.1 == name);
        let is_claudes =
            |listed: &str| listed == name || (self.host == Host::ClaudePlugin && of_a_plugin(listed) == Some(true));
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
        root.at(&["mcp", "servers", name]).or(root.at(&["mcp", name])).filter(|_| self.host == Host::OpenCode)
    }
}

fn names<'n>(scope: &'n Node, keys: &[&str]) -> Vec<&'n str> {
    scope.at(keys).map_or(&[][..], Node::items).iter().filter_map(Node::as_text).collect()
}

fn gemini_id(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The files in which the host may switch off a server of this config.
fn files(host: Host, location: &Location, environment: &Environment) -> Vec<PathBuf> {
    let folder = |variable| environment.get(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let inside = |folder: Option<PathBuf>, names: &[&str]| -> Vec<PathBuf> {
        folder.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
    };
    let in_the_project = |names| inside(Some(location.workspace().into()), names);
    match host {
        Host::ClaudeCode | Host::ClaudePlugin if file_name(&location.path) != ".claude.json" => {
            let moved = folder("CLAUDE_CONFIG_DIR");
            let of_the_user = match moved {
                Some(_) => inside(moved, &[".claude.json", "settings.json"]),
                None => inside(folder("HOME"), &[".claude.json", ".claude/settings.json"]),
            };
            [of_the_user, in_the_project(&[".claude/settings.json", ".claude/settings.local.json"])].concat()
        }
        Host::Gemini => {
            let global = folder("GEMINI_CLI_HOME").or(folder("HOME")).map(|home| home.join(".gemini"));
            // The file's own folder may be the global one of another home.
            let beside = vec![location.path.with_file_name(GEMINI_ENABLEMENT)];
            [inside(global, &[GEMINI_ENABLEMENT, "settings.json"]), beside, in_the_project(&[".gemini/settings.json"])]
                .concat()
        }
        // A project's file overrides the user's.
        Host::OpenCode if location.project.is_none() => in_the_project(&["opencode.json", "opencode.jsonc"]),
        _ => Vec::new(),
    }
}

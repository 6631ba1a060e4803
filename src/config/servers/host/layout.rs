//! Finds the servers in a host's config, and tells which host's it is.

use super::Host;
use super::location::file_name;
use crate::config::FileError;
use crate::config::servers::tree::{Node, Source};
use crate::wire::redact::is_variable_name;
use std::path::Path;

/// Where hosts keep their servers. VS Code's settings may spell a path as one key.
const TABLES: [(&[&str], Host); 9] = [
    (&["mcpServers"], Host::Other),
    (&["mcp", "servers"], Host::VsCode),
    (&["servers"], Host::VsCode),
    (&["mcp.servers"], Host::VsCode),
    (&["settings", "mcp", "servers"], Host::VsCode),
    (&["settings", "mcp.servers"], Host::VsCode),
    (&["context_servers"], Host::Zed),
    (&["mcp_servers"], Host::Codex),
    (&["mcp"], Host::OpenCode),
];

type Entry = (String, Node);

pub struct Layout<'n> {
    pub host: Host,
    pub entries: Vec<&'n Entry>,
    /// VS Code's `inputs`.
    pub inputs: &'n [Node],
}

/// One of [`TABLES`] that the file has.
struct Table<'n> {
    key: String,
    node: &'n Node,
    layout: Layout<'n>,
}

impl<'n> Layout<'n> {
    pub fn of(source: Source, root: &'n Node, current_dir: &Path) -> Result<Self, FileError> {
        let tables = tables(source, root, current_dir);
        let used = Vec::from_iter(tables.iter().filter(|it| it.layout.entries.iter().any(|it| is_an_entry(&it.1))));
        if let Some(other) = used.iter().find(|table| table.node != used[0].node) {
            let (one, two) = (&used[0].key, &other.key);
            let cause = format!("`{one}` and `{two}` both hold servers, and a host reads only one; remove the other");
            return Err(source.error(other.node, cause));
        }
        if used.is_empty() && without_remarks(root).any(|(_, entry)| is_an_entry(entry)) {
            source.servers("servers", root)?;
            return Ok(Self { host: Host::ClaudePlugin, entries: without_remarks(root).collect(), inputs: &[] });
        }
        let has_entries = |table: &&Table| !table.layout.entries.is_empty();
        let table = used.first().copied().or(tables.iter().find(has_entries)).or(tables.first()).ok_or_else(|| {
            source.error(root, "there is no `mcpServers`, `servers`, `context_servers` or `mcp` key at the top")
        })?;
        source.servers(&table.key, table.node)?;
        Ok(Self { entries: table.layout.entries.clone(), ..table.layout })
    }
}

fn tables<'n>(source: Source, root: &'n Node, current_dir: &Path) -> Vec<Table<'n>> {
    let mut tables: Vec<Table> = Vec::new();
    for (keys, host) in TABLES {
        let project = claude_project(root, current_dir).filter(|_| host == Host::Other);
        let of_project = project.and_then(|project| project.get("mcpServers"));
        // A server may be named like one of the keys.
        let Some(node) = root.at(keys).or(of_project).filter(|node| !is_an_entry(node)) else { continue };
        let mut entries = Vec::from_iter(without_remarks(node));
        for entry in of_project.into_iter().flat_map(without_remarks) {
            // A project's entry replaces the user's.
            entries.retain(|(name, _)| *name != entry.0);
            entries.push(entry);
        }
        let host = match host {
            Host::Other => host_of_mcp_servers(source, root),
            Host::VsCode if keys == ["mcp", "servers"] && is_opencode(source, root, node) => Host::OpenCode,
            host => host,
        };
        let inputs = root.at(&keys[..keys.len() - 1]).and_then(|scope| scope.get("inputs").or(scope.get("mcp.inputs")));
        let layout = Layout { host, entries, inputs: inputs.map_or(&[], Node::items) };
        match tables.iter_mut().find(|table| table.layout.host == Host::OpenCode && host == Host::OpenCode) {
            // A file that is moving to version 2 has entries at both levels.
            Some(nested) => nested.layout.entries.extend(layout.entries.iter().filter(|it| is_an_entry(&it.1))),
            None => tables.push(Table { key: keys.join("."), node, layout }),
        }
    }
    tables
}

/// Whether one of the keys that hosts read holds a server. Any other setting may have a `command` too.
pub fn has_servers(source: Source, root: &Node, current_dir: &Path) -> bool {
    tables(source, root, current_dir).iter().any(|table| table.layout.entries.iter().any(|it| is_an_entry(&it.1)))
}

/// Whether a node describes one server, and is not a table of servers or a setting.
pub fn is_an_entry(node: &Node) -> bool {
    let is_a_command = |command: &Node| command.entries().is_empty() || command.get("path").is_some();
    let has_an_address =
        ["url", "httpUrl", "serverUrl"].iter().any(|key| node.get(key).and_then(Node::as_text).is_some());
    node.get("command").is_some_and(is_a_command) || has_an_address
}

/// People write a comment as a key where JSON allows none.
fn without_remarks(table: &Node) -> impl Iterator<Item = &Entry> {
    let is_a_remark = |key: &str| key.starts_with("//") || ["_comment", "$comment", "$schema"].contains(&key);
    table.entries().iter().filter(move |(key, _)| !is_a_remark(key))
}

/// The nearest project of `~/.claude.json` that holds a folder.
pub fn claude_project<'n>(root: &'n Node, folder: &Path) -> Option<&'n Node> {
    let projects = root.get("projects")?;
    folder.ancestors().find_map(|folder| projects.get(folder.to_str()?))
}

/// Version 2 of opencode keeps its servers where VS Code's settings do.
fn is_opencode(source: Source, root: &Node, servers: &Node) -> bool {
    let text = |node: &Node, key| node.get(key).and_then(Node::as_text).unwrap_or_default().to_owned();
    file_name(source.path).starts_with("opencode.")
        || text(root, "$schema").contains("opencode")
        || servers.entries().iter().any(|(_, entry)| ["local", "remote"].contains(&&*text(entry, "type")))
}

/// Many hosts share the key. The file's usual name decides, and else what it holds.
fn host_of_mcp_servers(source: Source, root: &Node) -> Host {
    let has_any = |node: &Node, keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
    let entries = || root.get("mcpServers").map_or(&[][..], Node::entries).iter().map(|(_, entry)| entry);
    let is_a_reference = |(_, value): &Entry| {
        let name = value.as_text().and_then(|text| text.strip_prefix('$'));
        name.is_some_and(|name| is_variable_name(name) && name == name.to_uppercase())
    };
    match file_name(source.path) {
        "claude_desktop_config.json" => Host::ClaudeDesktop,
        "gemini-extension.json" => Host::Gemini,
        ".claude.json" => Host::ClaudeCode,
        _ if source.text.contains("${CLAUDE_PLUGIN_ROOT}") => Host::ClaudePlugin,
        ".mcp.json" => Host::ClaudeCode,
        "mcp.json" | "mcp_config.json" => Host::Other,
        _ if has_any(root, &["globalShortcut"]) => Host::ClaudeDesktop,
        _ if has_any(root, &["projects"]) => Host::ClaudeCode,
        "settings.json" => Host::Gemini,
        _ if has_any(root, &["mcp", "general", "ui", "security", "selectedAuthType"]) => Host::Gemini,
        _ if entries().any(|entry| has_any(entry, &["httpUrl", "trust", "includeTools"])) => Host::Gemini,
        _ if entries().filter_map(|entry| entry.get("env")).flat_map(Node::entries).any(is_a_reference) => Host::Gemini,
        _ => Host::Other,
    }
}

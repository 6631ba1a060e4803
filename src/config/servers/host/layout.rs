//! Finds the servers in a host's config, and tells which host's it is.

use super::places::{file_name, names_the_folder};
use super::spec::{CLAUDE_PLUGIN, CODEX, GEMINI, HOSTS, HostSpec, MCP_SERVERS, OPENCODE, UNKNOWN, VS_CODE, ZED};
use crate::config::FileError;
use crate::config::servers::tree::{Node, Source};
use crate::wire::redact::is_variable_name;
use std::path::Path;

type NamedNode = (String, Node);

pub struct Layout<'n> {
    pub host: &'static HostSpec,
    pub entries: Vec<&'n NamedNode>,
    /// VS Code's `inputs`.
    pub inputs: &'n [Node],
}

/// One of a host's tables of servers that the file has.
struct Table<'n> {
    key: String,
    node: &'n Node,
    layout: Layout<'n>,
}

impl<'n> Layout<'n> {
    /// `None` unless one of the keys that this host reads holds a server. Any other setting may have a `command` too.
    pub fn for_host(
        host: &'static HostSpec,
        source: Source,
        root: &'n Node,
        current_dir: &Path,
    ) -> Result<Option<Self>, FileError> {
        // An entry that has lost its command is an error to report, even if it is the only one.
        let is_broken = |(_, entry): &&NamedNode| entry.get("args").is_some();
        let is_used = |table: &Table| table.layout.has_servers() || table.layout.entries.iter().any(is_broken);
        let table = tables(host, root, current_dir).into_iter().find(is_used);
        table.map(|table| source.servers(&table.key, table.node).map(|_| table.layout)).transpose()
    }

    /// For a file of any host.
    pub fn of(source: Source, root: &'n Node, current_dir: &Path) -> Result<Self, FileError> {
        // Version 2 of opencode keeps its servers where VS Code's settings do.
        let [first, last] = if is_opencode(source, root) { [&OPENCODE, &VS_CODE] } else { [&VS_CODE, &OPENCODE] };
        let hosts = [host_of_mcp_servers(source, root), first, &ZED, &CODEX, last];
        let tables = Vec::from_iter(hosts.into_iter().flat_map(|host| tables(host, root, current_dir)));
        let used = Vec::from_iter(tables.iter().filter(|table| table.layout.has_servers()));
        if let Some(other) = used.iter().find(|table| table.node != used[0].node) {
            let (one, two) = (&used[0].key, &other.key);
            let cause = format!("`{one}` and `{two}` both hold servers, and a host reads only one; remove the other");
            return Err(source.error(other.node, cause));
        }
        if used.is_empty() && without_remarks(root).any(|(_, entry)| is_an_entry(entry)) {
            source.servers("servers", root)?;
            return Ok(Self { host: &CLAUDE_PLUGIN, entries: without_remarks(root).collect(), inputs: &[] });
        }
        let has_entries = |table: &&Table| !table.layout.entries.is_empty();
        let table = used.first().copied().or(tables.iter().find(has_entries)).or(tables.first()).ok_or_else(|| {
            source.error(root, "there is no `mcpServers`, `servers`, `context_servers` or `mcp` key at the top")
        })?;
        source.servers(&table.key, table.node)?;
        Ok(Self { entries: table.layout.entries.clone(), ..table.layout })
    }

    pub fn has_servers(&self) -> bool {
        self.entries.iter().any(|(_, entry)| is_an_entry(entry))
    }
}

fn tables<'n>(host: &'static HostSpec, root: &'n Node, current_dir: &Path) -> Vec<Table<'n>> {
    let mut tables: Vec<Table> = Vec::new();
    for keys in host.tables {
        let project = claude_project(root, current_dir).filter(|_| *keys == MCP_SERVERS);
        let of_project = project.and_then(|project| project.get("mcpServers"));
        // A server may be named like one of the keys.
        let Some(node) = root.at(keys).or(of_project).filter(|node| !is_an_entry(node)) else { continue };
        let mut entries = Vec::from_iter(without_remarks(node));
        for entry in of_project.into_iter().flat_map(without_remarks) {
            // A project's entry replaces the user's.
            entries.retain(|(name, _)| *name != entry.0);
            entries.push(entry);
        }
        let inputs = root.at(&keys[..keys.len() - 1]).and_then(|scope| scope.get("inputs").or(scope.get("mcp.inputs")));
        let layout = Layout { host, entries, inputs: inputs.map_or(&[], Node::items) };
        match tables.first_mut().filter(|_| *host == OPENCODE) {
            Some(nested) => nested.layout.entries.extend(layout.entries.iter().filter(|it| is_an_entry(&it.1))),
            None => tables.push(Table { key: keys.join("."), node, layout }),
        }
    }
    tables
}

/// Whether a node describes one server, and is not a table of servers or a setting.
fn is_an_entry(node: &Node) -> bool {
    let is_a_command = |command: &Node| command.entries().is_empty() || command.get("path").is_some();
    let has_an_address =
        ["url", "httpUrl", "serverUrl"].iter().any(|key| node.get(key).and_then(Node::as_text).is_some());
    node.get("command").is_some_and(is_a_command) || has_an_address
}

/// People write a comment as a key where JSON allows none.
fn without_remarks(table: &Node) -> impl Iterator<Item = &NamedNode> {
    let is_a_remark = |key: &str| key.starts_with("//") || ["_comment", "$comment", "$schema"].contains(&key);
    table.entries().iter().filter(move |(key, _)| !is_a_remark(key))
}

/// The nearest project of `~/.claude.json` that holds a folder.
pub fn claude_project<'n>(root: &'n Node, folder: &Path) -> Option<&'n Node> {
    let projects = root.get("projects")?.entries();
    let (_, project) =
        folder.ancestors().find_map(|folder| projects.iter().find(|it| names_the_folder(&it.0, folder)))?;
    Some(project)
}

fn is_opencode(source: Source, root: &Node) -> bool {
    let servers = root.at(&["mcp", "servers"]).map_or(&[][..], Node::entries);
    let text = |node: &Node, key| node.get(key).and_then(Node::as_text).unwrap_or_default().to_owned();
    file_name(source.path).starts_with("opencode.")
        || text(root, "$schema").contains("opencode")
        || servers.iter().any(|(_, entry)| ["local", "remote"].contains(&&*text(entry, "type")))
}

/// Many hosts share the key. The file's usual name decides, and else what it holds.
fn host_of_mcp_servers(source: Source, root: &Node) -> &'static HostSpec {
    let has_any = |node: &Node, keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
    let entries = || root.get("mcpServers").map_or(&[][..], Node::entries).iter().map(|(_, entry)| entry);
    let is_a_reference = |(_, value): &NamedNode| {
        let name = value.as_text().and_then(|text| text.strip_prefix('$'));
        name.is_some_and(|name| is_variable_name(name) && name == name.to_uppercase())
    };
    let (name, hosts) = (file_name(source.path), HOSTS.into_iter().filter(|host| host.tables == [MCP_SERVERS]));
    let is_in = |places: &[&str]| places.iter().any(|place| place.rsplit('/').next() == Some(name));
    let by_name = hosts.clone().find(|host| is_in(host.user_files) || is_in(host.project_files));
    // A plugin's file is named as a project's is. The user's own file may quote a plugin.
    if source.text.contains("${CLAUDE_PLUGIN_ROOT}") && !by_name.is_some_and(|host| is_in(host.user_files)) {
        return &CLAUDE_PLUGIN;
    }
    let is_geminis = name == "gemini-extension.json"
        || entries().any(|entry| has_any(entry, &["httpUrl", "trust", "includeTools"]))
        || entries().filter_map(|entry| entry.get("env")).flat_map(Node::entries).any(is_a_reference);
    let by_keys = || hosts.clone().find(|host| has_any(root, host.own_keys));
    by_name.or_else(by_keys).unwrap_or(if is_geminis { &GEMINI } else { &UNKNOWN })
}

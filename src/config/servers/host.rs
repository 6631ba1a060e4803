//! Finds the servers in a host's config, and tells from the content which host's it is.

use super::tree::{Node, Source, Value};
use super::variables::{Environment, Expander, Syntax, is_name};
use super::{DISABLED, Listed, State, host_entry};
use crate::config::{FileError, read_text};
use crate::sys::files::folder_of;
use std::path::{Path, PathBuf};

const PROJECT_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".gemini", ".zed", ".codex"];
const PROJECT_FILES: [&str; 3] = [".mcp.json", "opencode.json", "opencode.jsonc"];
const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const GEMINI_SWITCHES: &str = "mcp-server-enablement.json";

pub fn servers(source: Source, root: &Node, environment: &Environment) -> Result<Vec<Listed>, FileError> {
    let path = std::fs::canonicalize(folder_of(source.path)).unwrap_or_default().join(file_name(source.path));
    let project = claude_project(root, &environment.current_dir);
    let vs_code = root.get("mcp").filter(|mcp| mcp.get("servers").is_some_and(|it| it.get("type").is_none()));
    let (key, tables, syntax) = if root.get("mcpServers").is_some() || root.get("projects").is_some_and(has_servers) {
        let tables = [Some(root), project].map(|scope| scope?.get("mcpServers"));
        ("mcpServers", tables, syntax_of_mcp_servers(&path, root))
    } else {
        let others = [
            ("servers", vs_code.unwrap_or(root), Syntax::Braces),
            ("mcp.servers", root, Syntax::Braces),
            ("context_servers", root, Syntax::Literal),
            ("mcp_servers", root, Syntax::Literal),
            ("mcp", root, Syntax::OpenCode),
        ];
        let found =
            others.into_iter().find_map(|(key, scope, syntax)| Some((key, [Some(scope.get(key)?), None], syntax)));
        found.ok_or_else(|| {
            source.error(root, "there is no `mcpServers`, `servers`, `context_servers` or `mcp` key at the top")
        })?
    };
    let inputs = match vs_code.unwrap_or(root).get("inputs") {
        Some(Node { value: Value::List(inputs), .. }) => &inputs[..],
        _ => &[],
    };
    let workspace = workspace(&path, environment);
    let switches = switches_beside(&path)?;
    let mut servers: Vec<Listed> = Vec::new();
    for table in tables.into_iter().flatten() {
        for (name, entry) in source.servers(key, table)?.iter().filter(|(name, _)| !is_a_remark(name)) {
            let mut expander =
                Expander::new(source, environment, syntax, workspace.as_ref().unwrap_or(&environment.current_dir));
            expander.inputs = inputs;
            let mut scopes = [root].into_iter().chain(project).chain(&switches);
            let state = match scopes.any(|scope| switches_off(scope, name)) {
                true => State::Skipped(DISABLED),
                false => host_entry::read(name, entry, expander, workspace.clone()),
            };
            // A project's entry replaces the user's.
            servers.retain(|server| server.name != *name);
            servers.push(Listed { name: name.clone(), state });
        }
    }
    Ok(servers)
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// How people write a comment where JSON allows none.
fn is_a_remark(key: &str) -> bool {
    key.starts_with("//") || ["_comment", "$comment", "$schema"].contains(&key)
}

fn has_servers(projects: &Node) -> bool {
    projects.entries().iter().any(|(_, project)| project.get("mcpServers").is_some())
}

/// The nearest project of `~/.claude.json` that holds the working directory.
fn claude_project<'n>(root: &'n Node, current_dir: &Path) -> Option<&'n Node> {
    let projects = root.get("projects")?;
    current_dir.ancestors().find_map(|folder| projects.get(folder.to_str()?))
}

/// Five hosts share the key. They differ in `$NAME`, which only Gemini CLI expands.
fn syntax_of_mcp_servers(path: &Path, root: &Node) -> Syntax {
    let has_any = |node: &Node, keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
    let entries = || root.get("mcpServers").map_or(&[][..], Node::entries).iter().map(|(_, entry)| entry);
    let is_a_reference = |(_, value): &(String, Node)| {
        value
            .as_text()
            .and_then(|text| text.strip_prefix('$'))
            .is_some_and(|name| is_name(name) && name == name.to_uppercase())
    };
    match file_name(path) {
        "claude_desktop_config.json" => Syntax::Literal,
        ".mcp.json" | ".claude.json" | "mcp.json" | "mcp_config.json" => Syntax::Braces,
        _ if has_any(root, &["globalShortcut"]) => Syntax::Literal,
        _ if has_any(root, &["projects"]) => Syntax::Braces,
        "settings.json" => Syntax::Gemini,
        _ if has_any(root, &["mcp", "general", "ui", "security", "selectedAuthType"]) => Syntax::Gemini,
        _ if entries().any(|entry| has_any(entry, &["httpUrl", "trust", "includeTools"])) => Syntax::Gemini,
        _ if entries().filter_map(|entry| entry.get("env")).flat_map(Node::entries).any(is_a_reference) => {
            Syntax::Gemini
        }
        _ => Syntax::Braces,
    }
}

/// The project that the file belongs to. A file for all of a user's projects has none.
fn workspace(path: &Path, environment: &Environment) -> Option<PathBuf> {
    let folder = path.parent()?;
    let home = environment.get("HOME").and_then(|home| std::fs::canonicalize(home).ok());
    if PROJECT_FOLDERS.contains(&file_name(folder)) {
        return folder.parent().filter(|project| Some(*project) != home.as_deref()).map(Path::to_owned);
    }
    (PROJECT_FILES.contains(&file_name(path)) && !folder.ends_with(".config/opencode")).then(|| folder.into())
}

/// The other files in which a host records what its user switched off.
fn switches_beside(path: &Path) -> Result<Vec<Node>, FileError> {
    let names = match file_name(path) {
        ".mcp.json" => &CLAUDE_SETTINGS[..],
        "settings.json" => &[GEMINI_SWITCHES],
        _ => &[],
    };
    let files = names.iter().map(|name| path.with_file_name(name)).filter(|file| file.is_file());
    files.map(|file| Source { path: &file, text: &read_text(&file)? }.json()).collect()
}

fn switches_off(scope: &Node, name: &str) -> bool {
    let gemini = |key| scope.get("mcp")?.lists(key, name);
    ["disabledMcpjsonServers", "disabledMcpServers"].iter().any(|key| scope.lists(key, name) == Some(true))
        || gemini("excluded") == Some(true)
        || gemini("allowed") == Some(false)
        || scope.get(name).is_some_and(|switch| switch.entries().len() == 1 && switch.is("enabled", false))
}

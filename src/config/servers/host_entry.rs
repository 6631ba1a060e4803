//! Reads one server's entry in a host's config. Keys that do not bear on starting it are ignored.

use super::tree::{Node, Value};
use super::variables::Expander;
use super::{DISABLED, State, env_file};
use crate::config::{FileError, Options};
use std::path::PathBuf;

/// `workspace` is the project that the file belongs to.
pub fn read(name: &str, entry: &Node, expander: Expander, workspace: Option<PathBuf>) -> State {
    let has = |key| entry.get(key).is_some();
    let kind = entry.get("type").and_then(Node::as_text).unwrap_or_default().to_lowercase();
    let is_remote = ["http", "sse", "remote", "ws"].iter().any(|remote| kind.contains(remote))
        || (!has("command") && ["url", "httpUrl", "serverUrl"].into_iter().any(has));
    match entry.get("command") {
        _ if entry.is("disabled", true) || entry.is("enabled", false) => State::Skipped(DISABLED),
        _ if is_remote => State::Skipped("it is remote, not stdio"),
        Some(command) => State::of(options(entry, command, expander, workspace)),
        None if has("settings") => State::Skipped("an extension starts it, so it has no command"),
        None => State::Broken(expander.source.error(entry, format_args!("`{name}` has no `command` and no `url`"))),
    }
}

fn options(
    entry: &Node,
    written: &Node,
    mut expander: Expander,
    workspace: Option<PathBuf>,
) -> Result<Options, FileError> {
    // Older files of Zed nest the arguments and the environment in `command`.
    let (entry, written) = written.get("path").map_or((entry, written), |path| (written, path));
    let mut command = match &written.value {
        Value::List(_) => expander.paths("command", written)?,
        _ => vec![expander.path("command", written)?],
    };
    if command.first().is_none_or(String::is_empty) {
        return Err(expander.source.error(written, "`command` is empty"));
    }
    if let Some(args) = entry.get("args") {
        command.extend(expander.paths("args", args)?);
    }
    let mut env = Vec::new();
    if let Some(node) = entry.get("envFile") {
        let path = expander.workspace.join(expander.path("envFile", node)?);
        env = env_file::load(&path).map_err(|error| expander.source.error(node, format_args!("`envFile`: {error}")))?;
        expander.count(
            node,
            env.iter().map(|(name, value)| name.len() + value.len() + size_of::<(String, String)>()).sum(),
        )?;
        expander.secrets.extend(env.iter().cloned());
    }
    for (key, table) in ["env", "environment"].into_iter().filter_map(|key| Some((key, entry.get(key)?))) {
        env.retain(|(name, _)| table.entries().iter().all(|(own, _)| own != name));
        env.extend(expander.env(key, table)?);
        let unset = table.entries().iter().filter(|(_, node)| matches!(node.value, Value::Null));
        let unset = unset.filter(|(name, _)| expander.environment.inherited.contains_key(name));
        let flags: Vec<String> = unset.flat_map(|(name, _)| ["-u".into(), name.clone()]).collect();
        // `env` becomes the server, so it adds no process.
        if !flags.is_empty() {
            command = [vec!["/usr/bin/env".into()], flags, command].concat();
        }
    }
    let cwd = entry.get("cwd").map(|node| expander.path("cwd", node)).transpose()?;
    let cwd = cwd.map(|cwd| expander.workspace.join(cwd)).or(workspace);
    Ok(Options { command, env, cwd, secrets: expander.secrets, ..Options::default() })
}

//! Reads one server's entry in a host's config. Keys that do not bear on starting it are ignored.

use super::env_file;
use super::location::{Location, PLUGIN_ROOT};
use super::spec::{CLAUDE_PLUGIN, HostSpec, VS_CODE};
use crate::config::servers::tree::{Node, Value};
use crate::config::servers::variables::{Expander, is_same_variable};
use crate::config::servers::{DISABLED, State};
use crate::config::{FileError, Options};

type Variables = Vec<(String, String)>;

pub fn read(name: &str, entry: &Node, expander: Expander, host: &HostSpec, location: &Location) -> State {
    let has = |key| entry.get(key).is_some();
    let kind = entry.get("type").and_then(Node::as_text).unwrap_or_default().to_lowercase();
    let is_remote = ["http", "sse", "remote", "ws"].iter().any(|remote| kind.contains(remote))
        || (!has("command") && ["url", "httpUrl", "serverUrl"].into_iter().any(has));
    let is_only_a_switch = entry.entries().len() == 1 && (has("enabled") || has("disabled"));
    match (expander.source.is_off(entry), entry.get("command")) {
        (Ok(true), _) => State::Skipped(DISABLED),
        _ if is_remote => State::Skipped("it is remote, not stdio"),
        (Err(error), _) => State::Broken(error),
        (_, Some(_)) => State::of(options(entry, expander, host, location)),
        _ if has("settings") => State::Skipped("an extension starts it, so it has no command"),
        _ if is_only_a_switch => State::Skipped("another file has its command"),
        _ => State::Broken(expander.source.error(entry, format_args!("`{name}` has no `command` and no `url`"))),
    }
}

/// The table that has the arguments and the environment, and the command's node. Older files of Zed nest all three.
fn unnested(entry: &Node) -> (&Node, &Node) {
    let written = entry.get("command").unwrap_or(entry);
    written.get("path").map_or((entry, written), |path| (written, path))
}

pub fn command(entry: &Node, expander: &mut Expander) -> Result<Vec<String>, FileError> {
    let (entry, written) = unnested(entry);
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
    Ok(command)
}

fn options(entry: &Node, mut expander: Expander, host: &HostSpec, location: &Location) -> Result<Options, FileError> {
    let (mut command, (entry, _), mut unset) = (command(entry, &mut expander)?, unnested(entry), Vec::new());
    let mut env = entry.get("envFile").map_or(Ok(Vec::new()), |node| from_file(node, &mut expander, host))?;
    if *host == CLAUDE_PLUGIN {
        env.extend(expander.folder(PLUGIN_ROOT).map(|root| (PLUGIN_ROOT.into(), root)));
    }
    for (key, table) in ["env", "environment"].into_iter().filter_map(|key| Some((key, entry.get(key)?))) {
        let mut own = expander.env(key, table)?;
        if *host == VS_CODE {
            append_to_path(&mut own, &env, &expander);
        }
        env.retain(|(name, _)| table.entries().iter().all(|(own, _)| !is_same_variable(own, name)));
        env.extend(own);
        let nulls = table.entries().iter().filter(|(_, node)| matches!(node.value, Value::Null)).map(|(name, _)| name);
        unset.extend(nulls.filter(|name| expander.defers || expander.environment.inherited(name).is_some()).cloned());
    }
    // As part of the command, this also reaches a repro script and the file that `init` writes. It adds no process.
    if cfg!(unix) && !unset.is_empty() {
        let flags = unset.drain(..).flat_map(|name| ["-u".into(), name]);
        command = ["/usr/bin/env".into()].into_iter().chain(flags).chain(command).collect();
    }
    let cwd = entry.get("cwd").map(|node| expander.resolved_path("cwd", node)).transpose()?;
    Ok(Options {
        command,
        env,
        unset,
        cwd: cwd.or(location.project.clone()),
        secrets: expander.secrets,
        is_a_hosts: true,
        ..Options::default()
    })
}

fn from_file(node: &Node, expander: &mut Expander, host: &HostSpec) -> Result<Variables, FileError> {
    let path = expander.resolved_path("envFile", node)?;
    let env = expander.environment.read(&path).and_then(|text| env_file::parse(&path, &text, host));
    let env = env.map_err(|error| expander.source.error(node, format_args!("`envFile`: {error}")))?;
    let size = |(name, value): &(String, String)| name.len() + value.len() + size_of::<(String, String)>();
    expander.count(node, env.iter().map(size).sum())?;
    Ok(env.into_iter().map(|(name, value)| (name.clone(), expander.secret(&name, value))).collect())
}

/// VS Code adds an entry's `PATH` after the one that the server would have had.
fn append_to_path(own: &mut Variables, below: &Variables, expander: &Expander) {
    let from_file = below.iter().rfind(|(name, _)| is_same_variable(name, "PATH")).map(|(_, value)| value.clone());
    let before = from_file.or_else(|| expander.lookup("PATH").ok()).filter(|before| !before.is_empty());
    if let Some(((_, path), before)) = own.iter_mut().find(|(name, _)| is_same_variable(name, "PATH")).zip(before) {
        *path = format!("{before}{}{path}", if cfg!(windows) { ';' } else { ':' });
    }
}

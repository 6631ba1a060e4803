//! Reads `halfclose.toml`.

use super::tree::{Node, Source, Value};
use super::variables::{Environment, Expander, Syntax};
use super::{DISABLED, Listed, State};
use crate::config::{FileError, Options, limits, values, version_problem};
use crate::model::{Call, SCRATCH, Verify};
use std::path::{Path, PathBuf};

pub const VERSION: i64 = 1;
/// At the top they hold for every server.
pub const SHARED_KEYS: [&str; 8] =
    ["grace", "idle", "in-place", "startup-timeout", "fail-on", "allow", "allow-process", "expected-failures"];
pub const TOP_KEYS: [&str; 2] = ["version", "servers"];
pub const SERVER_KEYS: [&str; 15] = [
    "command",
    "protocol",
    "calls",
    "requests",
    "read",
    "conversation",
    "call-read-only",
    "open",
    "verify",
    "env",
    "cwd",
    "mcp-version",
    "framing",
    "handshake",
    "enabled",
];

pub fn servers(source: Source, root: &Node, environment: &Environment) -> Result<Vec<Listed>, FileError> {
    let missing = || source.error(root, format_args!("a halfclose config must start with `version = {VERSION}`"));
    let version = root.get("version").ok_or_else(missing)?;
    let number = if let Value::Number(number) = &version.value { number.parse().ok() } else { None };
    version_problem("version", number, VERSION).map_or(Ok(()), |cause| Err(source.error(version, cause)))?;
    let folder = source.path.parent().unwrap_or(Path::new(""));
    let reader = || Reader { source, expander: Expander::new(source, environment, Syntax::Own, folder) };
    let shared = reader().options(root, &TOP_KEYS)?;
    let entries = root.get("servers").map(|table| source.servers("servers", table)).transpose()?;
    let listed = entries.unwrap_or_default().iter().map(|(name, entry)| {
        let state = match entry.is("enabled", false) {
            true => State::Skipped(DISABLED),
            false => State::of(reader().server(name, entry).map(|options| options.over(shared.clone()))),
        };
        Listed { name: name.clone(), state }
    });
    Ok(listed.collect())
}

struct Reader<'a> {
    source: Source<'a>,
    expander: Expander<'a>,
}

type Parser<T> = fn(&str) -> Result<T, String>;

impl Reader<'_> {
    fn server(mut self, name: &str, entry: &Node) -> Result<Options, FileError> {
        let (source, folder) = (self.source, self.expander.workspace);
        source.table(&format!("servers.{name}"), entry)?;
        let options = self.options(entry, &SERVER_KEYS)?;
        if options.command.first().is_none_or(String::is_empty) {
            return Err(source.error(entry, format_args!(r#"`{name}` needs a command = ["program", "argument"]"#)));
        }
        let protocol = options.protocol.unwrap_or_default();
        if let Some(bound) = options.misfit(&[protocol]) {
            let cause = format!("`{}` is for protocol = \"{}\", not {protocol}", bound.key, bound.protocol);
            return Err(source.error(entry.get(bound.key).unwrap_or(entry), cause));
        }
        let cwd = options.cwd.or_else(|| (!folder.as_os_str().is_empty()).then(|| folder.into()));
        Ok(Options { cwd, secrets: self.expander.secrets, ..options })
    }

    fn options(&mut self, table: &Node, own_keys: &[&str]) -> Result<Options, FileError> {
        let (mut options, folder) = (Options::default(), self.expander.workspace);
        for (key, node) in table.entries() {
            if !(own_keys.contains(&key.as_str()) || SHARED_KEYS.contains(&key.as_str())) {
                let known = [own_keys, &SHARED_KEYS].concat().join(", ");
                return Err(self.source.error(node, format_args!("unknown key `{key}`; the keys here are {known}")));
            }
            match key.as_str() {
                "enabled" | "call-read-only" | "in-place" if !matches!(node.value, Value::Flag(_)) => {
                    return Err(self.source.error(node, format_args!("`{key}` has to be true or false")));
                }
                "command" => options.command = self.expander.paths(key, node)?,
                "env" => options.env = self.expander.env(key, node)?,
                "cwd" => {
                    let cwd = PathBuf::from(self.expander.path(key, node)?);
                    options.cwd = Some(if cwd.starts_with(SCRATCH) { cwd } else { folder.join(cwd) });
                }
                "protocol" => options.protocol = Some(self.one(key, node, |name| values::named("protocol", name))?),
                "mcp-version" => options.mcp_version = Some(self.one(key, node, values::mcp_revision)?),
                "framing" => options.framing = Some(self.one(key, node, |name| values::named("framing", name))?),
                "handshake" => options.handshake = Some(self.call(key, node, values::request)?),
                "calls" => options.calls = self.calls(key, node, values::tool_call)?,
                "requests" => options.requests = self.calls(key, node, values::request)?,
                "read" => options.read = Some(self.call(key, node, values::request)?),
                "conversation" => options.conversation = Some(folder.join(self.expander.path(key, node)?)),
                "call-read-only" => options.call_read_only = Some(matches!(node.value, Value::Flag(true))),
                "in-place" => options.in_place = Some(matches!(node.value, Value::Flag(true))),
                "open" => options.open = self.expander.paths(key, node)?.iter().map(|it| folder.join(it)).collect(),
                // The shell expands its variables, and not this reader.
                "verify" => {
                    let cwd = (!folder.as_os_str().is_empty()).then(|| folder.into());
                    options.verify = Some(Verify { cwd, ..self.one(key, node, values::verify)? });
                }
                "idle" => options.idle = Some(self.one(key, node, values::idle)?),
                "grace" => options.grace = Some(self.one(key, node, values::duration)?),
                "startup-timeout" => options.startup_timeout = Some(self.one(key, node, values::duration)?),
                "fail-on" => options.fail_on = Some(self.one(key, node, |name| values::named("level", name))?),
                "allow" => options.allow = self.many(key, node, values::allowed)?,
                "allow-process" => options.allow_process = self.many(key, node, |pattern| Ok(pattern.into()))?,
                "expected-failures" => options.expected_failures = Some(folder.join(self.expander.path(key, node)?)),
                _ => {}
            }
        }
        Ok(options)
    }

    fn one<T>(&self, key: &str, node: &Node, parse: Parser<T>) -> Result<T, FileError> {
        parse(self.source.word(key, node)?).map_err(|cause| self.source.error(node, format_args!("`{key}`: {cause}")))
    }

    fn many<T>(&self, key: &str, node: &Node, parse: Parser<T>) -> Result<Vec<T>, FileError> {
        let items = self.source.list(key, node)?;
        self.check_size(key, node, items)?;
        items.iter().map(|item| self.one(key, item, parse)).collect()
    }

    fn call(&mut self, key: &str, node: &Node, parse: Parser<Call>) -> Result<Call, FileError> {
        self.check_size(key, node, std::slice::from_ref(node))?;
        let expanded = Node { at: node.at, value: Value::Text(self.expander.text(key, node)?) };
        self.one(key, &expanded, parse)
    }

    fn calls(&mut self, key: &str, node: &Node, parse: Parser<Call>) -> Result<Vec<Call>, FileError> {
        let items = self.source.list(key, node)?;
        self.check_size(key, node, items)?;
        items.iter().map(|item| self.call(key, item, parse)).collect()
    }

    fn check_size(&self, key: &str, node: &Node, items: &[Node]) -> Result<(), FileError> {
        let bytes = items.iter().filter_map(Node::as_text).map(|text| text.len() + size_of::<String>()).sum();
        limits::size_problem(key, bytes).map_or(Ok(()), |cause| Err(self.source.error(node, cause)))
    }
}

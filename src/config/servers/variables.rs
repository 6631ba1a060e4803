//! Expands the variables in one server's entry, as its file's host would.

use super::tree::{Node, Source, Value};
use crate::config::{FileError, read_text};
use crate::sys::files::folder_of;
use crate::sys::machine;
use crate::wire::redact::{is_variable_name, looks_secret};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// For a whole config, since each of its entries may pull in a large file.
const MOST_BYTES: usize = 4 << 20;

/// What a config's variables are looked up in.
#[derive(Default)]
pub struct Environment {
    pub inherited: BTreeMap<String, String>,
    /// From `--env`. They beat a config's `env` too.
    pub given: Vec<(String, String)>,
    pub current_dir: PathBuf,
    /// How much text the config has expanded to so far.
    pub expanded: Cell<usize>,
    /// The files that were read for the config so far.
    pub files_read: RefCell<Vec<PathBuf>>,
    /// Whether variables are left for later: text is then spelled as `halfclose.toml` would, with `${NAME}`.
    pub defers: bool,
}

impl Environment {
    pub fn of_this_process(given: &[(String, String)]) -> Self {
        Self {
            inherited: machine::environment().collect(),
            given: given.into(),
            current_dir: std::env::current_dir().unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn read(&self, path: &Path) -> Result<String, FileError> {
        self.files_read.borrow_mut().push(path.into());
        read_text(path)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.given(name).or(self.inherited(name))
    }

    pub(super) fn inherited(&self, name: &str) -> Option<&str> {
        self.inherited.iter().find(|(known, _)| is_same_variable(known, name)).map(|(_, value)| value.as_str())
    }

    fn given(&self, name: &str) -> Option<&str> {
        self.given.iter().rfind(|(given, _)| is_same_variable(given, name)).map(|(_, value)| value.as_str())
    }

    pub(super) fn home(&self) -> Option<&str> {
        self.get(self.home_variable()).filter(|home| !home.is_empty())
    }

    /// Hosts on Windows take `USERPROFILE`, even where a shell has set `HOME` too.
    fn home_variable(&self) -> &'static str {
        let names = if cfg!(windows) { ["USERPROFILE", "HOME"] } else { ["HOME", "USERPROFILE"] };
        names.into_iter().find(|name| self.get(name).is_some_and(|home| !home.is_empty())).unwrap_or(names[0])
    }
}

/// Windows ignores the case of a variable's name.
pub fn is_same_variable(one: &str, other: &str) -> bool {
    one == other || (cfg!(windows) && one.eq_ignore_ascii_case(other))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    /// Claude Desktop, Zed and Codex expand nothing.
    Literal,
    /// `${NAME}`, `${NAME:-default}`, and `$${` for a plain `${`.
    Own,
    /// `${NAME}`, `${env:NAME}`, `${workspaceFolder}` and the like. No two hosts give one form two meanings.
    Braces,
    /// Those, and `$NAME`.
    Gemini,
    /// `{env:NAME}` and `{file:path}`.
    OpenCode,
}

pub struct Expander<'a> {
    pub source: Source<'a>,
    pub environment: &'a Environment,
    syntax: Syntax,
    pub workspace: &'a Path,
    /// VS Code's `inputs`.
    pub inputs: &'a [Node],
    /// The variables in which the host names a folder.
    pub folders: &'a [(String, PathBuf)],
    pub defers: bool,
    pub secrets: Vec<(String, String)>,
}

/// In capitals, with `_` for each character that a variable's name cannot hold.
fn variable_name(name: &str) -> String {
    name.trim_start_matches('-').replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl<'a> Expander<'a> {
    pub fn new(source: Source<'a>, environment: &'a Environment, syntax: Syntax, workspace: &'a Path) -> Self {
        Self {
            source,
            environment,
            syntax,
            workspace,
            inputs: &[],
            folders: &[],
            defers: environment.defers,
            secrets: Vec::new(),
        }
    }

    pub fn text(&mut self, key: &str, node: &Node) -> Result<String, FileError> {
        let source = self.source;
        let (mut rest, mut text) = (source.word(key, node)?, String::new());
        while let Some(first) = rest.chars().next() {
            let reference = self.reference(rest).map_err(|cause| source.error(node, cause))?;
            let literal = || if self.defers && rest.starts_with("${") { "$$".into() } else { first.into() };
            let (value, after) = reference.unwrap_or_else(|| (literal(), &rest[first.len_utf8()..]));
            text += &value;
            rest = after;
            self.count(node, value.len())?;
        }
        Ok(text)
    }

    pub fn count(&self, node: &Node, bytes: usize) -> Result<(), FileError> {
        let expanded = &self.environment.expanded;
        expanded.set(expanded.get() + bytes);
        if expanded.get() > MOST_BYTES {
            return Err(self.source.error(node, "the config expands to more than the limit of 4 MiB"));
        }
        Ok(())
    }

    /// Text in which a leading `~` is the home folder.
    pub fn path(&mut self, key: &str, node: &Node) -> Result<String, FileError> {
        let text = self.text(key, node)?;
        let is_written = node.as_text().is_some_and(|written| written.starts_with('~'));
        if is_written { self.at_home(&text).map_err(|cause| self.source.error(node, cause)) } else { Ok(text) }
    }

    /// A path from the workspace that is needed now, so no variable in it is left for later.
    pub fn resolved_path(&mut self, key: &str, node: &Node) -> Result<PathBuf, FileError> {
        let defers = std::mem::take(&mut self.defers);
        let path = self.path(key, node);
        self.defers = defers;
        Ok(self.workspace.join(path?))
    }

    pub fn paths(&mut self, key: &str, node: &Node) -> Result<Vec<String>, FileError> {
        self.source.list(key, node)?.iter().map(|item| self.path(key, item)).collect()
    }

    /// Every value is a secret. One that is null, or that `--env` replaces, is left out.
    pub fn env(&mut self, key: &str, node: &Node) -> Result<Vec<(String, String)>, FileError> {
        let mut env = Vec::new();
        for (name, value) in self.source.table(key, node)? {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(self.source.error(value, format_args!("a name in `{key}` is empty or holds `=`")));
            }
            if let Some(given) = self.environment.given(name) {
                let written = value.as_text().filter(|text| !text.contains('{'));
                self.secrets.extend([given].into_iter().chain(written).map(|secret| (name.clone(), secret.into())));
            } else if !matches!(value.value, Value::Null) {
                env.push((name.clone(), self.text(name, value)?));
            }
        }
        self.secrets.extend(env.iter().cloned());
        Ok(env)
    }

    fn at_home(&self, text: &str) -> Result<String, String> {
        match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(std::path::is_separator)) {
            Some(rest) => Ok(self.lookup(self.environment.home_variable())? + rest),
            None => Ok(text.into()),
        }
    }

    /// The value of the reference that `text` starts with, if it does, and the text after it.
    fn reference<'t>(&mut self, text: &'t str) -> Result<Option<(String, &'t str)>, String> {
        let braced = |opening: &str| {
            let rest = text.strip_prefix(opening)?;
            let end = rest.find(['{', '}']).filter(|end| rest[*end..].starts_with('}'))?;
            Some((&rest[..end], &rest[end + 1..]))
        };
        let bare = || {
            let rest = text.strip_prefix('$').filter(|_| self.syntax == Syntax::Gemini)?;
            Some(rest.split_at(rest.find(|c| !is_in_a_name(c)).unwrap_or(rest.len())))
        };
        let found = match self.syntax {
            Syntax::Literal => None,
            Syntax::Own if text.starts_with("$${") => return Ok(Some(("${".into(), &text[3..]))),
            Syntax::OpenCode => {
                braced("{").filter(|(inner, _)| inner.starts_with("env:") || inner.starts_with("file:"))
            }
            _ => braced("${").or_else(bare),
        };
        let Some((inner, after)) = found else { return Ok(None) };
        Ok(self.value_of(inner)?.map(|value| (value, after)))
    }

    /// `None` for a form that no host knows, which is left for the server or its shell.
    fn value_of(&mut self, inner: &str) -> Result<Option<String>, String> {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        let is_a_hosts = self.syntax != Syntax::Own;
        if let Some(folder) = self.folder(inner) {
            return Ok(Some(folder));
        }
        Ok(Some(match (inner.split_once(':').unwrap_or((inner, "")), default) {
            (_, Some(default)) if is_variable_name(name) => self.variable_or(name, default),
            (("env", name), _) => self.variable(name)?,
            (("input", id), _) if is_a_hosts => self.input(id)?,
            (("file", path), _) if is_a_hosts => self.file(path)?,
            (("userHome", _), _) if is_a_hosts => self.lookup(self.environment.home_variable())?,
            (("workspaceFolder" | "workspaceRoot", _), _) if is_a_hosts => shown(self.workspace),
            (("workspaceFolderBasename", _), _) if is_a_hosts => {
                shown(self.workspace.file_name().unwrap_or_default().as_ref())
            }
            (("pathSeparator" | "/", _), _) if is_a_hosts => std::path::MAIN_SEPARATOR.into(),
            (("config" | "command", setting), _) if is_a_hosts && !setting.is_empty() => {
                return Err(format!("only the editor knows the value of ${{{inner}}}"));
            }
            _ if is_variable_name(inner) => self.variable(inner)?,
            _ => return Ok(None),
        }))
    }

    /// `--env` can name another folder.
    pub fn folder(&self, name: &str) -> Option<String> {
        let (_, folder) = self.folders.iter().find(|(known, _)| known == name)?;
        Some(self.environment.given(name).map_or_else(|| folder.to_string_lossy().into(), String::from))
    }

    pub fn lookup(&self, name: &str) -> Result<String, String> {
        if self.defers {
            return Ok(reference_to(name));
        }
        let unset = || format!("the variable {name} is not set; export it, or pass --env {name}=VALUE");
        self.environment.get(name).map(String::from).ok_or_else(unset)
    }

    /// A config takes from the environment what it must not hold itself, so the value is a secret. A path is not.
    fn variable(&mut self, name: &str) -> Result<String, String> {
        let value = self.lookup(name)?;
        let is_a_path = Path::new(&value).is_absolute() && Path::new(&value).exists();
        Ok(if is_a_path { value } else { self.secret(name, value) })
    }

    fn variable_or(&mut self, name: &str, default: &str) -> String {
        match self.defers {
            true if looks_secret(name) && !default.is_empty() => reference_to(name),
            true => format!("${{{name}:-{default}}}"),
            false => self.variable(name).ok().filter(|value| !value.is_empty()).unwrap_or(default.into()),
        }
    }

    /// Notes a secret, and returns the text that stands for it.
    pub fn secret(&mut self, name: &str, value: String) -> String {
        self.secrets.push((name.into(), value.clone()));
        if self.defers { reference_to(name) } else { value }
    }

    /// What VS Code would ask its user for.
    fn input(&mut self, id: &str) -> Result<String, String> {
        let name = variable_name(id);
        let declared = self.inputs.iter().find(|input| input.get("id").and_then(Node::as_text) == Some(id));
        let default = declared.and_then(|input| input.get("default")?.as_text());
        let is_a_password = declared.is_some_and(|input| input.is("password", true));
        if let Some(default) = default.filter(|_| self.defers && !is_a_password) {
            return Ok(self.variable_or(&name, default));
        }
        let value = self.lookup(&name).or_else(|unset| {
            default.map(String::from).ok_or_else(|| format!("the host would ask for the input `{id}`, and {unset}"))
        })?;
        Ok(self.secret(&name, value))
    }

    fn file(&mut self, path: &str) -> Result<String, String> {
        if self.defers {
            let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
            return Ok(reference_to(variable_name(&stem).trim_start_matches('_')));
        }
        let path = folder_of(self.source.path).join(self.at_home(path)?);
        let value = self.environment.read(&path).map_err(|error| error.to_string())?;
        Ok(self.secret("FILE", value.trim().into()))
    }
}

/// As `halfclose.toml` spells it.
fn reference_to(name: &str) -> String {
    if is_variable_name(name) { format!("${{{name}}}") } else { format!("${{env:{name}}}") }
}

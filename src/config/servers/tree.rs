//! One tree for JSON and TOML, whose errors name a line and never quote a value, which may be a secret.

use super::MOST_SERVERS;
use crate::config::{FileError, limits};
use jsonc_parser::ast::Value as Json;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{ParseOptions, ParseStringErrorKind};
use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const BACKSLASH: &str = r"a backslash in a string is written \\, as in C:\\Users";

pub struct Node {
    /// Its offset in the text.
    pub at: usize,
    pub value: Value,
}

#[derive(PartialEq)]
pub enum Value {
    Null,
    Flag(bool),
    /// As it was written, but for TOML's underscores.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
}

/// Wherever the two stand.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Node {
    /// A key that is null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let found = self.entries().iter().find(|(name, _)| name == key);
        found.map(|(_, node)| node).filter(|node| !matches!(node.value, Value::Null))
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Value::Table(entries) = &self.value { entries } else { &[] }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn is(&self, key: &str, wanted: bool) -> bool {
        self.get(key).is_some_and(|node| matches!(node.value, Value::Flag(flag) if flag == wanted))
    }

    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    fn of_json(json: Json) -> Self {
        let (at, value) = match json {
            Json::NullKeyword(null) => (null.range.start, Value::Null),
            Json::BooleanLit(flag) => (flag.range.start, Value::Flag(flag.value)),
            Json::NumberLit(number) => (number.range.start, Value::Number(number.value.into())),
            Json::StringLit(text) => (text.range.start, Value::Text(text.value.into())),
            Json::Array(list) => {
                (list.range.start, Value::List(list.elements.into_iter().map(Self::of_json).collect()))
            }
            Json::Object(object) => {
                // Of two equal keys, hosts take the last.
                let mut seen = HashSet::new();
                let entries = object.properties.into_iter().rev().map(|it| (it.name.into_string(), it.value));
                let distinct = entries.filter(|(name, _)| seen.insert(name.clone()));
                let mut entries: Vec<_> = distinct.map(|(name, json)| (name, Self::of_json(json))).collect();
                entries.reverse();
                entries.shrink_to_fit();
                (object.range.start, Value::Table(entries))
            }
        };
        Self { at, value }
    }

    fn of_toml(toml: Spanned<DeValue>) -> Self {
        let at = toml.span().start;
        let value = match toml.into_inner() {
            DeValue::Boolean(flag) => Value::Flag(flag),
            DeValue::Integer(number) => Value::Number(number.to_string()),
            DeValue::Float(number) => Value::Number(number.to_string()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::String(text) => Value::Text(text.into()),
            DeValue::Array(list) => Value::List(list.into_iter().map(Self::of_toml).collect()),
            DeValue::Table(table) => Self::toml_table(table),
        };
        Self { at, value }
    }

    fn toml_table(table: DeTable) -> Value {
        Value::Table(table.into_iter().map(|(key, value)| (key.into_inner().into(), Self::of_toml(value))).collect())
    }
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl Source<'_> {
    pub fn error(&self, node: &Node, cause: impl Display) -> FileError {
        FileError::at(self.path, self.text, node.at, cause)
    }

    /// No TOML document starts with a brace or a slash.
    pub fn is_json(&self) -> bool {
        self.text.trim_start().starts_with(['{', '/']) || self.path.extension().is_some_and(|it| it == "json")
    }

    pub fn tree(&self) -> Result<Node, FileError> {
        if self.is_json() { self.json() } else { self.toml() }
    }

    fn json(&self) -> Result<Node, FileError> {
        limits::check_json(self.path, self.text)?;
        // A lost comma between two arguments is a mistake, whatever a lenient reader would make of it. So is the
        // backslash in `"C:\Users"`, which such a reader drops.
        let options =
            ParseOptions { allow_missing_commas: false, allow_extended_string_escapes: false, ..Default::default() };
        let parsed = jsonc_parser::parse_to_ast(self.text, &Default::default(), &options).map_err(|error| {
            let cause = match error.kind() {
                ParseErrorKind::String(kind) if *kind != ParseStringErrorKind::UnterminatedStringLiteral => {
                    BACKSLASH.into()
                }
                other => other.to_string(),
            };
            FileError::at(self.path, self.text, error.range().start, format_args!("this is not JSON: {cause}"))
        })?;
        parsed.value.map(Node::of_json).ok_or_else(|| FileError::whole(self.path, "this file is empty"))
    }

    fn toml(&self) -> Result<Node, FileError> {
        limits::check_toml(self.path, self.text)?;
        let table = DeTable::parse(self.text).map_err(|error| {
            let cause = format!("this is not TOML: {}", error.message().trim_end());
            FileError::at(self.path, self.text, error.span().map_or(0, |span| span.start), cause)
        })?;
        Ok(Node { at: 0, value: Node::toml_table(table.into_inner()) })
    }

    /// A number or a flag is taken as the text that it would be in a command or an environment.
    pub fn word<'n>(&self, key: &str, node: &'n Node) -> Result<&'n str, FileError> {
        match &node.value {
            Value::Text(text) if text.contains('\0') => Err(self.error(node, format_args!("`{key}` holds a NUL"))),
            Value::Text(text) if is_a_mangled_path(text) => {
                Err(self
                    .error(node, format_args!("`{key}` looks like a Windows path with an escape in it: {BACKSLASH}")))
            }
            Value::Text(text) | Value::Number(text) => Ok(text),
            Value::Flag(flag) => Ok(if *flag { "true" } else { "false" }),
            _ => Err(self.error(node, format_args!("`{key}` needs a string here"))),
        }
    }

    /// Whether an entry switches its server off. Hosts differ on what `"false"` or `0` would mean.
    pub fn is_off(&self, entry: &Node) -> Result<bool, FileError> {
        let is_off = entry.is("disabled", true) || entry.is("enabled", false);
        let mut switches = ["disabled", "enabled"].into_iter().filter_map(|key| Some((key, entry.get(key)?)));
        match switches.find(|(_, node)| !is_off && !matches!(node.value, Value::Flag(_))) {
            Some((key, node)) => Err(self.error(node, format_args!("`{key}` has to be true or false, without quotes"))),
            None => Ok(is_off),
        }
    }

    pub fn list<'n>(&self, key: &str, node: &'n Node) -> Result<&'n [Node], FileError> {
        match &node.value {
            Value::List(items) => Ok(items),
            _ => Err(self.error(node, format_args!("`{key}` has to be a list of strings, such as [\"a\", \"b\"]"))),
        }
    }

    pub fn table<'n>(&self, key: &str, node: &'n Node) -> Result<&'n [(String, Node)], FileError> {
        match &node.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.error(node, format_args!("`{key}` has to be a table of names and values"))),
        }
    }

    pub fn servers<'n>(&self, key: &str, node: &'n Node) -> Result<&'n [(String, Node)], FileError> {
        match self.table(key, node)? {
            many if many.len() > MOST_SERVERS => {
                Err(self.error(node, format_args!("more servers than the limit of {MOST_SERVERS}")))
            }
            servers => Ok(servers),
        }
    }
}

/// As `"C:\tools"`, in which `\t` is a tab.
fn is_a_mangled_path(text: &str) -> bool {
    let has_a_drive = matches!(text.as_bytes(), [b'A'..=b'Z', b':', b'\\' | ..b' ', next, ..] if *next != b' ');
    has_a_drive && text.contains(char::is_control)
}

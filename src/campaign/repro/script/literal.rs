//! Values as Python source. No text of a server or a user can end its string or hold a secret.

use crate::wire::inert;
use crate::wire::redact::Redactor;
use itertools::Itertools;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

/// Stand in a message for what only the running script knows.
pub const HOST_PID: i32 = i32::MAX - 4711;
pub const REQUEST_ID: i64 = i64::MAX - 4711;
pub const FOLDER: &str = "/halfclose-folder";

/// Private-use characters that enclose the name of a secret: one in a text, and one that is a JSON value of its own.
const SECRET: char = '\u{f8fe}';
const JSON_SECRET: char = '\u{f8ff}';

/// Writes values in which each secret is read from a variable, and remembers those variables.
pub struct Literals<'a> {
    redactor: &'a Redactor,
    secrets: RefCell<BTreeSet<String>>,
}

impl<'a> Literals<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self { redactor, secrets: RefCell::default() }
    }

    pub fn value(&self, value: &Value) -> String {
        let mark = |name: &str, is_json| format!("{0}{name}{0}", if is_json { JSON_SECRET } else { SECRET });
        source(&self.redactor.replace_in_json(value, &mark), &|text| self.expression(text))
    }

    /// The names of the variables that the values so far read.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.borrow().iter().cloned().collect()
    }

    fn secret(&self, name: &str) -> String {
        self.secrets.borrow_mut().insert(name.into());
        format!("secret({})", plain_text(name))
    }

    /// A text as a sum of plain strings, secrets and the script's folder.
    fn expression(&self, text: &str) -> String {
        if let Some(name) = text.strip_prefix(JSON_SECRET).and_then(|rest| rest.strip_suffix(JSON_SECRET)) {
            return format!("json.loads({})", self.secret(name));
        }
        let plain = |piece: &str| (!piece.is_empty()).then(|| plain_text(piece));
        let terms = text.split(SECRET).enumerate().flat_map(|(index, part)| match index % 2 {
            1 => vec![Some(self.secret(part))],
            _ => Itertools::intersperse(part.split(FOLDER).map(plain), Some("server.folder".into())).collect(),
        });
        terms.flatten().reduce(|sum, term| format!("{sum} + {term}")).unwrap_or_else(|| plain_text(""))
    }
}

/// For a place where no server is at hand.
pub fn constant(value: &Value) -> String {
    source(value, &plain_text)
}

/// JSON's escapes are also Python's.
pub fn plain_text(text: &str) -> String {
    inert::json(&Value::from(text).to_string())
}

pub fn seconds(time: Duration) -> String {
    format!("{:?}", (time.as_secs_f64() * 1000.0).ceil() / 1000.0)
}

pub fn docstring(lines: impl Iterator<Item = String>) -> String {
    let wrap = |line: String| if line.starts_with(' ') { line } else { textwrap::fill(&line, 110) };
    let text = lines.map(|line| wrap(inert::text(&line))).join("\n");
    format!("\"\"\"{}\n\"\"\"", inert::lines(&text).replace('\\', "\\\\").replace("\"\"", "\"\\\""))
}

fn source(value: &Value, of_text: &dyn Fn(&str) -> String) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        _ if *value == HOST_PID => "server.host".into(),
        _ if *value == REQUEST_ID => "id".into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => of_text(text),
        Value::Array(items) => format!("[{}]", items.iter().map(|item| source(item, of_text)).join(", ")),
        Value::Object(members) => {
            let mut members = members.iter().map(|(key, it)| format!("{}: {}", of_text(key), source(it, of_text)));
            format!("{{{}}}", members.join(", "))
        }
    }
}

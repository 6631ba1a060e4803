//! Values as Python source. No text of a server or a user can end its string or hold a secret.

use crate::wire::inert;
use crate::wire::redact::Redactor;
use itertools::Itertools;
use serde_json::Value;
use std::time::Duration;

/// Stand in a message for what only the running script knows.
pub const HOST_PID: i32 = i32::MAX - 4711;
pub const REQUEST_ID: i64 = i64::MAX - 4711;
pub const FOLDER: &str = "/halfclose-folder";

/// Private-use characters that enclose the name of a secret: one in a text, and one that is a JSON value of its own.
const SECRET: char = '\u{f8fe}';
const JSON_SECRET: char = '\u{f8ff}';

pub fn value(value: &Value, redactor: &Redactor) -> String {
    let mark = |name: &str, is_json| format!("{0}{name}{0}", if is_json { JSON_SECRET } else { SECRET });
    source(&redactor.replace_in_json(value, &mark), expression)
}

pub fn text(text: &str, redactor: &Redactor) -> String {
    value(&text.into(), redactor)
}

/// For a place where no server is at hand.
pub fn constant(value: &Value) -> String {
    source(value, plain_text)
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

fn source(value: &Value, of_text: fn(&str) -> String) -> String {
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

fn expression(text: &str) -> String {
    if let Some(name) = text.strip_prefix(JSON_SECRET).and_then(|rest| rest.strip_suffix(JSON_SECRET)) {
        return format!("json.loads(secret({}))", plain_text(name));
    }
    let parts = text.split(SECRET).enumerate().flat_map(|(index, part)| match index % 2 {
        1 => vec![format!("secret({})", plain_text(part))],
        _ => Itertools::intersperse(part.split(FOLDER).map(plain_text), "server.folder".into()).collect(),
    });
    Some(parts.filter(|part| part != "\"\"").join(" + ")).filter(|sum| !sum.is_empty()).unwrap_or("\"\"".into())
}

//! The text that `halfclose init` writes.

use super::own::VERSION;
use super::variables::Environment;
use crate::model::Protocol;
use crate::wire::redact::{Redactor, looks_secret, variable_name};
use std::cell::RefCell;
use std::collections::BTreeSet;

/// A config for one server, and the variables that stand in it for secrets.
pub fn first_config(
    name: &str,
    protocol: Protocol,
    command: &[String],
    environment: &Environment,
) -> (String, BTreeSet<String>) {
    let variables = environment.given.iter().cloned().chain(environment.inherited.clone());
    let writer = Writer { redactor: Redactor::strict().with_command(variables, command), needed: RefCell::default() };
    let words = command.iter().enumerate().map(|(index, word)| writer.argument(command[..index].last(), word));
    let command = words.collect::<Vec<_>>().join(", ");
    let env =
        environment.given.iter().map(|(name, value)| format!("{} = {}", key(name), writer.value(name, "", value)));
    let env = match env.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => r#"# env = { API_KEY = "${API_KEY}" }"#.into(),
        some => format!("env = {{ {some} }}"),
    };
    let slow = match protocol {
        Protocol::Mcp => r#"calls = ['search={"query":"x"}']"#,
        _ => r#"requests = ['method={"key":"value"}']"#,
    };
    let name = key(name);
    let text = format!(
        r#"# `halfclose check` checks every server in this file. Flags beat what it says.
# Paths start from this folder, and ${{NAME}} is taken from the environment.
version = {VERSION}

# These hold for every server, unless it sets its own.
# grace = "2s"                      # how long a server may take to exit
# fail-on = "convention"            # or must, should, advice
# allow = ["sigint:no-crash"]       # rules or findings that do not fail the run
# allow-process = ["gpg-agent"]     # processes that may outlive a server

# Known findings. `halfclose check --update-expected-failures` writes the file.
# expected-failures = "expected-failures.yml"

[servers.{name}]
command = [{command}]
protocol = "{protocol}"
{env}
# cwd = "."

# A request that takes a moment and is safe to repeat. Without one, no fault meets slow work.
# {slow}
"#
    );
    (text, writer.needed.into_inner())
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.into() } else { serde_json::Value::from(name).to_string() }
}

struct Writer {
    redactor: Redactor,
    needed: RefCell<BTreeSet<String>>,
}

impl Writer {
    fn argument(&self, before: Option<&String>, word: &str) -> String {
        let flag = before.filter(|flag| flag.starts_with('-') && !flag.contains('=') && !word.starts_with('-'));
        match (flag.filter(|flag| looks_secret(&variable_name(flag))), word.split_once('=')) {
            (Some(flag), _) => self.value(flag, "", word),
            (None, Some((name, value))) if !name.contains([' ', '/']) => self.value(name, &word[..=name.len()], value),
            _ => self.value("", "", word),
        }
    }

    /// A TOML string. Unlike a report, a file that is committed keeps out short secrets too.
    fn value(&self, name: &str, prefix: &str, value: &str) -> String {
        // An argument cannot hold NUL, so it can mark a reference until the text has been escaped.
        let reference = |name: &str| {
            self.needed.borrow_mut().insert(name.into());
            format!("\0{{{name}}}")
        };
        let name = variable_name(name);
        let marked = match looks_secret(&name) && !value.is_empty() {
            true => format!("{prefix}{}", reference(&name)),
            false => self.redactor.replace(&format!("{prefix}{value}"), reference),
        };
        toml::Value::from(marked.replace("${", "$${").replace('\0', "$")).to_string()
    }
}

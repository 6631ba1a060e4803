//! The text that `halfclose init` writes.

use super::own::VERSION;
use super::variables::Environment;
use crate::config::Options;
use crate::wire::inert;
use crate::wire::redact::{Redactor, is_long};
use std::collections::BTreeSet;

/// A config, and the variables that it needs.
pub struct FirstConfig {
    pub text: String,
    pub needed: BTreeSet<String>,
}

/// Text as a config has to spell it, so that nothing in it is expanded.
pub fn verbatim(text: &str) -> String {
    text.replace("${", "$${")
}

/// The commands and variables of `servers` are spelled as in a config: see [`verbatim`]. `hidden` are variables whose
/// values stay out of the file whatever their names.
pub fn first_config(
    servers: &[(String, Options)],
    hidden: &[(String, String)],
    environment: &Environment,
) -> FirstConfig {
    let redactor = redactor(servers, environment).with(hidden);
    let mut text = format!(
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
"#
    );
    let mut needed = BTreeSet::new();
    for (name, options) in servers {
        let options = without_secrets(options, &redactor);
        needed.extend(references(&options));
        text += &table(name, &options, environment);
    }
    FirstConfig { text, needed }
}

/// Whether the value of a host's variable may be a secret, though neither its name nor its structure says so.
pub fn is_opaque(value: &str) -> bool {
    let is_mixed = |text: &str| text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic);
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    let is_an_address = value.contains("://") || value.starts_with(['/', '.', '~']) || value.contains("${");
    runs.any(|run| run.len() >= 20 || (run.len() >= 12 && is_mixed(run)))
        || (is_long(value) && !is_an_address && is_mixed(value))
}

fn redactor(servers: &[(String, Options)], environment: &Environment) -> Redactor {
    // A name that the config refers to already cannot stand for another secret.
    let taken = servers.iter().flat_map(|(_, options)| references(options));
    let taken = taken.map(|name| (name.clone(), environment.inherited.get(&name).cloned().unwrap_or_default()));
    let env = servers.iter().flat_map(|(_, options)| options.env.iter().cloned());
    let (referring, literal): (Vec<_>, Vec<_>) = env.partition(|(_, value)| referenced_in(value).next().is_some());
    let variables = taken.chain(literal).chain(environment.inherited.clone());
    let assignments = Vec::from_iter(referring.iter().map(|(name, value)| format!("{name}={value}")));
    let redactor = Redactor::strict().with_command(variables, &assignments);
    servers.iter().fold(redactor, |redactor, (_, options)| redactor.with_command([], &options.command))
}

fn without_secrets(options: &Options, redactor: &Redactor) -> Options {
    let reference = |name: &str| format!("${{{name}}}");
    Options {
        command: options.command.iter().map(|word| redactor.replace(word, reference)).collect(),
        env: options.env.iter().map(|(name, text)| (name.clone(), redactor.replace(text, reference))).collect(),
        ..options.clone()
    }
}

fn references(options: &Options) -> Vec<String> {
    let texts = options.command.iter().chain(options.env.iter().map(|(_, value)| value));
    texts.flat_map(|text| referenced_in(text)).map(String::from).collect()
}

/// The variables without a default that a text refers to.
fn referenced_in(text: &str) -> impl Iterator<Item = &str> {
    let openings = text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$'));
    openings.filter_map(|(at, _)| Some(text[at + 2..].split_once('}')?.0)).filter(|inner| !inner.contains(":-"))
}

fn table(name: &str, options: &Options, environment: &Environment) -> String {
    let command = Vec::from_iter(options.command.iter().map(|word| inert::toml(word))).join(", ");
    let env = options.env.iter().map(|(name, value)| format!("{} = {}", key(name), inert::toml(value)));
    let env = match env.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => r#"# env = { API_KEY = "${API_KEY}" }"#.into(),
        some => format!("env = {{ {some} }}"),
    };
    let cwd = options.cwd.as_deref().map(|cwd| cwd.strip_prefix(&environment.current_dir).unwrap_or(cwd));
    let cwd = match cwd.map(|cwd| cwd.to_string_lossy()).filter(|cwd| !cwd.is_empty()) {
        Some(cwd) => format!("cwd = {}", inert::toml(&verbatim(&cwd))),
        None => r#"# cwd = ".""#.into(),
    };
    let protocol = options.protocol.unwrap_or_default();
    let slow = match protocol.facts().has_tools {
        true => r#"calls = ['search={"query":"x"}']"#,
        false => r#"requests = ['method={"key":"value"}']"#,
    };
    let name = key(name);
    format!(
        r#"
[servers.{name}]
command = [{command}]
protocol = "{protocol}"
{env}
{cwd}

# A request that is safe to repeat. Without one, no fault meets any work.
# {slow}
"#
    )
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.into() } else { inert::toml(name) }
}

//! Writes a case as a person would: one step to a line, and no key that has its default.

use super::{CASE_VERSION, call_secrets};
use crate::model::{Call, Case, Pause, Recorded};
use crate::wire::inert;
use serde::Serialize;
use std::fmt::Display;
use toml::{Table, Value};

pub fn case_to_toml(case: &Case) -> String {
    let mut keys = Table::try_from(&case.scenario).expect("a scenario is a TOML table");
    keys.retain(|key, _| key != "steps");
    if !case.protocols.is_empty() {
        keys.insert("protocols".into(), value(&case.protocols));
    }
    keys.extend(match Vec::from_iter(case.hosts()).as_slice() {
        [] => None,
        [host] => Some(("host".into(), value(host))),
        hosts => Some(("host".into(), value(hosts))),
    });
    let time = |time| value(humantime::format_duration(time).to_string());
    keys.extend(case.gives_up_after.map(|limit| ("gives-up-after".into(), time(limit))));
    keys.extend(case.one_era.then(|| ("one-era".into(), value(true))));
    keys.extend(case.with_calls.then(|| ("with-calls".into(), value(true))));
    keys.extend(case.with_store.then(|| ("with-store".into(), value(true))));
    let needed = Vec::from_iter(call_secrets::needed(&case.calls)).join(", ");
    let mut text = match needed.is_empty() {
        true => String::new(),
        false => format!("# The calls take their secrets from the environment: {needed}\n"),
    };
    text += &assignment("version", CASE_VERSION);
    text.extend(keys.iter().map(|(key, value)| assignment(key, value)));
    text += &list("steps", case.scenario.steps.iter().map(value));
    if !case.calls.is_empty() {
        text += &list("calls", case.calls.iter().map(call));
    }
    text.extend(case.replay.as_ref().map(replay_table));
    text
}

fn value(data: impl Serialize) -> Value {
    Value::try_from(data).expect("a case holds only what TOML can")
}

fn assignment(key: &str, data: impl Serialize) -> String {
    match value(data) {
        Value::String(text) => format!("{key} = {}\n", inert::toml(&text)),
        other => format!("{key} = {other}\n"),
    }
}

fn list(key: &str, items: impl Iterator<Item = impl Display>) -> String {
    format!("{key} = [\n{}]\n", items.map(|item| format!("  {item},\n")).collect::<String>())
}

fn call(call: &Call) -> String {
    let params = call.params.as_ref().map(|params| format!(", params = {}", inert::toml(&params.to_string())));
    let notification = if call.is_notification { ", notification = true" } else { "" };
    format!("{{ method = {}{}{notification} }}", inert::toml(&call.method), params.unwrap_or_default())
}

fn replay_table(recorded: &Recorded) -> String {
    [
        "\n[replay]\n".into(),
        assignment("finding", recorded.finding.as_str()),
        assignment("signature", &recorded.signature),
        assignment("revision", &recorded.revision),
        assignment("grace", Pause::Fixed(recorded.grace)),
        assignment("hits", recorded.rate.hits),
        assignment("tries", recorded.rate.tries),
    ]
    .concat()
}

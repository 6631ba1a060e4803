//! Parsers for the values of flags, which `halfclose.toml` writes the same way.

use crate::model::{Allowed, Call, Cell, FindingId, Pause, RuleId, Shard, Verify};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde_json::{Value, json};
use std::time::Duration;

const LONGEST_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn duration(text: &str) -> Result<Duration, String> {
    let has_a_capital_m = text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M");
    match humantime::parse_duration(text) {
        Ok(_) if has_a_capital_m => Err("`M` means months; write `m` for minutes".into()),
        Ok(time) if time < Duration::from_millis(1) => Err("it has to be at least 1ms".into()),
        Ok(time) if time > LONGEST_TIME => Err("it has to be at most a year".into()),
        Ok(time) => Ok(time),
        Err(_) => Err("write a number and a unit, such as 500ms, 2s or 5m".into()),
    }
}

pub fn idle(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| *time <= Pause::LONGEST).ok_or("it has to be at most an hour".into())
}

pub fn verify(text: &str) -> Result<Verify, String> {
    match text.trim().is_empty() {
        true => Err("an empty command would pass every ending".into()),
        false => Ok(Verify { command: text.into(), cwd: None }),
    }
}

/// `TOOL` or `TOOL={json}`.
pub fn tool_call(text: &str) -> Result<Call, String> {
    match named_json(text)? {
        (tool, None) => Ok(Call::tool(tool, json!({}))),
        (tool, Some(arguments @ Value::Object(_))) => Ok(Call::tool(tool, arguments)),
        _ => Err(r#"a tool's arguments are a JSON object, as in 'search={"query":"x"}'"#.into()),
    }
}

/// `METHOD` or `METHOD={json}`.
pub fn request(text: &str) -> Result<Call, String> {
    match named_json(text)? {
        (method, params @ (None | Some(Value::Object(_) | Value::Array(_)))) => Ok(Call::new(method, params)),
        _ => Err("params are a JSON object or array".into()),
    }
}

fn named_json(text: &str) -> Result<(&str, Option<Value>), String> {
    let (name, json) = text.split_once('=').map_or((text, None), |(name, json)| (name, Some(json)));
    if name.trim().is_empty() || name.contains(['{', '[']) {
        return Err("write 'NAME={json}', or NAME alone".into());
    }
    let json = json.map(serde_json::from_str).transpose();
    Ok((name, json.map_err(|error| format!("what follows `=` is not JSON ({error}); is it in single quotes?"))?))
}

pub fn variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write NAME=VALUE".into()),
    }
}

pub fn mcp_revision(text: &str) -> Result<String, String> {
    match humantime::parse_rfc3339(&format!("{text}T00:00:00Z")) {
        Ok(_) => Ok(text.into()),
        Err(_) => Err("an MCP revision is a date, such as 2025-06-18".into()),
    }
}

/// A rule id or a finding id.
pub fn allowed(text: &str) -> Result<Allowed, String> {
    match text {
        "from-sdk" => Ok(Allowed::FromSdk),
        _ if text.contains(':') => finding_id(text).map(Allowed::Finding),
        _ => rule_of(text).map(Allowed::Rule),
    }
}

/// A finding id that a user wrote. Unlike one in a saved report, it has to name a known rule and known faults.
pub fn finding_id(text: &str) -> Result<FindingId, String> {
    let (trigger, _) = text.split_once(':').ok_or("a finding id is written `fault:rule`")?;
    let rule = rule_of(text)?;
    match (
        Cell::all(Default::default()).into_iter().find(|cell| cell.trigger() == trigger),
        FindingId::parse_faults(trigger),
    ) {
        (_, Ok(faults)) => Ok(FindingId::new(&faults, rule)),
        (Some(cell), _) => Ok(cell.finding(rule)),
        (_, Err(error)) => Err(unknown("fault", error)),
    }
}

/// `K/N`.
pub fn shard(text: &str) -> Result<Shard, String> {
    match text.split_once('/').map(|(index, of)| (index.parse(), of.parse::<u16>())) {
        Some((Ok(index), Ok(of))) if (1..=usize::from(of)).contains(&index) => Ok(Shard { index, of: of.into() }),
        _ => Err("write K/N with K from 1 to N, such as 2/3".into()),
    }
}

/// The rule that a rule id or a finding id names.
pub fn rule_of(text: &str) -> Result<RuleId, String> {
    let (name, known) = (text.split_once(':').map_or(text, |(_, rule)| rule), crate::rules::ids());
    known.iter().copied().find(|id| id.as_str() == name).ok_or_else(|| {
        let known: Vec<String> = known.iter().map(|id| format!("`{id}`")).collect();
        format!("unknown rule `{name}`, expected one of {}", known.join(", "))
    })
}

pub fn named<T: DeserializeOwned>(noun: &str, name: &str) -> Result<T, String> {
    T::deserialize(name.into_deserializer()).map_err(|error| unknown(noun, error))
}

fn unknown(noun: &str, error: value::Error) -> String {
    error.to_string().replacen("variant", noun, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_alone_means_no_arguments() {
        assert_eq!(tool_call("now"), Ok(Call::tool("now", json!({}))));
        assert_eq!(request("ping"), Ok(Call::new("ping", None)));
        assert_eq!(tool_call(r#"find={"q":"a=b"}"#), Ok(Call::tool("find", json!({"q": "a=b"}))));
    }

    #[test]
    fn malformed_calls_are_refused() {
        for text in ["", "={}", r#"{"a":1}"#, "t=", "t={a:1}", "t=3", "t=[]"] {
            assert!(tool_call(text).is_err(), "{text}");
        }
    }

    #[test]
    fn finding_ids_are_checked_and_respelled() {
        let rule_or_finding = |text| allowed(text).map(|it| it.to_string());
        assert_eq!(rule_or_finding("no-crash").unwrap(), "no-crash");
        assert_eq!(rule_or_finding("none:stays-alive").unwrap(), "none:stays-alive");
        assert_eq!(rule_or_finding("sigint+broken-stdout:no-crash").unwrap(), "broken-stdout+sigint:no-crash");
        assert!(rule_or_finding("sigquit:no-crash").unwrap_err().starts_with("unknown fault `sigquit`"));
        assert!(rule_or_finding("eof:nocrash").unwrap_err().starts_with("unknown rule `nocrash`"));
    }
}

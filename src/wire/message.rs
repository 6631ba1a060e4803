//! Reads one JSON-RPC message without building a tree of its contents.

use crate::model::{Id, RpcError};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Debug)]
pub enum Message<'a> {
    Request { id: &'a RawValue, method: String, params: Option<&'a RawValue> },
    Notification,
    Response { id: Option<Id>, outcome: Result<&'a RawValue, RpcError>, bytes: usize },
}

#[derive(Debug)]
pub enum Parsed<'a> {
    Valid(Message<'a>),
    /// Clearly meant as this message, but without `"jsonrpc":"2.0"` or with both result and error.
    Flawed(Message<'a>),
    OtherJson,
    NotJson,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(default, borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(default, borrow)]
    params: Option<&'a RawValue>,
    #[serde(default, borrow, deserialize_with = "null_counts")]
    result: Option<&'a RawValue>,
    #[serde(default, borrow)]
    error: Option<&'a RawValue>,
}

fn null_counts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

pub fn parse(text: &str) -> Parsed<'_> {
    let envelope = text.trim_start().starts_with('{').then(|| serde_json::from_str::<Envelope>(text).ok());
    let Some(envelope) = envelope.flatten() else {
        let is_json = text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(text).is_ok();
        return if is_json { Parsed::OtherJson } else { Parsed::NotJson };
    };
    let versioned = envelope.jsonrpc.is_some_and(|version| version.get() == "\"2.0\"");
    if !versioned && envelope.id.is_none() {
        return Parsed::OtherJson;
    }
    let both = envelope.error.is_some() && envelope.result.is_some_and(|result| result.get() != "null");
    let response = |outcome| Message::Response { id: envelope.id.map(read_id), outcome, bytes: text.len() };
    let message = match (envelope.error, envelope.result, envelope.method, envelope.id) {
        (Some(error), ..) => response(Err(read_error(error))),
        (None, Some(result), ..) => response(Ok(result)),
        (None, None, Some(method), Some(id)) => Message::Request { id, method, params: envelope.params },
        (None, None, Some(_), None) => Message::Notification,
        (None, None, None, _) if versioned && envelope.id.is_some() => {
            return Parsed::Flawed(response(Ok(RawValue::NULL)));
        }
        (None, None, None, _) => return Parsed::OtherJson,
    };
    if versioned && !both { Parsed::Valid(message) } else { Parsed::Flawed(message) }
}

fn read_id(raw: &RawValue) -> Id {
    // Some encoders write the number 7 as 7.0.
    let whole = raw.get().parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    serde_json::from_str(raw.get())
        .ok()
        .or(whole.map(|number| Id::Number(number as i64)))
        .unwrap_or_else(|| Id::Text(raw.get().to_owned()))
}

fn read_error(raw: &RawValue) -> RpcError {
    serde_json::from_str(raw.get()).unwrap_or_else(|_| RpcError { code: 0, message: raw.get().to_owned() })
}

/// How deep arrays and objects nest in a JSON text.
pub fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut index) = (0usize, 0, 0);
    while let Some(&byte) = json.get(index) {
        index += 1;
        match byte {
            b'{' | b'[' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => index = end_of_string(json, index),
            _ => {}
        }
    }
    deepest
}

fn end_of_string(json: &[u8], mut index: usize) -> usize {
    while let Some(found) = json.get(index..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        index += found + 1;
        if json[index - 1] == b'"' {
            return index;
        }
        index += 1;
    }
    json.len()
}

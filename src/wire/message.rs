//! Reads one JSON-RPC message without building a tree of its contents.

use crate::model::{Id, RpcError};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Debug)]
pub enum Message<'a> {
    Request { id: &'a RawValue, method: String, params: Option<&'a RawValue> },
    Notification { method: String, params: Option<&'a RawValue> },
    Response { id: Option<Id>, outcome: Outcome<'a>, bytes: usize },
}

#[derive(Debug)]
pub enum Outcome<'a> {
    Result(&'a RawValue),
    Error(RpcError),
    /// An `error` that is not an object with an integer `code` and a string `message`, as its JSON text.
    MalformedError(&'a RawValue),
    /// Neither `result` nor `error` is there.
    Missing,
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
        (Some(error), ..) => response(read_error(error).map_or(Outcome::MalformedError(error), Outcome::Error)),
        (None, Some(result), ..) => response(Outcome::Result(result)),
        (None, None, Some(method), Some(id)) => Message::Request { id, method, params: envelope.params },
        (None, None, Some(method), None) => Message::Notification { method, params: envelope.params },
        (None, None, None, _) if versioned && envelope.id.is_some() => {
            return Parsed::Flawed(response(Outcome::Missing));
        }
        (None, None, None, _) => return Parsed::OtherJson,
    };
    if versioned && !both { Parsed::Valid(message) } else { Parsed::Flawed(message) }
}

fn read_id(raw: &RawValue) -> Id {
    let id = read_integer(raw).map(Id::Number).or_else(|| serde_json::from_str(raw.get()).ok());
    id.unwrap_or_else(|| Id::Text(raw.get().to_owned()))
}

/// Some encoders write the number 7 as 7.0.
fn read_integer(raw: &RawValue) -> Option<i64> {
    let whole = || raw.get().parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    raw.get().parse().ok().or_else(|| Some(whole()? as i64))
}

fn read_error(raw: &RawValue) -> Option<RpcError> {
    #[derive(Deserialize)]
    struct Members<'a> {
        #[serde(borrow)]
        code: &'a RawValue,
        #[serde(borrow)]
        message: &'a RawValue,
    }
    // serde would also take an array for the struct.
    let Members { code, message } = serde_json::from_str(raw.get()).ok().filter(|_| raw.get().starts_with('{'))?;
    let message = Some(message.get()).filter(|json| json.starts_with('"'))?;
    // Half a surrogate pair is legal in JSON, but not in a `String`.
    let message = serde_json::from_str(message).unwrap_or_else(|_| message.to_owned());
    Some(RpcError { code: read_integer(code)?, message })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_needs_an_integer_code_and_a_string_message() {
        let code_of = |error: &str| match parse(&format!(r#"{{"jsonrpc":"2.0","id":1,"error": {error}}}"#)) {
            Parsed::Valid(Message::Response { outcome: Outcome::Error(error), .. }) => Some(error.code),
            Parsed::Valid(Message::Response { outcome: Outcome::MalformedError(_), .. }) => None,
            other => panic!("{other:?}"),
        };
        for legal in [
            r#"{"code":-1,"message":"","data":[]}"#,
            r#"{"code":-1.0,"message":"x"}"#,
            r#"{"code":-1,"message":"\ud83d"}"#,
        ] {
            assert_eq!(code_of(legal), Some(-1), "{legal}");
        }
        let wrong_members =
            [r#"{"code":"1","message":"x"}"#, r#"{"code":1.5,"message":"x"}"#, r#"{"code":1,"message":null}"#];
        for malformed in [r#""no""#, r#"[1,"x"]"#, r#"{"code":1}"#].into_iter().chain(wrong_members) {
            assert_eq!(code_of(malformed), None, "{malformed}");
        }
    }
}

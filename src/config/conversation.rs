//! Reads a conversation that `halfclose record` has saved, or a plain copy of what a client wrote to a server.
//!
//! `docs/work.md` describes the format. A recording holds one session after another, each behind a header line, and the
//! last one counts.

use super::{FileError, call_secrets, limits, read_text, version_problem};
use crate::model::{Call, RecordedHost};
use crate::protocol::Said;
use crate::wire::redact::Redactor;
use serde_json::{Deserializer, Value, json};
use std::collections::HashMap;
use std::path::Path;

const VERSION: i64 = 1;
/// Each call is made several times in each of about a hundred trials.
pub const MOST_CALLS: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub struct Conversation {
    pub calls: Vec<Call>,
    pub host: RecordedHost,
}

/// The line that each recorded session begins with.
pub fn conversation_header() -> Value {
    json!({ "halfclose": "conversation", "version": VERSION })
}

pub fn is_a_recording(text: &str) -> bool {
    text.lines().next().and_then(|line| line.parse::<Value>().ok()).is_some_and(|line| is_a_header(&line))
}

fn is_a_header(line: &Value) -> bool {
    line["halfclose"] == conversation_header()["halfclose"]
}

pub fn load_conversation(path: &Path) -> Result<Conversation, FileError> {
    parse(path, &read_text(path)?)
}

fn parse(path: &Path, text: &str) -> Result<Conversation, FileError> {
    let (mut conversation, mut asked) = (Conversation::default(), HashMap::new());
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let error = |cause: &str| FileError::at(path, text, text.len() - rest.len(), cause);
        // A copy of what an LSP client wrote has a header before each message.
        if rest.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("content-")) {
            rest = rest.split_once('\n').map_or("", |(_, rest)| rest).trim_start();
            continue;
        }
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let line = match values.next() {
            Some(Ok(line @ Value::Object(_))) => line,
            Some(Err(cause)) if cause.is_eof() => return Err(error("the file ends inside this message; remove it")),
            _ => return Err(error("this is no JSON object; a conversation has one message on each line")),
        };
        if is_a_header(&line) {
            version_problem("version", line["version"].as_i64(), VERSION).map_or(Ok(()), |cause| Err(error(&cause)))?;
            (conversation, asked) = Default::default();
            conversation.host.has_references = true;
        } else if let Some(method) = line["server"]["method"].as_str() {
            asked.insert(line["server"]["id"].to_string(), method.to_owned());
        } else if line.get("method").or(line.get("id")).is_none() {
            return Err(error("this is no JSON-RPC message"));
        } else {
            conversation.host.hear(&line, asked.get(&line["id"].to_string()).map(String::as_str));
            if let Said::Work(call) = Said::by_the_client(&line) {
                conversation.calls.push(call);
            }
        }
        rest = rest[values.byte_offset()..].trim_start();
    }
    problem(&conversation).map_or(Ok(conversation), |cause| Err(FileError::whole(path, cause)))
}

fn problem(Conversation { calls, host }: &Conversation) -> Option<String> {
    let size = || json!([calls, host]).to_string().len();
    match calls.len() {
        _ if calls.iter().all(|call| call.is_notification) => {
            Some("it has no request that gives the server work; record the client's side while a tool is used".into())
        }
        ..=MOST_CALLS => limits::size_problem("conversation", size()),
        count => {
            Some(format!("it has {count} calls, more than the limit of {MOST_CALLS}; record less, or remove lines"))
        }
    }
}

/// Puts back the secrets that a recording has hidden, and returns the variables that it used. A value that was hidden
/// only because it looked random has no name that its user would know, so it gets a stand-in unless it is set.
pub fn fill_in_conversation(
    calls: &mut [Call],
    host: &mut RecordedHost,
    known: &Redactor,
) -> Result<Vec<(String, String)>, String> {
    let mut all = Vec::from_iter(calls.iter().cloned().chain([Call::new("", Some(json!(host)))]));
    let nameless = call_secrets::needed(&all).into_iter().filter(|name| name.starts_with("PARAMETER"));
    let stand_ins = Vec::from_iter(nameless.map(|name| (format!("hidden_{}", name.to_lowercase()), name)));
    let known = known.clone().with_command(stand_ins.into_iter().map(|(value, name)| (name, value)), &[]);
    let used = call_secrets::fill_in_secrets(&mut all, &known)?;
    let filled = all.pop().and_then(|host| host.params).unwrap_or_default();
    *host = serde_json::from_value(filled).map_err(|error| error.to_string())?;
    calls.clone_from_slice(&all);
    Ok(used.into_iter().filter(|(_, value)| !value.starts_with("hidden_parameter")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"a","arguments":{},"_meta":{"progressToken":1}}}"#;

    fn read(text: &str) -> Result<Conversation, String> {
        parse(Path::new("c.jsonl"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn the_sample_of_version_1_gives_its_last_session() {
        let conversation = read(include_str!("../../tests/samples/conversation-v1.jsonl")).unwrap();
        let names = Vec::from_iter(conversation.calls.iter().map(Call::name));
        assert_eq!(names, ["open", "notifications/roots/list_changed", "use"]);
        assert_eq!(conversation.host.answers, [("roots/list".into(), json!({ "roots": [] }))]);
        assert_eq!(Value::Object(conversation.host.opening), json!({ "capabilities": { "roots": {} } }));
    }

    #[test]
    fn a_copy_of_a_clients_side_reads_alike_in_either_framing() {
        let plain = read(&format!("{CALL}\n")).unwrap();
        assert_eq!(plain.calls, [Call::tool("a", json!({}))]);
        assert_eq!(read(&format!("\r\n{CALL}\r\n\r\n")).as_ref(), Ok(&plain));
        assert_eq!(read(&format!("Content-Length: 9\r\n\r\n{CALL}")), Ok(plain));
    }

    #[test]
    fn a_flaw_is_named_with_its_line() {
        let flawed = [
            (format!("{CALL}\n{}", &CALL[..20]), "c.jsonl:2: the file ends inside"),
            (format!("{CALL}\nready\n"), "c.jsonl:2: this is no JSON object"),
            (r#"{"halfclose":"conversation","version":2}"#.into(), "upgrade halfclose"),
            (r#"{"id":1,"method":"initialize"}"#.into(), "no request that gives the server work"),
            (CALL.repeat(MOST_CALLS + 1), "more than the limit of 200"),
        ];
        for (text, cause) in flawed {
            assert!(read(&text).unwrap_err().contains(cause), "{cause}");
        }
    }
}

//! Writes the host's messages as JSON lines, with references in place of the server's ids, and without secrets.

use crate::config::{self, MOST_CALLS};
use crate::model::Call;
use crate::protocol::Said;
use crate::protocol::links::Links;
use crate::wire::redact::Redactor;
use serde_json::{Deserializer, Value, json};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};

/// A longer message is passed on, and left out of the recording.
const LONGEST_MESSAGE: usize = 4 << 20;

pub struct Transcript {
    /// `None` once nothing more is saved.
    file: Option<File>,
    redactor: Redactor,
    links: Links,
    /// The place of each call that has no result yet, by its id.
    open: HashMap<String, usize>,
    /// The lines that wait for the first request that is work. A host may start a server only to list its tools, and such a session
    /// must not become the file's last.
    unwritten: String,
    calls: usize,
    has_a_request: bool,
    from_host: Vec<u8>,
    from_server: Vec<u8>,
}

impl Transcript {
    pub fn new(file: File, redactor: Redactor) -> Self {
        let (links, open, calls, has_a_request, from_host, from_server) = Default::default();
        let unwritten = format!("{}\n", config::conversation_header());
        Self { file: Some(file), redactor, links, open, unwritten, calls, has_a_request, from_host, from_server }
    }

    pub fn hear_the_host(&mut self, bytes: &[u8]) {
        for mut message in whole_messages(&mut self.from_host, bytes, self.file.is_some()) {
            let original = Call::new("", Some(message.clone()));
            let place = match Said::by_the_client(&message) {
                Said::Work(_) if self.calls == MOST_CALLS => {
                    return self.stop(&format!("{MOST_CALLS} calls are the limit"));
                }
                Said::Work(call) => {
                    let (place, linked) = self.links.add(&call);
                    linked.params.into_iter().for_each(|params| message["params"] = params);
                    self.calls += 1;
                    self.has_a_request |= !call.is_notification;
                    Some(place)
                }
                Said::Input(name) => self.links.place_of_the_last(&name),
                Said::Other if message["method"] == "ping" => continue,
                Said::Other => None,
            };
            self.open.extend(message.get("id").map(Value::to_string).zip(place));
            self.redactor = std::mem::take(&mut self.redactor).with_calls([&original]);
            let hidden = config::without_secrets(&Call::new("", Some(message)), &self.redactor);
            self.write(&hidden.params.unwrap_or_default());
        }
    }

    pub fn hear_the_server(&mut self, bytes: &[u8]) {
        for mut message in whole_messages(&mut self.from_server, bytes, self.file.is_some()) {
            match (message.get("id").map(Value::to_string), message.get("method")) {
                (Some(_), Some(method)) => self.write(&json!({ "server": { "id": message["id"], "method": method } })),
                (Some(id), None) => {
                    self.open.remove(&id).into_iter().for_each(|it| self.links.set_result(it, message["result"].take()))
                }
                (None, _) => {}
            }
        }
    }

    fn write(&mut self, line: &Value) {
        self.unwritten += &crate::wire::inert::json(&line.to_string());
        self.unwritten.push('\n');
        let Some(mut file) = self.file.as_ref().filter(|_| self.has_a_request) else { return };
        // The lock keeps the lines of two copies apart. It is taken again at no cost, and goes with this process.
        let written = file.try_lock().map_err(|_| "another copy is recording to it".to_owned());
        let written =
            written.and_then(|()| file.write_all(self.unwritten.as_bytes()).map_err(|error| error.to_string()));
        self.unwritten.clear();
        written.unwrap_or_else(|why| self.stop(&why));
    }

    fn stop(&mut self, why: &str) {
        if self.file.take().is_some() {
            // With the stream gone there is nobody left to tell.
            let _ = writeln!(io::stderr(), "halfclose record: nothing more is saved in the file, because {why}");
        }
    }
}

/// Adds bytes to a stream's buffer, and takes the JSON objects out that are whole. Whatever stands between them is
/// skipped, so lines and headers read alike.
fn whole_messages(buffer: &mut Vec<u8>, bytes: &[u8], is_wanted: bool) -> Vec<Value> {
    let mut messages = Vec::new();
    buffer.extend(if is_wanted { bytes } else { &[] });
    while let Some(start) = memchr::memchr(b'{', buffer).filter(|_| bytes.contains(&b'}')) {
        let mut values = Deserializer::from_slice(&buffer[start..]).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(message)) => {
                messages.extend(Some(message).filter(|message| message.get("method").or(message.get("id")).is_some()));
                values.byte_offset()
            }
            Some(Err(error)) if error.is_eof() => break,
            _ => memchr::memchr(b'\n', &buffer[start..]).unwrap_or(buffer.len() - start),
        };
        buffer.drain(..start + length);
    }
    if buffer.len() > LONGEST_MESSAGE {
        buffer.clear();
    }
    messages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_bytes_are_cut_and_framed() {
        let stream = "ready {x\n{\"id\":1,\"result\":{}}\nContent-Length: 8\r\n\r\n{\"id\":2}";
        for size in 1..stream.len() {
            let mut buffer = Vec::new();
            let messages = stream.as_bytes().chunks(size).flat_map(|bytes| whole_messages(&mut buffer, bytes, true));
            assert_eq!(Vec::from_iter(messages), [json!({ "id": 1, "result": {} }), json!({ "id": 2 })], "{size}");
        }
    }
}

//! Cuts stdout into messages, one per line, and whatever else stands between them.

use super::lines::Lines;
use super::message::{self, Message, Parsed};
use crate::model::StrayKind;
use serde_json::value::RawValue;

pub const MAX_FRAME_BYTES: usize = 64 << 20;
pub const MAX_DEPTH: usize = 128;

#[derive(Debug)]
pub enum Piece<'a> {
    Message(Message<'a>),
    Stray(StrayKind, &'a [u8]),
}

pub struct Frames {
    lines: Lines,
    /// Whether a line may hold an array of messages.
    batches: bool,
}

pub fn encode(json: &str) -> Vec<u8> {
    format!("{json}\n").into_bytes()
}

impl Frames {
    pub fn new(batches: bool) -> Self {
        Self { lines: Lines::new(MAX_FRAME_BYTES), batches }
    }

    pub fn feed(&mut self, bytes: &[u8], each: &mut dyn FnMut(Piece)) {
        self.lines.feed(bytes, |line| match line.overflowed {
            true => each(Piece::Stray(StrayKind::TooLarge, line.bytes)),
            false => read_line(line.bytes, self.batches, each),
        });
    }

    /// The stream has ended.
    pub fn finish(&mut self, each: &mut dyn FnMut(Piece)) {
        let Some(rest) = self.lines.finish() else { return };
        match message::parse(&String::from_utf8_lossy(&rest)) {
            Parsed::Valid(message) => {
                each(Piece::Message(message));
                each(Piece::Stray(StrayKind::Unterminated, &rest));
            }
            Parsed::NotJson if rest.starts_with(b"{") => each(Piece::Stray(StrayKind::Cut, &rest)),
            _ => read_line(&rest, self.batches, each),
        }
    }
}

fn read_line(bytes: &[u8], batches: bool, each: &mut dyn FnMut(Piece)) {
    let text = String::from_utf8_lossy(bytes);
    let parsed = message::parse(&text);
    let flaw = match &parsed {
        Parsed::Valid(_) if message::depth(bytes) > MAX_DEPTH => Some(StrayKind::TooDeep),
        Parsed::Valid(_) if text.as_bytes() != bytes => Some(StrayKind::InvalidUtf8),
        Parsed::Valid(_) => None,
        Parsed::OtherJson if batches && read_batch(&text, each) => None,
        Parsed::Flawed(_) | Parsed::OtherJson => Some(StrayKind::NotJsonRpc),
        Parsed::NotJson if text.trim().is_empty() => Some(StrayKind::BlankLine),
        Parsed::NotJson => Some(StrayKind::Text),
    };
    if let Some(kind) = flaw {
        each(Piece::Stray(kind, bytes));
    }
    // A message inside a flawed line still counts, so that one mistake gives one finding.
    match parsed {
        Parsed::Valid(message) | Parsed::Flawed(message) => each(Piece::Message(message)),
        Parsed::NotJson => read_glued(&text, each),
        Parsed::OtherJson => {}
    }
}

fn read_batch(text: &str, each: &mut dyn FnMut(Piece)) -> bool {
    let members: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
    let messages = members.iter().map(|member| match message::parse(member.get()) {
        Parsed::Valid(message) => Some(Piece::Message(message)),
        _ => None,
    });
    let Some(messages) = messages.collect::<Option<Vec<_>>>() else { return false };
    messages.into_iter().for_each(each);
    !members.is_empty()
}

/// Messages that share their line with other text, such as a banner that lacks its newline.
fn read_glued(text: &str, each: &mut dyn FnMut(Piece)) {
    let Some(start) = text.find("{\"") else { return };
    for value in serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>().map_while(Result::ok) {
        if let Parsed::Valid(message) = message::parse(value.get()) {
            each(Piece::Message(message));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = r#"{"jsonrpc":"2.0","id":7,"result":null}"#;

    fn pieces(bytes: impl AsRef<[u8]>, batches: bool) -> Vec<String> {
        let mut seen = Vec::new();
        let mut each = |piece: Piece| {
            seen.push(match piece {
                Piece::Stray(kind, _) => format!("{kind:?}"),
                Piece::Message(Message::Response { id: Some(id), .. }) => format!("response {id}"),
                Piece::Message(Message::Response { id: None, .. }) => "response".into(),
                Piece::Message(Message::Request { method, .. }) => format!("request {method}"),
                Piece::Message(Message::Notification) => "notification".into(),
            })
        };
        let mut frames = Frames::new(batches);
        frames.feed(bytes.as_ref(), &mut each);
        frames.finish(&mut each);
        seen
    }

    #[test]
    fn lines_are_told_apart() {
        let nested =
            |depth| format!(r#"{{"jsonrpc":"2.0","id":7,"result":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        let table: &[(String, &[&str])] = &[
            (format!("{REPLY}\r\n"), &["response 7"]),
            (REPLY.replace('7', "7.0") + "\n", &["response 7"]),
            (REPLY.into(), &["response 7", "Unterminated"]),
            (REPLY[..20].into(), &["Cut"]),
            (format!("ready{REPLY}\n"), &["Text", "response 7"]),
            (format!("\u{feff}{REPLY}\n"), &["Text", "response 7"]),
            (format!("{REPLY}\n\nbye"), &["response 7", "BlankLine", "Text"]),
            ("{\"level\":30,\"error\":\"x\"}\n".into(), &["NotJsonRpc"]),
            ("{\"id\":7,\"result\":{}}\n".into(), &["NotJsonRpc", "response 7"]),
            ("{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":1}}\n".into(), &["response"]),
            ("{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"ping\"}\n".into(), &["request ping"]),
            ("{\"jsonrpc\":\"2.0\",\"method\":\"[\\\"[\"}\n".into(), &["notification"]),
            (nested(MAX_DEPTH - 1) + "\n", &["response 7"]),
            (nested(MAX_DEPTH) + "\n", &["TooDeep", "response 7"]),
        ];
        for (text, expected) in table {
            assert_eq!(pieces(text, false), *expected, "{text}");
        }
    }

    #[test]
    fn a_batch_is_a_frame_only_where_the_revision_has_batches() {
        assert_eq!(pieces(format!("[{REPLY}]\n"), true), ["response 7"]);
        assert_eq!(pieces(format!("[{REPLY}]\n"), false), ["NotJsonRpc"]);
    }

    #[test]
    fn a_reply_in_another_encoding_is_flagged_and_still_counts() {
        assert_eq!(
            pieces(b"{\"jsonrpc\":\"2.0\",\"id\":7,\"result\":\"\xe9\"}\n", false),
            ["InvalidUtf8", "response 7"]
        );
    }
}

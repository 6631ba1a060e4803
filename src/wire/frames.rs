//! Cuts stdout into messages and whatever else stands between them.

use super::headers::{Headers, Part};
use super::lines::Lines;
use super::message::{self, Message, Parsed};
use crate::model::{Framing, StrayKind};
use serde_json::value::RawValue;

pub const MAX_FRAME_BYTES: usize = 64 << 20;
pub const MAX_DEPTH: usize = 128;
/// Mending a frame's encoding or splitting a batch takes several times its size in memory.
const LARGEST_COPIED: usize = 4 << 20;

#[derive(Debug)]
pub enum Piece<'a> {
    Message(Message<'a>),
    Stray(StrayKind, &'a [u8]),
}

pub enum Frames {
    /// `batches` says whether a line may hold an array of messages.
    Lines {
        lines: Lines,
        batches: bool,
    },
    Headers(Headers),
}

pub fn encode(framing: Framing, json: &str) -> Vec<u8> {
    match framing {
        Framing::Lines => format!("{json}\n"),
        Framing::Headers => format!("Content-Length: {}\r\n\r\n{json}", json.len()),
    }
    .into_bytes()
}

impl Frames {
    pub fn new(framing: Framing, batches: bool) -> Self {
        match framing {
            Framing::Lines => Self::Lines { lines: Lines::new(MAX_FRAME_BYTES), batches },
            Framing::Headers => Self::Headers(Headers::default()),
        }
    }

    pub fn feed(&mut self, bytes: &[u8], each: &mut dyn FnMut(Piece)) {
        match self {
            Self::Lines { lines, batches } => lines.feed(bytes, |line| match line.overflowed {
                true => each(Piece::Stray(StrayKind::TooLarge, line.bytes)),
                false => read_frame(line.bytes, *batches, each),
            }),
            Self::Headers(headers) => headers.feed(bytes, &mut |part| read_part(part, each)),
        }
    }

    /// The stream has ended.
    pub fn finish(&mut self, each: &mut dyn FnMut(Piece)) {
        match self {
            Self::Lines { lines, batches } => {
                lines.finish().into_iter().for_each(|rest| read_rest(&rest, *batches, each))
            }
            Self::Headers(headers) => headers.finish(&mut |part| read_part(part, each)),
        }
    }
}

fn read_part(part: Part, each: &mut dyn FnMut(Piece)) {
    match part {
        Part::Body(bytes) => read_frame(bytes, false, each),
        Part::Stray(kind, bytes) => each(Piece::Stray(kind, bytes)),
    }
}

fn is_too_large_to_mend(bytes: &[u8]) -> bool {
    bytes.len() > LARGEST_COPIED && str::from_utf8(bytes).is_err()
}

fn read_rest(rest: &[u8], batches: bool, each: &mut dyn FnMut(Piece)) {
    if is_too_large_to_mend(rest) {
        return each(Piece::Stray(StrayKind::InvalidUtf8, rest));
    }
    match message::parse(&String::from_utf8_lossy(rest)) {
        Parsed::Valid(message) => {
            each(Piece::Message(message));
            each(Piece::Stray(StrayKind::Unterminated, rest));
        }
        Parsed::NotJson if rest.starts_with(b"{") => each(Piece::Stray(StrayKind::Cut, rest)),
        _ => read_frame(rest, batches, each),
    }
}

fn read_frame(bytes: &[u8], batches: bool, each: &mut dyn FnMut(Piece)) {
    if is_too_large_to_mend(bytes) {
        return each(Piece::Stray(StrayKind::InvalidUtf8, bytes));
    }
    let text = String::from_utf8_lossy(bytes);
    let parsed = message::parse(&text);
    let flaw = match &parsed {
        Parsed::Valid(_) if message::depth(bytes) > MAX_DEPTH => Some(StrayKind::TooDeep),
        Parsed::Valid(_) if text.as_bytes() != bytes => Some(StrayKind::InvalidUtf8),
        Parsed::Valid(_) => None,
        Parsed::OtherJson if batches && bytes.len() <= LARGEST_COPIED && read_batch(&text, each) => None,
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
        read(Frames::new(Framing::Lines, batches), [bytes.as_ref()])
    }

    fn read<'a>(mut frames: Frames, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let mut seen = Vec::new();
        let mut each = |piece: Piece| {
            seen.push(match piece {
                Piece::Stray(kind, _) => format!("{kind:?}"),
                Piece::Message(Message::Response { id: Some(id), .. }) => format!("response {id}"),
                Piece::Message(Message::Response { id: None, .. }) => "response".into(),
                Piece::Message(Message::Request { method, .. }) => format!("request {method}"),
                Piece::Message(Message::Notification { .. }) => "notification".into(),
            })
        };
        chunks.into_iter().for_each(|chunk| frames.feed(chunk, &mut each));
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

    #[test]
    fn headers_are_told_from_what_stands_between_them() {
        let frame = String::from_utf8(encode(Framing::Headers, REPLY)).unwrap();
        let table: &[(String, &[&str])] = &[
            (frame.repeat(2), &["response 7", "response 7"]),
            (format!("Content-Type: application/json\r\n{}", frame.to_lowercase()), &["response 7"]),
            (format!("INFO: ready\n{frame}bye"), &["Text", "response 7", "Text"]),
            (format!("ready{frame}"), &["Text", "response 7"]),
            (format!("{frame}\r\n"), &["response 7", "BlankLine"]),
            (frame.replace('\r', "") + &frame, &["BareLineFeed", "response 7", "response 7"]),
            (frame.replace("\n\r", "\n"), &["BareLineFeed", "response 7"]),
            (frame[..30].into(), &["Cut"]),
            (frame[..9].into(), &["Cut"]),
            ("Content-Length: many\r\n\r\n".into(), &["BadHeader"]),
            (format!("Content-Length: {}\r\n\r\n{{", MAX_FRAME_BYTES + 1), &["TooLarge"]),
        ];
        for (text, expected) in table {
            assert_eq!(read(Frames::new(Framing::Headers, false), [text.as_bytes()]), *expected, "{text}");
        }
    }

    #[test]
    fn any_split_of_a_stream_gives_the_same_frames() {
        use proptest::prelude::*;
        use proptest::test_runner::TestRunner;

        let fragments =
            vec![REPLY, "\n", "\r\n", "Content-Length: 38\r\n\r\n", "Content-Length: ", "2", "é", "{\"", "["];
        let streams = prop::collection::vec(prop::sample::select(fragments), 0..16).prop_map(|parts| parts.concat());
        let outcome = TestRunner::deterministic().run(&(streams, 1..50usize), |(stream, size)| {
            for framing in [Framing::Lines, Framing::Headers] {
                let whole = read(Frames::new(framing, true), [stream.as_bytes()]);
                prop_assert_eq!(read(Frames::new(framing, true), stream.as_bytes().chunks(size)), whole);
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

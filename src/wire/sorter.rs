//! Sorts a stream's bytes into frames and stray text as they come. Each byte is passed on once, unchanged.
//!
//! [`super::frames`] judges whole messages. This holds only the start of a line, so a message may have any size.
//! JSON that runs over several lines counts as a frame from its first quoted name, since it is not plainly no message.

use super::skim::{Envelope, Skimmer};
use crate::model::Framing;
use std::mem::take;

/// How much of a line is held back while it may be either.
const LOOKAHEAD: usize = 256 << 10;
const LENGTH: &[u8] = b"content-length:";
const TYPE: &[u8] = b"content-type:";

pub trait Sink {
    fn frame(&mut self, bytes: &[u8]);
    fn stray(&mut self, bytes: &[u8]);
    /// Called after the last byte of the message's frame.
    fn message(&mut self, envelope: Envelope);
    /// Whether a response with this id is due.
    fn awaits(&self, id: &str) -> bool;
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Undecided,
    InMessageLine,
    /// Between two lines of one message.
    InMessage,
    InStrayLine,
    InBody {
        left: usize,
    },
}

#[derive(Default)]
pub struct Sorter {
    /// While it is `None`, frames of both kinds pass.
    pub framing: Option<Framing>,
    /// That of the first whole message.
    pub first_framing: Option<Framing>,
    state: State,
    line: Vec<u8>,
    /// Where in `line` a new read began with JSON, after text that had no newline.
    seam: Option<usize>,
    headers: Vec<u8>,
    length: Option<usize>,
    skimmer: Skimmer,
}

impl Sorter {
    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut impl Sink) {
        if self.skimmer.is_text() && !self.line.is_empty() && bytes.starts_with(b"{\"") {
            self.seam.get_or_insert(self.line.len());
        }
        while !bytes.is_empty() {
            let length = match self.state {
                State::InBody { left } => left.min(bytes.len()),
                _ => memchr::memchr(b'\n', bytes).map_or(bytes.len(), |newline| newline + 1),
            };
            let part;
            (part, bytes) = bytes.split_at(length);
            match self.state {
                State::InBody { left } => self.take_body(part, left - length, sink),
                _ => self.take_line(part, sink),
            }
        }
    }

    /// The stream has ended. A frame that was cut short is passed on as far as it came.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        if !self.headers.is_empty() || (self.takes(Framing::Lines) && self.skimmer.begins_as_json()) {
            sink.frame(&take(&mut self.headers));
            sink.frame(&take(&mut self.line));
        }
        sink.stray(&take(&mut self.line));
        *self = Self { framing: self.framing, first_framing: self.first_framing, ..Self::default() };
    }

    fn takes(&self, framing: Framing) -> bool {
        self.framing.is_none_or(|known| known == framing)
    }

    fn take_body(&mut self, part: &[u8], left: usize, sink: &mut impl Sink) {
        self.skimmer.feed(part);
        sink.frame(part);
        self.state = State::InBody { left };
        if left == 0 {
            self.end_frame(Framing::Headers, sink);
        }
    }

    fn take_line(&mut self, part: &[u8], sink: &mut impl Sink) {
        self.check_the_start_of_a_line(part[0], sink);
        self.skimmer.feed(part);
        let runs_on = part.ends_with(b"\n") && self.skimmer.is_open() && self.takes(Framing::Lines);
        if matches!(self.state, State::Undecided) {
            let is_long = self.line.len() + part.len() > LOOKAHEAD;
            let is_json = (is_long && self.skimmer.begins_as_json()) || (runs_on && self.skimmer.has_a_name());
            let is_message = self.skimmer.is_message() || is_json;
            if is_message && self.takes(Framing::Lines) {
                self.give_up_the_headers(sink);
                sink.frame(&take(&mut self.line));
                self.state = State::InMessageLine;
            } else if is_long {
                sink.stray(&take(&mut self.line));
                (self.state, self.seam) = (State::InStrayLine, None);
            }
        }
        match self.state {
            State::InMessageLine => sink.frame(part),
            State::InStrayLine => sink.stray(part),
            _ => self.line.extend_from_slice(part),
        }
        match self.state {
            _ if !part.ends_with(b"\n") => {}
            State::InMessageLine if runs_on => self.state = State::InMessage,
            State::InMessageLine => self.end_frame(Framing::Lines, sink),
            // Only the next line can tell what these brackets open.
            State::Undecided if runs_on && self.line.iter().all(|byte| b"[{ \t\r\n".contains(byte)) => {}
            State::InStrayLine => (self.state, self.skimmer) = Default::default(),
            _ => self.sort_other_line(sink),
        }
    }

    /// JSON that was left open must not swallow the message after it.
    fn check_the_start_of_a_line(&mut self, first: u8, sink: &mut impl Sink) {
        let begins_anew = first == b'{' && !self.skimmer.awaits_a_value();
        match self.state {
            State::InMessage if begins_anew => self.end_frame(Framing::Lines, sink),
            State::InMessage => self.state = State::InMessageLine,
            State::Undecided if self.line.ends_with(b"\n") && (begins_anew || !b"{\" \t\r\n".contains(&first)) => {
                sink.stray(&take(&mut self.line));
                self.skimmer = Skimmer::default();
            }
            _ => {}
        }
    }

    fn end_frame(&mut self, framing: Framing, sink: &mut impl Sink) {
        self.state = State::Undecided;
        for envelope in self.skimmer.finish() {
            self.first_framing.get_or_insert(framing);
            sink.message(envelope);
        }
    }

    /// A whole line that does not begin as a message.
    fn sort_other_line(&mut self, sink: &mut impl Sink) {
        let (line, seam) = (take(&mut self.line), self.seam.take());
        self.skimmer = Skimmer::default();
        if let Some(seam) = seam.filter(|seam| self.takes(Framing::Lines) && is_awaited(&line[*seam..], sink)) {
            sink.stray(&line[..seam]);
            self.take_line(&line[seam..], sink);
        } else if self.takes(Framing::Headers) {
            self.take_header(&line, sink);
        } else {
            sink.stray(&line);
        }
    }

    fn take_header(&mut self, line: &[u8], sink: &mut impl Sink) {
        let lowercase = line.to_ascii_lowercase();
        let has_begun = !self.headers.is_empty() && self.headers.len() < LOOKAHEAD;
        if let Some((start, length)) = content_length(&lowercase) {
            if self.length.is_some() {
                self.give_up_the_headers(sink);
            }
            sink.stray(&line[..start]);
            self.headers.extend_from_slice(&line[start..]);
            self.length = Some(length);
        } else if !line.trim_ascii().is_empty() {
            match (has_begun && line.contains(&b':')) || (self.headers.is_empty() && lowercase.starts_with(TYPE)) {
                true => self.headers.extend_from_slice(line),
                false => sink.stray(line),
            }
        } else if let Some(left) = self.length.take() {
            sink.frame(&take(&mut self.headers));
            sink.frame(line);
            self.take_body(&[], left, sink);
        } else {
            self.give_up_the_headers(sink);
            sink.stray(line);
        }
    }

    fn give_up_the_headers(&mut self, sink: &mut impl Sink) {
        self.length = None;
        sink.stray(&take(&mut self.headers));
    }
}

/// Where the header starts in its line, and its value.
fn content_length(lowercase: &[u8]) -> Option<(usize, usize)> {
    let start = memchr::memmem::rfind(lowercase, LENGTH)?;
    Some((start, str::from_utf8(&lowercase[start + LENGTH.len()..]).ok()?.trim().parse().ok()?))
}

/// Any other message after text is taken for part of a log line, such as `received {…}`.
fn is_awaited(json: &[u8], sink: &impl Sink) -> bool {
    let mut skimmer = Skimmer::default();
    skimmer.feed(json);
    matches!(&skimmer.finish()[..], [Envelope { id: Some(id), method: None, .. }] if sink.awaits(id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::frames::encode;

    const REPLY: &str = r#"{"result":{},"jsonrpc":"2.0","id":7}"#;

    #[derive(Debug, Default, PartialEq)]
    struct Sorted {
        frames: String,
        strays: String,
        messages: usize,
    }

    impl Sink for Sorted {
        fn frame(&mut self, bytes: &[u8]) {
            self.frames += str::from_utf8(bytes).unwrap();
        }

        fn stray(&mut self, bytes: &[u8]) {
            self.strays += str::from_utf8(bytes).unwrap();
        }

        fn message(&mut self, _: Envelope) {
            self.messages += 1;
        }

        fn awaits(&self, id: &str) -> bool {
            id == "7"
        }
    }

    fn sort<'a>(framing: Option<Framing>, reads: impl IntoIterator<Item = &'a [u8]>) -> Sorted {
        let (mut sorter, mut sorted) = (Sorter { framing, ..Sorter::default() }, Sorted::default());
        for read in reads {
            sorter.feed(read, &mut sorted);
            assert!(sorter.line.len() <= LOOKAHEAD && sorter.headers.len() <= 2 * LOOKAHEAD);
        }
        sorter.finish(&mut sorted);
        sorted
    }

    /// The parts are frames and stray text by turns.
    fn assert_sorts(framing: Option<Framing>, parts: &[&str], messages: usize) {
        let every_other = |first| parts.iter().skip(first).step_by(2).copied().collect();
        let (expected, stream) = (Sorted { frames: every_other(0), strays: every_other(1), messages }, parts.concat());
        for size in [1, 7, 4096] {
            assert!(sort(framing, stream.as_bytes().chunks(size)) == expected, "{stream:.200} in pieces of {size}");
        }
    }

    #[test]
    fn lines_that_are_no_messages_are_stray() {
        let (reply, lines) = (format!("{REPLY}\r\n"), Some(Framing::Lines));
        let noise = format!("ready\n\n{{\"level\":30}}\n[1]\nContent-Length: 9\n\nsent {REPLY}\n");
        assert_sorts(lines, &[&reply, &noise, &reply, "bye"], 2);
        assert_sorts(lines, &[&REPLY[..9]], 0);
        assert_sorts(None, &["", "ready\n", &reply], 1);
    }

    #[test]
    fn pretty_printed_json_is_a_frame_and_other_text_in_braces_is_not() {
        let reply: serde_json::Value = serde_json::from_str(REPLY).unwrap();
        let (one, batch) = (format!("{reply:#}\n"), format!("{:#}\n", serde_json::json!([reply, reply])));
        let (flat, line) = (batch.replace(' ', ""), format!("{REPLY}\n"));
        let wrapped = line.replace(',', ",\n");
        assert_sorts(None, &[&one, "ready\n", &batch, "{\n  port: 80\n}\n", &flat, "[\n  1\n]\n", &wrapped], 6);
        assert_sorts(None, &["", "{\n", &line, "{ open\n", &line], 2);
        assert_sorts(None, &[&format!("{{\"jsonrpc\": \"2.0\"\n{line}"), "ready\n"], 1);
    }

    #[test]
    fn what_stands_between_headers_is_stray() {
        let (frame, headers) = (String::from_utf8(encode(Framing::Headers, REPLY)).unwrap(), Some(Framing::Headers));
        let typed = format!("Content-Type: application/json\r\n{}", frame.to_lowercase());
        assert_sorts(headers, &[&frame, "INFO: ready\n\nno newline", &frame, &format!("{REPLY}\n"), &typed], 3);
        assert_sorts(headers, &[&frame.replace('\r', ""), "Content-Length: many\r\n\r\n", &frame[..30]], 1);
        assert_sorts(None, &["", "ready\n", &frame], 1);
    }

    #[test]
    fn a_line_of_any_length_passes_in_bounded_memory() {
        let long = "x".repeat(LOOKAHEAD + 5000);
        assert_sorts(None, &[&(REPLY.replace("{}", &format!("\"{long}\"")) + "\n"), &format!("{long}\n")], 1);
    }

    #[test]
    fn only_a_due_response_is_freed_from_a_banner_that_lacks_its_newline() {
        let after_a_banner = |json: &str| sort(None, ["ready", json, "\n"].map(str::as_bytes));
        assert_eq!(after_a_banner(REPLY), Sorted { frames: format!("{REPLY}\n"), strays: "ready".into(), messages: 1 });
        assert_eq!(after_a_banner(&REPLY.replace('7', "8")).frames, "");
        assert_eq!(after_a_banner(r#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#).frames, "");
    }

    #[test]
    fn no_byte_is_lost_or_doubled() {
        use proptest::prelude::*;
        use proptest::test_runner::TestRunner;

        let fragments = vec![REPLY, "\n", "\r\n", "Content-Length: 5\r\n", "Content-Type: x", "a", "{\"", "[", "\\"];
        let streams = prop::collection::vec(prop::sample::select(fragments), 0..24).prop_map(|parts| parts.concat());
        let outcome = TestRunner::deterministic().run(&(streams, 1..50usize), |(stream, size)| {
            for framing in [None, Some(Framing::Lines), Some(Framing::Headers)] {
                let sorted = sort(framing, stream.as_bytes().chunks(size));
                prop_assert_eq!(sorted.frames.len() + sorted.strays.len(), stream.len());
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

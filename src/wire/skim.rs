//! Reads the envelopes of messages as their bytes go by, without keeping the messages.

/// A longer id or method is cut, in the same place wherever it appears.
const LONGEST_TOKEN: usize = 256;
/// Further members of one batch are passed over.
const MOST_IN_A_FRAME: usize = 1024;
const BYTE_ORDER_MARK: [u8; 3] = [0xef, 0xbb, 0xbf];

/// The members that say what a message is. Ids are text, so that a server's `"2"` answers a host's `2`.
#[derive(Debug, Default, PartialEq)]
pub struct Envelope {
    pub id: Option<String>,
    pub method: Option<String>,
    /// The `id` or `requestId` in its params, by which a cancellation names a request.
    pub named_id: Option<String>,
    versioned: bool,
    has_outcome: bool,
    has_params: bool,
    has_foreign_members: bool,
}

impl Envelope {
    /// Some peers leave out `jsonrpc`, but a JSON log record can have a `method` too.
    fn is_message(&self) -> bool {
        self.versioned
            || (self.id.is_some() && self.has_outcome)
            || (self.method.is_some() && (self.has_params || !self.has_foreign_members))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Shape {
    #[default]
    Blank,
    /// A bracket, which opens a batch or a line like `[INFO] ready`.
    Bracket,
    Object,
    Batch,
    Text,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Member {
    Id,
    Method,
    Params,
    #[default]
    Other,
}

/// Takes one frame in any number of pieces. It follows the nesting, and does not validate.
#[derive(Default)]
pub struct Skimmer {
    shape: Shape,
    /// 1 among a message's own members, whether or not it is in a batch.
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The last byte outside a string that is no white space.
    last: u8,
    has_a_name: bool,
    token: Vec<u8>,
    member: Member,
    names_an_id: bool,
    current: Envelope,
    finished: Vec<Envelope>,
}

impl Skimmer {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first().filter(|_| !self.is_text()) {
            if self.in_string {
                bytes = self.take_string(bytes);
            } else {
                self.take(byte);
                bytes = rest;
            }
        }
    }

    /// Whether the frame began as neither an object nor a batch.
    pub fn is_text(&self) -> bool {
        self.shape == Shape::Text
    }

    pub fn begins_as_json(&self) -> bool {
        matches!(self.shape, Shape::Object | Shape::Batch)
    }

    /// Whether what has come so far can only be a message.
    pub fn is_message(&self) -> bool {
        self.current.versioned || !self.finished.is_empty()
    }

    /// Whether an object or a batch has been opened and not closed, as at the end of a line of pretty-printed JSON.
    pub fn is_open(&self) -> bool {
        !self.in_string
            && (self.depth > 0 || self.shape == Shape::Bracket || (self.shape == Shape::Batch && self.last != b']'))
    }

    /// Whether a member with a quoted name has come, which a language's own way of printing an object seldom has.
    pub fn has_a_name(&self) -> bool {
        self.has_a_name
    }

    /// Whether a value may come next.
    pub fn awaits_a_value(&self) -> bool {
        matches!(self.last, b'[' | b',' | b':')
    }

    /// The whole messages of the frame. The skimmer is then ready for the next.
    pub fn finish(&mut self) -> Vec<Envelope> {
        std::mem::take(self).finished
    }

    /// Returns the bytes that are left.
    fn take_string<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let special = if self.escaped { None } else { memchr::memchr2(b'"', b'\\', bytes) };
        let length = if self.escaped { 1 } else { special.map_or(bytes.len(), |at| at + 1) };
        let found = special.map(|at| bytes[at]);
        (self.in_string, self.escaped) = (found != Some(b'"'), found == Some(b'\\'));
        self.keep(&bytes[..length]);
        &bytes[length..]
    }

    fn take(&mut self, byte: u8) {
        if byte.is_ascii_whitespace() {
            return;
        }
        self.has_a_name |= (self.last, byte) == (b'"', b':');
        self.last = byte;
        match (self.shape, byte) {
            (Shape::Blank, _) if BYTE_ORDER_MARK.contains(&byte) => {}
            (Shape::Blank, b'[') => self.shape = Shape::Bracket,
            (Shape::Blank, b'{') => (self.shape, self.depth) = (Shape::Object, 1),
            (Shape::Bracket, b'{') => (self.shape, self.depth) = (Shape::Batch, 1),
            (Shape::Blank | Shape::Bracket, _) => self.shape = Shape::Text,
            (_, b'{' | b'[') => self.depth += 1,
            (_, b'}' | b']') => self.close(),
            (_, b':') => self.end_name(),
            (_, b',') => self.end_value(),
            _ => {
                self.in_string = byte == b'"';
                self.keep(&[byte]);
            }
        }
    }

    fn is_among_params(&self) -> bool {
        self.depth == 2 && self.member == Member::Params
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.depth == 1 || self.is_among_params() {
            self.token.extend_from_slice(&bytes[..bytes.len().min(LONGEST_TOKEN - self.token.len())]);
        }
    }

    fn end_name(&mut self) {
        let name = self.token.as_slice();
        if self.depth == 1 {
            self.member = match name {
                b"\"id\"" => Member::Id,
                b"\"method\"" => Member::Method,
                b"\"params\"" => Member::Params,
                _ => Member::Other,
            };
            match name {
                b"\"jsonrpc\"" => self.current.versioned = true,
                b"\"params\"" => self.current.has_params = true,
                b"\"result\"" | b"\"error\"" => self.current.has_outcome = true,
                _ => self.current.has_foreign_members |= self.member == Member::Other,
            }
        } else if self.is_among_params() {
            self.names_an_id = matches!(name, b"\"id\"" | b"\"requestId\"");
        }
        self.token.clear();
    }

    fn end_value(&mut self) {
        match (self.depth, self.member) {
            (1, Member::Id) => self.current.id = text_of(&self.token),
            (1, Member::Method) => self.current.method = text_of(&self.token),
            (2, Member::Params) if std::mem::take(&mut self.names_an_id) => {
                self.current.named_id = text_of(&self.token);
            }
            _ => {}
        }
        self.token.clear();
    }

    fn close(&mut self) {
        self.end_value();
        if self.depth == 1 {
            let envelope = std::mem::take(&mut self.current);
            self.member = Member::Other;
            if envelope.is_message() && self.finished.len() < MOST_IN_A_FRAME {
                self.finished.push(envelope);
            }
        }
        self.depth = self.depth.saturating_sub(1);
    }
}

/// One spelling for each string or number. `None` for null, an object or an array.
fn text_of(token: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(token);
    match token {
        [] | b"null" => None,
        [b'"', ..] => Some(serde_json::from_str(&text).unwrap_or_else(|_| text.to_string())),
        _ => Some(text.strip_suffix(".0").unwrap_or(&text).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each message as `id method named-id`. Every size of piece has to give the same.
    fn skim(frame: &str) -> Vec<String> {
        let in_pieces = |size| {
            let mut skimmer = Skimmer::default();
            frame.as_bytes().chunks(size).for_each(|piece| skimmer.feed(piece));
            let words = |it: Envelope| [it.id, it.method, it.named_id].map(|word| word.unwrap_or("-".into())).join(" ");
            skimmer.finish().into_iter().map(words).collect::<Vec<_>>()
        };
        (1..8).for_each(|size| assert_eq!(in_pieces(size), in_pieces(frame.len()), "{frame}"));
        in_pieces(frame.len())
    }

    #[test]
    fn only_a_messages_own_members_count() {
        let table: &[(&str, &[&str])] = &[
            (r#"{"jsonrpc": "2.0", "id": 7, "method": "tools\/list"}"#, &["7 tools/list -"]),
            (r#"{"result":{"id":1,"method":"x","a":["}\"\\"]},"jsonrpc":"2.0","id":"\u0037"}"#, &["7 - -"]),
            (r#"{"jsonrpc":"2.0","id":7.0,"error":{"code":1}}"#, &["7 - -"]),
            (r#"{"jsonrpc":"2.0","id":null,"error":{"code":1}}"#, &["- - -"]),
            (r#"{"params":{"a":{"id":1},"requestId":"x,y","b":2},"method":"cancel"}"#, &["- cancel x,y"]),
            (r#"{"method":"m","params":{},"sentAt":1}"#, &["- m -"]),
            (r#"{"method":"m","params":[{"id":1},2]}"#, &["- m -"]),
            (r#"[{"id":1,"method":"a"}, 5, {"id":2,"result":[]}]"#, &["1 a -", "2 - -"]),
            ("\u{feff}{\"id\":1,\"result\":null}", &["1 - -"]),
            (r#"{"jsonrpc":"2.0","id":7,"method":"cut"#, &[]),
            (r#"{"level":30,"id":7,"method":"GET"}"#, &[]),
            (r#"[INFO] {"jsonrpc":"2.0","id":7,"result":1}"#, &[]),
            ("{'jsonrpc': '2.0', 'id': 7, 'result': 1}", &[]),
            ("{}}]]", &[]),
        ];
        for (frame, expected) in table {
            assert_eq!(skim(frame), *expected, "{frame}");
        }
    }

    #[test]
    fn a_huge_id_and_a_huge_batch_are_cut() {
        let id = skim(&format!(r#"{{"id":"{}","result":1}}"#, "x".repeat(10_000))).remove(0);
        assert!(id.len() < 2 * LONGEST_TOKEN);
        assert_eq!(skim(&format!("[{}]", [r#"{"method":"m"}"#; 2000].join(","))).len(), MOST_IN_A_FRAME);
    }
}

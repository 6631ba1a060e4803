//! Splits stdin into message bodies, and wraps bodies for stdout.

use crate::model::Framing;
use memchr::{memchr, memmem};

pub struct Frames {
    framing: Framing,
    buffer: Vec<u8>,
    /// How much of the buffer was handed out already.
    taken: usize,
}

impl Frames {
    pub fn new(framing: Framing) -> Self {
        Self { framing, buffer: Vec::new(), taken: 0 }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        self.buffer.extend_from_slice(bytes);
    }

    /// The start of a frame that is not whole yet.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    pub fn next_body(&mut self) -> Option<&[u8]> {
        let rest = &self.buffer[self.taken..];
        let body = match self.framing {
            Framing::Lines => 0..memchr(b'\n', rest)? + 1,
            Framing::Headers => {
                let start = memmem::find(rest, b"\r\n\r\n")? + 4;
                start..start.saturating_add(content_length(&rest[..start]).unwrap_or(0))
            }
        };
        let bytes = rest.get(body.clone())?;
        self.taken += body.end;
        Some(bytes)
    }
}

fn content_length(headers: &[u8]) -> Option<usize> {
    let mut fields = str::from_utf8(headers).ok()?.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.eq_ignore_ascii_case("content-length"))?.1.trim().parse().ok()
}

pub fn wrap(framing: Framing, body: &str) -> String {
    match framing {
        Framing::Lines => format!("{body}\n"),
        Framing::Headers => format!("Content-Length: {}\r\n\r\n{body}", body.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_gives_the_same_bodies_and_keeps_a_partial_frame() {
        for framing in [Framing::Lines, Framing::Headers] {
            let stream = wrap(framing, "\"é\"") + &wrap(framing, "{}") + "Cont";
            for size in 1..=stream.len() {
                let mut frames = Frames::new(framing);
                let mut bodies = Vec::new();
                for piece in stream.as_bytes().chunks(size) {
                    frames.feed(piece);
                    while let Some(body) = frames.next_body() {
                        bodies.push(str::from_utf8(body).unwrap().trim().to_owned());
                    }
                }
                assert_eq!(bodies, ["\"é\"", "{}"]);
                assert_eq!(frames.rest(), b"Cont");
            }
        }
    }
}

//! Keeps the head and the tail of a stream.

use std::collections::VecDeque;

const HALF: usize = 512 * 1024;

#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Capture {
    pub fn feed(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(HALF);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[… {} bytes dropped …]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_is_dropped() {
        let mut capture = Capture::default();
        for bytes in [b"first".as_slice(), &vec![b'.'; 2 * HALF], b"last"] {
            capture.feed(bytes);
        }
        let text = capture.into_text();
        assert!(text.starts_with("first.") && text.ends_with(".last"));
        assert!(text.contains("[… 9 bytes dropped …]"));
    }
}

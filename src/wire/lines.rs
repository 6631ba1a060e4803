//! Splits a byte stream into lines of bounded length.

#[derive(Debug)]
pub struct Lines {
    pending: Vec<u8>,
    limit: usize,
    overflowed: bool,
}

pub struct Line<'a> {
    /// Without the newline, and no longer than the limit.
    pub bytes: &'a [u8],
    pub overflowed: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { pending: Vec::new(), limit, overflowed: false }
    }

    /// A line that outgrows the limit is passed on at once, since its end may never come.
    pub fn feed(&mut self, mut bytes: &[u8], mut each: impl FnMut(Line)) {
        while !bytes.is_empty() {
            let newline = memchr::memchr(b'\n', bytes);
            let part = &bytes[..newline.unwrap_or(bytes.len())];
            if !self.overflowed {
                let room = self.limit - self.pending.len();
                self.pending.extend_from_slice(&part[..part.len().min(room)]);
                self.overflowed = part.len() > room;
                if self.overflowed || newline.is_some() {
                    each(Line { bytes: &self.pending, overflowed: self.overflowed });
                    self.pending.clear();
                }
            }
            let Some(newline) = newline else { return };
            self.overflowed = false;
            bytes = &bytes[newline + 1..];
        }
    }

    /// What followed the last newline.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.pending)).filter(|rest| !rest.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_once_and_the_next_is_whole() {
        let mut lines = Lines::new(3);
        let mut seen = Vec::new();
        for chunk in ["abc\nabc", "de", "f\nx\ny"] {
            lines.feed(chunk.as_bytes(), |line| seen.push((line.bytes.to_vec(), line.overflowed)));
        }
        assert_eq!(seen, [(b"abc".to_vec(), false), (b"abc".to_vec(), true), (b"x".to_vec(), false)]);
        assert_eq!(lines.finish(), Some(b"y".to_vec()));
    }
}

//! Bytes that wait for a stream to take them.

use std::collections::VecDeque;

#[derive(Default)]
pub struct Backlog(VecDeque<u8>);

impl Backlog {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(VecDeque::with_capacity(bytes))
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn drop_oldest(&mut self, count: usize) {
        self.0.drain(..count);
    }

    /// Writes until `write` takes no more, and says how much it took. `None` if the stream has closed.
    pub fn flush(&mut self, mut write: impl FnMut(&[u8]) -> Option<usize>) -> Option<usize> {
        let mut total = 0;
        while !self.is_empty() {
            let Some(taken) = write(self.0.as_slices().0) else {
                self.0.clear();
                return None;
            };
            if taken == 0 {
                return Some(total);
            }
            self.drop_oldest(taken);
            total += taken;
        }
        // This moves the start back, so that the next message is in one piece.
        self.0.clear();
        Some(total)
    }
}

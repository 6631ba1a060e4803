//! What the guard itself writes to stderr: the server's stray text, and its own lines.
//!
//! A slow reader gets every byte, and one that has stopped loses the oldest. Without the guard that text would have gone
//! to stdout, so a host that never reads stderr must not hold the server up with it. For the same reason it takes only a
//! part of the stream's buffer, and leaves the rest for what the server itself writes there.

use super::backlog::Backlog;
use crate::sys::guard::Outlet;
use crate::sys::streams::Waitable;
use std::time::{Duration, Instant};

/// With this much waiting, the server waits too, for as long as the host keeps reading.
const FULL: usize = 256 << 10;
const MOST_KEPT: usize = 2 * FULL;
/// A host that takes nothing for this long has stopped reading.
const PATIENCE: Duration = Duration::from_millis(300);

/// How many bytes the host may have left unread before no more are added. A pipe holds four times as many.
const SHARE: usize = 16 << 10;
/// Nothing signals that the host has read a part of a buffer, so that is looked at in these periods.
const WHILE_IT_READS: Duration = Duration::from_millis(1);
const ONCE_IT_HAS_STOPPED: Duration = Duration::from_secs(1);

pub struct Log {
    outlet: Option<Outlet>,
    backlog: Backlog,
    /// When the host last took bytes, or last had none to take.
    moved: Instant,
    dropped: usize,
    in_mid_line: bool,
    share: usize,
    is_at_its_share: bool,
}

impl Log {
    pub fn new(outlet: Outlet) -> Self {
        Self {
            outlet: Some(outlet),
            backlog: Backlog::default(),
            moved: Instant::now(),
            dropped: 0,
            in_mid_line: false,
            share: SHARE,
            is_at_its_share: false,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.outlet.is_none() || bytes.is_empty() {
            return;
        }
        if self.backlog.is_empty() {
            self.moved = Instant::now();
        }
        self.backlog.push(bytes);
        self.in_mid_line = !bytes.ends_with(b"\n");
        // A crash is at the end of a log, so that is what stays.
        let excess = self.backlog.len().saturating_sub(MOST_KEPT);
        self.backlog.drop_oldest(excess);
        self.dropped += excess;
    }

    /// Adds a line of the guard's own.
    pub fn say(&mut self, text: &str) {
        self.push(format!("{}halfclose guard: {text}\n", if self.in_mid_line { "\n" } else { "" }).as_bytes());
    }

    pub fn flush(&mut self) {
        let Some(outlet) = &mut self.outlet else { return };
        let write = |bytes: &[u8]| {
            let room = self.share.saturating_sub(outlet.unread());
            self.is_at_its_share = room == 0;
            if room == 0 { Some(0) } else { outlet.write(&bytes[..bytes.len().min(room)]) }
        };
        match self.backlog.flush(write) {
            None => self.close(),
            Some(0) => {}
            Some(_) => self.moved = Instant::now(),
        }
        if self.dropped > 0 && self.backlog.is_empty() {
            let dropped = std::mem::take(&mut self.dropped);
            self.say(&format!("{dropped} bytes of the above were dropped, because stderr was not being read"));
        }
    }

    /// For when the server has gone, and needs no room any more.
    pub fn take_the_whole_buffer(&mut self) {
        self.share = usize::MAX;
        self.flush();
    }

    /// When to flush again, even if [`Self::waitable`] is not ready.
    pub fn timeout(&self) -> Option<Duration> {
        match self.is_at_its_share && !self.backlog.is_empty() {
            true => Some(self.patience().map_or(ONCE_IT_HAS_STOPPED, |_| WHILE_IT_READS)),
            false => self.patience(),
        }
    }

    /// For how long it is still worth waiting for the host to take more. `None` if there is nothing to wait for.
    pub fn patience(&self) -> Option<Duration> {
        PATIENCE.checked_sub(self.moved.elapsed()).filter(|_| !self.backlog.is_empty())
    }

    /// For how long the server's stdout should be left unread.
    pub fn back_pressure(&self) -> Option<Duration> {
        self.patience().filter(|_| self.backlog.len() >= FULL)
    }

    /// Whether the server, which shares this stream, would have to wait for the host to read it.
    pub fn is_full(&self) -> bool {
        self.outlet.as_ref().is_some_and(Outlet::is_full)
    }

    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.outlet.as_ref().filter(|_| !self.backlog.is_empty() && !self.is_at_its_share).map(Outlet::writable)
    }

    pub fn close(&mut self) {
        (self.outlet, self.backlog) = (None, Backlog::default());
    }
}

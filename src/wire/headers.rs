//! `Content-Length` framing. It finds the next header after stray text, where a real client would give up.

use super::frames::MAX_FRAME_BYTES;
use crate::model::StrayKind;

const LENGTH: &[u8] = b"content-length:";
const TYPE: &[u8] = b"content-type:";
const LONGEST_LINE: usize = 64 * 1024;

pub enum Part<'a> {
    Body(&'a [u8]),
    Stray(StrayKind, &'a [u8]),
}

#[derive(Default)]
pub struct Headers {
    pending: Vec<u8>,
    state: State,
    /// The first line of the current headers that ended without CR.
    bare_line: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Between,
    InHeaders {
        length: Option<usize>,
    },
    InBody {
        length: usize,
    },
    Skipping {
        left: usize,
    },
}

impl Headers {
    pub fn feed(&mut self, mut bytes: &[u8], each: &mut dyn FnMut(Part)) {
        while !bytes.is_empty() {
            let taken = match self.state {
                State::InBody { length } => self.take_body(bytes, length, each),
                State::Skipping { left } => {
                    let taken = left.min(bytes.len());
                    self.state = if taken == left { State::Between } else { State::Skipping { left: left - taken } };
                    taken
                }
                State::Between | State::InHeaders { .. } => self.take_line(bytes, each),
            };
            bytes = &bytes[taken..];
        }
    }

    pub fn finish(&mut self, each: &mut dyn FnMut(Part)) {
        let Self { pending, state, .. } = std::mem::take(self);
        let begins_a_header = pending.iter().zip(LENGTH).all(|(byte, wanted)| byte.eq_ignore_ascii_case(wanted));
        match state {
            State::Skipping { .. } => {}
            State::Between if pending.is_empty() => {}
            State::Between if !begins_a_header => each(Part::Stray(StrayKind::Text, &pending)),
            _ => each(Part::Stray(StrayKind::Cut, &pending)),
        }
    }

    fn take_body(&mut self, bytes: &[u8], length: usize, each: &mut dyn FnMut(Part)) -> usize {
        let taken = (length - self.pending.len()).min(bytes.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        if self.pending.len() == length {
            each(Part::Body(&std::mem::take(self).pending));
        }
        taken
    }

    fn take_line(&mut self, bytes: &[u8], each: &mut dyn FnMut(Part)) -> usize {
        let room = &bytes[..bytes.len().min(LONGEST_LINE - self.pending.len())];
        let taken = memchr::memchr(b'\n', room).map_or(room.len(), |newline| newline + 1);
        self.pending.extend_from_slice(&room[..taken]);
        if self.pending.ends_with(b"\n") || self.pending.len() == LONGEST_LINE {
            let line = std::mem::take(&mut self.pending);
            self.state = after_line(self.state, line.trim_ascii_end(), each);
            self.check_line_ending(&line, each);
        }
        taken
    }

    /// Reports a bare LF once for each frame, when its body begins.
    fn check_line_ending(&mut self, line: &[u8], each: &mut dyn FnMut(Part)) {
        if line.ends_with(b"\n") && !line.ends_with(b"\r\n") {
            self.bare_line.get_or_insert_with(|| line.trim_ascii_end().to_vec());
        }
        if !matches!(self.state, State::InHeaders { .. })
            && let (Some(bare), State::InBody { .. }) = (self.bare_line.take(), self.state)
        {
            each(Part::Stray(StrayKind::BareLineFeed, &bare));
        }
    }
}

fn after_line(state: State, line: &[u8], each: &mut dyn FnMut(Part)) -> State {
    let lowercase = line.to_ascii_lowercase();
    let mut stray = |kind, bytes| each(Part::Stray(kind, bytes));
    if let Some(start) = memchr::memmem::find(&lowercase, LENGTH) {
        if start > 0 {
            stray(StrayKind::Text, &line[..start]);
        }
        let length = str::from_utf8(&line[start + LENGTH.len()..]).ok().and_then(|value| value.trim().parse().ok());
        return State::InHeaders { length: length.filter(|length| *length > 0) };
    }
    match (state, line.is_empty()) {
        (State::InHeaders { length: Some(length) }, true) if length <= MAX_FRAME_BYTES => State::InBody { length },
        (State::InHeaders { length: Some(left) }, true) => {
            stray(StrayKind::TooLarge, line);
            State::Skipping { left }
        }
        (State::InHeaders { length: None }, true) => {
            stray(StrayKind::BadHeader, line);
            State::Between
        }
        (State::InHeaders { .. }, false) if line.contains(&b':') => state,
        (_, false) if lowercase.starts_with(TYPE) => State::InHeaders { length: None },
        (_, blank) => {
            stray(if blank { StrayKind::BlankLine } else { StrayKind::Text }, line);
            state
        }
    }
}

//! The server's stdin, written without ever blocking.

use crate::driver::recorder::Recorder;
use crate::driver::streams::Sink;
use crate::model::EventKind;
use crate::sys::activity::ChannelId;
use crate::sys::streams::Waitable;
use std::collections::VecDeque;
use std::io;

/// A server that asks and never reads gets no more answers than this.
const MOST_ANSWER_BYTES: usize = 1 << 20;

pub struct Outbox {
    pub channel: ChannelId,
    writer: Option<Box<dyn Sink>>,
    /// A socket after its EOF, which a real host keeps open too.
    half_closed: Option<Box<dyn Sink>>,
    /// EOF is to follow as soon as what is queued has been written.
    closing: bool,
    bytes: VecDeque<u8>,
    pub written: usize,
    /// For each frame that is still to be written: its span, and what to record once it is out.
    frames: VecDeque<(std::ops::Range<usize>, Option<EventKind>)>,
    /// Answers that wait for a frame to be completed; `None` between frames.
    held: Option<Vec<u8>>,
}

impl Outbox {
    pub fn new(writer: Box<dyn Sink>) -> Self {
        Self {
            channel: writer.channel(),
            writer: Some(writer),
            half_closed: None,
            closing: false,
            bytes: VecDeque::new(),
            written: 0,
            frames: VecDeque::new(),
            held: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.writer.is_some()
    }

    pub fn close_when_flushed(&mut self) {
        self.closing = true;
    }

    pub fn is_closing(&self) -> bool {
        self.closing && self.is_open()
    }

    pub fn is_flushed(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Whether the server has read everything, or never will.
    pub fn is_consumed(&self) -> bool {
        self.is_flushed() && self.writer.as_ref().is_none_or(|writer| writer.is_consumed())
    }

    pub fn is_between_frames(&self) -> bool {
        self.held.is_none()
    }

    /// Whether the server waits for an answer that cannot be written in the middle of a frame.
    pub fn withholds_answers(&self) -> bool {
        self.held.as_ref().is_some_and(|held| !held.is_empty())
    }

    /// Ready when more can be written.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.writer.as_ref().filter(|_| !self.is_flushed())?.waitable()
    }

    /// Queues a whole frame, or the rest of one.
    pub fn push(&mut self, bytes: &[u8], event: Option<EventKind>) {
        self.queue(bytes, event);
        if let Some(answers) = self.held.take().filter(|answers| !answers.is_empty()) {
            self.queue(&answers, None);
        }
    }

    /// Queues the beginning of a frame. Nothing may come between it and the rest.
    pub fn push_beginning(&mut self, bytes: &[u8], event: Option<EventKind>) {
        self.queue(bytes, event);
        self.held = Some(Vec::new());
    }

    /// Says whether the answer can go out now.
    pub fn push_answer(&mut self, bytes: &[u8]) -> bool {
        if !self.is_open() || self.bytes.len() + self.held.as_ref().map_or(0, Vec::len) > MOST_ANSWER_BYTES {
            return false;
        }
        match &mut self.held {
            Some(held) => held.extend(bytes),
            None => self.queue(bytes, None),
        }
        self.held.is_none()
    }

    fn queue(&mut self, bytes: &[u8], event: Option<EventKind>) {
        if self.is_open() {
            let start = self.written + self.bytes.len();
            self.bytes.extend(bytes);
            // A streaming parser may answer before the newline, so that byte is not waited for.
            self.frames.push_back((start..start + bytes.trim_ascii_end().len(), event));
        }
    }

    pub fn flush(&mut self, recorder: &mut Recorder) -> io::Result<()> {
        while let Some(writer) = self.writer.as_mut().filter(|_| !self.bytes.is_empty()) {
            match writer.write(self.bytes.as_slices().0)? {
                Some(0) => break,
                Some(count) => {
                    self.bytes.drain(..count);
                    self.written += count;
                }
                None => self.discard(recorder),
            }
            while self.frames.front().is_some_and(|(span, _)| span.end <= self.written) {
                self.frames
                    .pop_front()
                    .and_then(|(_, event)| event)
                    .into_iter()
                    .for_each(|event| recorder.record(event));
            }
        }
        Ok(())
    }

    /// Gives up what is not written yet.
    pub fn discard(&mut self, recorder: &mut Recorder) {
        if self.frames.front().is_some_and(|(span, _)| span.start < self.written) {
            recorder.record(EventKind::SentPartOfAFrame);
        }
        self.frames.clear();
        self.bytes.clear();
    }

    /// Sends EOF, as a living host does.
    pub fn end(&mut self, recorder: &mut Recorder) -> io::Result<()> {
        self.discard(recorder);
        if let Some(writer) = self.writer.take() {
            self.half_closed = writer.end()?;
        }
        Ok(())
    }

    /// Closes outright, as the kernel does for a dead host.
    pub fn sever(&mut self, recorder: &mut Recorder) {
        self.discard(recorder);
        (self.writer, self.half_closed) = (None, None);
    }
}

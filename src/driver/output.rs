//! A process's stdout and stderr: read, kept in part, and scanned for messages and stack traces.

use super::recorder::Recorder;
use super::streams::Source;
use super::traces::Traces;
use crate::model::{EventKind, StrayKind, Trace};
use crate::sys::streams::{Reader, Waitable};
use crate::wire::capture::Capture;
use crate::wire::frames::{Frames, Piece};
use crate::wire::lines::Lines;
use crate::wire::message::Message;
use std::io;
use std::time::Duration;

const CHUNK: usize = 64 * 1024;
/// More than any pipe or socket holds, and little enough that a flood cannot stop the clock.
const CHUNKS_AT_ONCE: usize = 16;
const LONGEST_LOG_LINE: usize = 4096;
const MOST_REPEATS: usize = 50;

pub struct Output {
    /// `None` once either side has closed the stream.
    reader: Option<Box<dyn Source>>,
    pub mode: Mode,
    /// Read since the clock last took the count.
    pub new_bytes: usize,
    capture: Capture,
    scanner: Scanner,
}

/// What the host does with an output.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Read,
    /// It leaves the bytes unread for a moment, to catch the start of a reply.
    Held,
    Stalled,
    Closed,
}

/// What became of an output in one round of reading.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Dry,
    Flowing,
    Ended,
}

impl Output {
    fn new(reader: Box<dyn Source>) -> Self {
        Self {
            reader: Some(reader),
            mode: Mode::Read,
            new_bytes: 0,
            capture: Capture::default(),
            scanner: Scanner::default(),
        }
    }

    pub fn is_read(&self) -> bool {
        self.reader.is_some() && self.mode == Mode::Read
    }

    pub fn unread_bytes(&self) -> usize {
        self.reader.as_ref().map_or(0, |reader| reader.unread_bytes())
    }

    pub fn waitable(&self) -> Option<Waitable<'_>> {
        self.reader.as_ref().filter(|_| self.mode == Mode::Read)?.waitable()
    }

    /// For bytes that are to be neither kept nor scanned.
    pub fn reader(&mut self) -> Option<&mut dyn Source> {
        self.reader.as_deref_mut().map(|reader| reader as _)
    }

    pub fn into_text(self) -> String {
        self.capture.into_text()
    }

    fn read(&mut self, mut each: impl FnMut(&[u8], &mut Scanner)) -> io::Result<Flow> {
        let Some(reader) = self.reader.as_mut().filter(|_| self.mode == Mode::Read) else { return Ok(Flow::Dry) };
        let (mut buffer, mut flow) = ([0; CHUNK], Flow::Dry);
        for _ in 0..CHUNKS_AT_ONCE {
            match reader.read(&mut buffer)? {
                None => return Ok(Flow::Ended),
                Some(0) => break,
                Some(count) => {
                    self.new_bytes += count;
                    self.capture.feed(&buffer[..count]);
                    each(&buffer[..count], &mut self.scanner);
                    flow = Flow::Flowing;
                }
            }
        }
        Ok(flow)
    }

    fn close(&mut self, recorder: &mut Recorder) {
        self.reader = None;
        record_traces(self.scanner.traces.finish(recorder.redactor), recorder);
    }
}

pub struct Stderr {
    pub output: Output,
    lines: Lines,
}

impl Stderr {
    pub fn new(reader: Reader) -> Self {
        Self::of(Box::new(reader))
    }

    pub fn of(reader: Box<dyn Source>) -> Self {
        Self { output: Output::new(reader), lines: Lines::new(LONGEST_LOG_LINE) }
    }

    pub fn read(&mut self, recorder: &mut Recorder) -> io::Result<Flow> {
        let flow =
            self.output.read(|bytes, scanner| self.lines.feed(bytes, |line| scan(line.bytes, scanner, recorder)))?;
        if flow == Flow::Ended {
            self.close(recorder);
        }
        Ok(flow)
    }

    pub fn close(&mut self, recorder: &mut Recorder) {
        if let Some(rest) = self.lines.finish() {
            scan(&rest, &mut self.output.scanner, recorder);
        }
        self.output.close(recorder);
    }
}

pub struct Stdout {
    pub output: Output,
    frames: Frames,
}

impl Stdout {
    pub fn new(reader: Box<dyn Source>, frames: Frames) -> Self {
        Self { output: Output::new(reader), frames }
    }

    /// `writers_gone` ends a file, which has no end of its own.
    pub fn read(
        &mut self,
        writers_gone: bool,
        recorder: &mut Recorder,
        mut hear: impl FnMut(Message, &mut Recorder),
    ) -> io::Result<Flow> {
        let mut take = |piece: Piece, scanner: &mut Scanner| match piece {
            Piece::Message(message) => hear(message, recorder),
            Piece::Stray(kind, bytes) => {
                record_stray(kind, &bytes[..bytes.len().min(LONGEST_LOG_LINE)], scanner, recorder)
            }
        };
        let flow = self.output.read(|bytes, scanner| self.frames.feed(bytes, &mut |piece| take(piece, scanner)))?;
        if flow == Flow::Ended || (flow == Flow::Dry && writers_gone && self.output.is_read()) {
            self.frames.finish(&mut |piece| take(piece, &mut self.output.scanner));
            self.close(recorder);
        }
        Ok(flow)
    }

    pub fn close(&mut self, recorder: &mut Recorder) {
        self.output.close(recorder);
    }
}

/// Looks for traces. It skips a line that keeps repeating, which would take all of the worker's time.
#[derive(Default)]
struct Scanner {
    traces: Traces,
    previous: Vec<u8>,
    repeats: usize,
}

impl Scanner {
    fn has_seen_enough_of(&mut self, line: &[u8]) -> bool {
        self.repeats = if self.previous == line { self.repeats + 1 } else { 0 };
        if self.repeats == 0 {
            line.clone_into(&mut self.previous);
        }
        self.repeats > MOST_REPEATS
    }

    fn scan(&mut self, line: &[u8], recorder: &mut Recorder) {
        record_traces(self.traces.line(recorder.now(), &String::from_utf8_lossy(line), recorder.redactor), recorder);
    }
}

fn record_stray(kind: StrayKind, bytes: &[u8], scanner: &mut Scanner, recorder: &mut Recorder) {
    recorder.count_stray(kind);
    if scanner.has_seen_enough_of(bytes) {
        return;
    }
    if recorder.has_room_for(&format!("{kind:?}")) {
        let text = recorder.quote(&String::from_utf8_lossy(bytes));
        recorder.record(EventKind::Stray { kind, text });
    }
    // The JVM reports its own crash on stdout.
    scanner.scan(bytes, recorder);
}

fn scan(line: &[u8], scanner: &mut Scanner, recorder: &mut Recorder) {
    if !scanner.has_seen_enough_of(line) {
        scanner.scan(line, recorder);
    }
}

fn record_traces(traces: Vec<(Duration, Trace)>, recorder: &mut Recorder) {
    for (at, trace) in traces {
        if recorder.has_room_for(&format!("{:?} {}", trace.shape, trace.signature)) {
            recorder.record_at(at, EventKind::Traced(trace));
        }
    }
}

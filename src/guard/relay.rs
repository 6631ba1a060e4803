//! Moves bytes between the host's stdin and stdout and the server's.
//!
//! A side is read only once the other has taken the last read, so a slow host slows the server down. When the host
//! closes stdout, so does the relay, and the server meets the broken pipe that it would have met without it.

use super::backlog::Backlog;
use super::conversation::Conversation;
use super::log::Log;
use crate::sys::guard::{Inlet, Outlet};
use crate::sys::streams::{ReadEnd, Reader, Waitable, WriteEnd, Writer};
use crate::wire::skim::Envelope;
use crate::wire::sorter::{Sink, Sorter};

const READ_SIZE: usize = 64 << 10;
/// Enough to empty the largest pipe that a process without privileges can have.
const MOST_LAST_READS: usize = 16;

/// How many streams [`Relay::waitables`] names.
pub const STREAMS: usize = 5;

pub struct Relay {
    pub conversation: Conversation,
    pub log: Log,
    /// How many bytes the server's stdin has taken.
    pub delivered: u64,
    /// How many bytes of messages have come, from either side.
    pub traffic: u64,
    /// The host has closed stdin. Some of what it wrote may still be on its way.
    pub has_eof: bool,
    host_stdin: Option<Inlet>,
    host_stdout: Option<Outlet>,
    server_stdin: Option<Writer>,
    server_stdout: Option<Reader>,
    /// The file or terminal that the server writes to by itself, if it does.
    bypass: Option<Outlet>,
    /// The server's stdin is to close once it has taken all.
    is_closing: bool,
    requests: Backlog,
    replies: Backlog,
    from_host: Sorter,
    from_server: Sorter,
    buffer: Vec<u8>,
}

impl Relay {
    pub fn new(stdin: Writer, stdout: Option<Reader>) -> Self {
        Self {
            conversation: Conversation::default(),
            log: Log::new(Outlet::stderr()),
            delivered: 0,
            traffic: 0,
            has_eof: false,
            host_stdin: Some(Inlet::stdin()),
            host_stdout: stdout.is_some().then(Outlet::stdout),
            bypass: stdout.is_none().then(Outlet::stdout),
            server_stdin: Some(stdin),
            server_stdout: stdout,
            is_closing: false,
            requests: Backlog::with_capacity(READ_SIZE),
            // A read can come on top of the start of a line that was held back.
            replies: Backlog::with_capacity(2 * READ_SIZE),
            from_host: Sorter::default(),
            from_server: Sorter::default(),
            buffer: vec![0; READ_SIZE],
        }
    }

    pub fn waitables(&self) -> [Option<Waitable<'_>>; STREAMS] {
        let has_room = self.requests.is_empty();
        let takes_output = self.replies.is_empty() && self.log.back_pressure().is_none();
        [
            self.host_stdin.as_ref().and_then(|it| match has_room {
                true => Some(it.readable()),
                false => (!self.has_eof).then(|| it.hangup()),
            }),
            self.server_stdin.as_ref().filter(|_| !has_room).map(Writer::waitable),
            self.server_stdout.as_ref().filter(|_| takes_output).and_then(Reader::waitable),
            self.host_stdout.as_ref().map(|it| if self.replies.is_empty() { it.hangup() } else { it.writable() }),
            self.log.waitable(),
        ]
    }

    /// `ready` tells which of the last [`Self::waitables`] were.
    pub fn pump(&mut self, ready: [bool; STREAMS]) {
        let [host_stdin, _, server_stdout, host_stdout, _] = ready;
        if host_stdout && self.replies.is_empty() {
            self.host_stdout = None;
        }
        match host_stdin {
            true if self.requests.is_empty() => self.read_the_host(),
            true => self.has_eof = true,
            false => {}
        }
        if server_stdout {
            self.read_the_server();
        }
        self.flush();
    }

    /// Takes all that either side has written so far.
    pub fn catch_up(&mut self) {
        for _ in 0..MOST_LAST_READS {
            if self.host_stdin.as_ref().is_some_and(Inlet::is_readable) {
                self.read_the_host();
            }
        }
        (0..MOST_LAST_READS).all(|_| self.read_the_server());
        self.flush();
    }

    /// Sends EOF after all that the host has written so far.
    pub fn close_stdin(&mut self) {
        if !self.has_eof {
            self.host_stdin = None;
        }
        self.is_closing = true;
        self.flush();
    }

    /// Once nothing more can come, it closes stderr too, whose end a host may be waiting for. Says whether it has.
    pub fn leave_if_silent(&mut self) -> bool {
        self.is_silent() && {
            self.log.close();
            true
        }
    }

    /// Whether no more output can come through.
    pub fn is_silent(&self) -> bool {
        self.server_stdout.is_none()
    }

    /// Whether the host has had all the output that has come, but for stray text that it shows no sign of wanting.
    pub fn is_flushed(&self) -> bool {
        self.replies.is_empty() && self.log.patience().is_none()
    }

    /// Whether the host would get an answer.
    pub fn is_heard(&self) -> bool {
        self.host_stdout.is_some() || self.bypass.is_some()
    }

    /// Whether the server may be held up because the host has not read its output.
    pub fn awaits_a_reader(&self) -> bool {
        !self.replies.is_empty() || self.log.is_full()
    }

    /// The size of the file that the server writes to by itself. It stands in for the answers, which are not seen then.
    pub fn written_past_us(&self) -> u64 {
        self.bypass.as_ref().map_or(0, Outlet::file_size)
    }

    pub fn has_undelivered_input(&self) -> bool {
        self.server_stdin.is_some() && (!self.requests.is_empty() || (self.has_eof && self.host_stdin.is_some()))
    }

    /// Whether the server has read every byte that its stdin has taken.
    pub fn is_consumed(&self) -> bool {
        self.server_stdin.as_ref().is_some_and(Writer::is_consumed)
    }

    fn read_the_host(&mut self) {
        let Some(count) = self.host_stdin.as_mut().and_then(|stdin| stdin.read(&mut self.buffer)) else {
            (self.host_stdin, self.has_eof) = (None, true);
            return;
        };
        // The server gets the bytes first, so that it works while they are looked at.
        self.requests.push(&self.buffer[..count]);
        self.deliver();
        if self.server_stdin.is_some() {
            self.traffic += count as u64;
            self.from_host.feed(&self.buffer[..count], &mut Requests(&mut self.conversation));
            let framing = self.from_host.first_framing;
            (self.from_host.framing, self.from_server.framing) = (framing, framing);
        }
    }

    /// Says whether anything came.
    fn read_the_server(&mut self) -> bool {
        let Some(stdout) = &mut self.server_stdout else { return false };
        let Self { replies, traffic, log, conversation, .. } = self;
        let mut sink = Replies { replies, traffic, log, conversation };
        let count = stdout.read(&mut self.buffer).ok().flatten();
        match count {
            Some(count) => self.from_server.feed(&self.buffer[..count], &mut sink),
            None => {
                self.from_server.finish(&mut sink);
                self.server_stdout = None;
            }
        }
        count.is_some_and(|count| count > 0)
    }

    fn deliver(&mut self) {
        let stdin = &mut self.server_stdin;
        match self.requests.flush(|bytes| stdin.as_mut()?.write(bytes).ok()?) {
            Some(count) => self.delivered += count as u64,
            None => self.server_stdin = None,
        }
    }

    /// Stdout goes before stdin, so that a server which sees EOF finds its output as the host has left it.
    fn flush(&mut self) {
        self.log.flush();
        let stdout = &mut self.host_stdout;
        let is_open = self.replies.flush(|bytes| stdout.as_mut()?.write(bytes)).is_some() && stdout.is_some();
        if !is_open || (self.server_stdout.is_none() && self.replies.is_empty()) {
            (self.host_stdout, self.server_stdout) = (None, None);
        }
        self.deliver();
        if self.is_closing && !self.has_undelivered_input() {
            self.server_stdin = None;
        }
    }
}

/// Follows the host's messages. Its bytes pass whatever they are.
struct Requests<'a>(&'a mut Conversation);

impl Sink for Requests<'_> {
    fn frame(&mut self, _: &[u8]) {}

    fn stray(&mut self, _: &[u8]) {}

    fn message(&mut self, envelope: Envelope) {
        self.0.hear_the_host(envelope);
    }

    fn awaits(&self, _: &str) -> bool {
        false
    }
}

struct Replies<'a> {
    replies: &'a mut Backlog,
    traffic: &'a mut u64,
    log: &'a mut Log,
    conversation: &'a mut Conversation,
}

impl Sink for Replies<'_> {
    fn frame(&mut self, bytes: &[u8]) {
        self.replies.push(bytes);
        *self.traffic += bytes.len() as u64;
    }

    fn stray(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
    }

    fn message(&mut self, envelope: Envelope) {
        self.conversation.hear_the_server(envelope);
    }

    fn awaits(&self, id: &str) -> bool {
        self.conversation.owed.has(id)
    }
}

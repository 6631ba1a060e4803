//! Moves bytes between the host's streams and the server's. A side is read only once the other has taken the last read.

use super::backlog::Backlog;
use super::conversation::Conversation;
use super::log::Log;
use crate::model::{Endpoint, Framing, Stdio};
use crate::sys::activity::ChannelId;
use crate::sys::guard::{Inlet, Outlet};
use crate::sys::streams::{ChildEnd, ReadEnd, Reader, Waitable, WriteEnd, Writer};
use crate::wire::skim::Envelope;
use crate::wire::sorter::{Sink, Sorter};
use std::io;

const READ_SIZE: usize = 64 << 10;
/// Enough to empty the largest pipe that a process without privileges can have.
const MOST_LAST_READS: usize = 16;

/// How many streams [`Relay::waitables`] names.
pub const STREAMS: usize = 6;

pub struct HostEnds {
    stdin: Option<Inlet>,
    stdout: Option<Outlet>,
}

impl HostEnds {
    pub fn all() -> Self {
        Self { stdin: Some(Inlet::stdin()), stdout: Some(Outlet::stdout()) }
    }

    pub fn only_stderr() -> Self {
        Self { stdin: None, stdout: None }
    }
}

#[derive(Default)]
pub struct ServerEnds {
    stdin: Option<Writer>,
    stdout: Option<Reader>,
    stderr: Option<Reader>,
}

impl ServerEnds {
    /// Always pipes, because a server can open those again by name, and some miss EOF on a socket.
    pub fn open() -> io::Result<(Self, [ChildEnd; 3])> {
        let (writer, stdin) = Writer::open(Stdio::Pipe, Endpoint::Host)?;
        let (out_reader, stdout) = Reader::open(Stdio::Pipe, Endpoint::Host, false)?;
        let (err_reader, stderr) = Reader::open(Stdio::Pipe, Endpoint::Host, false)?;
        Ok((Self { stdin: Some(writer), stdout: Some(out_reader), stderr: Some(err_reader) }, [stdin, stdout, stderr]))
    }

    pub fn without_stdin(self) -> Self {
        Self { stdin: None, ..self }
    }

    pub fn stdin_channel(&self) -> Option<ChannelId> {
        self.stdin.as_ref().map(Writer::channel)
    }
}

pub struct Relay {
    pub conversation: Conversation,
    pub log: Log,
    /// How many bytes the server's stdin has taken.
    pub delivered: u64,
    /// The host has closed stdin. Some of what it wrote may still be on its way.
    pub has_eof: bool,
    host: HostEnds,
    server: ServerEnds,
    /// The server's stdin is to close once it has taken all.
    is_closing: bool,
    requests: Backlog,
    replies: Backlog,
    from_host: Sorter,
    from_server: Sorter,
    buffer: Vec<u8>,
}

/// Writes one line of the guard's own, where there is no relay.
pub fn say(text: &str) {
    let mut log = Log::new(Outlet::stderr());
    log.say(text);
    log.flush();
}

impl Relay {
    pub fn new(host: HostEnds, server: Option<ServerEnds>) -> Self {
        Self {
            conversation: Conversation::default(),
            log: Log::new(Outlet::stderr()),
            delivered: 0,
            has_eof: false,
            host,
            server: server.unwrap_or_default(),
            is_closing: false,
            requests: Backlog::with_capacity(READ_SIZE),
            // A read can come on top of the start of a line that was held back.
            replies: Backlog::with_capacity(2 * READ_SIZE),
            from_host: Sorter::default(),
            from_server: Sorter::default(),
            buffer: vec![0; READ_SIZE],
        }
    }

    pub fn say(&mut self, text: &str) {
        self.log.say(text);
        self.log.flush();
    }

    pub fn waitables(&self) -> [Option<Waitable<'_>>; STREAMS] {
        let (host, server) = (&self.host, &self.server);
        let has_room = self.requests.is_empty();
        let reads_logs = self.log.back_pressure().is_none();
        [
            host.stdin.as_ref().and_then(|it| match has_room {
                true => Some(it.readable()),
                false => (!self.has_eof).then(|| it.hangup()),
            }),
            server.stdin.as_ref().filter(|_| !has_room).map(Writer::waitable),
            server.stdout.as_ref().filter(|_| self.replies.is_empty()).and_then(Reader::waitable),
            host.stdout.as_ref().map(|it| if self.replies.is_empty() { it.hangup() } else { it.writable() }),
            server.stderr.as_ref().filter(|_| reads_logs).and_then(Reader::waitable),
            self.log.waitable(),
        ]
    }

    /// `ready` tells which of the last [`Self::waitables`] were.
    pub fn pump(&mut self, ready: [bool; STREAMS]) {
        let [host_stdin, _, server_stdout, host_stdout, server_stderr, _] = ready;
        if host_stdout && self.replies.is_empty() {
            self.host.stdout = None;
        }
        match host_stdin {
            true if self.requests.is_empty() => self.read_the_host(),
            true => self.has_eof = true,
            false => {}
        }
        if server_stdout {
            self.read_stdout();
        }
        if server_stderr {
            self.read_stderr();
        }
        self.flush();
    }

    /// Whether the host would get an answer.
    pub fn is_heard(&self) -> bool {
        self.host.stdout.is_some()
    }

    /// Whether answers are waiting for the host to read them.
    pub fn is_stalled(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn has_undelivered_input(&self) -> bool {
        self.server.stdin.is_some() && (!self.requests.is_empty() || (self.has_eof && self.host.stdin.is_some()))
    }

    /// Whether the server has read every byte that its stdin has taken.
    pub fn is_consumed(&self) -> bool {
        self.server.stdin.as_ref().is_some_and(Writer::is_consumed)
    }

    pub fn can_hear_the_server(&self) -> bool {
        self.server.stdout.is_some()
    }

    /// Sends EOF after all that the host has written so far.
    pub fn close_stdin(&mut self) {
        if !self.has_eof {
            self.take_last_input();
        }
        self.is_closing = true;
        self.flush();
    }

    /// The host has gone. What it has written is still delivered, and what the server writes is still read.
    pub fn lose_the_host(&mut self) {
        self.take_last_input();
        (self.host.stdout, self.replies) = (None, Backlog::default());
        self.flush();
    }

    /// Takes all that the server has written so far. Whatever comes later is not for the host.
    pub fn take_last_output(&mut self) {
        (0..MOST_LAST_READS).take_while(|_| self.read_stdout() | self.read_stderr()).for_each(drop);
        self.sort_output(None);
        self.flush();
    }

    /// Closes every stream of the host's, whatever is still waiting.
    pub fn leave_the_host(&mut self) {
        (self.host, self.replies) = (HostEnds::only_stderr(), Backlog::default());
        self.log.close();
    }

    fn take_last_input(&mut self) {
        for _ in 0..MOST_LAST_READS {
            if self.host.stdin.as_ref().is_some_and(Inlet::is_readable) {
                self.read_the_host();
            }
        }
        self.host.stdin = None;
    }

    fn read_the_host(&mut self) {
        let Some(count) = self.host.stdin.as_mut().and_then(|stdin| stdin.read(&mut self.buffer)) else {
            (self.host.stdin, self.has_eof) = (None, true);
            return;
        };
        if self.server.stdin.is_none() {
            return;
        }
        // The server gets the bytes first, so that it works while they are looked at.
        self.requests.push(&self.buffer[..count]);
        self.deliver();
        self.from_host.feed(&self.buffer[..count], &mut Requests(&mut self.conversation));
        let framing = self.from_host.first_framing;
        (self.from_host.framing, self.from_server.framing) = (framing, framing);
    }

    /// Says whether anything came.
    fn read_stdout(&mut self) -> bool {
        let count = read(&mut self.server.stdout, &mut self.buffer);
        self.sort_output(count);
        count.is_some_and(|count| count > 0)
    }

    /// `None` is the end of the output.
    fn sort_output(&mut self, count: Option<usize>) {
        let replies = self.host.stdout.is_some().then_some(&mut self.replies);
        let mut sink = Replies { replies, log: &mut self.log, conversation: &mut self.conversation };
        match count {
            Some(count) => self.from_server.feed(&self.buffer[..count], &mut sink),
            None => self.from_server.finish(&mut sink),
        }
    }

    /// Says whether anything came.
    fn read_stderr(&mut self) -> bool {
        let count = read(&mut self.server.stderr, &mut self.buffer).unwrap_or(0);
        self.log.push(&self.buffer[..count]);
        self.log.flush();
        count > 0
    }

    fn deliver(&mut self) {
        let stdin = &mut self.server.stdin;
        match self.requests.flush(|bytes| stdin.as_mut()?.write(bytes).ok()?) {
            Some(count) => self.delivered += count as u64,
            None => self.server.stdin = None,
        }
    }

    fn flush(&mut self) {
        self.deliver();
        if self.is_closing && !self.has_undelivered_input() {
            self.server.stdin = None;
        }
        let stdout = &mut self.host.stdout;
        let is_open = self.replies.flush(|bytes| stdout.as_mut()?.write(bytes)).is_some();
        if !is_open || (self.server.stdout.is_none() && self.replies.is_empty()) {
            self.host.stdout = None;
        }
        self.log.flush();
    }
}

/// How much was there. At the end of the stream, it closes the reader.
fn read(reader: &mut Option<Reader>, buffer: &mut [u8]) -> Option<usize> {
    let count = reader.as_mut()?.read(buffer).ok().flatten();
    reader.take_if(|_| count.is_none());
    count
}

/// Follows the host's messages. Its bytes pass whatever they are.
struct Requests<'a>(&'a mut Conversation);

impl Sink for Requests<'_> {
    fn frame(&mut self, _: &[u8]) {}

    fn stray(&mut self, _: &[u8]) {}

    fn message(&mut self, envelope: Envelope, framing: Framing) {
        self.0.hear_the_host(envelope, framing);
    }

    fn awaits(&self, _: &str) -> bool {
        false
    }
}

struct Replies<'a> {
    /// `None` if nobody listens.
    replies: Option<&'a mut Backlog>,
    log: &'a mut Log,
    conversation: &'a mut Conversation,
}

impl Sink for Replies<'_> {
    fn frame(&mut self, bytes: &[u8]) {
        if let Some(replies) = &mut self.replies {
            replies.push(bytes);
        }
    }

    fn stray(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
    }

    fn message(&mut self, envelope: Envelope, _: Framing) {
        self.conversation.hear_the_server(envelope);
    }

    fn awaits(&self, id: &str) -> bool {
        self.conversation.owed.has(id)
    }
}

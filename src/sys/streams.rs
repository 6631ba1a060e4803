//! The interface to the host's ends of a process's stdin, stdout and stderr. No call blocks.

use super::Pid;
use super::activity::ChannelId;
use crate::model::{Endpoint, Stdio, Stream};
use std::io;
use std::path::Path;

pub use super::platform::{ChildEnd, Reader, Waitable, Writer};

pub trait WriteEnd: Sized {
    /// The host's end and the child's end of a new stdin.
    fn open(stdio: Stdio, endpoint: Endpoint) -> io::Result<(Self, ChildEnd)>;

    /// Names the end that the child got.
    fn channel(&self) -> ChannelId;

    /// How much was taken, or `None` once the child has closed its end.
    fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>>;

    /// Whether the child has read all that was written, or never will. That proves a `read`, not a parse.
    /// It is always true unless [`super::backend::sees_reads`].
    fn is_consumed(&self) -> bool;

    /// Sends EOF. A socket is half-closed, as Node's `end()` does, and is returned to be kept open.
    fn end(self) -> io::Result<Option<Self>>;

    /// Ready when more can be written.
    fn waitable(&self) -> Waitable<'_>;
}

pub trait ReadEnd: Sized {
    /// The host's end and the child's end of a new output. With `small`, even short replies fill its buffer.
    fn open(stdio: Stdio, endpoint: Endpoint, small: bool) -> io::Result<(Self, ChildEnd)>;

    /// Creates a named pipe, which any process can write to and which never ends.
    fn named(path: &Path) -> io::Result<Self>;

    /// Gives a pipe that a process still has as an output a reader again. Only Linux can.
    fn reopen(pid: Pid, output: Stream) -> Option<Self>;

    /// How much was there, or `None` at the end of the stream. A file never ends.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>>;

    fn unread_bytes(&self) -> usize;

    /// `None` for a file, which is always ready and so has to be read on a timer.
    fn waitable(&self) -> Option<Waitable<'_>>;
}

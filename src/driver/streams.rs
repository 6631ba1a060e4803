//! The host's ends of a process's streams, as far as a trial uses them once they are open. Tests have fakes of both.

use crate::sys::activity::ChannelId;
use crate::sys::streams::{ReadEnd, Reader, Waitable, WriteEnd, Writer};
use std::io;

/// The host's end of stdin. [`WriteEnd`] explains each method.
pub trait Sink {
    fn channel(&self) -> ChannelId;
    fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>>;
    fn is_consumed(&self) -> bool;
    fn end(self: Box<Self>) -> io::Result<Option<Box<dyn Sink>>>;
    fn waitable(&self) -> Option<Waitable<'_>>;
}

/// The host's end of stdout or stderr. [`ReadEnd`] explains each method.
pub trait Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>>;
    fn unread_bytes(&self) -> usize;
    fn waitable(&self) -> Option<Waitable<'_>>;
}

impl Sink for Writer {
    fn channel(&self) -> ChannelId {
        WriteEnd::channel(self)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>> {
        WriteEnd::write(self, bytes)
    }

    fn is_consumed(&self) -> bool {
        WriteEnd::is_consumed(self)
    }

    fn end(self: Box<Self>) -> io::Result<Option<Box<dyn Sink>>> {
        Ok(WriteEnd::end(*self)?.map(|half_closed| Box::new(half_closed) as _))
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        Some(WriteEnd::waitable(self))
    }
}

impl Source for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        ReadEnd::read(self, buffer)
    }

    fn unread_bytes(&self) -> usize {
        ReadEnd::unread_bytes(self)
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        ReadEnd::waitable(self)
    }
}

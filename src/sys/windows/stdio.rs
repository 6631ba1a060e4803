//! The host's ends of a server's stdin, stdout and stderr. Where Unix has a socket, this has a pipe too.

use super::drain::Drain;
use super::pipes::{self, Direction, Operation};
use super::{Pid, Waitable};
use crate::model::{Endpoint, Stdio, Stream};
use crate::sys::activity::ChannelId;
use crate::sys::streams::{ReadEnd, WriteEnd};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;
use windows_sys::Win32::Foundation::{ERROR_BROKEN_PIPE, ERROR_NO_DATA, ERROR_PIPE_NOT_CONNECTED, HANDLE};
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};

/// What Node asks for, and what a pipe holds on Linux.
const BUFFER: usize = 64 << 10;
/// With it, even small replies fill a stalled stdout.
const SMALL_BUFFER: usize = 4096;
/// A write that fits the buffer ends at once. This is for a system that gave a smaller one than it was asked for.
const WRITE_LIMIT: Duration = Duration::from_secs(10);

/// The end of a stream that a child gets.
pub struct ChildEnd(OwnedHandle);

pub struct Writer(Sink);

enum Sink {
    Pipe(Drain, Operation),
    File(File),
}

pub struct Reader(Source);

enum Source {
    Pipe(IncomingPipe),
    /// Opened apart from the child's end, so that it has a position of its own.
    File(File),
}

struct IncomingPipe {
    handle: OwnedHandle,
    /// A read of no bytes, which ends when there are some. A longer one would take what a stall has to leave.
    probe: Operation,
    read: Operation,
}

impl ChildEnd {
    pub(super) fn raw(&self) -> HANDLE {
        self.0.as_raw_handle()
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }
}

/// Two openings of one file, which is removed once both have closed.
fn file(endpoint: Endpoint) -> io::Result<[File; 2]> {
    let open = |path: &Path| File::options().read(true).write(true).open(path);
    if endpoint == Endpoint::Null {
        return Ok([open(r"\\.\NUL".as_ref())?, open(r"\\.\NUL".as_ref())?]);
    }
    let named = tempfile::NamedTempFile::new()?;
    Ok([open(named.path())?, open(named.path())?])
}

fn unless_the_peer_is_gone(moved: io::Result<usize>) -> io::Result<Option<usize>> {
    match moved.as_ref().map_err(|error| error.raw_os_error().map(|code| code as u32)) {
        Err(Some(ERROR_BROKEN_PIPE | ERROR_NO_DATA | ERROR_PIPE_NOT_CONNECTED)) => Ok(None),
        _ => moved.map(Some),
    }
}

impl WriteEnd for Writer {
    fn open(_: Stdio, endpoint: Endpoint) -> io::Result<(Self, ChildEnd)> {
        if endpoint != Endpoint::Host {
            let [ours, theirs] = file(endpoint)?;
            return Ok((Self(Sink::File(ours)), ChildEnd(theirs.into())));
        }
        // Only half is used. A write that had to wait could be read in part before it is known to be sent.
        let (ours, theirs) = pipes::create(Direction::ToTheChild, 2 * BUFFER)?;
        Ok((Self(Sink::Pipe(Drain::new(ours, BUFFER)?, Operation::new()?)), ChildEnd(theirs)))
    }

    /// Nothing here tells which pipe a thread reads.
    fn channel(&self) -> ChannelId {
        ChannelId(0)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>> {
        let (drain, operation) = match &mut self.0 {
            Sink::File(file) => return file.write(bytes).map(Some),
            Sink::Pipe(drain, operation) => (drain, operation),
        };
        let (pipe, count) = (drain.pipe().as_raw_handle(), bytes.len().min(drain.room()) as u32);
        if count == 0 {
            return Ok(Some(0));
        }
        // SAFETY: the write has ended, one way or another, before this function does.
        let begun = unsafe { operation.begin(|state| WriteFile(pipe, bytes.as_ptr(), count, null_mut(), state)) };
        if !operation.event.is_set_within(WRITE_LIMIT) {
            operation.cancel(pipe);
        }
        unless_the_peer_is_gone(begun.and_then(|()| operation.finish(pipe)).inspect(|count| drain.add(*count)))
    }

    fn is_consumed(&self) -> bool {
        match &self.0 {
            Sink::Pipe(drain, _) => drain.is_empty(),
            Sink::File(_) => true,
        }
    }

    fn end(self) -> io::Result<Option<Self>> {
        Ok(None)
    }

    fn waitable(&self) -> Waitable<'_> {
        match &self.0 {
            Sink::Pipe(drain, _) => Waitable::event(drain.has_room()),
            Sink::File(_) => Waitable::NEVER,
        }
    }
}

impl ReadEnd for Reader {
    fn open(_: Stdio, endpoint: Endpoint, small: bool) -> io::Result<(Self, ChildEnd)> {
        if endpoint != Endpoint::Host {
            let [ours, theirs] = file(endpoint)?;
            return Ok((Self(Source::File(ours)), ChildEnd(theirs.into())));
        }
        let (handle, theirs) = pipes::create(Direction::FromTheChild, if small { SMALL_BUFFER } else { BUFFER })?;
        let pipe = IncomingPipe { handle, probe: Operation::new()?, read: Operation::new()? };
        Ok((Self(Source::Pipe(pipe)), ChildEnd(theirs)))
    }

    /// A pipe here has one writer, so this is a file that each appends to.
    fn named(path: &Path) -> io::Result<Self> {
        File::create_new(path).map(|file| Self(Source::File(file)))
    }

    fn reopen(_: Pid, _: Stream) -> Option<Self> {
        None
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let IncomingPipe { handle, read, .. } = match &mut self.0 {
            Source::File(file) => return file.read(buffer).map(Some),
            Source::Pipe(pipe) => pipe,
        };
        let pipe = handle.as_raw_handle();
        let count = match pipes::unread_bytes(pipe) {
            nothing @ (None | Some(0)) => return Ok(nothing),
            Some(count) => count.min(buffer.len()) as u32,
        };
        // SAFETY: the read has ended before this function does.
        let begun = unsafe { read.begin(|state| ReadFile(pipe, buffer.as_mut_ptr(), count, null_mut(), state)) };
        // The bytes are gone again if they were those of a blocked write whose thread has just been ended.
        if !read.event.is_set_within(Duration::from_millis(100)) {
            read.cancel(pipe);
            return Ok(Some(read.finish(pipe).unwrap_or(0)));
        }
        unless_the_peer_is_gone(begun.and_then(|()| read.finish(pipe)))
    }

    fn unread_bytes(&self) -> usize {
        let left = |mut file: &File| file.metadata().ok()?.len().checked_sub(file.stream_position().ok()?);
        match &self.0 {
            Source::Pipe(pipe) => pipes::unread_bytes(pipe.handle.as_raw_handle()).unwrap_or(0),
            Source::File(file) => left(file).unwrap_or(0) as usize,
        }
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        let Source::Pipe(IncomingPipe { handle, probe, .. }) = &self.0 else { return None };
        if probe.event.is_set_within(Duration::ZERO) {
            let (pipe, nowhere) = (handle.as_raw_handle(), std::ptr::dangling_mut());
            // SAFETY: it has no buffer, and is cancelled on drop. After an error the event is set, and a read tells.
            let _ = unsafe { probe.begin(|state| ReadFile(pipe, nowhere, 0, null_mut(), state)) };
        }
        Some(Waitable::event(&probe.event))
    }
}

impl Drop for IncomingPipe {
    fn drop(&mut self) {
        self.probe.cancel(self.handle.as_raw_handle());
    }
}

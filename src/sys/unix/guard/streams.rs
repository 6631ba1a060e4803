//! This process's own stdin, stdout and stderr, used without blocking.
//!
//! `O_NONBLOCK` would be set for every holder of a stream, and a host often shares its own stderr. So it is never set.

use crate::sys::unix::{Waitable, backend, wait};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::time::Duration;

/// One of the three. Dropping it closes the stream, and puts `/dev/null` in its place.
struct Standard(ManuallyDrop<File>);

impl Standard {
    fn take(number: RawFd) -> Self {
        // SAFETY: Rust keeps the first three descriptors open, and this `File` is never dropped.
        Self(ManuallyDrop::new(unsafe { File::from_raw_fd(number) }))
    }

    fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Standard {
    fn drop(&mut self) {
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
            // SAFETY: both descriptors are open, and stay so.
            unsafe { libc::dup2(null.as_raw_fd(), self.0.as_raw_fd()) };
        }
    }
}

fn is_ready(waitable: Waitable) -> bool {
    wait::for_any(&[Some(waitable)], Duration::ZERO).is_ok_and(|ready| ready[0])
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

pub struct Inlet(Standard);

impl Inlet {
    pub fn stdin() -> Self {
        Self(Standard::take(0))
    }

    /// Only when it is readable. How much was there, or `None` at the end of the stream or after an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> Option<usize> {
        match io::Read::read(&mut *self.0.0, buffer) {
            Ok(count) => Some(count).filter(|count| *count > 0),
            Err(error) => is_passing(&error).then_some(0),
        }
    }

    pub fn is_readable(&self) -> bool {
        is_ready(self.readable())
    }

    pub fn readable(&self) -> Waitable<'_> {
        Waitable::read(self.0.fd())
    }

    /// Ready once the host has closed its end, even with bytes still unread.
    pub fn hangup(&self) -> Waitable<'_> {
        Waitable::end_of_input(self.0.fd())
    }
}

pub struct Outlet {
    stream: Standard,
    way: Way,
}

/// How a write is kept from blocking.
enum Way {
    /// A flag on each call.
    Socket,
    /// A second opening of the same pipe or terminal, with flags of its own.
    Reopened(File),
    /// A stream that is ready takes at least `PIPE_BUF` bytes.
    SmallWrites,
}

impl Outlet {
    pub fn stdout() -> Self {
        Self::of(1)
    }

    pub fn stderr() -> Self {
        Self::of(2)
    }

    fn of(number: RawFd) -> Self {
        let stream = Standard::take(number);
        let reopen = || {
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            File::options().write(true).custom_flags(flags).open(format!("/proc/self/fd/{number}"))
        };
        let way = match stream.0.metadata().map(|metadata| metadata.file_type()) {
            _ if backend::chosen().portable => Way::SmallWrites,
            Ok(kind) if kind.is_socket() => Way::Socket,
            Ok(kind) if kind.is_fifo() || io::IsTerminal::is_terminal(&*stream.0) => {
                reopen().map_or(Way::SmallWrites, Way::Reopened)
            }
            _ => Way::SmallWrites,
        };
        Self { stream, way }
    }

    /// How much was taken, or `None` once nothing can be.
    pub fn write(&mut self, bytes: &[u8]) -> Option<usize> {
        use nix::sys::socket::{MsgFlags, send};
        let written = match &mut self.way {
            Way::Socket => send(self.stream.0.as_raw_fd(), bytes, MsgFlags::MSG_DONTWAIT).map_err(io::Error::from),
            Way::Reopened(file) => file.write(bytes),
            Way::SmallWrites if !is_ready(Waitable::write(self.stream.fd())) => Ok(0),
            Way::SmallWrites => self.stream.0.write(&bytes[..bytes.len().min(libc::PIPE_BUF)]),
        };
        written.map_or_else(|error| is_passing(&error).then_some(0), Some)
    }

    /// How much of its buffer the host has yet to read. Zero where the system does not tell.
    pub fn unread(&self) -> usize {
        let request = match self.way {
            Way::Socket if cfg!(target_os = "linux") => libc::TIOCOUTQ,
            Way::Reopened(_) if !io::IsTerminal::is_terminal(&*self.stream.0) => libc::FIONREAD,
            _ => return 0,
        };
        let mut bytes: libc::c_int = 0;
        // SAFETY: either request fills in one integer, or fails and leaves it alone.
        unsafe { libc::ioctl(self.stream.0.as_raw_fd(), request, &mut bytes) };
        bytes as usize
    }

    /// Zero unless it is a file.
    pub fn file_size(&self) -> u64 {
        self.stream.0.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Whether a write would have to wait for the host to read.
    pub fn is_full(&self) -> bool {
        !is_ready(self.writable())
    }

    pub fn writable(&self) -> Waitable<'_> {
        Waitable::write(self.stream.fd())
    }

    /// Ready once the host has closed its end.
    pub fn hangup(&self) -> Waitable<'_> {
        Waitable::end_of_output(self.stream.fd())
    }
}

//! Waits until one of several descriptors is ready.

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

/// A timeout that does not run out.
pub const FOR_EVER: Duration = Duration::from_secs(1 << 30);

/// A stream, and what to wait for on it.
#[derive(Clone, Copy)]
pub struct Waitable<'a>(BorrowedFd<'a>, PollFlags);

impl<'a> Waitable<'a> {
    pub(super) fn read(fd: BorrowedFd<'a>) -> Self {
        Self(fd, PollFlags::POLLIN)
    }

    pub(super) fn write(fd: BorrowedFd<'a>) -> Self {
        Self(fd, PollFlags::POLLOUT)
    }

    /// Also a socket whose peer has only shut down its writing.
    pub(super) fn end_of_input(fd: BorrowedFd<'a>) -> Self {
        #[cfg(target_os = "linux")]
        return Self(fd, PollFlags::from_bits_retain(libc::POLLRDHUP));
        #[cfg(not(target_os = "linux"))]
        Self(fd, PollFlags::POLLHUP)
    }

    pub(super) fn end_of_output(fd: BorrowedFd<'a>) -> Self {
        Self(fd, PollFlags::POLLHUP)
    }
}

pub(super) fn poll(polled: &mut [PollFd], timeout: Duration) -> nix::Result<i32> {
    #[cfg(target_os = "linux")]
    if !super::backend::chosen().portable {
        return nix::poll::ppoll(polled, Some(timeout.into()), None);
    }
    // Rounded up, or a short wait would be a busy loop.
    let millis = timeout.as_nanos().div_ceil(1_000_000);
    nix::poll::poll(polled, PollTimeout::try_from(millis).unwrap_or(PollTimeout::MAX))
}

/// Says for each stream whether it is ready. An end or an error counts as ready.
pub fn for_any(streams: &[Option<Waitable>], timeout: Duration) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = streams.iter().flatten().map(|Waitable(fd, events)| PollFd::new(*fd, *events)).collect();
    match poll(&mut polled, timeout) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut ready = polled.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(streams.iter().map(|stream| stream.is_some() && ready.next() == Some(true)).collect())
}

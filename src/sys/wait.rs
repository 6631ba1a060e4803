//! Waits until one of several descriptors is ready.

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Interest<'a> {
    Read(BorrowedFd<'a>),
    Write(BorrowedFd<'a>),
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

/// Says for each interest whether it is ready. An end or an error counts as ready.
pub fn for_any<const N: usize>(interests: [Option<Interest>; N], timeout: Duration) -> io::Result<[bool; N]> {
    let to_poll = interests.iter().flatten().map(|interest| match *interest {
        Interest::Read(fd) => PollFd::new(fd, PollFlags::POLLIN),
        Interest::Write(fd) => PollFd::new(fd, PollFlags::POLLOUT),
    });
    let mut polled: Vec<PollFd> = to_poll.collect();
    match poll(&mut polled, timeout) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut ready = polled.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(interests.map(|interest| interest.is_some() && ready.next() == Some(true)))
}

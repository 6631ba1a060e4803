//! Waits until one of several descriptors is ready.

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Interest<'a> {
    Read(BorrowedFd<'a>),
    Write(BorrowedFd<'a>),
}

/// Says for each interest whether it is ready. An end or an error counts as ready.
pub fn for_any<const N: usize>(interests: [Option<Interest>; N], timeout: Duration) -> io::Result<[bool; N]> {
    let to_poll = interests.iter().flatten().map(|interest| match *interest {
        Interest::Read(fd) => PollFd::new(fd, PollFlags::POLLIN),
        Interest::Write(fd) => PollFd::new(fd, PollFlags::POLLOUT),
    });
    let mut polled: Vec<PollFd> = to_poll.collect();
    match ppoll(&mut polled, Some(timeout.into()), None) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut ready = polled.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(interests.map(|interest| interest.is_some() && ready.next() == Some(true)))
}

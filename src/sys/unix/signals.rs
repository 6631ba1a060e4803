//! Turns a worker's signals into a descriptor that can be polled.

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction, signal};
#[cfg(target_os = "linux")]
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};

const WATCHED: [Signal; 4] = [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];

/// Where the handler writes.
static SENDER: AtomicI32 = AtomicI32::new(-1);

pub enum Signals {
    #[cfg(target_os = "linux")]
    Queued(SignalFd),
    Handled {
        receiver: UnixStream,
        _sender: Sender,
    },
}

pub struct Sender(UnixStream);

impl Drop for Sender {
    fn drop(&mut self) {
        let _ = SENDER.compare_exchange(self.0.as_raw_fd(), -1, Ordering::SeqCst, Ordering::SeqCst);
    }
}

extern "C" fn pass_on(number: libc::c_int) {
    let (errno, byte) = (nix::Error::last_raw(), number as u8);
    // SAFETY: `write` is async-signal-safe, and `byte` outlives it.
    unsafe { libc::write(SENDER.load(Ordering::SeqCst), (&raw const byte).cast(), 1) };
    nix::Error::set_raw(errno);
}

impl Signals {
    /// Only for a single-threaded process.
    pub fn watch() -> io::Result<Self> {
        Self::watch_for(&WATCHED)
    }

    /// Only for a single-threaded process. All other signals are blocked.
    pub fn watch_for(signals: &[Signal]) -> io::Result<Self> {
        // SAFETY: the default action needs no handler. An inherited "ignore" would discard statuses.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        // Servers tell their parent things with SIGUSR1 and the like; none of that may end us.
        SigSet::all().thread_block()?;
        let watched = SigSet::from_iter(signals.iter().copied());
        #[cfg(target_os = "linux")]
        if !super::backend::chosen().portable {
            return Ok(Self::Queued(SignalFd::with_flags(&watched, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?));
        }
        let (receiver, sender) = UnixStream::pair()?;
        receiver.set_nonblocking(true)?;
        sender.set_nonblocking(true)?;
        SENDER.store(sender.as_raw_fd(), Ordering::SeqCst);
        for &each in signals {
            // SAFETY: `pass_on` makes only async-signal-safe calls.
            unsafe { sigaction(each, &SigAction::new(SigHandler::Handler(pass_on), SaFlags::SA_RESTART, watched)) }?;
        }
        watched.thread_unblock()?;
        Ok(Self::Handled { receiver, _sender: Sender(sender) })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Queued(queue) => queue.as_fd(),
            Self::Handled { receiver, .. } => receiver.as_fd(),
        }
    }

    /// The number of a signal that has come, without waiting for one.
    pub fn take(&self) -> io::Result<Option<i32>> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Queued(queue) => Ok(queue.read_signal()?.map(|info| info.ssi_signo as i32)),
            Self::Handled { receiver, .. } => {
                let mut byte = [0];
                match (&*receiver).read_exact(&mut byte) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
                    read => read.map(|()| Some(byte[0].into())),
                }
            }
        }
    }
}

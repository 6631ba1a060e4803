//! What the specimen server needs in order to misbehave the way real servers do.

use super::signal_numbers::{name_of, number_of};
use super::tracker::MARKER;
use crate::model::SignalName;
use nix::poll::{PollFd, PollFlags};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

/// Runs `handler` on a thread of its own for each SIGINT, SIGTERM and SIGHUP. Call it before any
/// other thread starts.
pub fn on_signal(handler: impl Fn(SignalName) + Send + 'static) -> io::Result<()> {
    let handled = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    handled.thread_block()?;
    std::thread::spawn(move || {
        while let Ok(received) = handled.wait() {
            handler(name_of(received as i32));
        }
    });
    Ok(())
}

/// Ends this process by the signal's default action.
pub fn die_by(name: SignalName) -> ! {
    let number = number_of(name);
    if let Ok(fatal) = Signal::try_from(number) {
        // SAFETY: the default action needs no handler.
        let _ = unsafe { signal(fatal, SigHandler::SigDfl) };
        let _ = SigSet::from(fatal).thread_unblock();
        let _ = nix::sys::signal::raise(fatal);
    }
    std::process::exit(128 + number)
}

/// Starts a daemon that is as hard to trace as can be: a new session, a second fork, none of our
/// streams, and no environment but the marker that the portable back end cannot do without.
pub fn start_daemon(mut command: Command) -> io::Result<()> {
    command.env_clear().envs(std::env::var_os(MARKER).map(|marker| (MARKER, marker)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: `setsid`, `fork` and `_exit` are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            nix::unistd::setsid()?;
            SigSet::empty().thread_set_mask()?;
            if libc::fork() > 0 {
                libc::_exit(0);
            }
            Ok(())
        })
    };
    command.status().map(drop)
}

pub fn parent_pid() -> u32 {
    std::os::unix::process::parent_id()
}

/// Gives the reader of stdout its EOF. Later writes go nowhere.
pub fn close_stdout() -> io::Result<()> {
    Ok(nix::unistd::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

pub fn stdin_is_a_socket() -> bool {
    use std::os::unix::fs::FileTypeExt;
    let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
    stdin.and_then(|stdin| stdin.metadata()).is_ok_and(|stdin| stdin.file_type().is_socket())
}

/// Whether nobody holds the other end of an output any more. It writes nothing.
pub fn closes_within(output: impl AsFd, timeout: Duration) -> bool {
    // macOS tells of a hang-up only when asked.
    becomes_ready(output, PollFlags::POLLHUP, timeout)
}

pub fn is_full(output: impl AsFd) -> bool {
    !becomes_ready(output, PollFlags::POLLOUT, Duration::ZERO)
}

/// Whether bytes or EOF arrive in time.
pub fn stdin_stirs_within(timeout: Duration) -> bool {
    becomes_ready(io::stdin(), PollFlags::POLLIN, timeout)
}

/// A hang-up or an error counts as ready, whatever `events` asks for.
fn becomes_ready(stream: impl AsFd, events: PollFlags, timeout: Duration) -> bool {
    super::wait::poll(&mut [PollFd::new(stream.as_fd(), events)], timeout) != Ok(0)
}

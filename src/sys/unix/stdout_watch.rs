//! Tells whether other processes write to the pipe or socket that is their stdout, without taking a byte from it.
//!
//! The kernel reports only a write that succeeded, and one succeeds only while something holds the other end.

use super::{Pid, inspect};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use std::collections::HashSet;
use std::sync::Mutex;

/// One serves any number of processes and threads, because a user may have only 128 inotify instances.
pub struct StdoutWatch {
    inotify: Option<Inotify>,
    written_to: Mutex<HashSet<WatchDescriptor>>,
}

impl StdoutWatch {
    pub fn new() -> Self {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
        Self { inotify, written_to: Mutex::default() }
    }

    /// Runs `wait`, and says whether the process's stdout was written to meanwhile.
    pub fn sees_a_write(&self, pid: Pid, wait: impl FnOnce()) -> bool {
        let inotify = self.inotify.as_ref().filter(|_| inspect::channel(pid, 1).is_some());
        let first_write = AddWatchFlags::IN_MODIFY | AddWatchFlags::IN_ONESHOT;
        let watch = inotify.and_then(|it| it.add_watch(format!("/proc/{pid}/fd/1").as_str(), first_write).ok());
        wait();
        let (Some(inotify), Some(watch), Ok(mut written_to)) = (inotify, watch, self.written_to.lock()) else {
            return false;
        };
        while let Ok(events) = inotify.read_events() {
            written_to.extend(events.iter().filter(|it| it.mask.contains(AddWatchFlags::IN_MODIFY)).map(|it| it.wd));
        }
        written_to.contains(&watch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::process::{Command, Stdio};

    /// What the watch says of a `cat` with this stdout while it is idle, and while it passes a byte on.
    fn seen(mut reader: impl Read, stdout: impl Into<OwnedFd>) -> [bool; 2] {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(stdout.into()).spawn().unwrap();
        let (watch, pid) = (StdoutWatch::new(), cat.id() as Pid);
        let idle = watch.sees_a_write(pid, || ());
        let busy = watch.sees_a_write(pid, || {
            cat.stdin.take().unwrap().write_all(b"x").unwrap();
            reader.read_exact(&mut [0]).unwrap();
            cat.wait().unwrap();
        });
        [idle, busy]
    }

    #[test]
    fn a_write_to_a_pipe_or_a_socket_is_seen_and_stays_there_for_its_reader() {
        let (reader, writer) = std::io::pipe().unwrap();
        assert_eq!(seen(reader, writer), [false, true]);
        let (ours, theirs) = UnixStream::pair().unwrap();
        assert_eq!(seen(ours, theirs), [false, true]);
    }
}

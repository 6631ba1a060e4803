//! The Unix side of [`crate::sys::census`].

pub use super::guard::is_guarded;

use super::{Pid, inspect, listing, procs};
use crate::sys::activity::ChannelId;
use crate::sys::census::UserProcess;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// All but this one, parents first.
pub fn processes() -> Result<Vec<UserProcess>, String> {
    listing::verify()?;
    let described = |pid: Pid| {
        // macOS has no such folder, and lists only this user's processes.
        let is_anothers = fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() != procs::user_id());
        let entry = listing::entry(pid).filter(|_| !is_anothers && pid != procs::own_pid())?;
        let mut command = words(&listing::arguments(pid));
        // A process that sets its title pads it with zero bytes.
        command.truncate(command.iter().rposition(|word| !word.is_empty())? + 1);
        Some(UserProcess {
            pid,
            parent: entry.parent,
            session: entry.session,
            started: entry.started,
            age: age(entry.started).unwrap_or_default(),
            resident_bytes: listing::resident_bytes(pid),
            command,
            cwd: fs::read_link(format!("/proc/{pid}/cwd")).ok(),
            stdin: inspect::channel(pid, 0),
            stdout: inspect::channel(pid, 1),
        })
    };
    let mut all = Vec::from_iter(listing::pids().into_iter().filter_map(described));
    all.sort_by_key(|process| (process.started, process.pid));
    Ok(all)
}

/// Those that it was started with.
pub fn variables(pid: Pid) -> Vec<(String, String)> {
    let pair = |word: &String| word.split_once('=').map(|(name, value)| (name.into(), value.into()));
    words(&listing::environment(pid)).iter().filter_map(pair).collect()
}

fn words(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(String::from).collect()
}

#[cfg(target_os = "linux")]
fn age(started: u64) -> Option<Duration> {
    let since_boot = <procfs::Uptime as procfs::Current>::current().ok()?.uptime_duration();
    since_boot.checked_sub(Duration::from_millis(started * 1000 / procfs::ticks_per_second()))
}

#[cfg(not(target_os = "linux"))]
fn age(started: u64) -> Option<Duration> {
    (std::time::UNIX_EPOCH + Duration::from_micros(started)).elapsed().ok()
}

/// Whether the kernel shows that nothing more can be written to this process's stdin. `None` if it does not tell.
///
/// A search for the writer among other processes would prove nothing: it may be another user's, or in a container.
#[cfg(target_os = "linux")]
pub fn has_lost_its_writer(pid: Pid, stdin: ChannelId) -> Option<bool> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
    let open = |path: String, flags| fs::File::options().read(true).custom_flags(flags).open(path).ok();
    // This opens nothing yet. The descriptor may have become a terminal or a device since it was looked at.
    let handle = open(format!("/proc/{pid}/fd/0"), libc::O_PATH)?;
    let facts = handle.metadata().ok().filter(|facts| facts.ino() == stdin.0)?;
    if facts.file_type().is_socket() {
        return super::guard::can_receive_no_more(stdin.0);
    }
    // A second reader that reads nothing changes nothing, and is told of a hang-up like the first.
    let pipe = facts.file_type().is_fifo().then(|| format!("/proc/self/fd/{}", handle.as_raw_fd()));
    let reader = open(pipe?, libc::O_NONBLOCK)?;
    let mut polled = libc::pollfd { fd: reader.as_raw_fd(), events: 0, revents: 0 };
    // SAFETY: `polled` outlives the call, which is told of one entry.
    (unsafe { libc::poll(&mut polled, 1, 0) } >= 0).then_some(polled.revents & libc::POLLHUP != 0)
}

#[cfg(not(target_os = "linux"))]
pub fn has_lost_its_writer(_: Pid, _: ChannelId) -> Option<bool> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use std::io::Write;
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::process::Command;

    /// What the kernel shows of a child with this stdin, before and after `close`.
    fn shown(stdin: impl Into<OwnedFd>, close: impl FnOnce()) -> [Option<bool>; 2] {
        let mut child = Command::new("sleep").arg("600").stdin(stdin.into()).spawn().unwrap();
        let pid = child.id() as Pid;
        let look = || has_lost_its_writer(pid, inspect::channel(pid, 0).unwrap());
        let before = look();
        close();
        // Another test's spawn holds a copy of our end until it execs.
        let after = (0..10_000).map(|_| look()).find(|shown| *shown != Some(false)).unwrap_or(Some(false));
        child.kill().and_then(|()| child.wait()).unwrap();
        [before, after]
    }

    #[test]
    fn the_kernel_shows_a_pipe_or_a_socket_closed_only_once_its_last_writer_has() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"unread").unwrap();
        assert_eq!(shown(reader, || drop(writer)), [Some(false), Some(true)]);
        let (reader, writer) = std::io::pipe().unwrap();
        let _second_writer = writer.try_clone().unwrap();
        assert_eq!(shown(reader, || drop(writer)), [Some(false); 2]);
        let (ours, theirs) = UnixStream::pair().unwrap();
        assert_eq!(shown(theirs, || drop(ours)), [Some(false), Some(true)]);
        let (ours, theirs) = UnixStream::pair().unwrap();
        assert_eq!(shown(theirs, || ours.shutdown(std::net::Shutdown::Write).unwrap()), [Some(false), Some(true)]);
        let (ours, theirs) = UnixStream::pair().unwrap();
        assert_eq!(shown(theirs, || ours.shutdown(std::net::Shutdown::Read).unwrap()), [Some(false); 2]);
    }
}

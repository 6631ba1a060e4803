//! What checking a client needs: who spawned whom, and a way for the played processes to be heard.
//! It relies on `/proc`, so the portable back end does not check clients.

use super::signal_numbers::number_of;
use super::{Pid, listing, procs};
use crate::model::SignalName;
use nix::unistd::{AccessFlags, access};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub struct Lineage {
    /// The client proper, below any launchers of its own.
    pub client: Option<Pid>,
    /// The client's child: this process, or one above it.
    pub spawn: Pid,
}

/// The client gave its child the stdout that this process has, and has another itself.
pub fn own_lineage(warden: Pid) -> Lineage {
    let own = procs::own_pid();
    let parent_of = |pid: Pid| Some(listing::entry(pid)?.parent);
    let below_the_warden = |pid: &Pid| parent_of(*pid).filter(|parent| *parent != warden && *parent > 1);
    let mut line: Vec<Pid> = std::iter::successors(Some(own), below_the_warden).collect();
    line.reverse();
    if parent_of(line[0]) != Some(warden) {
        return Lineage { client: None, spawn: own };
    }
    let stdout = |pid: Pid| fs::read_link(format!("/proc/{pid}/fd/1")).ok();
    let spawn = line.iter().position(|pid| stdout(*pid) == stdout(own)).unwrap_or(line.len() - 1);
    Lineage { client: spawn.checked_sub(1).map(|above| line[above]), spawn: line[spawn] }
}

/// A zombie is not running.
pub fn is_running(pid: Pid) -> bool {
    listing::entry(pid).is_some()
}

pub(super) fn signal_descendant(pid: Pid, signal: SignalName) -> io::Result<()> {
    let number = number_of(signal);
    #[cfg(target_os = "linux")]
    if let Some(handle) = open_pidfd(pid) {
        return find_descendant(pid).and_then(|()| signal_pidfd(&handle, number));
    }
    // Without a pidfd, the pid would have to pass to a stranger between these two calls.
    find_descendant(pid)?;
    Ok(nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), nix::sys::signal::Signal::try_from(number)?)?)
}

fn find_descendant(pid: Pid) -> io::Result<()> {
    let is_below = procs::tree().iter().any(|member| member.pid == pid);
    if is_below { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ESRCH)) }
}

#[cfg(target_os = "linux")]
pub(super) fn open_pidfd(pid: Pid) -> Option<std::os::fd::OwnedFd> {
    use std::os::fd::{FromRawFd, OwnedFd};
    if !super::backend::chosen().pidfd {
        return None;
    }
    // SAFETY: `pidfd_open` touches no memory, and returns a descriptor that nothing else owns.
    unsafe {
        let fd = libc::syscall(libc::SYS_pidfd_open, pid, 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
    }
}

#[cfg(target_os = "linux")]
fn signal_pidfd(handle: &std::os::fd::OwnedFd, number: i32) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let no_info = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: with a null `siginfo` the call touches no memory.
    let result = unsafe { libc::syscall(libc::SYS_pidfd_send_signal, handle.as_raw_fd(), number, no_info, 0) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The child must not have been reaped yet. With `whole_group` it must lead its group.
pub fn signal_child(child: &std::process::Child, whole_group: bool, signal: SignalName) {
    let pid = child.id() as Pid;
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(if whole_group { -pid } else { pid }, number_of(signal)) };
}

/// Makes the command's process the leader of a new process group.
pub fn start_in_own_group(command: &mut std::process::Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

/// Creates a file that only this user can read and run.
pub fn write_executable(path: &Path, text: &str) -> io::Result<()> {
    io::Write::write_all(&mut File::options().write(true).create_new(true).mode(0o700).open(path)?, text.as_bytes())
}

/// Runs the executable of a live process, by a path that is short and has no space in it.
pub fn executable_of(pid: Pid) -> String {
    format!("/proc/{pid}/exe")
}

/// False for any file on a file system that is mounted `noexec`.
pub fn can_execute(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok()
}

/// Fails, instead of waiting, if the pipe has no reader.
pub fn open_pipe(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Whether the other end of stdin is closed or shut down, even with bytes still unread.
pub fn stdin_has_ended() -> bool {
    #[cfg(target_os = "linux")]
    let events = libc::POLLRDHUP;
    #[cfg(target_os = "macos")]
    let events = libc::POLLHUP;
    let mut stdin = libc::pollfd { fd: 0, events, revents: 0 };
    // SAFETY: `stdin` outlives the call, which is told of one entry.
    unsafe { libc::poll(&mut stdin, 1, 0) == 1 }
}

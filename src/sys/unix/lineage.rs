//! What checking a client needs: who spawned whom, and a way for the played processes to be heard.
//! It relies on `/proc`, so the portable back end does not check clients.

use super::signal_numbers::number_of;
use super::{Pid, listing, procs};
use crate::model::SignalName;
use crate::wire::redact::quote;
use nix::unistd::{AccessFlags, access};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

pub struct Lineage {
    /// The client proper, below any launchers of its own.
    pub client: Option<Pid>,
    /// The client's child: this process, or one above it.
    pub spawn: Pid,
}

/// The client gave its child the stdout that this process has, and has another itself.
pub fn own_lineage(worker: Pid) -> Lineage {
    let own = procs::own_pid();
    let parent_of = |pid: Pid| Some(listing::entry(pid)?.parent);
    let below_the_worker = |pid: &Pid| parent_of(*pid).filter(|parent| *parent != worker && *parent > 1);
    let mut line: Vec<Pid> = std::iter::successors(Some(own), below_the_worker).collect();
    line.reverse();
    if parent_of(line[0]) != Some(worker) {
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
pub(super) fn signal_pidfd(handle: &std::os::fd::OwnedFd, number: i32) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let no_info = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: with a null `siginfo` the call touches no memory.
    let result = unsafe { libc::syscall(libc::SYS_pidfd_send_signal, handle.as_raw_fd(), number, no_info, 0) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A child of the specimen client, with what it takes to end it.
pub struct Group {
    is_apart: bool,
}

impl Group {
    /// With `is_apart`, the child leads a new process group.
    pub fn spawn(command: &mut Command, is_apart: bool) -> io::Result<(Child, Self)> {
        if is_apart {
            command.process_group(0);
        }
        // SAFETY: setting the mask is async-signal-safe. The client blocks signals, and a child would inherit that.
        unsafe { command.pre_exec(|| Ok(nix::sys::signal::SigSet::empty().thread_set_mask()?)) };
        Ok((command.spawn()?, Self { is_apart }))
    }

    /// The child must not have been reaped yet.
    pub fn signal(&self, child: &Child, signal: SignalName) {
        let pid = child.id() as Pid;
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(if self.is_apart { -pid } else { pid }, number_of(signal)) };
    }
}

/// Makes a program that runs this executable with the flag and the path of a file whose second line is `text`.
pub fn install_played(folder: &Path, flag: &str, text: &str) -> io::Result<PathBuf> {
    // With halfclose as the interpreter, no shell stands in the way. This path of it is short and has no space.
    write_executable(folder.join("server"), &format!("#!/proc/{}/exe {flag}\n{text}\n", procs::own_pid()))
}

/// The file that this process is to play, where its arguments cannot name it. Here they do.
pub fn own_script() -> Option<String> {
    None
}

/// Makes a script for the system's shell that runs a program beside it.
pub fn install_wrapper(program: &Path) -> io::Result<PathBuf> {
    write_executable(
        program.with_file_name("shell"),
        &format!("#!/bin/sh\nexec {}\n", quote(&program.to_string_lossy())),
    )
}

/// False on a file system that is mounted `noexec`.
pub fn runs_programs(folder: &Path) -> bool {
    write_executable(folder.join("probe"), "\n").is_ok_and(|probe| access(&probe, AccessFlags::X_OK).is_ok())
}

/// Creates a file that only this user can read and run.
fn write_executable(path: PathBuf, text: &str) -> io::Result<PathBuf> {
    File::options().write(true).create_new(true).mode(0o700).open(&path)?.write_all(text.as_bytes()).map(|()| path)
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

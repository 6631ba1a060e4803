//! Orders to a fork server and to its forks. An order is descriptors, and texts that each end in a zero byte.
//!
//! The first three descriptors are stdio. An order for a worker adds this executable, and the namespaces to enter.

use super::reaper::Reaper;
use super::signals::Signals;
use super::{ChildEnd, Pid, backend, machine, procs, spawn};
use crate::sys::forks::{Address, Forked, Forks};
use crate::sys::private_copy::CopyId;
use crate::sys::tree::Spawned;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

/// A worker's child that waits to become the server, or its host.
pub struct Fork {
    pid: Pid,
    line: UnixStream,
}

impl Forks for Fork {
    fn are_possible() -> bool {
        backend::adopts_orphans()
    }

    fn create_private_folder(path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().mode(0o700).create(path)
    }

    fn order_a_worker(fork_server: &Address, copy: Option<CopyId>, flag: &str) -> io::Result<Forked> {
        let ((stdin, lifeline), (replies, stdout)) = (io::pipe()?, io::pipe()?);
        let mut command = Command::new("");
        command.args([machine::OWN_NAME, flag]).envs(std::env::vars_os());
        let mut files = vec![fs::File::open(&*machine::THIS_EXECUTABLE)?];
        files.extend(copy.map(CopyId::namespaces).transpose()?.unwrap_or_default());
        let streams = [stdin.as_raw_fd(), stdout.as_raw_fd(), io::stderr().as_raw_fd()];
        let descriptors = Vec::from_iter(streams.into_iter().chain(files.iter().map(AsRawFd::as_raw_fd)));
        let socket = fork_server.copy.map_or(fork_server.socket.clone(), |copy| copy.reach(&fork_server.socket));
        send(&mut UnixStream::connect(socket)?, &command, &descriptors)?;
        Ok(Forked { lifeline: OwnedFd::from(lifeline).into(), replies: OwnedFd::from(replies).into() })
    }

    fn take_over(mut arguments: impl Iterator<Item = OsString>) -> io::Result<(Reaper, Self)> {
        let mut number = || arguments.next()?.to_str()?.parse::<i32>().ok();
        let (pid, line) = number().zip(number()).filter(|(_, line)| *line > 2).ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: the fork server has left this descriptor open for us, and nothing else in this process knows of it.
        let line = unsafe { UnixStream::from_raw_fd(line) };
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_name(c"halfclose")?;
        spawn::mark_stray_descriptors();
        // The fork server has made the session, so that the fork is in it too.
        Ok((Reaper::with(Signals::watch()?)?, Self { pid, line }))
    }

    fn start(
        mut self,
        command: impl FnOnce(Pid) -> Command,
        stdio: [ChildEnd; 3],
        with_host: bool,
    ) -> io::Result<Spawned> {
        let host = with_host.then_some(self.pid);
        self.line.write_all(if with_host { b"h" } else { b"-" })?;
        send(
            &mut self.line,
            &command(host.unwrap_or(procs::own_pid())),
            &stdio.each_ref().map(|end| end.0.as_raw_fd()),
        )?;
        drop(stdio);
        let mut answer = String::new();
        self.line.read_to_string(&mut answer)?;
        let pid = answer.parse().map_err(|_| io::Error::other("the fork died before it became the server"))?;
        Ok(Spawned { pid, host })
    }
}

impl CopyId {
    /// What a fork has to enter, in this order, to be in the copy.
    fn namespaces(self) -> io::Result<Vec<fs::File>> {
        #[cfg(target_os = "linux")]
        return super::private_copy::namespaces_of(self);
        #[cfg(not(target_os = "linux"))]
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Sends the working folder, the number of arguments, the arguments and the variables that `command` sets.
fn send(line: &mut UnixStream, command: &Command, descriptors: &[RawFd]) -> io::Result<()> {
    let folder = std::path::absolute(command.get_current_dir().unwrap_or(Path::new(".")))?;
    let start = [folder.into_os_string(), command.get_args().len().to_string().into()];
    let variables = command.get_envs().map(|(name, value)| [name, value.unwrap_or_default()].join(OsStr::new("=")));
    let texts = start.into_iter().chain(command.get_args().map(OsString::from)).chain(variables);
    let order: Vec<u8> = texts.flat_map(|text| [text.as_bytes(), b"\0"].concat()).collect();
    let (first, rights) = ([IoSlice::new(&order[..1])], [ControlMessage::ScmRights(descriptors)]);
    sendmsg::<()>(line.as_raw_fd(), &first, &rights, MsgFlags::empty(), None)?;
    line.write_all(&order[1..])?;
    line.shutdown(Shutdown::Write)
}

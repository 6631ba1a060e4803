//! Starts a server in the state that a fresh host would give it.

use super::{ChildEnd, Pid, backend, listing, procs, tracker};
use crate::sys::tree::Spawned;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::SigSet;
use nix::unistd::{ForkResult, fork};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

/// Only for a single-threaded process. `command` is called in the process that will be the parent.
pub fn spawn(command: impl FnOnce(Pid) -> Command, stdio: [ChildEnd; 3], with_host: bool) -> io::Result<Spawned> {
    let command = move || {
        let mut command = prepare(command(procs::own_pid()), stdio);
        // SAFETY: `setrlimit` is one system call, and does not allocate.
        unsafe { command.pre_exec(|| Ok(setrlimit(Resource::RLIMIT_CORE, 0, 0)?)) };
        command
    };
    if !with_host {
        return Ok(Spawned { pid: command().spawn()?.id() as Pid, host: None });
    }
    let (mut from_host, to_worker) = io::pipe()?;
    // A worker that cannot adopt the server has to be told its status.
    let (status_from_host, status_to_worker) = (!backend::adopts_orphans()).then(io::pipe).transpose()?.unzip();
    // SAFETY: the caller is single-threaded, so the child may do anything.
    match unsafe { fork() }? {
        ForkResult::Child => be_the_host(command(), to_worker, status_to_worker),
        ForkResult::Parent { child } => {
            drop((command, to_worker, status_to_worker));
            // The end of this pipe says that the host holds no copy of any stream.
            let mut answer = Vec::new();
            from_host.read_to_end(&mut answer)?;
            match answer.try_into().map(i32::from_ne_bytes) {
                Ok(server) if server > 0 => {
                    if let Some(pipe) = status_from_host {
                        tracker::with(|tracker| tracker.expect_status(server, pipe));
                    }
                    Ok(Spawned { pid: server, host: Some(child.as_raw()) })
                }
                Ok(errno) => Err(io::Error::from_raw_os_error(-errno)),
                Err(_) => Err(io::Error::other("the stand-in host died before it started the server")),
            }
        }
    }
}

/// Gives a command its streams, a group of its own and default signals.
pub(super) fn prepare(mut command: Command, stdio: [ChildEnd; 3]) -> Command {
    let [stdin, stdout, stderr] = stdio.map(|end| end.0);
    // Its own group, or a script's `kill 0` would hit us.
    command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
    command.envs(tracker::with(|tracker| (tracker::MARKER, tracker.marker.clone())));
    // SAFETY: `reset_inherited_state` makes only async-signal-safe calls and does not allocate.
    unsafe { command.pre_exec(reset_inherited_state) };
    command
}

fn be_the_host(mut command: Command, mut to_worker: io::PipeWriter, status_to_worker: Option<io::PipeWriter>) -> ! {
    // The worker's handlers, if it has any, are not for this process.
    let _ = SigSet::all().thread_block();
    let server = command.spawn();
    let answer = match &server {
        Ok(server) => server.id() as i32,
        Err(error) => -error.raw_os_error().unwrap_or(libc::EINVAL),
    };
    let kept = [Some(to_worker.as_raw_fd()), status_to_worker.as_ref().map(AsRawFd::as_raw_fd)];
    // SAFETY: this process ends in `_exit`, so no owner of a closed descriptor is ever dropped.
    unsafe {
        for fd in open_descriptors().filter(|fd| !kept.contains(&Some(*fd))) {
            libc::close(fd);
        }
        let _ = to_worker.write_all(&answer.to_ne_bytes());
        drop(to_worker);
        if let (Ok(mut server), Some(mut pipe)) = (server, status_to_worker) {
            let _ = server.wait().and_then(|status| pipe.write_all(&status.into_raw().to_ne_bytes()));
            libc::_exit(0)
        }
        // WNOWAIT leaves the status for the worker, which inherits the zombie.
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while answer > 0
            && libc::waitid(libc::P_PID, answer as libc::id_t, &mut info, libc::WEXITED | libc::WNOWAIT) != 0
            && nix::Error::last() == nix::Error::EINTR
        {}
        libc::_exit(0)
    }
}

pub(super) fn open_descriptors() -> impl Iterator<Item = RawFd> {
    listing::numbered_entries(listing::OWN_DESCRIPTORS).into_iter()
}

/// Keeps descriptors that we inherited by accident away from the server.
pub fn mark_stray_descriptors() {
    for fd in open_descriptors().filter(|fd| *fd > 2) {
        // SAFETY: setting a flag on a descriptor, even a closed one, touches no memory.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// Ignored and blocked signals survive exec: under `nohup` or `&`, a server would never see them.
fn reset_inherited_state() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    let last = libc::SIGRTMAX();
    #[cfg(target_os = "macos")]
    let last = libc::SIGUSR2;
    for number in 1..=last {
        // SAFETY: the default action needs no handler. Signals that cannot be set just fail.
        unsafe { libc::signal(number, libc::SIG_DFL) };
    }
    SigSet::empty().thread_set_mask()?;
    Ok(())
}

//! Forks the keeper, and then turns this process into the server.
//!
//! The server thus keeps the pid, parent, group, session and terminal that it would have had without the guard. Every
//! signal reaches it as it would have, and the host gets its status from the kernel.

use super::family::Family;
use super::mark::Mark;
use super::watched::Leader;
use crate::model::{Endpoint, Stdio};
use crate::sys::guard::{Started, Unstarted};
use crate::sys::streams::{ReadEnd, Reader, WriteEnd, Writer};
use crate::sys::unix::{listing, machine, procs, spawn};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, setsid};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

/// A signal that is meant for a whole login or service must not cut the streams while the server cleans up.
const WITHSTOOD: [Signal; 7] = {
    use Signal::*;
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ]
};

/// Whether the host passed SIGPIPE on as ignored, so that a server gets EPIPE where another would die.
static INHERITS_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Rust ignores SIGPIPE before `main`, so what was inherited has to be read earlier still.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        INHERITS_IGNORED_SIGPIPE.store(machine::is_ignored(libc::SIGPIPE), Ordering::Relaxed);
    }
    note_sigpipe
};

/// Becomes the command, with no guard. It returns only if that cannot be started.
pub fn step_aside(mut command: Command) -> io::Error {
    if INHERITS_IGNORED_SIGPIPE.load(Ordering::Relaxed) {
        // SAFETY: ignoring needs no handler, and the call is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(signal(Signal::SIGPIPE, SigHandler::SigIgn).map(drop)?)) };
    }
    command.exec()
}

/// Only for a single-threaded process. It succeeds in the keeper alone.
pub fn start(mut command: Command) -> Result<Started, Unstarted> {
    listing::verify().map_err(io::Error::other)?;
    let own = listing::entry(procs::own_pid()).ok_or_else(|| io::Error::other("processes cannot be listed"))?;
    if own.pid == 1 {
        return Err(
            io::Error::other("as pid 1, the server would take the guard with it; start it under an init").into()
        );
    }
    // Always pipes, because a server can open those again by name, and some miss EOF on a socket.
    let (stdin, its_stdin) = Writer::open(Stdio::Pipe, Endpoint::Host)?;
    let output = is_read_to_its_end().then(|| Reader::open(Stdio::Pipe, Endpoint::Host, false));
    let (stdout, its_stdout) = output.transpose()?.unzip();
    let (leader, mark) = (Leader::of(own), Mark::of(&own));
    let heeds_hangups = !machine::is_ignored(libc::SIGHUP);
    if fork_the_keeper()? {
        return Ok(Started { leader, family: Family::new(vec![own], Some(mark)), stdin, stdout, heeds_hangups });
    }
    mark.put_on(&mut command);
    command.stdin(its_stdin.0);
    if let Some(end) = its_stdout {
        command.stdout(end.0);
    }
    Err(Unstarted::Server(step_aside(command)))
}

/// Relayed output can arrive just after the server's exit. Whoever reads a file or a terminal would not wait for it.
fn is_read_to_its_end() -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    stdout.is_ok_and(|stdout| !stdout.is_terminal() && stdout.metadata().is_ok_and(|it| !it.is_file()))
}

/// Says whether this process is the keeper. Two forks keep it from being a child of the server's, which a host's
/// signal to all descendants would reach and the server's own `wait` would hang on.
fn fork_the_keeper() -> io::Result<bool> {
    // SAFETY: the caller is single-threaded, so the child may do anything.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        return match waitpid(child, None) {
            // With SIGCHLD ignored, the call waits all the same but has no status.
            Ok(WaitStatus::Exited(_, 0)) | Err(nix::Error::ECHILD) => Ok(false),
            _ => Err(io::Error::other("its process could not be started")),
        };
    }
    // SAFETY: neither disposition needs a handler.
    unsafe {
        WITHSTOOD.into_iter().for_each(|each| _ = signal(each, SigHandler::SigIgn));
        // A host may have passed it on as ignored, and then a child's status is lost.
        let _ = signal(Signal::SIGCHLD, SigHandler::SigDfl);
    }
    // SAFETY: this process is still single-threaded, and `_exit` runs nothing of its parent's.
    match setsid().and_then(|_| unsafe { fork() }) {
        Ok(ForkResult::Child) => {}
        outcome => unsafe { libc::_exit(outcome.is_err().into()) },
    }
    // Under another name, it also outlives a kill of every process that is called halfclose.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(c"guard-keeper");
    close_inherited_descriptors();
    Ok(true)
}

/// They are the server's, and a second holder would hide their end. Ours all close on exec, and these cannot have.
fn close_inherited_descriptors() {
    for fd in spawn::open_descriptors().filter(|fd| *fd > 2) {
        // SAFETY: nothing in this process owns a descriptor that it inherited.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
}

//! Moves a worker into a new pid namespace. All that is left in there dies with its pid 1.

use super::{Pid, backend, procs, spawn};
use crate::model::PidNamespace;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill, raise};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getegid, geteuid};
use std::path::Path;
use std::{fs, io};

const LAST_PID: &str = "/proc/sys/kernel/ns_last_pid";
/// More than most servers have processes and threads.
const PIDS_KEPT_APART: Pid = 128;

/// Only for a worker that has started nothing. It returns in a new process, and the caller ends as that one does.
pub fn enter(purpose: PidNamespace) -> io::Result<()> {
    if !backend::adopts_orphans() {
        return Err(io::Error::other("the portable back end does without them"));
    }
    let first_pid = unused_pids()?;
    unshare_pids()?;
    continue_in_a_child()?;
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none)?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, none)?;
    fs::write(LAST_PID, (first_pid - 1).to_string())?;
    if purpose == PidNamespace::ReusedPid {
        // Pid 1 stays behind as the stranger's parent, so that the stranger is no part of the trial's tree.
        continue_in_a_child()?;
        nix::unistd::setsid()?;
    }
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// The first of a run of pids that nothing has outside. A server may save its pid, and a later copy may signal it.
fn unused_pids() -> io::Result<Pid> {
    let limit: Pid = fs::read_to_string("/proc/sys/kernel/pid_max")?.trim().parse().map_err(io::Error::other)?;
    let is_free = |first: &Pid| (0..PIDS_KEPT_APART).all(|n| !Path::new(&format!("/proc/{}", first + n)).exists());
    let runs = (0..limit / PIDS_KEPT_APART).map(|run| (procs::own_pid() + limit / 2 + run * PIDS_KEPT_APART) % limit);
    let mut runs = runs.filter(|first| (1000..limit - PIDS_KEPT_APART).contains(first));
    runs.find(is_free).ok_or_else(|| io::Error::other("too few pids are free"))
}

/// An ordinary user needs a user namespace too. The server keeps its user and group, and gains no privilege.
fn unshare_pids() -> io::Result<()> {
    let pids = CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNS;
    let (user, group) = (geteuid(), getegid());
    if unshare(pids).is_ok() {
        return Ok(());
    }
    unshare(pids | CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn continue_in_a_child() -> io::Result<()> {
    // SAFETY: a worker is single-threaded, so the child may do anything.
    let ForkResult::Parent { child } = unsafe { fork() }? else { return Ok(()) };
    loop {
        match waitpid(child, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => drop(kill(child, Signal::SIGCONT)),
            Err(nix::Error::EINTR) => {}
            Ok(WaitStatus::Exited(_, code)) => std::process::exit(code),
            // Pid 1 cannot kill itself, and exits with a status that no worker has.
            _ => std::process::exit(raise(Signal::SIGKILL).map_or(126, |()| 127)),
        }
    }
}

/// Gives a pid that has just been reaped to a process that only sleeps. Nothing else may start a thread meanwhile.
pub fn reuse_pid(pid: Pid) -> io::Result<()> {
    fs::write(LAST_PID, (pid - 1).to_string())?;
    let streams = Vec::from_iter(spawn::open_descriptors());
    let flags = libc::c_long::from(libc::CLONE_PARENT | libc::SIGCHLD);
    // SAFETY: without a new stack this is a fork, and the child makes nothing but system calls.
    match unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) } as Pid {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: this process never returns, so no owner of a closed descriptor is dropped.
        0 => unsafe {
            streams.iter().for_each(|fd| _ = libc::close(*fd));
            loop {
                libc::pause();
            }
        },
        stranger if stranger == pid => Ok(()),
        _ => Err(io::Error::other("the pid is still in use")),
    }
}

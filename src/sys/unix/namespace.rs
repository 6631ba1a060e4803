//! Creates and enters namespaces. All that is left in a pid namespace dies with its pid 1.

use super::{Pid, backend, procs, spawn};
use crate::model::PidNamespace;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{Signal, kill, raise};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getegid, geteuid};
use std::fs::{self, File};
use std::io;
use std::path::Path;

const NONE: Option<&str> = None;
const LAST_PID: &str = "/proc/sys/kernel/ns_last_pid";
/// More than most servers have processes and threads.
const PIDS_KEPT_APART: Pid = 128;

/// The namespaces that halfclose uses, by their names in `/proc/PID/ns`.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Kind {
    User,
    #[strum(serialize = "net")]
    Network,
    #[strum(serialize = "mnt")]
    Mount,
    Pid,
}

/// Only for a worker that has started nothing. It returns in a new process, and the caller ends as that one does.
pub fn enter(purpose: PidNamespace) -> io::Result<()> {
    backend::allows_namespaces().map_err(io::Error::other)?;
    if !backend::adopts_orphans() {
        return Err(io::Error::other("the portable back end cannot follow a server there"));
    }
    let first_pid = unused_pids()?;
    unshare_pids(false)?;
    unshare(CloneFlags::CLONE_NEWNS)?;
    continue_in_a_child()?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    mount_proc(first_pid)?;
    if purpose != PidNamespace::InitAdopts {
        // Pid 1 stays behind as the parent of a stranger, which is then no part of the trial's tree.
        continue_in_a_child()?;
        nix::unistd::setsid()?;
    }
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// Makes the one process that `start` starts pid 1 of a further namespace. Only for a worker that has called [`enter`].
pub fn start_as_init<T>(start: impl FnOnce() -> T) -> io::Result<T> {
    let own = open(procs::own_pid(), Kind::Pid)?;
    unshare(CloneFlags::CLONE_NEWPID)?;
    let started = start();
    setns(own, CloneFlags::CLONE_NEWPID)?;
    Ok(started)
}

/// For pid 1 of a new namespace: shows that namespace in `/proc`, and chooses the pid of its next process.
pub(super) fn mount_proc(first_pid: Pid) -> io::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, NONE)?;
    fs::write(LAST_PID, (first_pid - 1).to_string())
}

fn open(pid: Pid, kind: Kind) -> io::Result<File> {
    File::open(format!("/proc/{pid}/ns/{kind}"))
}

/// Whether a process is in another namespace than this one.
pub(super) fn is_foreign(pid: Pid, kind: Kind) -> io::Result<bool> {
    Ok(fs::read_link(format!("/proc/{pid}/ns/{kind}"))? != fs::read_link(format!("/proc/self/ns/{kind}"))?)
}

/// The handles on those of a process's namespaces that this one is not in.
pub(super) fn open_foreign(pid: Pid, kinds: &[Kind]) -> io::Result<Vec<File>> {
    let foreign = |kind: &Kind| is_foreign(pid, *kind).and_then(|is| is.then(|| open(pid, *kind)).transpose());
    kinds.iter().filter_map(|kind| foreign(kind).transpose()).collect()
}

/// The user namespace has to come first, because it gives the right to enter the others.
pub(super) fn enter_all(namespaces: Vec<File>) -> io::Result<()> {
    namespaces.into_iter().try_for_each(|namespace| Ok(setns(namespace, CloneFlags::empty())?))
}

/// The first of a run of pids that nothing has outside. A server may save its pid, and a later copy may signal it.
pub(super) fn unused_pids() -> io::Result<Pid> {
    let limit: Pid = fs::read_to_string("/proc/sys/kernel/pid_max")?.trim().parse().map_err(io::Error::other)?;
    let is_free = |first: &Pid| (0..PIDS_KEPT_APART).all(|n| !Path::new(&format!("/proc/{}", first + n)).exists());
    let runs = (0..limit / PIDS_KEPT_APART).map(|run| (procs::own_pid() + limit / 2 + run * PIDS_KEPT_APART) % limit);
    let mut runs = runs.filter(|first| (1000..limit - PIDS_KEPT_APART).contains(first));
    runs.find(is_free).ok_or_else(|| io::Error::other("too few pids are free"))
}

/// Makes the next child pid 1 of a new namespace. An ordinary user needs a user namespace too, in which the server
/// keeps its user and group, and gains no privilege.
pub(super) fn unshare_pids(needs_a_user_namespace: bool) -> io::Result<()> {
    let pids = CloneFlags::CLONE_NEWPID;
    let (user, group) = (geteuid(), getegid());
    if !needs_a_user_namespace && unshare(pids).is_ok() {
        return Ok(());
    }
    unshare(pids | CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Forks, and returns in the child. The parent waits for it, and then ends as it did.
pub(super) fn continue_in_a_child() -> io::Result<()> {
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

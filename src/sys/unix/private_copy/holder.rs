//! Opens a copy, keeps it open, and lets other processes join it.
//!
//! ```text
//! holder ─► init          pid 1 of the copy; its namespaces are the copy
//! worker ─► worker        the first only waits, because a process enters a pid namespace by being born in it
//! ```
//!
//! The holder stays in the real mount namespace, from where it can compare the copy with the real files.

use super::layers::Layers;
use super::{changes, mounts};
use crate::model::CopyRecord;
use crate::sys::private_copy::{CopyId, Layout};
use crate::sys::unix::namespace::{self, Kind};
use crate::sys::unix::{listing, spawn};
use itertools::Itertools;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

pub struct PrivateCopy {
    id: CopyId,
    init: Init,
    layers: Layers,
    opened: SystemTime,
    is_offline: bool,
}

/// Dropping it ends every process in the copy, and waits until they have gone.
struct Init(Pid);

impl Drop for Init {
    fn drop(&mut self) {
        let _ = kill(self.0, Signal::SIGKILL).and_then(|()| waitpid(self.0, None));
    }
}

impl PrivateCopy {
    /// Only for a single-threaded process, which can start no other afterwards. `store` is an empty folder.
    ///
    /// A process can join only a copy that lies within its own namespaces. So a fork server that runs in a copy needs
    /// the copies of its trials `within` that one. They still show the real files, and not those of the outer copy.
    pub fn open(layout: &Layout, store: &Path, within: Option<CopyId>) -> io::Result<Self> {
        let (layers, opened) = (Layers::create(layout, store)?, SystemTime::now());
        let first_pid = namespace::unused_pids()?;
        let mut needs_a_user_namespace = false;
        if let Some(CopyId(outer)) = within {
            needs_a_user_namespace = namespace::is_foreign(outer, Kind::User)?;
            namespace::enter_all(namespace::open_foreign(outer, &[Kind::User, Kind::Pid])?)?;
            namespace::continue_in_a_child()?;
        }
        namespace::unshare_pids(needs_a_user_namespace)?;
        if layout.is_offline {
            go_offline()?;
        }
        let (mut from_init, to_holder) = io::pipe()?;
        // SAFETY: the caller is single-threaded, so the child may do anything.
        let ForkResult::Parent { child } = unsafe { fork() }? else { be_init(&layers, first_pid, to_holder) };
        let (init, mut answer) = (Init(child), String::new());
        drop(to_holder);
        from_init.read_to_string(&mut answer)?;
        let id = CopyId(answer.parse().map_err(|_| io::Error::other(answer))?);
        Ok(Self { id, init, layers, opened, is_offline: layout.is_offline })
    }

    pub fn id(&self) -> CopyId {
        self.id
    }

    /// The real place at which the copy keeps what is written to a path.
    pub fn layer_of(&self, path: &Path) -> Option<PathBuf> {
        let places =
            self.layers.overlays().filter_map(|(top, overlay)| Some(overlay.upper.join(path.strip_prefix(top).ok()?)));
        places.last()
    }

    /// Whether a process in an offline copy has tried to reach something outside it.
    pub fn has_used_the_network(&self) -> bool {
        self.is_offline && has_missed_a_peer(self.id)
    }

    /// Whether no process is left in it but its init.
    pub fn is_empty(&self) -> bool {
        listing::numbered_entries(&self.id.reach(Path::new("/proc")).to_string_lossy()).len() <= 1
    }

    pub fn close(self) -> CopyRecord {
        let used_the_network = self.has_used_the_network();
        drop(self.init);
        CopyRecord { used_the_network, ..changes::record(&self.layers, self.opened) }
    }
}

/// Builds the view, and tells the holder its own pid as those outside see it, or what went wrong. Then it only sleeps.
fn be_init(layers: &Layers, first_pid: i32, mut to_holder: PipeWriter) -> ! {
    let build = || -> io::Result<String> {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // SAFETY: ignoring needs no handler. The kernel then reaps the orphans that pid 1 inherits.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
        let pid = fs::read_link("/proc/self")?.to_string_lossy().into_owned();
        mounts::enter(layers)?;
        namespace::mount_proc(first_pid)?;
        // A server can reach this process's folder and descriptors through /proc, and they lead to real files.
        env::set_current_dir("/")?;
        Ok(pid)
    };
    let answer = build().unwrap_or_else(|error| error.to_string());
    let others = Vec::from_iter(spawn::open_descriptors().filter(|fd| *fd != to_holder.as_raw_fd()));
    // SAFETY: this process never returns, so no owner of a closed descriptor is dropped.
    others.into_iter().for_each(|fd| _ = unsafe { libc::close(fd) });
    // This fails if the holder died before its death could have killed this process.
    if to_holder.write_all(answer.as_bytes()).is_err() {
        std::process::exit(1);
    }
    drop(to_holder);
    loop {
        nix::unistd::pause();
    }
}

/// Enters a network with nothing but a loopback interface, on which a server can still listen.
fn go_offline() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    let any = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: a zeroed request is valid, and it outlives the call.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(any.as_raw_fd(), libc::SIOCSIFFLAGS as libc::Ioctl, &request)
    };
    Ok(nix::Error::result(result).map(drop)?)
}

/// Whether the kernel has counted a packet that found no route, or no listener. A server that talks to itself has none.
fn has_missed_a_peer(CopyId(init): CopyId) -> bool {
    const MISSES: [&str; 5] = ["OutNoRoutes", "AttemptFails", "NoPorts", "Ip6OutNoRoutes", "Udp6NoPorts"];
    let [four, six] =
        ["snmp", "snmp6"].map(|name| fs::read_to_string(format!("/proc/{init}/net/{name}")).unwrap_or_default());
    // The first table has a line of names above each line of counts, and the second has one pair on each line.
    let four =
        four.lines().tuples().flat_map(|(names, counts)| names.split_whitespace().zip(counts.split_whitespace()));
    four.chain(six.split_whitespace().tuples()).any(|(name, count)| MISSES.contains(&name) && count != "0")
}

/// Handles on the namespaces that make up a copy, in the order in which to enter them.
pub fn namespaces_of(CopyId(init): CopyId) -> io::Result<Vec<fs::File>> {
    // If the copy has been killed, its pid could now be that of a process which sees the real files.
    if !namespace::is_foreign(init, Kind::Mount)? {
        return Err(io::Error::other("the private copy has gone"));
    }
    namespace::open_foreign(init, &[Kind::User, Kind::Network, Kind::Mount, Kind::Pid])
}

/// Only for a worker that has started nothing. It returns in a new process, and the caller ends as that one does.
pub fn join(copy: CopyId) -> io::Result<()> {
    let folder = env::current_dir()?;
    namespace::enter_all(namespaces_of(copy)?)?;
    // The old working folder would still lead to the real files.
    env::set_current_dir(folder)?;
    namespace::continue_in_a_child()
}

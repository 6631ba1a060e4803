//! Reads `/proc`.

use super::{LiveProcess, numbered_entries, parse};
use crate::sys::procs::own_pid;
use crate::sys::tree::{Member, State, Thread};
use crate::sys::{Pid, backend};
use procfs::process::{Io, Schedstat, Stat, StatM, Status};
use procfs::{Current, FromRead, Meminfo, ProcessCGroups};
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

pub const OWN_DESCRIPTORS: &str = "/proc/self/fd";

/// Not every kernel is built with the per-thread list of children.
static LISTS_CHILDREN: LazyLock<bool> =
    LazyLock::new(|| backend::chosen().children_files && Path::new("/proc/thread-self/children").exists());

/// Parses a short file with one `read`, where `parse` makes several. These files are sampled many times a second.
fn parse_short<T: FromRead>(path: String) -> Option<T> {
    let mut buffer = [0; 1024];
    let count = File::open(path).ok()?.read(&mut buffer).ok()?;
    T::from_read(&buffer[..count]).ok()
}

fn stat(pid: Pid) -> Option<Stat> {
    parse_short(format!("/proc/{pid}/stat"))
}

/// In the `/proc` of another PID namespace, every pid names a stranger.
pub fn verify() -> Result<(), String> {
    if fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&own_pid().to_string())) {
        return Ok(());
    }
    Err("/proc is missing or belongs to another PID namespace; mount this one's (unshare takes --mount-proc)".into())
}

pub fn has_scheduler_statistics() -> bool {
    let has_run = || parse_short("/proc/self/schedstat".into()).is_some_and(|own: Schedstat| own.pcount > 0);
    backend::chosen().scheduler_statistics && has_run()
}

pub fn pids() -> Vec<Pid> {
    numbered_entries("/proc")
}

pub fn entry(pid: Pid) -> Option<LiveProcess> {
    // A process whose main thread has exited shows as a zombie while its other threads run.
    let stat = stat(pid).filter(|stat| !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1)?;
    Some(LiveProcess { pid, parent: stat.ppid, group: stat.pgrp, session: stat.session, started: stat.starttime })
}

fn thread_ids(pid: Pid) -> Vec<Pid> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn thread(pid: Pid, id: Pid) -> Option<Thread> {
    let stat: Stat = parse_short(format!("/proc/{pid}/task/{id}/stat"))?;
    let state = match stat.state {
        'R' | 'D' => State::Busy,
        'T' | 't' => State::Stopped,
        'Z' | 'X' => State::Dead,
        _ => State::Asleep,
    };
    let path = backend::chosen().scheduler_statistics.then(|| format!("/proc/{pid}/task/{id}/schedstat"));
    let (ran, waited) = path.and_then(parse_short).map_or((0, 0), |it: Schedstat| (it.sum_exec_runtime, it.run_delay));
    let of_ticks = |ticks: u64| Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
    // Without scheduler statistics, the coarser ticks have to do.
    let ran = if ran > 0 { Duration::from_nanos(ran) } else { of_ticks(stat.utime + stat.stime) };
    let reaped = of_ticks(if id == pid { (stat.cutime + stat.cstime).max(0) as u64 } else { 0 });
    Some(Thread { id, state, ran, waited: Duration::from_nanos(waited), reaped })
}

pub fn threads(pid: Pid) -> Vec<Thread> {
    thread_ids(pid).into_iter().filter_map(|id| thread(pid, id)).collect()
}

/// Its arguments, each ending in a zero byte. They are raw because they need not be UTF-8.
pub fn arguments(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

/// Variables that each end in a zero byte.
pub fn environment(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

pub fn short_name(pid: Pid) -> Option<String> {
    stat(pid).map(|stat| stat.comm)
}

/// The executable's real path, and one by which to open it.
pub fn executable(pid: Pid) -> Option<(PathBuf, PathBuf)> {
    let link = format!("/proc/{pid}/exe");
    Some((fs::read_link(&link).ok()?, link.into()))
}

/// How often its threads have left a CPU.
pub fn context_switches(pid: Pid) -> Option<u64> {
    let of_thread = |id: Pid| {
        let status: Status = parse(format!("/proc/{pid}/task/{id}/status"))?;
        Some(status.voluntary_ctxt_switches? + status.nonvoluntary_ctxt_switches?)
    };
    thread_ids(pid).into_iter().filter_map(of_thread).reduce(|one, other| one + other)
}

pub fn resident_bytes(pid: Pid) -> u64 {
    parse_short(format!("/proc/{pid}/statm")).map_or(0, |pages: StatM| pages.resident * procfs::page_size())
}

pub fn available_memory() -> Option<u64> {
    let free = Meminfo::current().ok().and_then(|memory| memory.mem_available);
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|max| max.trim().parse().ok());
    free.into_iter().chain(container).min()
}

pub fn threads_of_user(user: u32) -> usize {
    let is_theirs = |pid: &Pid| fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == user);
    pids().into_iter().filter(is_theirs).map(|pid| thread_ids(pid).len()).sum()
}

pub fn spare_threads_of_the_container() -> Option<usize> {
    spare_in_cgroups(parse("/proc/self/cgroup".into())?, Path::new("/sys/fs/cgroup"))
}

/// A limit on any group above ours counts too. In a container, only the top one may be mounted.
fn spare_in_cgroups(memberships: ProcessCGroups, mount: &Path) -> Option<usize> {
    let folders = memberships.into_iter().filter_map(|group| {
        let controllers = group.controllers.join(",");
        matches!(&*controllers, "" | "pids")
            .then(|| mount.join(controllers).join(group.pathname.trim_start_matches('/')))
    });
    let number = |folder: &Path, name| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<usize>().ok();
    let spare = |folder: &Path| Some(number(folder, "pids.max")?.saturating_sub(number(folder, "pids.current")?));
    folders.filter_map(|folder| folder.ancestors().filter_map(spare).min()).min()
}

// The rest has no counterpart on other systems, and the portable back end does not use it.

fn children_of(pid: Pid, threads: &[Pid]) -> Vec<Pid> {
    if !*LISTS_CHILDREN {
        return pids().into_iter().filter(|other| stat(*other).is_some_and(|stat| stat.ppid == pid)).collect();
    }
    let lists = threads.iter().filter_map(|id| fs::read_to_string(format!("/proc/{pid}/task/{id}/children")).ok());
    lists.flat_map(|list| list.split_whitespace().flat_map(str::parse).collect::<Vec<Pid>>()).collect()
}

pub fn own_children() -> Vec<Pid> {
    children_of(own_pid(), &[own_pid()])
}

pub fn own_descendants() -> Vec<Member> {
    let mut queue: VecDeque<_> = own_children().into_iter().map(|pid| (pid, own_pid())).collect();
    let mut members = Vec::new();
    while let Some((pid, parent)) = queue.pop_front() {
        let ids = thread_ids(pid);
        queue.extend(children_of(pid, &ids).into_iter().map(|child| (child, pid)));
        members.push(Member { pid, parent, threads: ids.iter().filter_map(|id| thread(pid, *id)).collect() });
    }
    members
}

pub fn pending_signals(pid: Pid) -> Option<u64> {
    parse(format!("/proc/{pid}/status")).map(|status: Status| status.shdpnd)
}

/// How many bytes it has read from anything but a socket.
pub fn bytes_read(pid: Pid) -> Option<u64> {
    parse_short(format!("/proc/{pid}/io")).map(|io: Io| io.rchar)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_above_ours_sets_the_room() {
        let mount = tempfile::tempdir().unwrap();
        for (group, max, current) in [("a", "100", "90"), ("a/b", "50", "5"), ("c", "max", "5"), ("pids", "9", "2")] {
            let folder = mount.path().join(group);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("pids.max"), format!("{max}\n")).unwrap();
            fs::write(folder.join("pids.current"), format!("{current}\n")).unwrap();
        }
        let spare = |text: &str| spare_in_cgroups(ProcessCGroups::from_read(text.as_bytes()).unwrap(), mount.path());
        assert_eq!(spare("0::/a/b\n"), Some(10));
        assert_eq!(spare("4:memory:/a\n0::/c\n"), None);
        assert_eq!(spare("8:pids:/docker/unmounted\n0::/c\n"), Some(7));
    }
}

//! Reads `/proc`.

use super::{Entry, numbered_entries};
use crate::sys::procs::own_pid;
use crate::sys::tree::{Member, State, Thread};
use crate::sys::{Pid, backend};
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

/// One `read`, where `fs::read` makes four calls. These files are sampled many times a second.
fn read_small(path: &str) -> Option<String> {
    let mut buffer = [0; 1024];
    let count = File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..count]).into_owned())
}

/// The fields of `stat` after the name, which may itself hold spaces and brackets.
fn stat_fields(stat: &str) -> impl Iterator<Item = &str> {
    stat.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace()
}

/// In the `/proc` of another PID namespace, every pid names a stranger.
pub fn verify() -> Result<(), String> {
    if fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&own_pid().to_string())) {
        return Ok(());
    }
    Err("/proc is missing or belongs to another PID namespace; mount this one's (unshare takes --mount-proc)".into())
}

pub fn has_scheduler_statistics() -> bool {
    let timeslices = || read_small("/proc/self/schedstat")?.split_whitespace().nth(2)?.parse::<u64>().ok();
    backend::chosen().scheduler_statistics && timeslices().is_some_and(|count| count > 0)
}

pub fn pids() -> Vec<Pid> {
    numbered_entries("/proc")
}

pub fn entry(pid: Pid) -> Option<Entry> {
    let stat = read_small(&format!("/proc/{pid}/stat"))?;
    let fields: Vec<&str> = stat_fields(&stat).collect();
    // A process whose main thread has exited shows as a zombie while its other threads run.
    if matches!(*fields.first()?, "Z" | "X") && matches!(*fields.get(17)?, "0" | "1") {
        return None;
    }
    let id = |index: usize| fields.get(index)?.parse::<Pid>().ok();
    Some(Entry { pid, parent: id(1)?, group: id(2)?, session: id(3)?, started: fields.get(19)?.parse().ok()? })
}

fn thread_ids(pid: Pid) -> Vec<Pid> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn thread(pid: Pid, id: Pid) -> Option<Thread> {
    let stat = read_small(&format!("/proc/{pid}/task/{id}/stat"))?;
    let mut fields = stat_fields(&stat);
    let state = match fields.next()? {
        "R" | "D" => State::Busy,
        "T" | "t" => State::Stopped,
        "Z" | "X" => State::Dead,
        _ => State::Asleep,
    };
    let schedstat = backend::chosen().scheduler_statistics.then(|| format!("/proc/{pid}/task/{id}/schedstat"));
    let schedstat = schedstat.and_then(|path| read_small(&path)).unwrap_or_default();
    let mut times = schedstat.split_whitespace().flat_map(str::parse).map(Duration::from_nanos);
    // User and system ticks of 10 ms each: its own, which stand in for scheduler statistics, then its children's.
    let mut ticks = fields.skip(10).flat_map(str::parse::<u64>);
    let [own, of_children] = [(); 2].map(|()| Duration::from_millis(ticks.by_ref().take(2).sum::<u64>() * 10));
    let ran = times.next().filter(|ran| !ran.is_zero()).unwrap_or(own);
    let reaped = if id == pid { of_children } else { Duration::ZERO };
    Some(Thread { id, state, ran, waited: times.next().unwrap_or_default(), reaped })
}

pub fn threads(pid: Pid) -> Vec<Thread> {
    thread_ids(pid).into_iter().filter_map(|id| thread(pid, id)).collect()
}

/// Words that each end in a zero byte.
pub fn arguments(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

/// Variables that each end in a zero byte.
pub fn environment(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

pub fn short_name(pid: Pid) -> Option<String> {
    read_small(&format!("/proc/{pid}/comm"))
}

/// The executable's real path, and one by which to open it.
pub fn executable(pid: Pid) -> Option<(PathBuf, PathBuf)> {
    let link = format!("/proc/{pid}/exe");
    Some((fs::read_link(&link).ok()?, link.into()))
}

/// How often its threads have left a CPU.
pub fn context_switches(pid: Pid) -> Option<u64> {
    let of_thread = |id: Pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/task/{id}/status")).ok()?;
        let counts = status.lines().filter_map(|line| line.split_once("ctxt_switches:")?.1.trim().parse::<u64>().ok());
        Some(counts.sum::<u64>())
    };
    thread_ids(pid).into_iter().filter_map(of_thread).reduce(|one, other| one + other)
}

pub fn resident_bytes(pid: Pid) -> u64 {
    let pages = read_small(&format!("/proc/{pid}/statm")).and_then(|statm| statm.split(' ').nth(1)?.parse().ok());
    // SAFETY: `sysconf` touches no memory.
    pages.unwrap_or(0) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

pub fn available_memory() -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let free = line.split_whitespace().next()?.parse::<u64>().ok()? * 1024;
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|max| max.trim().parse().ok());
    Some(container.map_or(free, |limit: u64| limit.min(free)))
}

pub fn threads_of_user(user: u32) -> usize {
    let is_theirs = |pid: &Pid| fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == user);
    pids().into_iter().filter(is_theirs).map(|pid| thread_ids(pid).len()).sum()
}

pub fn spare_threads_of_the_container() -> Option<usize> {
    spare_in_cgroups(&fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// A limit on any group above ours counts too. In a container, only the top one may be mounted.
fn spare_in_cgroups(memberships: &str, mount: &Path) -> Option<usize> {
    let folders = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        matches!(controllers, "" | "pids").then(|| mount.join(controllers).join(group))
    });
    let number = |folder: &Path, name| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<usize>().ok();
    let spare = |folder: &Path| Some(number(folder, "pids.max")?.saturating_sub(number(folder, "pids.current")?));
    folders.filter_map(|folder| folder.ancestors().filter_map(spare).min()).min()
}

// The rest has no counterpart on other systems, and the portable back end does not use it.

fn children_of(pid: Pid, threads: &[Pid]) -> Vec<Pid> {
    if !*LISTS_CHILDREN {
        let parent_of = |other| stat_fields(&read_small(&format!("/proc/{other}/stat"))?).nth(1)?.parse().ok();
        return pids().into_iter().filter(|other| parent_of(*other) == Some(pid)).collect();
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
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?.trim(), 16).ok()
}

/// From anything but a socket.
pub fn bytes_read(pid: Pid) -> Option<u64> {
    read_small(&format!("/proc/{pid}/io"))?.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok())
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
        let spare = |memberships| spare_in_cgroups(memberships, mount.path());
        assert_eq!(spare("0::/a/b\n"), Some(10));
        assert_eq!(spare("4:memory:/a\n0::/c\n"), None);
        assert_eq!(spare("8:pids:/docker/unmounted\n0::/c\n"), Some(7));
    }
}

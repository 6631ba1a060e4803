//! Looks at the processes below this one.

use super::Pid;
use crate::model::Process;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Member {
    pub pid: Pid,
    pub parent: Pid,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thread {
    pub id: Pid,
    pub state: State,
    pub ran: Duration,
    /// Time spent runnable without a CPU. The kernel books it only when the thread next runs.
    pub waited: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// Running, waiting for a CPU, or waiting for the disk.
    Busy,
    Asleep,
    Stopped,
    Dead,
}

/// Not every kernel is built with the per-thread list of children.
static LISTS_CHILDREN: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

pub fn own_pid() -> Pid {
    std::process::id() as Pid
}

pub(super) fn numbered_entries(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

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

fn threads_of(pid: Pid) -> Vec<Pid> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

pub(super) fn parent_of(pid: Pid) -> Option<Pid> {
    stat_fields(&read_small(&format!("/proc/{pid}/stat"))?).nth(1)?.parse().ok()
}

fn children_of(pid: Pid, threads: &[Pid]) -> Vec<Pid> {
    if !*LISTS_CHILDREN {
        return numbered_entries("/proc").into_iter().filter(|other| parent_of(*other) == Some(pid)).collect();
    }
    let lists = threads.iter().filter_map(|id| fs::read_to_string(format!("/proc/{pid}/task/{id}/children")).ok());
    lists.flat_map(|list| list.split_whitespace().flat_map(str::parse).collect::<Vec<Pid>>()).collect()
}

/// Only for a single-threaded process.
pub fn own_children() -> Vec<Pid> {
    children_of(own_pid(), &[own_pid()])
}

pub(super) fn thread(pid: Pid, id: Pid) -> Option<Thread> {
    let stat = read_small(&format!("/proc/{pid}/task/{id}/stat"))?;
    let mut fields = stat_fields(&stat);
    let state = match fields.next()? {
        "R" | "D" => State::Busy,
        "T" | "t" => State::Stopped,
        "Z" | "X" => State::Dead,
        _ => State::Asleep,
    };
    let schedstat = read_small(&format!("/proc/{pid}/task/{id}/schedstat")).unwrap_or_default();
    let mut times = schedstat.split_whitespace().flat_map(str::parse).map(Duration::from_nanos);
    // Without scheduler statistics there are still the user and system ticks, of 10 ms each.
    let ticks = || Duration::from_millis(fields.skip(10).take(2).flat_map(str::parse::<u64>).sum::<u64>() * 10);
    let ran = times.next().filter(|ran| !ran.is_zero()).unwrap_or_else(ticks);
    Some(Thread { id, state, ran, waited: times.next().unwrap_or_default() })
}

/// Every descendant of this process, parents first. A snapshot: it races with fork and exit.
pub fn tree() -> Vec<Member> {
    let mut queue: std::collections::VecDeque<_> = own_children().into_iter().map(|pid| (pid, own_pid())).collect();
    let mut members = Vec::new();
    while let Some((pid, parent)) = queue.pop_front() {
        let ids = threads_of(pid);
        queue.extend(children_of(pid, &ids).into_iter().map(|child| (child, pid)));
        members.push(Member { pid, parent, threads: ids.iter().filter_map(|id| thread(pid, *id)).collect() });
    }
    members
}

pub fn group_of(pid: Pid) -> Option<Pid> {
    nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid))).ok().map(nix::unistd::Pid::as_raw)
}

pub fn describe(pid: Pid) -> Process {
    let cmdline = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let command = String::from_utf8_lossy(&cmdline).replace('\0', " ").trim().to_owned();
    let program = command.split_whitespace().next().and_then(|path| path.rsplit('/').next());
    let name = program.map(String::from).or_else(|| read_small(&format!("/proc/{pid}/comm")));
    Process { pid, name: name.map_or("unknown".into(), |name| name.trim().to_owned()), command }
}

/// How many bytes the process has read, from anything but a socket.
pub fn bytes_read(pid: Pid) -> Option<u64> {
    read_small(&format!("/proc/{pid}/io"))?.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok())
}

pub fn resident_bytes(pid: Pid) -> u64 {
    let pages = read_small(&format!("/proc/{pid}/statm")).and_then(|statm| statm.split(' ').nth(1)?.parse().ok());
    // SAFETY: `sysconf` touches no memory.
    pages.unwrap_or(0) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

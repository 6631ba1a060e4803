//! What a process's descriptors lead to.

use crate::sys::Pid;
use crate::sys::activity::ChannelId;
use crate::sys::unix::listing::{descriptor_target, numbered_entries};
use procfs_core::process::FDTarget;
use std::fs;

/// `None` unless the descriptor is an unnamed pipe or a socket.
pub fn channel(pid: Pid, fd: i32) -> Option<ChannelId> {
    match descriptor_target(pid, fd)? {
        FDTarget::Pipe(inode) | FDTarget::Socket(inode) => Some(ChannelId(inode)),
        _ => None,
    }
}

pub fn channels(pid: Pid) -> impl Iterator<Item = (i32, ChannelId)> {
    numbered_entries(&format!("/proc/{pid}/fd")).into_iter().filter_map(move |fd| Some((fd, channel(pid, fd)?)))
}

pub fn stdin_of(pid: Pid) -> Option<ChannelId> {
    channel(pid, 0)
}

/// Whether a process has the writing end of a pipe. The two ends of a socket cannot be matched up.
pub fn can_write_to(pid: Pid, pipe: ChannelId) -> bool {
    channels(pid).filter(|(_, channel)| *channel == pipe).any(|(fd, _)| {
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}")).unwrap_or_default();
        let flags = info.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        flags.is_some_and(|flags| flags & libc::O_ACCMODE == libc::O_WRONLY)
    })
}

/// The channels that an epoll descriptor watches for input.
#[cfg(target_os = "linux")]
pub fn watched_by(pid: Pid, epoll: i32) -> Vec<ChannelId> {
    let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{epoll}")).unwrap_or_default();
    let watched = |line: &str| {
        let mut words = line.strip_prefix("tfd:")?.split_whitespace();
        let (fd, events) = (words.next()?.parse().ok()?, i64::from_str_radix(words.nth(1)?, 16).ok()?);
        // An edge-triggered watch, as Go and tokio keep on every descriptor, does not show that anyone reads.
        let is_wanted = events & i64::from(libc::EPOLLIN) != 0 && events & i64::from(libc::EPOLLET as u32) == 0;
        channel(pid, fd).filter(|_| is_wanted)
    };
    info.lines().filter_map(watched).collect()
}

//! Through which unnamed pipes and socket pairs one process can drive another. Only Linux tells.

use crate::sys::Pid;
use crate::sys::activity::ChannelId;
use crate::sys::unix::listing::{descriptor_target, numbered_entries};
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};
use procfs_core::process::FDTarget;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

/// From `linux/sock_diag.h` and `linux/unix_diag.h`.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SHOW_NAME_AND_PEER: u32 = 0b101;
const NO_COOKIE: u32 = !0;
const NAME: u16 = 0;
const PEER: u16 = 2;
const SHUTDOWN: u16 = 6;
const RECEIVING: u8 = 1;
/// A netlink header and a `unix_diag_msg`, which the attributes follow.
const REPLY_HEAD: usize = 32;
/// Where in that the state is, and its value for a socket that listens.
const STATE: usize = 18;
const LISTENING: u8 = 10;

enum End {
    Reading(u64),
    Writing(u64),
    Socket(u64),
}

/// The channels that a process can be given orders through. A socket that is its stdout or stderr is none.
pub fn inputs_of(pid: Pid) -> Vec<ChannelId> {
    let input = |(fd, end)| match end {
        End::Reading(inode) | End::Socket(inode) if fd != 1 && fd != 2 => Some(ChannelId(inode)),
        _ => None,
    };
    descriptors(pid).filter_map(input).collect()
}

/// The inputs, of whichever process, that this one can write to. Its own stdio does not count.
pub fn inputs_fed_by(pid: Pid) -> Vec<ChannelId> {
    let fed = |(_, end)| match end {
        End::Reading(_) => None,
        End::Writing(pipe) => Some(pipe),
        End::Socket(inode) => private_peer(inode),
    };
    descriptors(pid).filter(|(fd, _)| *fd > 2).filter_map(fed).map(ChannelId).collect()
}

/// Whether the process listens on a Unix socket, as tmux, ssh's master and a desktop browser do.
pub fn takes_clients(pid: Pid) -> bool {
    let listens = |inode| UnixSocket::with(inode).is_some_and(|socket| socket.is_listening);
    descriptors(pid).any(|(_, end)| matches!(end, End::Socket(inode) if listens(inode)))
}

fn descriptors(pid: Pid) -> impl Iterator<Item = (i32, End)> {
    numbered_entries(&format!("/proc/{pid}/fd")).into_iter().filter_map(move |fd| Some((fd, end_at(pid, fd)?)))
}

fn end_at(pid: Pid, fd: i32) -> Option<End> {
    let link = format!("/proc/{pid}/fd/{fd}");
    match descriptor_target(pid, fd)? {
        FDTarget::Socket(inode) => Some(End::Socket(inode)),
        // The link's own mode says how the pipe was opened.
        FDTarget::Pipe(inode) if fs::symlink_metadata(&link).ok()?.mode() & libc::S_IWUSR == 0 => {
            Some(End::Reading(inode))
        }
        FDTarget::Pipe(inode) => Some(End::Writing(inode)),
        _ => None,
    }
}

/// A connection through a socket with a name is not private: anyone can have one, as each client of tmux does.
fn private_peer(socket: u64) -> Option<u64> {
    let unnamed = |inode| UnixSocket::with(inode).filter(|socket| !socket.has_a_name);
    unnamed(socket)?.peer.filter(|peer| unnamed(*peer).is_some())
}

/// Whether a Unix socket's peer has closed or shut down its end. `None` if the kernel does not tell.
pub fn can_receive_no_more(socket: u64) -> Option<bool> {
    UnixSocket::with(socket).map(|socket| socket.can_receive_no_more)
}

#[derive(Default)]
struct UnixSocket {
    can_receive_no_more: bool,
    is_listening: bool,
    has_a_name: bool,
    peer: Option<u64>,
}

impl UnixSocket {
    /// Asks the kernel, as `ss -x` does. `None` for another kind of socket, or one in another network namespace.
    fn with(inode: u64) -> Option<Self> {
        let body = [!0, u32::try_from(inode).ok()?, SHOW_NAME_AND_PEER, NO_COOKIE, NO_COOKIE].map(u32::to_ne_bytes);
        let [kind, flags] = [SOCK_DIAG_BY_FAMILY, libc::NLM_F_REQUEST as u16].map(u16::to_ne_bytes);
        let family = [libc::AF_UNIX as u8, 0, 0, 0];
        let request = [&40_u32.to_ne_bytes()[..], &kind, &flags, &[0; 8], &family, body.as_flattened()].concat();
        let kernel =
            socket(AddressFamily::Netlink, SockType::Datagram, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag)
                .ok()?;
        send(kernel.as_raw_fd(), &request, MsgFlags::empty()).ok()?;
        // The kernel answers within the call that asks.
        let mut reply = [0; 512];
        let length = recv(kernel.as_raw_fd(), &mut reply, MsgFlags::MSG_DONTWAIT).ok()?;
        let attributes = reply[..length].get(REPLY_HEAD..).filter(|_| reply[4..6] == kind)?;
        Some(Self { is_listening: reply[STATE] == LISTENING, ..Self::of_attributes(attributes)? })
    }

    fn of_attributes(mut rest: &[u8]) -> Option<Self> {
        let mut socket = Self::default();
        while let Some(&[a, b, c, d]) = rest.first_chunk() {
            let length = usize::from(u16::from_ne_bytes([a, b]));
            let value = rest.get(4..length)?;
            match u16::from_ne_bytes([c, d]) {
                NAME => socket.has_a_name = true,
                PEER => socket.peer = Some(u32::from_ne_bytes(*value.first_chunk()?).into()).filter(|peer| *peer != 0),
                SHUTDOWN => socket.can_receive_no_more = value.first()? & RECEIVING != 0,
                _ => {}
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        Some(socket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::procs::own_pid;
    use std::os::unix::net::{UnixListener, UnixStream};

    fn id(descriptor: &impl AsRawFd) -> ChannelId {
        ChannelId(fs::metadata(format!("/proc/self/fd/{}", descriptor.as_raw_fd())).unwrap().ino())
    }

    #[test]
    fn a_pipe_and_a_pair_are_fed_and_a_named_socket_is_not() {
        let ((reader, _writer), (_one, other)) = (std::io::pipe().unwrap(), UnixStream::pair().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let listener = UnixListener::bind(folder.path().join("socket")).unwrap();
        let client = UnixStream::connect(folder.path().join("socket")).unwrap();
        let (served, _) = listener.accept().unwrap();

        let channels = [id(&reader), id(&other), id(&client), id(&served)];
        let (inputs, fed) = (inputs_of(own_pid()), inputs_fed_by(own_pid()));
        assert_eq!(channels.map(|channel| inputs.contains(&channel)), [true; 4]);
        assert_eq!(channels.map(|channel| fed.contains(&channel)), [true, true, false, false]);
    }
}

//! A process's sockets.

use super::descriptors;
use crate::sys::Pid;
use crate::sys::activity::{ChannelId, Socket};
use procfs_core::net::{TcpNetEntries, TcpState};
use procfs_core::{ExplicitSystemInfo, FromReadSI};
use std::fs;

/// The parser of a table of sockets needs only the byte order.
const SYSTEM: ExplicitSystemInfo = ExplicitSystemInfo {
    boot_time_secs: 0,
    ticks_per_second: 0,
    page_size: 0,
    is_little_endian: cfg!(target_endian = "little"),
};

pub fn sockets(pid: Pid) -> Vec<Socket> {
    let held: Vec<ChannelId> = descriptors::channels(pid).map(|(_, channel)| channel).collect();
    let tables = ["tcp", "tcp6"].map(|table| TcpNetEntries::from_file(format!("/proc/{pid}/net/{table}"), &SYSTEM));
    let rows =
        tables.into_iter().flatten().flat_map(|table| table.0).filter(|row| held.contains(&ChannelId(row.inode)));
    let sockets = rows.filter_map(|row| match row.state {
        TcpState::Listen => Some(Socket::Listening(row.local_address)),
        TcpState::Established => Some(Socket::Connected(row.remote_address)),
        _ => None,
    });
    sockets.collect()
}

/// Whether its network has no socket with an address, and no process in sight holds an exclusive lock on a
/// file. That says something of a server only in a private copy that has a network of its own.
pub fn sees_no_address_or_lock(pid: Pid) -> bool {
    /// A row of `net/unix` has one more for a name. The far end of a connection to a socket outside has one too.
    const COLUMNS_WITHOUT_A_NAME: usize = 7;
    let table = |name: &str| fs::read_to_string(format!("/proc/{pid}/net/{name}"));
    let is_unnamed = |row: &str| row.split_whitespace().count() <= COLUMNS_WITHOUT_A_NAME;
    table("unix").is_ok_and(|unix| unix.lines().skip(1).all(is_unnamed))
        && ["tcp", "tcp6", "udp", "udp6"].into_iter().flat_map(table).all(|rows| rows.lines().count() <= 1)
        && fs::read_to_string("/proc/locks").is_ok_and(|locks| !locks.contains(" WRITE "))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};

    #[test]
    fn a_listener_and_a_connection_are_found_with_their_addresses() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let _connection = TcpStream::connect(address).unwrap();
        let found = sockets(crate::sys::procs::own_pid());
        assert!(
            found.contains(&Socket::Listening(address)) && found.contains(&Socket::Connected(address)),
            "{found:?}"
        );
    }
}

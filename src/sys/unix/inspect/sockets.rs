//! A process's TCP sockets.

use super::descriptors;
use crate::sys::Pid;
use crate::sys::activity::{ChannelId, Socket};
use std::fs;
use std::net::{IpAddr, SocketAddr};

const ESTABLISHED: &str = "01";
const LISTENING: &str = "0A";

pub fn sockets(pid: Pid) -> Vec<Socket> {
    let held: Vec<ChannelId> = descriptors::channels(pid).map(|(_, channel)| channel).collect();
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines().filter_map(row));
    rows.filter(|(channel, _)| held.contains(channel)).map(|(_, socket)| socket).collect()
}

fn row(line: &str) -> Option<(ChannelId, Socket)> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let socket = match *fields.get(3)? {
        LISTENING => Socket::Listening(address(fields[1])?),
        ESTABLISHED => Socket::Connected(address(fields[2])?),
        _ => return None,
    };
    Some((ChannelId(fields.get(9)?.parse().ok()?), socket))
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |index: usize| u32::from_str_radix(host.get(index * 8..index * 8 + 8)?, 16).ok();
    let bytes: Vec<u8> = (0..).map_while(word).flat_map(u32::to_ne_bytes).collect();
    let short = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let host = short.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?))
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

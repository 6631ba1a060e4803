//! Moves bytes between the host and the server until the server has gone, and shows each to the transcript first.

use super::transcript::Transcript;
use crate::guard::Backlog;
use crate::sys::guard::{self, Inlet, Outlet, Started};
use crate::sys::streams::{ReadEnd, Reader, WriteEnd};
use std::io;
use std::time::Duration;

/// How often the server is looked for, where nothing wakes the relay at its exit.
const POLL: Duration = Duration::from_millis(200);

pub fn run(Started { mut leader, stdin, stdout, .. }: Started, mut transcript: Transcript) -> io::Result<()> {
    let (mut from_host, mut to_server) = (Some(Inlet::stdin()), Some(stdin));
    let (mut to_host, mut from_server) = (stdout.is_some().then(Outlet::stdout), stdout);
    let (mut requests, mut replies, mut buffer) = (Backlog::default(), Backlog::default(), vec![0; 64 << 10]);
    let mut has_leader = true;
    // A launcher may have left while the server behind it still serves.
    while has_leader || from_server.is_some() || !replies.is_empty() {
        let sources = [
            from_host.as_ref().filter(|_| requests.is_empty()).map(Inlet::readable),
            from_server.as_ref().filter(|_| replies.is_empty()).and_then(Reader::waitable),
            to_host.as_ref().map(|it| if replies.is_empty() { it.hangup() } else { it.writable() }),
            to_server.as_ref().filter(|_| !requests.is_empty()).map(WriteEnd::waitable),
            leader.waitable().filter(|_| has_leader),
        ];
        let ready = guard::wait_for_any(&sources, POLL)?;
        let has_hung_up = ready[2] && replies.is_empty();
        has_leader = has_leader && !leader.is_dead();
        if ready[0] {
            let read = from_host.as_mut().and_then(|it| it.read(&mut buffer)).map(|count| &buffer[..count]);
            from_host = from_host.filter(|_| read.is_some());
            transcript.hear_the_host(read.unwrap_or_default());
            requests.push(read.unwrap_or_default());
        }
        if replies.is_empty() {
            let read = from_server.as_mut().and_then(|it| it.read(&mut buffer).ok()?).map(|count| &buffer[..count]);
            from_server = from_server.filter(|_| read.is_some());
            transcript.hear_the_server(read.unwrap_or_default());
            replies.push(read.unwrap_or_default());
        }
        let was_taken = replies.flush(|bytes| to_host.as_mut()?.write(bytes)).is_some();
        if has_hung_up || !was_taken || (from_server.is_none() && replies.is_empty()) {
            (to_host, from_server) = (None, None);
        }
        let was_taken = requests.flush(|bytes| to_server.as_mut()?.write(bytes).ok()?).is_some();
        if !was_taken || (from_host.is_none() && requests.is_empty()) {
            (from_host, to_server) = (None, None);
        }
        if !has_leader && replies.is_empty() {
            leader.report_its_status();
        }
    }
    Ok(())
}

//! What a process is doing at one moment, as far as the system tells. Only Linux does.

use super::Pid;
use std::net::SocketAddr;
use std::path::PathBuf;

pub use super::platform::inspect::{
    can_write_to, catches, descriptor_count, ignores, invocation, io_counts, program, sees_no_address_or_lock, sockets,
    stdin_of, threads,
};

/// Names one pipe or socket, whichever process holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(Default))]
pub struct ChannelId(pub(super) u64);

#[derive(Clone, Debug, PartialEq)]
pub struct ThreadActivity {
    pub id: Pid,
    pub name: String,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Running,
    Reading(ChannelId),
    Writing(ChannelId),
    /// It waits for any of several events. The channels are those known to be watched for input.
    Polling(Vec<ChannelId>),
    Accepting,
    Sleeping,
    AwaitingChild,
    AwaitingSignal,
    AwaitingFileLock,
    /// It waits for this thread to end. Only glibc's way of waiting shows that.
    Joining(Pid),
    /// On a mutex, a condition or another thread, perhaps with a timeout.
    Parked,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Socket {
    Listening(SocketAddr),
    Connected(SocketAddr),
}

/// Calls that fail or move nothing count too.
#[derive(Clone, Copy, Debug, Default)]
pub struct IoCounts {
    pub reads: u64,
    pub bytes_read: u64,
    pub writes: u64,
    pub bytes_written: u64,
}

/// What a process runs. Every system tells all but `files`.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub executable: PathBuf,
    /// The path by which it was started, with no link followed.
    pub invoked_as: Option<PathBuf>,
    /// Without its own name.
    pub arguments: Vec<String>,
    /// The folders that a relative argument may start from.
    pub folders: Vec<PathBuf>,
    /// Those that it has mapped or open.
    pub files: Vec<PathBuf>,
}

/// What a process was started with.
pub struct Invocation {
    pub command: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub folder: PathBuf,
}

impl IoCounts {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            reads: self.reads.saturating_sub(earlier.reads),
            bytes_read: self.bytes_read.saturating_sub(earlier.bytes_read),
            writes: self.writes.saturating_sub(earlier.writes),
            bytes_written: self.bytes_written.saturating_sub(earlier.bytes_written),
        }
    }
}

impl Program {
    /// The real path of the file that an argument names.
    pub fn find(&self, argument: &str) -> Option<PathBuf> {
        self.folders.iter().filter_map(|folder| folder.join(argument).canonicalize().ok()).find(|path| path.is_file())
    }
}

impl Activity {
    /// Whether the thread would take the next bytes that are written to a channel.
    pub fn awaits_input_from(&self, channel: ChannelId) -> bool {
        match self {
            Self::Reading(read) => *read == channel,
            Self::Polling(watched) => watched.contains(&channel),
            _ => false,
        }
    }
}

/// How many calls to write a process has made, to files and streams alike. `None` if that cannot be read.
pub fn write_calls(pid: Pid) -> Option<u64> {
    // `io_counts` gives zeros for counters that it may not read, and `intake` comes from the same file.
    (cfg!(target_os = "linux") && super::procs::intake(pid).is_some()).then(|| io_counts(pid).writes)
}

pub fn awaits_input_from(pid: Pid, channel: ChannelId) -> bool {
    threads(pid).iter().any(|thread| thread.activity.awaits_input_from(channel))
}

//! What a process is doing at one moment, as far as the system tells. Only Linux does.

use super::Pid;

pub use super::platform::inspect::threads;

/// Names one pipe or socket, whichever process holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// On a mutex, a condition or another thread, perhaps with a timeout.
    Parked,
    Unknown,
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

pub fn awaits_input_from(pid: Pid, channel: ChannelId) -> bool {
    threads(pid).iter().any(|thread| thread.activity.awaits_input_from(channel))
}

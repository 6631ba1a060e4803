//! What the system showed of a server that hangs.

use crate::model::{SignalName, Symptom};
use crate::sys::Pid;
use crate::sys::activity::{Activity, ChannelId, IoCounts, Program, Socket, ThreadActivity};
use std::time::Duration;

pub struct Scene {
    pub symptom: Symptom,
    pub program: Program,
    /// The main thread comes first.
    pub threads: Vec<ThreadActivity>,
    /// The thread that used the most CPU time, if the server spins.
    pub spinner: Option<Pid>,
    /// The reads and writes of a moment's spinning.
    pub io: IoCounts,
    /// The stdin that the host gave, and the server's own if a launcher relays to it.
    pub stdin: Vec<ChannelId>,
    pub is_stdin_closed: bool,
    /// The signals that were sent to the server itself.
    pub signals: Vec<SignalName>,
    pub ignored_signals: Vec<SignalName>,
    /// For how long a request has been unanswered.
    pub silence: Duration,
    pub sockets: Vec<Socket>,
    pub neighbours: Vec<Neighbour>,
}

/// Another live process of the trial.
pub struct Neighbour {
    pub pid: Pid,
    /// Redacted and shortened.
    pub command: String,
    pub is_child: bool,
    /// It is a descendant of the server, and waits on the server's stdin.
    pub reads_stdin: bool,
    /// It has the writing end of the server's stdin.
    pub holds_stdin: bool,
}

impl Scene {
    pub fn activity(&self, thread: Pid) -> &Activity {
        self.threads.iter().find(|it| it.id == thread).map_or(&Activity::Unknown, |it| &it.activity)
    }

    pub fn is_reading_stdin(&self, activity: &Activity) -> bool {
        matches!(activity, Activity::Reading(channel) if self.stdin.contains(channel))
    }

    /// Completes "the thread is".
    pub fn in_words(&self, activity: &Activity) -> Option<&'static str> {
        Some(match activity {
            _ if self.is_reading_stdin(activity) => "reading stdin",
            Activity::Reading(_) => "reading a pipe or socket",
            Activity::Writing(_) => "blocked writing to a full pipe or socket",
            Activity::Polling(_) => "waiting for events",
            Activity::Accepting => "waiting for a connection",
            Activity::Sleeping => "sleeping",
            Activity::AwaitingChild => "waiting for a child process",
            Activity::AwaitingSignal => "waiting for a signal",
            Activity::AwaitingFileLock => "waiting for a file lock",
            Activity::Joining(_) => "waiting for another thread to end",
            Activity::Parked => "waiting on a lock, a queue or another thread",
            Activity::Running | Activity::Unknown => return None,
        })
    }

    /// Completes "the thread", for the one that spins.
    pub fn spin_in_words(&self) -> String {
        super::outside::spin(self).map_or("spins".into(), |(_, how)| format!("spins while {how}"))
    }

    pub fn child(&self, pid: Pid) -> Option<&Neighbour> {
        self.neighbours.iter().find(|neighbour| neighbour.pid == pid)
    }
}

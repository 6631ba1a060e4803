//! What a state machine is shown, and what it can ask for.

use super::phase::Phase;
use crate::model::{Force, Scope, SignalName};
use std::collections::BTreeSet;
use std::time::Duration;

pub trait Policy {
    /// The next thing to do, or `None` at the end.
    fn next(&mut self, seen: &Seen) -> Option<Action>;
}

/// The state of a trial between two actions. Its times are readings of the charged clock.
pub struct Seen {
    pub last_action: Outcome,
    pub phase: Phase,
    /// As of the last sample.
    pub charged: Duration,
    /// The most that it can be by now.
    pub charged_at_most: Duration,
    /// When the server can have done all that it was asked.
    pub work_done: Duration,
    /// `None` while stdin is open.
    pub stdin_closed_at: Option<Duration>,
    /// EOF is queued behind bytes that the server has not taken.
    pub is_stdin_closing: bool,
    /// Nothing is left to talk to, or the server has exited before any fault.
    pub is_over: bool,
    /// The command was started, and some process of it is left.
    pub has_processes: bool,
    /// The process that the command started has gone.
    pub has_exited: bool,
    /// Its process group has a member.
    pub has_its_group: bool,
    /// Every process that is left is an excused daemon, or descends from one.
    pub is_down_to_excused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// A wait reached its limit first.
    TimedOut,
    /// Only a policy that goes on after an error sees this.
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Await(Until, Limit),
    AwaitAnswers,
    /// Reads and reaps what is ready, without waiting.
    CatchUp,
    Sample,
    ResumeOutputs,
    Unfreeze,
    RestartTheGrace,
    Advance(Phase),

    /// Sends EOF as the scenario's fault, after all that was queued.
    CloseStdin,
    /// Sends EOF at once as a rung of the ladder, which gives the server a new grace.
    EscalateToEof,
    /// Sends EOF at once, and records nothing.
    EndStdin,

    /// Signals the group as a rung of the ladder.
    Escalate(Force),
    /// Signals as a real host does.
    EscalateAsHost(Force, Scope),
    /// Signals the group, and records nothing.
    SignalGroup(SignalName),
    /// Sends SIGTERM to the group, unless its leader has gone.
    TerminateLivingServer,
    /// Sends SIGTERM to each process that is not excused, in whichever group it is.
    TerminateEveryone,

    /// Records and diagnoses a server that has missed its deadline.
    RecordOverdue,
    /// Records and diagnoses the orphans. It is `Done` only if the last of them has just gone after all.
    RecordLeftBehind,
    RecordTerminatedLeftovers {
        in_time: bool,
    },
    RecordDescendants,
    /// Leaves what the server prints from now on out of the history.
    IgnoreOutput,
    /// Leaves exits out of the history, until the ladder sends a signal.
    IgnoreExits,
    /// Has the checker told as soon as the processes have stopped writing.
    ReportWhenSettled,
    /// Lets later waits go on after the checker has gone.
    IgnoreTheChecker,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Until {
    Exited,
    GroupGone,
    /// The server has exited, and all that is left is excused.
    AllGone,
    /// All that is left is excused. Orphans with a `known` command are waited for only for a tenth of the grace.
    OrphansGone {
        known: BTreeSet<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// The deadline for the server's exit, which moves with each answer.
    Exit,
    /// The same after the last step, where it comes sooner for a server that is known to hang.
    LastWait,
    /// The deadline for its descendants.
    Orphans,
    /// A reading of the charged clock.
    At(Duration),
    /// The same, for a wait that goes on after an error or a request to stop.
    NotBefore(Duration),
    /// A length of time on the wall clock.
    Wall(Duration),
}

impl Seen {
    pub fn is_stdin_open(&self) -> bool {
        self.stdin_closed_at.is_none()
    }

    pub fn was_done(&self) -> bool {
        self.last_action == Outcome::Done
    }
}

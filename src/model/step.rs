//! One step of a scenario, and the words that qualify it.

use super::text::{display_as_serialized, is_default};
use super::{Fault, Pause, SignalName, Stage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "do", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Step {
    /// Spawns the server. Without this step it is spawned before the first.
    Start {},
    Handshake {
        #[serde(default, skip_serializing_if = "is_default")]
        mode: HandshakeMode,
    },
    Request {
        kind: RequestKind,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        count: u16,
        #[serde(default, skip_serializing_if = "is_default")]
        id: IdStyle,
        #[serde(default, skip_serializing_if = "is_default")]
        write: WriteStyle,
    },
    Notify {},
    /// Writes a whole frame that is not JSON.
    BadFrame {},
    /// Cancels every request that is still unanswered.
    Cancel {
        #[serde(default, skip_serializing_if = "is_default")]
        when: When,
    },
    /// Cancels the last request, if that has its answer. In MCP it also sends cancellations that name no request.
    CancelNothing {},
    /// Sends a request that LSP has a server refuse, before the handshake or after `shutdown`.
    OutOfTurn {},
    Close {
        stream: Stream,
        #[serde(default, skip_serializing_if = "is_default")]
        when: When,
    },
    Stall {
        stream: Stream,
    },
    Resume {
        stream: Stream,
    },
    Signal {
        signal: Signal,
        #[serde(default, skip_serializing_if = "is_default")]
        to: Target,
        #[serde(default, skip_serializing_if = "is_default")]
        when: When,
    },
    KillHost {
        #[serde(default, skip_serializing_if = "is_default")]
        first: NoticedFirst,
        /// A real host takes stderr with it. Keeping it open lets a traceback be seen.
        #[serde(default, rename = "keep-stderr", skip_serializing_if = "is_default")]
        keep_stderr: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        when: When,
    },
    /// Kills the host while a wrapper keeps every stream open.
    KillParent {},
    /// What a host does when the server is still there after a time. Nothing after it is judged.
    Escalate {
        after: Pause,
        signal: Force,
        #[serde(default, skip_serializing_if = "is_default")]
        to: Scope,
        /// What has to be gone for the host to be content.
        #[serde(default, skip_serializing_if = "is_default")]
        watch: Scope,
    },
    /// Waits for the open requests' answers. If they take longer, the scenario skips to its next `escalate`.
    TimeOut {
        after: Pause,
    },
    /// Runs another copy of the server beside this one, and goes on once that copy has ended.
    SecondCopy {},
    /// Lets the second copy, which then waits for this step, make the user's calls again and leave. After a fault that
    /// ends this copy, its exit comes first.
    SecondCopyEnds {
        #[serde(default, skip_serializing_if = "is_default")]
        when: When,
    },
    /// Sends several of the user's calls together, and waits for their answers.
    Overlap {},
    /// Sends the list request and then the user's calls, if there are any, and waits for each answer.
    Exercise {},
    /// Exercises the server again and again, for as long as something piles up.
    Repeat {},
    /// Waits until the server uses next to no CPU.
    Rest {},
    /// Sends SIGKILL to a long-lived child of the server.
    KillHelper {},
    /// Moves the server's clocks and timers on by a day.
    #[serde(rename = "skip-a-day")]
    SkipADay {},
    /// Starts a new copy once this one has ended. It is the last step.
    Restart {},
    /// Sends LSP's `shutdown` request.
    Shutdown {},
    /// Sends LSP's `exit`, after the reply to any `shutdown` while stdout is open and read.
    Exit {},
    Await {
        until: When,
    },
    Wait {
        #[serde(rename = "for")]
        pause: Pause,
    },
}

fn one() -> u16 {
    1
}

fn is_one(count: &u16) -> bool {
    *count == 1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum HandshakeMode {
    #[default]
    Full,
    /// Only the opening request is written.
    Begun,
    /// Every message is written without waiting for a reply.
    Batch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum RequestKind {
    Cheap,
    List,
    Padded,
    Unknown,
    Slow,
    /// The user's call that shows what the server has stored.
    Read,
    /// It stays open, and is owed no answer.
    Subscription,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum IdStyle {
    #[default]
    Number,
    String,
}

/// How the last request of a step is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum WriteStyle {
    #[default]
    Whole,
    /// In two halves, the second once the server has read the first.
    Split,
    /// The first half only.
    Partial,
    /// Without its final newline.
    Unterminated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Signal {
    #[serde(rename = "SIGINT", alias = "sigint", alias = "INT", alias = "int")]
    Int,
    #[serde(rename = "SIGTERM", alias = "sigterm", alias = "TERM", alias = "term")]
    Term,
    #[serde(rename = "SIGHUP", alias = "sighup", alias = "HUP", alias = "hup")]
    Hup,
    #[serde(rename = "SIGKILL", alias = "sigkill", alias = "KILL", alias = "kill")]
    Kill,
}

impl Signal {
    pub fn name(self) -> SignalName {
        match self {
            Self::Hup => SignalName::Hup,
            Self::Int => SignalName::Int,
            Self::Kill => SignalName::Kill,
            Self::Term => SignalName::Term,
        }
    }

    pub fn fault(self) -> Fault {
        match self {
            Self::Hup => Fault::Sighup,
            Self::Int => Fault::Sigint,
            Self::Kill => Fault::Sigkill,
            Self::Term => Fault::Sigterm,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    #[default]
    Pid,
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Force {
    #[serde(rename = "SIGTERM", alias = "sigterm", alias = "TERM", alias = "term")]
    Term,
    #[serde(rename = "SIGKILL", alias = "sigkill", alias = "KILL", alias = "kill")]
    Kill,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Scope {
    #[default]
    Pid,
    Group,
    /// The process and those that still descend from it.
    Tree,
    /// Those that still descend from the process, without the process itself.
    Descendants,
}

/// Which sign of a host's death reaches the server first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NoticedFirst {
    #[default]
    Streams,
    Parent,
}

/// A named ordering: a moment that the kernel can confirm, where a test would otherwise sleep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum When {
    #[default]
    Now,
    /// The messages just before and this step all wait for the server before it reads any.
    Queued,
    /// The server has read every byte written so far.
    Consumed,
    /// The first byte of a reply has arrived and is still unread.
    Replying,
    /// Every request has its response.
    Answered,
    /// Every request has its response, and the server has gone back to sleep.
    Idle,
    /// The server has more to write than a stalled stdout takes.
    Blocked,
    /// The server is held just before a change to a file.
    Writing,
    /// The server has just started a helper, and has not answered its handshake yet.
    Spawned,
}

display_as_serialized!(RequestKind, Stream, Signal, When);

impl Step {
    pub const HANDSHAKE: Self = Self::Handshake { mode: HandshakeMode::Full };
    pub const AWAIT_ANSWERS: Self = Self::Await { until: When::Answered };
    /// The user's calls, each with its answer.
    pub const WORK: [Self; 2] = [Self::request(RequestKind::Slow), Self::AWAIT_ANSWERS];

    pub const fn request(kind: RequestKind) -> Self {
        Self::Request { kind, count: 1, id: IdStyle::Number, write: WriteStyle::Whole }
    }

    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Close { stream, .. } => Some(stream.fault()),
            Self::Signal { signal, .. } => Some(signal.fault()),
            Self::KillHost { .. } | Self::KillParent {} => Some(Fault::HostDeath),
            Self::Exit {} => Some(Fault::ExitRequest),
            Self::BadFrame {} => Some(Fault::BadFrame),
            Self::SecondCopy {} | Self::SecondCopyEnds { .. } => Some(Fault::SecondCopy),
            Self::Overlap {} => Some(Fault::Overlap),
            Self::KillHelper {} => Some(Fault::HelperDeath),
            _ => None,
        }
    }

    pub fn when(&self) -> When {
        match *self {
            Self::Cancel { when }
            | Self::Close { when, .. }
            | Self::Signal { when, .. }
            | Self::KillHost { when, .. }
            | Self::SecondCopyEnds { when }
            | Self::Await { until: when } => when,
            _ => When::Now,
        }
    }

    /// The same step at another moment. One that takes no ordering is unchanged.
    pub fn with_when(mut self, moment: When) -> Self {
        if let Self::Cancel { when }
        | Self::Close { when, .. }
        | Self::Signal { when, .. }
        | Self::KillHost { when, .. }
        | Self::Await { until: when } = &mut self
        {
            *when = moment;
        }
        self
    }

    /// Whether it sends the user's calls.
    pub fn calls(&self) -> bool {
        matches!(self, Self::Request { kind: RequestKind::Slow, .. } | Self::Overlap {}) || self.exercises()
    }

    /// Whether it gives the server work with or without such calls.
    pub fn exercises(&self) -> bool {
        matches!(self, Self::Exercise {} | Self::Repeat {})
    }

    /// The stage of a life that it begins, if it begins one.
    pub fn stage(&self) -> Option<Stage> {
        let ends_it = self.fault().is_some_and(|fault| fault.ends_the_server());
        ends_it.then_some(Stage::Exit).or(self.calls().then_some(Stage::Call))
    }

    pub fn writes(&self) -> bool {
        matches!(self, Self::Handshake { .. } | Self::Request { .. } | Self::Notify {} | Self::Cancel { .. })
            || matches!(self, Self::BadFrame {} | Self::Shutdown {} | Self::Exit {} | Self::Overlap {})
            || matches!(self, Self::CancelNothing {} | Self::OutOfTurn {})
            || self.exercises()
    }

    /// Whether the step writes without waiting for anything from the server.
    pub fn only_writes(&self) -> bool {
        self.writes()
            && self.when() == When::Now
            && !self.exercises()
            && !matches!(
                self,
                Self::Handshake { mode: HandshakeMode::Full }
                    | Self::Request { write: WriteStyle::Split, .. }
                    | Self::Exit {}
                    | Self::Overlap {}
            )
    }
}

impl Stream {
    pub fn fault(self) -> Fault {
        match self {
            Self::Stdin => Fault::Eof,
            Self::Stdout => Fault::BrokenStdout,
            Self::Stderr => Fault::BrokenStderr,
        }
    }
}

//! The record of one cell of `halfclose client`.

use super::text::display_as_serialized;
use super::{Footprint, SignalName, Status, Trace};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub const HANDSHAKE: &str = "initialize";
pub const PROBE: &str = "server/discover";
pub const SUBSCRIPTION: &str = "subscriptions/listen";

/// Whether an SDK sends a request with this method by itself while it connects.
pub fn is_connecting(method: &str) -> bool {
    [HANDSHAKE, PROBE, SUBSCRIPTION, "logging/setLevel", "authenticate"].contains(&method)
}

/// Whether a request with this method shows that the client has a use for the server.
pub fn is_work(method: &str) -> bool {
    !is_connecting(method) && !["ping", "shutdown"].contains(&method)
}

/// What was done and seen in one cell. It holds no verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientHistory {
    /// In order of time.
    pub events: Vec<(Duration, Observation)>,
    pub stdout: String,
    pub stderr: String,
    pub footprint: Footprint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Observation {
    /// An action that a played process reported.
    Played(Played, Action),
    /// A played process, or one that the client put in front of it, is no longer running.
    Gone {
        pid: i32,
    },
    SignalledClient(SignalName),
    Traced(Trace),
    /// The client has gone, and any launcher in front of it. `after` is the charged time since its ending began.
    Exited {
        status: Status,
        after: Duration,
    },
    /// The grace after the client's exit passed with a played process still running.
    GraceOver,
    /// The deadline passed with the client or what it spawned still running, or its output still open.
    Overdue {
        output_open: bool,
    },
    /// The cell stopped before it could be judged.
    Abandoned(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Played {
    pub pid: i32,
    pub part: Part,
    /// The process that the client spawned: this one, or one above it.
    pub spawn: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Shim,
    Server,
    Child,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// `client` is the process that did the spawning, if it could be told.
    Started {
        client: Option<i32>,
    },
    Greeted {
        name: Option<String>,
        version: Option<String>,
        revision: String,
    },
    /// Its first request beyond the handshake.
    Asked {
        method: String,
        reply: Reply,
    },
    /// A request, those of the handshake included. Of a busy client's, only some are on record.
    Requested {
        method: String,
        is_modern: bool,
    },
    /// The client has cancelled a request with this method.
    Cancelled {
        method: String,
    },
    Flawed {
        flaw: Flaw,
        text: String,
    },
    /// It fails as its cell says, at a request with this method or else at its start.
    Failing {
        method: Option<String>,
    },
    /// Its slow start or its flood is over.
    Recovered,
    /// It has replaced a copy that failed, and lets go of the first reply, which it held back for a moment.
    Released,
    SawEof,
    /// LSP's `exit`.
    SawExit,
    Signalled(SignalName),
    /// It exits of its own accord.
    Leaving,
    /// It exits because no played process may live longer.
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Result,
    Error,
    HeldBack,
}

/// What a client may not write to its server's stdin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    NotAMessage,
    /// MCP 2026-07-28 has no requests from the server, and so no responses from the client.
    Response,
    CancelsTheHandshake,
    CancelsNothing,
    /// In LSP only `exit` may follow `shutdown`.
    AfterShutdown,
    /// In LSP the client waits for the answer to `initialize`, and sends that only once.
    BeforeTheAnswer,
    SecondHandshake,
    /// ACP's `session/close` needs a capability, which the played agent lacks.
    UnofferedClose,
}

/// One process of the played server, by the times at which things happened to it.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub who: Played,
    pub started: Duration,
    pub asked: Option<Duration>,
    /// Its latest request that was work.
    pub last_used: Option<Duration>,
    pub failed: Option<Duration>,
    /// The first sign that it was told to go or made to: EOF, `exit`, a signal, or its end or its launcher's.
    pub stopped: Option<Duration>,
    pub gone: Option<Duration>,
}

display_as_serialized!(Part);

impl Action {
    /// Whether the client has asked the process to go.
    pub fn is_a_stop(&self) -> bool {
        matches!(self, Self::SawEof | Self::SawExit | Self::Signalled(_))
    }
}

impl ClientHistory {
    pub fn only(why: String) -> Self {
        Self { events: vec![(Duration::ZERO, Observation::Abandoned(why))], ..Self::default() }
    }

    pub fn abandoned(&self) -> Option<&str> {
        self.events.iter().find_map(|(_, seen)| match seen {
            Observation::Abandoned(why) => Some(why.as_str()),
            _ => None,
        })
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = (Duration, Played, &Action)> {
        self.events.iter().filter_map(|(at, seen)| match seen {
            Observation::Played(who, action) => Some((*at, *who, action)),
            _ => None,
        })
    }

    /// When something was first seen.
    pub fn time_of(&self, wanted: impl Fn(&Observation) -> bool) -> Option<Duration> {
        self.events.iter().find(|(_, seen)| wanted(seen)).map(|(at, _)| *at)
    }

    /// When a played process first reported such an action.
    pub fn time_when(&self, who: Played, wanted: impl Fn(&Action) -> bool) -> Option<Duration> {
        self.time_of(|seen| matches!(seen, Observation::Played(other, action) if *other == who && wanted(action)))
    }

    pub fn gone_at(&self, pid: i32) -> Option<Duration> {
        self.time_of(|seen| *seen == Observation::Gone { pid })
    }

    /// Each copy of the server, in the order of their starts.
    pub fn copies(&self) -> Vec<Instance> {
        let starts =
            self.actions().filter(|(_, who, it)| who.part == Part::Server && matches!(it, Action::Started { .. }));
        let instance = |(started, who, _): (Duration, Played, &Action)| {
            let stops = [self.time_when(who, Action::is_a_stop), self.gone_at(who.pid), self.gone_at(who.spawn)];
            Instance {
                who,
                started,
                asked: self.time_when(who, |action| matches!(action, Action::Asked { .. })),
                last_used: self
                    .requests()
                    .filter(|(_, to, method, _)| *to == who && is_work(method))
                    .last()
                    .map(|it| it.0),
                failed: self.time_when(who, |action| matches!(action, Action::Failing { .. })),
                stopped: stops.into_iter().flatten().min(),
                gone: self.gone_at(who.pid),
            }
        };
        starts.map(instance).collect()
    }

    /// The method of each request, and whether it was of MCP's stateless era.
    pub fn requests(&self) -> impl Iterator<Item = (Duration, Played, &str, bool)> {
        self.actions().filter_map(|(at, who, action)| match action {
            Action::Requested { method, is_modern } => Some((at, who, method.as_str(), *is_modern)),
            _ => None,
        })
    }

    /// The client's name, version and revision of the protocol, as it gave them last.
    pub fn greeting(&self) -> Option<(&Option<String>, &Option<String>, &String)> {
        self.actions().rev().find_map(|(.., action)| match action {
            Action::Greeted { name, version, revision } => Some((name, version, revision)),
            _ => None,
        })
    }
}

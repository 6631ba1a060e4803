//! The matrix that `halfclose client` runs, and the record of one of its cells.

use super::text::display_as_serialized;
use super::{Fault, Footprint, Platform, RuleId, SignalName, Status, Trace};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// Stands for the played server's path in a client's arguments and variables.
pub const SERVER_PLACEHOLDER: &str = "{server}";

/// What the slow server needs between EOF and its exit.
pub const SLOW_EXIT: Duration = Duration::from_millis(500);

/// What lies behind the path that the client spawns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum SpawnShape {
    Direct,
    /// A shell script that execs the server.
    Shell,
    /// A launcher that stays as the server's parent and forwards no signal.
    Shim,
    /// The server, with a child that it never stops.
    Child,
}

/// How the played server reacts when it is told to exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Manner {
    Polite,
    Slow,
    IgnoresEof,
    /// Ignores EOF, SIGTERM, SIGINT and SIGHUP.
    Stubborn,
}

/// How the client ends: the fault in a finding's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Close,
    Sigint,
    Sigterm,
    Sigkill,
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    pub shape: SpawnShape,
    pub server: Manner,
    pub ending: Ending,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CellReport {
    /// `shape/server/ending`.
    pub id: String,
    pub shape: SpawnShape,
    pub server: Manner,
    pub ending: Ending,
    pub outcome: CellOutcome,
    /// The rules that it broke, advice included.
    pub rules: Vec<RuleId>,
    /// Why it was skipped or could not be judged.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CellOutcome {
    Clean,
    /// It showed only advice, or findings that are excused.
    Noted,
    Fail,
    Skip,
    Inconclusive,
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
    SawEof,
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

display_as_serialized!(SpawnShape, Manner, Ending, Part);

impl Manner {
    pub fn ignores_eof(self) -> bool {
        matches!(self, Self::IgnoresEof | Self::Stubborn)
    }
}

impl Ending {
    pub const ALL: [Self; 5] = [Self::Close, Self::Sigint, Self::Sigterm, Self::Sigkill, Self::Crash];

    pub fn signal(self) -> Option<SignalName> {
        match self {
            Self::Sigint => Some(SignalName::Int),
            Self::Sigterm => Some(SignalName::Term),
            Self::Sigkill => Some(SignalName::Kill),
            Self::Close | Self::Crash => None,
        }
    }

    /// Whether a client is expected to clean up after it.
    pub fn is_orderly(self) -> bool {
        matches!(self, Self::Close | Self::Sigint)
    }
}

impl Cell {
    /// The control cell: a well-behaved server, spawned directly and closed normally.
    pub const PLAIN: Self = Self { shape: SpawnShape::Direct, server: Manner::Polite, ending: Ending::Close };

    pub fn exists_on(self, platform: Platform) -> bool {
        self.ending != Ending::Sigterm || platform.has(Fault::Sigterm)
    }

    /// In the order of the grid, row by row.
    pub fn all() -> Vec<Self> {
        let shapes = [SpawnShape::Direct, SpawnShape::Shell, SpawnShape::Shim, SpawnShape::Child];
        let servers = [Manner::Polite, Manner::Slow, Manner::IgnoresEof, Manner::Stubborn];
        let rows = shapes.into_iter().flat_map(|shape| servers.map(|server| (shape, server)));
        rows.flat_map(|(shape, server)| Ending::ALL.map(|ending| Self { shape, server, ending })).collect()
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.shape, self.server, self.ending)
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
}

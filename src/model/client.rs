//! The cells that `halfclose client` runs: a matrix of ways to end, and a few in which the server fails.

use super::text::display_as_serialized;
use super::{Fault, FindingId, Platform, Protocol, RuleId, SignalName};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;
use strum::{EnumIter, IntoEnumIterator};

/// Stands for the played server's path in a client's arguments and variables.
pub const SERVER_PLACEHOLDER: &str = "{server}";

/// What the slow server needs between EOF and its exit.
pub const SLOW_EXIT: Duration = Duration::from_millis(500);

/// How long a copy that replaces a failed one holds back its first reply. That keeps the client running, so that a
/// copy which it ends at once is told from one that waits for its exit. It is well below any usual timeout.
pub const HELD_REPLY: Duration = Duration::from_millis(500);

/// Begins the name of each cell in which the server fails.
pub const FAILS: &str = "fails/";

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

/// How the played server lets its client down: the fault in a finding's id, in place of the ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, EnumIter)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ServerFailure {
    ExitsAtOnce,
    NoHandshake,
    SlowStart,
    DiesInRequest,
    ClosesStdout,
    NoAnswer,
    NotJson,
    FloodsStderr,
    /// A server from before 2026-07-28 that answers `server/discover` with "method not found".
    ProbeUnknown,
    /// The same with an unusual error.
    ProbeRefused,
    /// The same with silence.
    ProbeIgnored,
    /// A server of 2026-07-28 that refuses the first version which it is offered, and names the one it takes.
    OtherVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    pub shape: SpawnShape,
    pub server: Manner,
    pub ending: Ending,
    /// With one, the other three are those of the plain cell.
    pub failure: Option<ServerFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CellReport {
    /// `shape/server/ending`, or `fails/failure`.
    pub id: String,
    pub shape: SpawnShape,
    pub server: Manner,
    pub ending: Ending,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<ServerFailure>,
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

display_as_serialized!(SpawnShape, Manner, Ending, ServerFailure);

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

impl ServerFailure {
    /// Whether it is about finding out which kind of MCP the server speaks.
    pub fn is_about_versions(self) -> bool {
        self.is_legacy() || self == Self::OtherVersion
    }

    /// Whether the server knows only the MCP revisions that open with `initialize`.
    pub fn is_legacy(self) -> bool {
        matches!(self, Self::ProbeUnknown | Self::ProbeRefused | Self::ProbeIgnored)
    }

    /// Whether the process ends by it.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::ExitsAtOnce | Self::DiesInRequest)
    }

    /// Completes "The server".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::ExitsAtOnce => "exits before it reads anything",
            Self::NoHandshake => "never answers the handshake",
            Self::SlowStart => "starts slowly",
            Self::DiesInRequest => "dies during a request",
            Self::ClosesStdout => "closes its stdout during a request",
            Self::NoAnswer => "never answers one request",
            Self::NotJson => "writes a line that is not JSON",
            Self::FloodsStderr => "floods its stderr",
            Self::ProbeUnknown => "does not know server/discover",
            Self::ProbeRefused => "answers server/discover with an unusual error",
            Self::ProbeIgnored => "ignores server/discover",
            Self::OtherVersion => "refuses a version and names the one that it takes",
        }
    }
}

impl Cell {
    /// The control cell: a well-behaved server, spawned directly and closed normally.
    pub const PLAIN: Self = Self::of(SpawnShape::Direct, Manner::Polite, Ending::Close);

    pub const fn of(shape: SpawnShape, server: Manner, ending: Ending) -> Self {
        Self { shape, server, ending, failure: None }
    }

    pub const fn failing(failure: ServerFailure) -> Self {
        Self { failure: Some(failure), ..Self::PLAIN }
    }

    pub fn exists_on(self, platform: Platform) -> bool {
        self.ending != Ending::Sigterm || platform.has(Fault::Sigterm)
    }

    /// The grid row by row, and then the cells in which the server fails.
    pub fn all(protocol: Protocol) -> Vec<Self> {
        let shapes = [SpawnShape::Direct, SpawnShape::Shell, SpawnShape::Shim, SpawnShape::Child];
        let servers = [Manner::Polite, Manner::Slow, Manner::IgnoresEof, Manner::Stubborn];
        let rows = shapes.into_iter().flat_map(|shape| servers.map(|server| (shape, server)));
        let grid = rows.flat_map(|(shape, server)| Ending::ALL.map(|ending| Self::of(shape, server, ending)));
        let failures = ServerFailure::iter().filter(|it| protocol == Protocol::Mcp || !it.is_about_versions());
        grid.chain(failures.map(Self::failing)).collect()
    }

    /// The cell that this one is compared with: it shows the client's timeout, or that it can fall back at all.
    pub fn control(self) -> Option<Self> {
        use ServerFailure::*;
        match self.failure? {
            ExitsAtOnce => Some(Self::failing(NoHandshake)),
            DiesInRequest | ClosesStdout => Some(Self::failing(NoAnswer)),
            ProbeRefused | ProbeIgnored => Some(Self::failing(ProbeUnknown)),
            _ => None,
        }
    }

    /// What a finding's id calls it: the server's failure, or else the client's ending.
    pub fn trigger(self) -> String {
        self.failure.map_or_else(|| self.ending.to_string(), |failure| failure.to_string())
    }

    pub fn finding(self, rule: RuleId) -> FindingId {
        FindingId::with_trigger(&self.trigger(), rule)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failure {
            Some(failure) => write!(f, "{FAILS}{failure}"),
            None => write!(f, "{}/{}/{}", self.shape, self.server, self.ending),
        }
    }
}

//! The result of a run. Every output is a function of this value, and `--json` writes it as it is.

use super::{Finding, Level, Process, Protocol, RuleId, Scenario};
use serde::{Deserialize, Serialize};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema_version: u32,
    pub tool_version: String,
    /// Text, because JSON readers round large numbers.
    pub seed: String,
    /// Such as `linux-x86_64`.
    #[serde(default)]
    pub platform: String,
    /// Set when this is one part of a split run.
    #[serde(default)]
    pub shard: Option<Shard>,
    pub servers: Vec<ServerReport>,
    #[serde(default)]
    pub clients: Vec<ServerReport>,
    /// Entries of a config that were not run, such as remote ones.
    #[serde(default)]
    pub skipped_servers: Vec<SkippedCase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub of: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerReport {
    pub name: String,
    pub version: Option<String>,
    pub command: Vec<String>,
    pub mode: Mode,
    pub protocol: Protocol,
    pub revisions: Vec<String>,
    pub verdict: Verdict,
    /// Why the server could not be judged at all.
    pub error: Option<Unjudged>,
    pub interrupted: bool,
    pub startup_ms: Option<u64>,
    pub duration_ms: u64,
    pub grace_ms: u64,
    /// The labels of the requests that the user allowed.
    pub calls: Vec<String>,
    pub rules: Vec<RuleReport>,
    /// How many planned trials ran. `fuzz` lists only some of them.
    pub trials_run: usize,
    pub trials: Vec<TrialReport>,
    /// Cases that could not be run on this server.
    pub skipped: Vec<SkippedCase>,
    pub findings: Vec<Finding>,
    /// Set when no slow request could be in flight.
    pub thin: Option<Thin>,
    pub notes: Vec<String>,
    pub coverage: Option<Covered>,
    /// The mildest level that failed the run.
    #[serde(default)]
    pub fail_on: Level,
    /// The flags that left out part of a full run, such as `--only eof-*`. Shards are not among them.
    #[serde(default)]
    pub selection: Vec<String>,
    /// Expected failures that were put to the test and did not appear. Each fails the run.
    #[serde(default)]
    pub stale: Vec<String>,
    /// How each real host's way of stopping it ended.
    #[serde(default)]
    pub hosts: Vec<HostReport>,
    /// From the command down to the process that speaks, if there is a launcher in between.
    #[serde(default)]
    pub processes: Vec<Process>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Check,
    Fuzz,
    Replay,
}

/// Pairs among fault, moment and traffic that generated runs brought together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    pub pairs: usize,
    pub possible: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
    #[default]
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unjudged {
    pub message: String,
    /// The last lines of each output.
    pub stdout: Vec<String>,
    pub stderr: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleReport {
    pub rule: RuleId,
    pub verdict: RuleVerdict,
    /// How many trials exercised it.
    pub exercised: usize,
    /// For a rule with a deadline, the longest that the server took and still met it.
    pub slowest_ms: Option<u64>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleVerdict {
    Pass,
    Fail,
    Skip,
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialReport {
    pub id: String,
    pub revision: String,
    pub scenario: Scenario,
    /// Whether every named ordering in it came about.
    pub orderings_reached: bool,
    /// Why it could not be judged.
    pub inconclusive: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostReport {
    pub host: String,
    pub outcome: HostOutcome,
    pub detail: String,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostOutcome {
    Left,
    /// The host sends SIGKILL without having asked the server to leave.
    KilledUnasked,
    NeededSigterm,
    NeededSigkill,
    Leaked,
}

impl HostOutcome {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Left => "left by itself",
            Self::KilledUnasked => "killed unasked",
            Self::NeededSigterm => "needed SIGTERM",
            Self::NeededSigkill => "needed SIGKILL",
            Self::Leaked => "leaked",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedCase {
    pub id: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thin {
    pub reason: String,
    /// A flag to add, built from the server's own tool list.
    pub suggestion: Option<String>,
}

impl Report {
    pub fn new(seed: u64, servers: Vec<ServerReport>) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            seed: seed.to_string(),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            shard: None,
            servers,
            clients: Vec::new(),
            skipped_servers: Vec::new(),
        }
    }
}

//! The result of a run. Every output is a function of this value, and `--json` writes it as it is.

use super::text::is_default;
use super::{
    CellReport, Faults, Finding, FindingId, Level, Process, Protocol, RuleId, Scenario, Selection, Software, Tally,
    TrialId,
};
use serde::{Deserialize, Serialize};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    pub schema_version: u32,
    pub tool_version: String,
    /// Text, because JSON readers round large numbers.
    pub seed: String,
    /// Such as `linux-x86_64`.
    #[serde(default)]
    pub platform: String,
    /// When the run ended, in RFC 3339.
    #[serde(default)]
    pub time: String,
    /// Set when this is one part of a split run.
    #[serde(default)]
    pub shard: Option<Shard>,
    pub servers: Vec<ServerReport>,
    #[serde(default)]
    pub clients: Vec<ServerReport>,
    /// Entries of a config that were not run, such as remote ones.
    #[serde(default)]
    pub skipped_servers: Vec<SkippedCase>,
    /// Set when `halfclose report` made this from other reports, so that it can be made again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub derived: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub of: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ServerReport {
    pub name: String,
    pub version: Option<String>,
    /// The versions that were found in its files. Older reports lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub software: Option<Software>,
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
    /// How long a silent host was sat out, if a trial did that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_ms: Option<u64>,
    /// The labels of the requests that the user allowed.
    pub calls: Vec<String>,
    pub rules: Vec<RuleReport>,
    /// How many planned trials ran. `fuzz` lists only some of them.
    pub trials_run: usize,
    pub trials: Vec<TrialReport>,
    /// How often the server was started, for any purpose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub starts: Starts,
    /// Which files its trials worked on. Older reports and clients lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<super::IsolationKind>,
    /// Two copies of it would get in each other's way on the real files, as with a lock outside `{scratch}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds_a_lock: bool,
    /// What ruled out warm starts for a server that might have had them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_cold: Option<String>,
    /// Cases that could not be run on this server.
    pub skipped: Vec<SkippedCase>,
    pub findings: Vec<Finding>,
    /// The saved code that mends its findings, where there is some for its SDK.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix_file: Option<String>,
    /// The patterns given to `--allow-process`.
    #[serde(default)]
    pub allowed_processes: Vec<String>,
    /// In a shard, what a merge needs to work out each finding's `chances`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chances: Vec<Chances>,
    /// The parts of a split run that a merge did not get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_shards: Vec<Shard>,
    /// In a shard, the fixed trials of the whole run, so that a merge can check for gaps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planned: Vec<TrialId>,
    /// The planned trials that a merge found in no shard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_trials: Vec<TrialId>,
    /// Set by a merge of runs that differ in it. It then stands in for the report's own fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Set when the server answered no call of the user's, so that only an idle server was seen.
    pub thin: Option<Thin>,
    pub notes: Vec<String>,
    pub coverage: Option<Covered>,
    /// The mildest level that failed the run.
    #[serde(default)]
    pub fail_on: Level,
    /// The flags that left out part of a full run, such as `--only eof-*`. Shards are not among them.
    #[serde(default)]
    pub selection: Vec<Selection>,
    /// Expected failures that were put to the test and did not appear. Each fails the run.
    #[serde(default)]
    pub stale: Vec<FindingId>,
    /// Those entries as the file has them. Older reports lack it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale_entries: Vec<String>,
    /// The finding ids that a fixed case could have shown.
    #[serde(default)]
    pub tested: std::collections::BTreeSet<FindingId>,
    /// How each real host's way of stopping it ended.
    #[serde(default)]
    pub hosts: Vec<HostReport>,
    /// From the command down to the process that speaks, if there is a launcher in between.
    #[serde(default)]
    pub processes: Vec<Process>,
    /// For a client, the cells that ran.
    #[serde(default)]
    pub matrix: Vec<CellReport>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Check,
    Fuzz,
    Replay,
    Client,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Starts {
    /// As a host starts it.
    pub cold: usize,
    /// Forked from a process that had already imported its dependencies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warm: usize,
}

impl std::ops::Add for Starts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cold: self.cold.saturating_add(other.cold), warm: self.warm.saturating_add(other.warm) }
    }
}

/// How many trials with exactly these faults exercised a rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Chances {
    pub rule: RuleId,
    pub faults: Faults,
    pub trials: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Origin {
    pub tool_version: String,
    pub seed: String,
    pub platform: String,
}

/// Pairs among fault, moment and traffic that generated runs brought together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Covered {
    pub pairs: usize,
    pub possible: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
    #[default]
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unjudged {
    pub message: String,
    /// The last lines of each output.
    pub stdout: Vec<String>,
    pub stderr: Vec<String>,
    /// The server works, but every chosen case was skipped or does not apply to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nothing_to_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RuleReport {
    pub rule: RuleId,
    pub verdict: RuleVerdict,
    /// How many trials exercised it.
    pub exercised: usize,
    /// For a rule with a deadline, the longest that the server took and still met it.
    pub slowest_ms: Option<u64>,
    pub detail: String,
    /// The evidence behind the verdict. Older reports lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tally: Option<Tally>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum RuleVerdict {
    Pass,
    Fail,
    Skip,
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TrialReport {
    pub id: TrialId,
    pub revision: String,
    pub scenario: Scenario,
    /// Whether every named ordering in it came about.
    pub orderings_reached: bool,
    /// Whether the server got as far as the situation that the trial is about. If not, the trial is evidence of no pass.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub reached: bool,
    /// Why it could not be judged.
    pub inconclusive: Option<String>,
    /// The trial that did the same to the server up to its exit, so that this one needed no start of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<TrialId>,
}

fn yes() -> bool {
    true
}

fn is_yes(value: &bool) -> bool {
    *value
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HostReport {
    pub host: String,
    pub outcome: HostOutcome,
    pub detail: String,
    /// The server left by crashing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crashed: bool,
    /// The host's limit on a start, if the server's is longer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gives_up_after_ms: Option<u64>,
    #[serde(skip)]
    pub aftermath: Aftermath,
}

/// What a host's trial left, for `check --installed` to compare. No report stores it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Aftermath {
    /// What missed its deadline, in words, such as "its child sleep".
    pub stayed: Option<String>,
    /// The first files that the trial changed in its private copy.
    pub changes: Vec<super::Change>,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum HostOutcome {
    Left,
    /// The host sends SIGKILL without giving any server the chance to leave.
    KilledOutright,
    NeededSigterm,
    NeededSigkill,
    Leaked,
}

impl HostReport {
    /// Such as `gives up after 30 s`, if the server starts too slowly for this host.
    pub fn impatience(&self) -> Option<String> {
        Some(format!("gives up after {} s", self.gives_up_after_ms? as f64 / 1000.0))
    }

    /// The detail, with that in front.
    pub fn remarks(&self) -> String {
        let remarks = self.impatience().into_iter().chain((!self.detail.is_empty()).then(|| self.detail.clone()));
        Vec::from_iter(remarks).join("; ")
    }
}

impl HostOutcome {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Left => "ended when asked",
            Self::KilledOutright => "killed outright",
            Self::NeededSigterm => "needed SIGTERM",
            Self::NeededSigkill => "needed SIGKILL",
            Self::Leaked => "leaked",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SkippedCase {
    pub id: String,
    pub reason: String,
    /// It leaves no gap in a pass, as when this machine cannot stage the case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsupported: bool,
}

impl SkippedCase {
    pub fn new(id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { id: id.into(), reason: reason.into(), unsupported: false }
    }

    pub fn unsupported(id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { unsupported: true, ..Self::new(id, reason) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Thin {
    pub reason: String,
    /// A flag to add, built from the server's own tool list.
    pub suggestion: Option<String>,
}

impl TrialReport {
    pub fn doubt(&self) -> Option<String> {
        Some(format!("{}: {}", self.id, self.inconclusive.as_ref()?))
    }
}

impl Report {
    pub fn new(seed: u64, servers: Vec<ServerReport>) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            seed: seed.to_string(),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            time: humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string(),
            shard: None,
            servers,
            clients: Vec::new(),
            skipped_servers: Vec::new(),
            derived: false,
        }
    }
}

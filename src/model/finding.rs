//! Faults, rules, levels, and the finding that joins them.

use super::text::{display_as_serialized, is_default};
use super::{FindingId, Fix, Process, Reason, Release, RuleId, TrialId};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Something that a trial does to the server. In alphabetical order, the order within an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    BadFrame,
    BrokenStderr,
    BrokenStdout,
    Eof,
    ExitRequest,
    HelperDeath,
    HostDeath,
    Overlap,
    SecondCopy,
    Sighup,
    Sigint,
    Sigkill,
    Sigterm,
}

pub type Faults = BTreeSet<Fault>;

impl Fault {
    /// Whether the server has to exit after it.
    pub fn ends_the_server(&self) -> bool {
        !self.permits_an_exit() && !matches!(self, Self::Overlap | Self::SecondCopy)
    }

    /// Whether the server may either stay or leave quietly after it.
    pub fn permits_an_exit(&self) -> bool {
        self.breaks_an_output() || matches!(self, Self::BadFrame | Self::HelperDeath)
    }

    pub fn breaks_an_output(&self) -> bool {
        matches!(self, Self::BrokenStderr | Self::BrokenStdout)
    }

    /// Whether it is a signal that a server can handle.
    pub fn is_signal(&self) -> bool {
        matches!(self, Self::Sighup | Self::Sigint | Self::Sigterm)
    }
}

/// Who asks for a behaviour, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Advice,
    #[default]
    Convention,
    Should,
    Must,
}

/// What a finding costs the server's user, from the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Impact {
    /// Replies or data are lost.
    Loss,
    /// A process stays.
    Leak,
    /// The server stops serving.
    Outage,
    /// Only a trace or a status is wrong.
    Noise,
}

display_as_serialized!(Fault, Impact, Level, Language, Lane);

/// One cause of misbehaviour, with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    pub id: FindingId,
    /// Tells causes apart. It is a key that replay files and `diff` match on, so it is never reworded.
    pub signature: String,
    /// The faults that it needs. Unlike the id, they name EOF beside others.
    #[serde(default)]
    pub faults: Faults,
    pub rule: RuleId,
    pub level: Level,
    /// Older reports lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    /// It is equal among the findings of a server that have one root. Older reports lack it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: String,
    pub failing: bool,
    /// Excused by `--allow`.
    pub allowed: bool,
    /// Excused by the expected failures.
    #[serde(default)]
    pub expected: bool,
    /// How it differs from what the expected failures recorded, where its id does not show that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub novelty: Option<Novelty>,
    /// A replay met it while it asked about another finding.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incidental: bool,
    /// Why it is neither a failure nor a pass.
    pub unconfirmed: Option<String>,
    pub revisions: Vec<String>,
    /// The first 100 trials that showed it.
    pub trials: Vec<TrialId>,
    /// How many trials showed it.
    pub hits: usize,
    /// How many trials had its faults and exercised its rule.
    pub chances: usize,
    /// What the trials that showed it have in common, and a case that shows it. Only a `check` has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    pub message: String,
    /// For a hang, what holds the process, the server's own code first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub why: Vec<Reason>,
    /// The trial that `message` and `timeline` describe.
    pub example: TrialId,
    pub timeline: Vec<Moment>,
    /// Lines of the server's own output.
    pub excerpt: Vec<String>,
    /// For a server that missed its deadline but left by itself within 10 s: how long it took. It is slow, and no leak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaves_after_ms: Option<u64>,
    /// The first files that the example changed, in its private copy or its scratch folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_files: Vec<super::Change>,
    #[serde(flatten)]
    pub fix: Fix,
    /// The saved scenario.
    pub replay: String,
    /// The saved timeline and output.
    pub log: String,
    /// A shell command that shows it again.
    pub again: String,
    /// A saved script: `python3 SCRIPT -- COMMAND` exits 1 if the finding shows, and otherwise 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repro: Option<String>,
    /// A saved bug report, in Markdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<String>,
    /// A shell pipeline that shows it without halfclose.
    pub pipeline: Option<String>,
    /// How often the saved scenario showed it, where that was measured.
    pub replays: Option<HitRate>,
    /// How often it showed in the cases that were rerun because the expected failures did not have it there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub case_rates: BTreeMap<TrialId, HitRate>,
    /// Whether it shows every time only with a call of the user's, where that was measured.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_call: Option<bool>,
    pub shrunk: Option<Shrunk>,
    /// The runtime that the server was seen to use.
    pub language: Option<Language>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "new", rename_all = "kebab-case")]
pub enum Novelty {
    /// Its id is listed, but with another signature.
    Signature,
    /// It is listed, but these cases passed then.
    Cases { cases: Vec<String> },
    /// The release that recorded the file had no rule or case for it, so it is excused.
    Check { recorded_by: Release },
}

impl Finding {
    /// The most trials that a finding lists.
    pub const MOST_CITED: usize = 100;

    /// Its hit rate, if its scenario was seen to miss it.
    pub fn race(&self) -> Option<HitRate> {
        self.replays.filter(|rate| rate.hits < rate.tries)
    }

    /// Whether a case showed it in every rerun. `None` if the case was not rerun.
    pub fn is_steady_in(&self, case: &str) -> Option<bool> {
        let rates = self.case_rates.iter().filter(|(trial, _)| trial.case_name() == Some(case));
        rates.map(|(_, rate)| rate.hits == rate.tries).max()
    }

    /// Its id and the reason, if it could not be confirmed.
    pub fn doubt(&self) -> Option<String> {
        Some(format!("{}: {}", self.id, self.unconfirmed.as_ref()?))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HitRate {
    pub hits: usize,
    pub tries: usize,
}

impl std::ops::AddAssign for HitRate {
    fn add_assign(&mut self, more: Self) {
        *self = Self { hits: self.hits + more.hits, tries: self.tries + more.tries };
    }
}

impl HitRate {
    /// How many tries show the finding with the given confidence. Few observations count for little.
    pub fn tries_for(self, confidence: f64) -> usize {
        let chance = (self.hits as f64 + 1.0) / (self.tries.max(self.hits) as f64 + 2.0);
        (((1.0 - confidence).ln() / (1.0 - chance).ln()).ceil() as usize).max(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shrunk {
    pub from_steps: usize,
    pub to_steps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Language {
    Python,
    TypeScript,
    Go,
    Java,
    Rust,
}

/// One line of a timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Moment {
    pub at_ms: u64,
    pub lane: Lane,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark: Option<Mark>,
    /// How many of the requests written here got no response.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unanswered: usize,
    /// The lanes that end here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closes: Vec<Lane>,
    /// The descendants that were seen alive here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub processes: Vec<Process>,
}

/// What a moment means, for a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Started,
    Fault,
    /// A traceback, or bytes that are no frame.
    Trouble,
    Exited,
    Overdue,
    LeftBehind,
    Emptied,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Lane {
    #[default]
    Host,
    Stdin,
    Stdout,
    Stderr,
    Process,
}

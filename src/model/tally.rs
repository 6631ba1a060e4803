//! The evidence that a run has gathered for one rule.

use super::text::is_default;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The evidence for one rule. Tallies merge by addition, so a whole run and the sum of its shards are judged alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tally {
    /// How many trials put the rule to the test.
    pub exercised: usize,
    /// How many of those had nothing that could break it, as when the server started no process.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vacuous: usize,
    /// The longest that the server took and still met the rule's deadline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub slowest_ms: Option<u64>,
    /// That deadline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit_ms: Option<u64>,
    /// Why a trial that bears on the rule could not be judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unjudged: Option<String>,
    /// Why a violation could have gone unseen on this machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blind_spot: Option<String>,
    /// The parts of the rule that a trial put to the test, among those that `checks.json` reports by themselves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parts: BTreeSet<String>,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.exercised = self.exercised.saturating_add(other.exercised);
        self.vacuous = self.vacuous.saturating_add(other.vacuous);
        self.slowest_ms = self.slowest_ms.max(other.slowest_ms);
        self.limit_ms = self.limit_ms.max(other.limit_ms);
        self.unjudged = self.unjudged.take().or(other.unjudged);
        self.blind_spot = self.blind_spot.take().or(other.blind_spot);
        self.parts.extend(other.parts);
    }
}

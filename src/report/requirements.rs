//! What the specifications ask of servers and clients, and what judges each demand. The data is `requirements.toml`.
//!
//! `checks.json` takes the official suite's ids from it, and a test writes `docs/requirements.md`.

use crate::model::{Level, Protocol, RuleId};
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Server,
    Client,
    Both,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(test), expect(dead_code, reason = "most fields are only for the page"))]
pub struct Requirement {
    pub level: Level,
    pub since: Option<String>,
    pub until: Option<String>,
    pub section: String,
    pub text: String,
    #[serde(default)]
    pub rules: Vec<RuleId>,
    #[serde(default)]
    pub cases: Vec<String>,
    pub specimen: Option<String>,
    pub note: Option<String>,
    pub reason: Option<String>,
    pub official: Option<Official>,
}

/// A requirement as the MCP conformance suite knows it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Official {
    pub ids: Vec<String>,
    /// The entry in its first rule's `Tally::parts` which shows that a trial put it to the test.
    pub part: String,
    /// Those of that rule's findings that break it.
    pub signatures: Vec<String>,
}

pub fn of(protocol: Protocol, side: Side) -> &'static [Requirement] {
    static ALL: LazyLock<HashMap<Protocol, HashMap<Side, Vec<Requirement>>>> =
        LazyLock::new(|| toml::from_str(include_str!("requirements.toml")).expect("a test reads the same file"));
    ALL.get(&protocol).and_then(|sides| sides.get(&side)).map_or(&[], Vec::as_slice)
}

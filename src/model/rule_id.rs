//! The name of a rule.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use std::fmt;
use std::str::FromStr;

const LONGEST: usize = 64;

/// A rule's name, such as `no-crash`. It is text and no enum, because a saved report may name a later release's rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RuleId(&'static str);

impl RuleId {
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl FromStr for RuleId {
    type Err = String;

    /// Leaks the name, which keeps the type `Copy`. Only saved files are read this way, once each.
    fn from_str(name: &str) -> Result<Self, String> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        match is_plain && (1..=LONGEST).contains(&name.len()) {
            true => Ok(Self(name.to_owned().leak())),
            false => Err(format!("a rule's name is 1 to {LONGEST} small letters, digits and dashes")),
        }
    }
}

impl<'de> Deserialize<'de> for RuleId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

//! The flags that make a run less than a full check.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// One such flag. A report stores it as it is written on the command line, such as `--only eof-*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, description = ""))]
#[serde(from = "String", into = "String")]
pub enum Selection {
    Only(String),
    Host(String),
    McpVersion(String),
    /// Fewer generated runs than the default.
    Runs(u64),
    /// A longer deadline for a client than the default.
    Deadline(Duration),
    Failed,
    Installed,
    /// A flag of a later release, kept as it was stored.
    Other(String),
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Only(pattern) => write!(f, "--only {pattern}"),
            Self::Host(host) => write!(f, "--host {host}"),
            Self::McpVersion(revision) => write!(f, "--mcp-version {revision}"),
            Self::Runs(runs) => write!(f, "--runs {runs}"),
            Self::Deadline(time) => write!(f, "--deadline {}", humantime::format_duration(*time)),
            Self::Failed => f.write_str("--failed"),
            Self::Installed => f.write_str("--installed"),
            Self::Other(flag) => f.write_str(flag),
        }
    }
}

impl From<Selection> for String {
    fn from(selection: Selection) -> Self {
        selection.to_string()
    }
}

impl From<String> for Selection {
    fn from(stored: String) -> Self {
        let known = match stored.split_once(' ').unwrap_or((&stored, "")) {
            ("--only", pattern) => Some(Self::Only(pattern.into())),
            ("--host", host) => Some(Self::Host(host.into())),
            ("--mcp-version", revision) => Some(Self::McpVersion(revision.into())),
            ("--runs", runs) => runs.parse().ok().map(Self::Runs),
            ("--deadline", time) => humantime::parse_duration(time).ok().map(Self::Deadline),
            ("--failed", "") => Some(Self::Failed),
            ("--installed", "") => Some(Self::Installed),
            _ => None,
        };
        known.unwrap_or(Self::Other(stored))
    }
}

#[cfg(test)]
mod tests {
    use super::Selection::{self, *};
    use std::time::Duration;

    #[test]
    fn every_flag_is_read_back_as_it_was_stored() {
        let named = [Only("a b*".into()), Host("zed".into()), McpVersion("2025-06-18".into()), Other("--new 1".into())];
        for flag in named.into_iter().chain([Runs(0), Deadline(Duration::from_secs(90)), Failed, Installed]) {
            assert_eq!(Selection::from(flag.to_string()), flag);
        }
    }
}

//! The names and phrases that every format shares.

use super::page::Tone;
use crate::model::{Finding, Level, RuleReport, ServerReport, TrialId, counted, seconds, shorten};
use crate::rules;
use itertools::Itertools;
use std::time::Duration;

const LONGEST_NAME: usize = 40;

/// Whether a finding fails the run, and if not, why not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Standing {
    Failing,
    /// The release that recorded the expected failures did not look for it.
    NewlyChecked,
    Expected,
    Unconfirmed,
    Allowed,
    Advice,
    /// It is milder than `--fail-on`, or a replay was not asking about it.
    Warning,
}

impl Standing {
    pub fn of(finding: &Finding) -> Self {
        match finding.level {
            _ if finding.failing => Self::Failing,
            _ if finding.expected && finding.novelty.is_some() => Self::NewlyChecked,
            _ if finding.expected => Self::Expected,
            _ if finding.unconfirmed.is_some() => Self::Unconfirmed,
            _ if finding.allowed => Self::Allowed,
            Level::Advice => Self::Advice,
            _ => Self::Warning,
        }
    }

    pub fn word(self) -> (Tone, &'static str) {
        match self {
            Self::Failing => (Tone::Bad, "FAIL"),
            Self::NewlyChecked => (Tone::Doubtful, "newly checked"),
            Self::Expected => (Tone::Doubtful, "expected"),
            Self::Unconfirmed => (Tone::Doubtful, "unconfirmed"),
            Self::Allowed => (Tone::Doubtful, "allowed"),
            Self::Advice => (Tone::Faint, "advice"),
            Self::Warning => (Tone::Doubtful, "warning"),
        }
    }
}

pub fn name(server: &ServerReport) -> String {
    let parts = [Some(&server.name), server.version.as_ref()];
    parts.into_iter().flatten().map(|part| shorten(part, LONGEST_NAME)).collect::<Vec<_>>().join(" ")
}

pub fn time(millis: u64) -> String {
    seconds(Duration::from_millis(millis))
}

/// Such as `MCP 2025-06-18`.
pub fn protocol(server: &ServerReport) -> String {
    let name = server.protocol.facts().name;
    format!("{name} {}", server.revisions.join(", ")).trim_end().to_owned()
}

/// Whether a rule fails nothing only because what it found is advice. "Pass" would say that the server keeps it.
pub fn is_only_advice(server: &ServerReport, rule: &RuleReport) -> bool {
    let mut findings = server.findings.iter().filter(|finding| finding.rule == rule.rule).peekable();
    let says_what_is_amiss = rules::of(rule.rule).advice_detail.is_some();
    says_what_is_amiss && findings.peek().is_some() && findings.all(|finding| finding.level == Level::Advice)
}

/// The stale entries, or only their ids in an older report.
pub fn stale_entries(server: &ServerReport) -> Vec<String> {
    match server.stale_entries.is_empty() {
        true => server.stale.iter().map(ToString::to_string).collect(),
        false => server.stale_entries.clone(),
    }
}

/// What a merge lacks, if anything.
pub fn missing(server: &ServerReport) -> Option<String> {
    let shards = server.missing_shards.iter().map(|shard| format!("{}/{}", shard.index, shard.of));
    let lists =
        [("shard", shards.collect_vec()), ("trial", server.missing_trials.iter().map(TrialId::to_string).collect())];
    let (noun, names) = lists.into_iter().find(|(_, names)| !names.is_empty())?;
    Some(format!("{} missing: {}", counted(names.len(), noun), names.join(", ")))
}

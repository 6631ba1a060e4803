//! Which findings fail a run.

use super::identity::Identity;
use crate::model::{Allowed, FindingId, Level, Recorded, ServerReport};
use crate::rules;

/// Marks the findings that are the SDK's, and excuses them if `allow` says so. It comes before `conclude`.
pub fn attribute(report: &mut ServerReport, allow: &[Allowed]) {
    let Some(sdk) = report.software.as_ref().and_then(|software| software.sdk.as_ref()) else { return };
    for found in &mut report.findings {
        if let Some(fix) = rules::fix_from_sdk(found, sdk) {
            found.fix = fix;
            found.allowed |= allow.contains(&Allowed::FromSdk);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub fail_on: Level,
    pub allow: &'a [Allowed],
    /// The finding that a replay asks about, whatever else the server does wrong.
    pub sought: Option<&'a Recorded>,
}

impl Policy<'_> {
    pub fn allows(&self, id: &FindingId) -> bool {
        self.allow.iter().any(|allowed| allowed.covers(id))
    }

    /// Whether a replay met this finding while it asked about another.
    pub fn is_incidental(&self, found: Identity) -> bool {
        self.sought.is_some_and(|sought| {
            !(sought.finding.rule() == found.rule
                && (sought.signature == found.signature || sought.finding == found.id()))
        })
    }

    /// Whether a finding fails the run if it holds up, and so is worth confirming.
    pub fn counts(&self, found: Identity) -> bool {
        found.level >= self.fail_on && !self.allows(&found.id()) && !self.is_incidental(found)
    }
}

//! Which findings fail a run.

use super::identity::Identity;
use crate::model::{Allowed, FindingId, Level, Recorded};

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

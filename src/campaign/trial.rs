//! One trial that a plan asks for, and why.

use super::executor::Start;
use super::subject::Subject;
use crate::model::{Scenario, TrialId, TrialSource};
use std::fmt;
use std::rc::Rc;

#[derive(Clone)]
pub struct Trial {
    /// Its place in the list of all shards.
    pub index: usize,
    pub id: TrialId,
    pub subject: Rc<Subject>,
    pub scenario: Scenario,
    /// The real hosts that it copies.
    pub hosts: Vec<String>,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "the plainest case for its fault")]
    Lead,
    #[strum(to_string = "one of the cases")]
    Case,
    #[strum(to_string = "generated from the seed")]
    Generated,
    #[strum(to_string = "it failed last time")]
    FailedBefore,
    #[strum(to_string = "the file to replay")]
    Replay,
    #[strum(to_string = "a control run broke a rule")]
    Control,
}

impl Trial {
    pub fn new(index: usize, source: TrialSource, subject: Rc<Subject>, scenario: Scenario, reason: Reason) -> Self {
        let has_eras = subject.catalog.dialect.facts().second_era.is_some();
        let id = TrialId { source, revision: has_eras.then(|| subject.revision().into()), repeat: None };
        Self { index, id, subject, scenario, hosts: Vec::new(), reason }
    }

    /// One case for each fault starts cold, and so does each case about start-up.
    pub fn start(&self) -> Start {
        let is_about_start_up = self.id.is_fixed() && !self.scenario.awaits_handshake();
        if self.reason == Reason::Lead || is_about_start_up { Start::Cold } else { Start::Warm }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.reason)
    }
}

//! What a trial is run on, and what the rules make of a trial.

use crate::model::{Baseline, Call, History, RequestKind, Scenario, Step};
use crate::protocol::RequestCatalog;
use crate::rules::{self, Evidence, Judgement};
use std::borrow::Cow;
use std::time::Duration;

/// One dialect of the server, as its control run found it.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub catalog: RequestCatalog,
    pub baseline: Baseline,
    pub grace: Duration,
    /// See [`Evidence::start_limits`].
    pub start_limits: Vec<(String, Duration)>,
    /// What the control run broke before any fault.
    pub faultless: Vec<rules::Violation>,
}

/// A trial that has run, and what the rules made of it.
pub struct Run {
    pub history: History,
    /// Empty if the trial was abandoned.
    pub judgement: Judgement,
}

impl Subject {
    pub fn revision(&self) -> &str {
        &self.catalog.dialect.revision
    }

    /// Whether there are calls that give the server work.
    pub fn has_calls(&self) -> bool {
        !self.catalog.calls(RequestKind::Slow).is_empty()
    }

    /// The steps that make those calls, if there are any.
    pub fn work(&self) -> &'static [Step] {
        if self.has_calls() { &Step::WORK } else { &[] }
    }

    /// The same server without some of its calls.
    pub fn without(&self, unwanted: &[Call]) -> Self {
        let mut subject = self.clone();
        subject.catalog.requests.entry(RequestKind::Slow).or_default().retain(|call| !unwanted.contains(call));
        subject
    }

    pub fn evidence<'a>(&'a self, scenario: &'a Scenario, history: &'a History) -> Evidence<'a> {
        Evidence {
            scenario,
            history,
            baseline: &self.baseline,
            dialect: &self.catalog.dialect,
            grace: self.grace,
            start_limits: &self.start_limits,
        }
    }

    pub fn judge(&self, scenario: &Scenario, history: &History) -> Judgement {
        if history.abandoned().is_some() {
            return Judgement::default();
        }
        let mut baseline = Cow::Borrowed(&self.baseline);
        if history.is_direct {
            baseline.to_mut().forget_the_launchers();
        }
        let mut judgement = rules::apply(Evidence { baseline: &baseline, ..self.evidence(scenario, history) });
        // A banner is not EOF's doing, even where stdin was closed before it was printed.
        for violation in &mut judgement.violations {
            if self.faultless.iter().any(|known| known.has_the_cause_of(violation)) {
                violation.faults.clear();
            }
        }
        judgement
    }
}

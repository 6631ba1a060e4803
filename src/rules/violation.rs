//! What a rule's check returns.

use super::rule::Rule;
use super::sign::Sign;
use crate::model::{Faults, Finding, FindingId, Fix, Impact, Level, RuleId, Tally, TrialId, millis};
use std::collections::BTreeMap;
use std::time::Duration;

/// One rule broken in one trial.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub rule: RuleId,
    pub level: Level,
    /// The faults that may have caused it.
    pub faults: Faults,
    /// Tells causes apart. It holds no pid, time, count or line number.
    pub signature: String,
    pub message: String,
    /// Lines of the server's own output.
    pub excerpt: Vec<String>,
    pub fix: Fix,
    /// It rests on a deadline or an early exit, so other trials could have caused it.
    pub needs_confirming: bool,
    pub impact: Impact,
    /// `None` if only halfclose can see it.
    pub sign: Option<Sign>,
}

impl Violation {
    pub fn convention(
        rule: &Rule,
        faults: Faults,
        signature: impl Into<String>,
        message: String,
        fix: impl Into<Fix>,
    ) -> Self {
        Self {
            rule: rule.id,
            level: Level::Convention,
            faults,
            signature: signature.into(),
            message,
            excerpt: Vec::new(),
            fix: fix.into(),
            needs_confirming: false,
            impact: rule.impact,
            sign: None,
        }
    }

    pub fn shown_by(self, sign: Sign) -> Self {
        Self { sign: Some(sign), ..self }
    }

    pub fn advice(
        rule: &Rule,
        faults: Faults,
        signature: impl Into<String>,
        message: String,
        fix: impl Into<Fix>,
    ) -> Self {
        Self { level: Level::Advice, ..Self::convention(rule, faults, signature, message, fix) }
    }

    pub fn has_the_cause_of(&self, other: &Self) -> bool {
        self.rule == other.rule && self.signature == other.signature
    }

    /// The finding as far as its example tells it. What other trials, reruns and the judge add is left empty.
    pub fn into_finding(self, id: FindingId, example: TrialId) -> Finding {
        Finding {
            id,
            signature: self.signature,
            faults: self.faults,
            rule: self.rule,
            level: self.level,
            impact: Some(self.impact),
            cause: String::new(),
            failing: false,
            allowed: false,
            expected: false,
            novelty: None,
            incidental: false,
            unconfirmed: None,
            revisions: Vec::new(),
            trials: Vec::new(),
            hits: 0,
            chances: 0,
            trigger: None,
            message: self.message,
            why: Vec::new(),
            example,
            timeline: Vec::new(),
            excerpt: self.excerpt,
            leaves_after_ms: None,
            changed_files: Vec::new(),
            fix: self.fix,
            replay: String::new(),
            log: String::new(),
            again: String::new(),
            repro: None,
            issue: None,
            pipeline: None,
            replays: None,
            case_rates: BTreeMap::new(),
            needs_call: None,
            shrunk: None,
            language: None,
        }
    }
}

/// What all the rules made of one trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    /// The rules that this trial put to the test, each with its evidence.
    pub exercised: BTreeMap<RuleId, Tally>,
    pub violations: Vec<Violation>,
}

/// What one rule made of a trial that exercised it.
#[derive(Default)]
pub struct Outcome {
    /// How long the server took, if it met a deadline.
    pub took: Option<Duration>,
    /// The server did nothing that could have broken the rule.
    pub vacuous: bool,
    /// See [`Tally::parts`].
    pub parts: Vec<&'static str>,
    pub violations: Vec<Violation>,
}

impl Outcome {
    pub fn of(violations: impl IntoIterator<Item = Violation>) -> Self {
        Self { violations: violations.into_iter().collect(), ..Self::default() }
    }

    pub fn testing(mut self, part: &'static str, was_reached: bool) -> Self {
        self.parts.extend(was_reached.then_some(part));
        self
    }

    pub fn tally(&self, grace: Duration) -> Tally {
        let (slowest_ms, limit_ms) = (self.took.map(millis), self.took.map(|_| millis(grace)));
        let parts = self.parts.iter().map(|part| part.to_string()).collect();
        Tally { exercised: 1, vacuous: self.vacuous.into(), slowest_ms, limit_ms, parts, ..Tally::default() }
    }
}

//! What there is to know about a rule, apart from its check.

use crate::model::{Impact, RuleId, Scenario, Tally};
use crate::protocol::Facts;

/// A rule's text for reports, `explain` and the docs, and the facts that other modules need about it.
pub struct Rule {
    pub id: RuleId,
    /// Completes "holds when".
    pub holds_when: &'static str,
    /// Its level in each protocol, in words.
    pub levels: &'static str,
    pub why: &'static str,
    /// The clause that asks for it, or a plain statement that none does.
    pub clause: &'static str,
    pub exceptions: &'static [&'static str],
    pub fix: &'static str,
    /// What a trial needs in order to exercise it.
    pub exercised_by: &'static str,
    pub topic: Topic,
    /// What breaking it costs, unless a violation knows better.
    pub impact: Impact,
    /// That cost in words that complete "It", where those of the impact would mislead.
    pub consequence: Option<&'static str>,
    /// Whether a protocol has the rule.
    pub applies: fn(&Facts) -> bool,
    /// Only some servers or some work can put it to the test, so a report in which nothing did leaves it out.
    pub is_optional: bool,
    /// Whether the rule is inconclusive when a trial of this scenario cannot be judged.
    pub at_stake: fn(&Scenario) -> bool,
    /// What a pass says, where there is more to say than a number of trials or a time.
    pub pass_detail: fn(&Tally) -> Option<String>,
    /// What a pass says when the rule gave advice. A rule that has this text is then shown as `note`, not as `pass`.
    pub advice_detail: Option<&'static str>,
}

/// What a rule looks at. It decides which moments of a timeline are marked, and how a finding is triaged.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    /// A process that stays.
    Lingering,
    /// A reply that does not come.
    Replies,
    Crash,
    /// When the server exits, and with which status.
    Status,
    /// What it writes to stdout.
    Output,
    /// What it leaves on disk, and what another copy makes of that.
    State,
    /// What it takes of the machine while it lives.
    Resources,
}

impl Rule {
    /// What a rule has unless it says otherwise. It also stands in for a later release's rule in a saved report.
    pub const USUAL: Self = Self {
        id: RuleId::new(""),
        holds_when: "",
        levels: "",
        why: "",
        clause: "",
        exceptions: &[],
        fix: "",
        exercised_by: "a trial that puts it to the test",
        topic: Topic::Lingering,
        impact: Impact::Noise,
        consequence: None,
        applies: |_| true,
        is_optional: false,
        at_stake: |_| false,
        pass_detail: |_| None,
        advice_detail: None,
    };
}

//! What changed between two reports. A finding is fixed or new only where both sides looked for it.

use crate::model::{
    Finding, Mode, Protocol, Report, RequestKind, RuleId, RuleVerdict, Scenario, ServerReport, TrialId, TrialReport,
    Verdict,
};
use std::collections::{BTreeSet, HashSet};

/// An exit time has moved when it changed by this much, and by half.
const NOISE_MS: u64 = 100;
const MOST_CHANCE_OF_A_MISS: f64 = 0.1;

pub struct Comparison<'a> {
    pub pairs: Vec<Pair<'a>>,
    pub only_old: Vec<&'a ServerReport>,
    pub only_new: Vec<&'a ServerReport>,
}

pub struct Pair<'a> {
    pub old: &'a ServerReport,
    pub new: &'a ServerReport,
    /// How many of the new side's trials both sides judged.
    pub shared_trials: usize,
    pub findings: Vec<(Change, &'a Finding)>,
    pub has_same_calls: bool,
    pub moved: Vec<Moved>,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    New,
    Fixed,
    OnlyNewLooked,
    OnlyOldLooked,
    Unchanged,
}

#[derive(Debug, PartialEq)]
pub struct Moved {
    pub rule: RuleId,
    pub old_ms: u64,
    pub new_ms: u64,
}

impl<'a> Comparison<'a> {
    pub fn of(old: &'a Report, new: &'a Report) -> Self {
        let mut comparison = Self { pairs: Vec::new(), only_old: Vec::new(), only_new: Vec::new() };
        comparison.pair(&old.servers, &new.servers);
        comparison.pair(&old.clients, &new.clients);
        comparison
    }

    fn pair(&mut self, old: &'a [ServerReport], new: &'a [ServerReport]) {
        let (single, mut unpaired) = (old.len() == 1 && new.len() == 1, Vec::from_iter(old));
        for entry in new {
            match unpaired.iter().position(|earlier| single || earlier.name == entry.name) {
                Some(index) => self.pairs.push(Pair::of(unpaired.remove(index), entry)),
                None => self.only_new.push(entry),
            }
        }
        self.only_old.extend(unpaired);
    }

    pub fn findings(&self) -> impl Iterator<Item = &(Change, &'a Finding)> {
        self.pairs.iter().flat_map(|pair| &pair.findings)
    }

    pub fn verdict(&self) -> Verdict {
        match self.has_new_failure() {
            true => Verdict::Fail,
            false if self.may_hide_a_failure() => Verdict::Inconclusive,
            false => Verdict::Pass,
        }
    }

    fn has_new_failure(&self) -> bool {
        self.findings().any(|(change, finding)| *change == Change::New && finding.failing)
    }

    /// Whether the new side did not get to the end, or has a failure that the old side never got to look for.
    fn may_hide_a_failure(&self) -> bool {
        let is_unjudged = |server: &ServerReport| server.error.is_some() || server.interrupted;
        let may_be_new = |(change, finding): &(Change, &Finding)| *change == Change::OnlyNewLooked && finding.failing;
        let hides =
            |pair: &Pair| is_unjudged(pair.new) || (is_unjudged(pair.old) && pair.findings.iter().any(may_be_new));
        self.pairs.iter().any(hides) || self.only_new.iter().copied().any(is_unjudged)
    }
}

impl<'a> Pair<'a> {
    fn of(old: &'a ServerReport, new: &'a ServerReport) -> Self {
        let (judged_by_old, judged_by_new) = (judged(old), judged(new));
        let of_new = new.findings.iter().map(|finding| match twin(finding, old) {
            // A known cause counts as new only where it has grown from a mild level to a failing one.
            Some(earlier) if earlier.failing || earlier.level >= finding.level || !finding.failing => Change::Unchanged,
            _ if would_have_shown(finding, showed(new, finding).filter(|it| judged_by_old.contains(it)).count()) => {
                Change::New
            }
            _ => Change::OnlyNewLooked,
        });
        let mut findings: Vec<_> = of_new.zip(&new.findings).collect();
        for finding in old.findings.iter().filter(|finding| twin(finding, new).is_none()) {
            // A rule can go unexercised in the same trials, as when a crash now comes first.
            let exercised = new.rules.iter().any(|rule| rule.rule == finding.rule && rule.verdict != RuleVerdict::Skip);
            let looked = exercised
                && would_have_shown(finding, showed(old, finding).filter(|it| judged_by_new.contains(it)).count());
            let fixed = looked && finding.unconfirmed.is_none();
            findings.push((if fixed { Change::Fixed } else { Change::OnlyOldLooked }, finding));
        }
        findings.sort_by_key(|(change, finding)| (*change, !finding.failing));
        let shared =
            |trial: &&TrialReport| trial.inconclusive.is_none() && judged_by_old.contains(&question(new, trial));
        let shared_trials = new.trials.iter().filter(shared).count();
        let has_same_calls = calls(old) == calls(new);
        let moved = if shared_trials > 0 && has_same_calls { moved(old, new) } else { Vec::new() };
        Self { old, new, shared_trials, findings, has_same_calls, moved }
    }
}

/// Whether the other side, which judged this many of the trials that showed a finding, is unlikely to have missed it.
fn would_have_shown(finding: &Finding, trials: usize) -> bool {
    let miss = finding.race().map_or(0.0, |rate| 1.0 - rate.hits as f64 / rate.tries as f64);
    miss.powf(trials as f64) <= MOST_CHANCE_OF_A_MISS
}

/// All that a trial put to the server. Trial ids are no guide: `run-3` differs from seed to seed.
#[derive(PartialEq, Eq, Hash)]
enum Question<'a> {
    Server {
        protocol: Protocol,
        revision: &'a str,
        scenario: Scenario,
        calls: BTreeSet<&'a String>,
    },
    /// A cell's name says it all, but a skipped one asked nothing.
    Client {
        cell: &'a TrialId,
        was_reached: bool,
    },
}

fn question<'a>(server: &'a ServerReport, trial: &'a TrialReport) -> Question<'a> {
    if server.mode == Mode::Client {
        return Question::Client { cell: &trial.id, was_reached: trial.orderings_reached };
    }
    Question::Server {
        protocol: server.protocol,
        revision: &trial.revision,
        scenario: Scenario { about: String::new(), ..trial.scenario.clone() },
        calls: if trial.scenario.sends(RequestKind::Slow) { calls(server) } else { BTreeSet::new() },
    }
}

fn calls(server: &ServerReport) -> BTreeSet<&String> {
    server.calls.iter().collect()
}

fn judged(server: &ServerReport) -> HashSet<Question<'_>> {
    server.trials.iter().filter(|trial| trial.inconclusive.is_none()).map(|trial| question(server, trial)).collect()
}

fn showed<'a>(server: &'a ServerReport, finding: &'a Finding) -> impl Iterator<Item = Question<'a>> {
    let ids: HashSet<&TrialId> = finding.trials.iter().collect();
    server.trials.iter().filter(move |trial| ids.contains(&trial.id)).map(|trial| question(server, trial))
}

fn twin<'a>(finding: &Finding, other: &'a ServerReport) -> Option<&'a Finding> {
    other.findings.iter().find(|twin| twin.id == finding.id && twin.signature == finding.signature)
}

fn moved(old: &ServerReport, new: &ServerReport) -> Vec<Moved> {
    let times = new.rules.iter().filter_map(|rule| {
        let old_ms = old.rules.iter().find(|earlier| earlier.rule == rule.rule)?.slowest_ms?;
        Some(Moved { rule: rule.rule, old_ms, new_ms: rule.slowest_ms? })
    });
    times.filter(|time| time.old_ms.abs_diff(time.new_ms) >= NOISE_MS.max(time.old_ms.min(time.new_ms) / 2)).collect()
}

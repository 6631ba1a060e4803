//! What changed between two reports. A finding is fixed or new only where both sides looked for it.

use super::reach::{hiding, is_beyond_chance, showing};
use crate::model::{
    Finding, Mode, Protocol, Report, RequestKind, RuleId, RuleVerdict, Scenario, ServerReport, TrialId, TrialReport,
    TrialSource, Verdict, is_same_signature,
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
    /// It now shows steadily in trials that passed.
    Spread,
    Fixed,
    /// It is gone from its trials, but something worse now happens in them.
    Hidden,
    /// It shows in trials that passed, but in so few that it may be a race.
    MayHaveSpread,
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
        self.findings().any(|(change, finding)| matches!(change, Change::New | Change::Spread) && finding.failing)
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
        // A report lists its control run only if that showed something, but every run that got further had one.
        let old_judged = |trial: &&TrialReport| match trial.id.source {
            TrialSource::Control => old.revisions.contains(&trial.revision) && calls(old) == calls(new),
            _ => judged_by_old.contains(&question(new, trial)),
        };
        let of_new = new.findings.iter().map(|finding| match twin(finding, old) {
            // A known cause counts as new only where it has grown from a mild level to a failing one.
            Some(earlier) if earlier.failing || earlier.level >= finding.level || !finding.failing => {
                spread(old, earlier, new, finding)
            }
            _ if would_have_shown(finding, showing(new, finding).filter(old_judged).count()) => Change::New,
            _ => Change::OnlyNewLooked,
        });
        let mut findings: Vec<_> = of_new.zip(&new.findings).collect();
        for finding in old.findings.iter().filter(|finding| twin(finding, new).is_none()) {
            // A rule can go unexercised in the same trials, as when a crash now comes first.
            let exercised = new.rules.iter().any(|rule| rule.rule == finding.rule && rule.verdict != RuleVerdict::Skip);
            let looked = exercised
                && would_have_shown(finding, showed(old, finding).filter(|it| judged_by_new.contains(it)).count());
            let fixed = looked && finding.unconfirmed.is_none();
            let change = if fixed { Change::Fixed } else { Change::OnlyOldLooked };
            findings.push((if is_hidden(old, finding, new) { Change::Hidden } else { change }, finding));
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

/// What became of a finding that both sides have.
fn spread(old: &ServerReport, before: &Finding, new: &ServerReport, now: &Finding) -> Change {
    let gained = flipped(new, now, old, before);
    let is_steady = |trial: &&TrialReport| trial.id.case_name().and_then(|case| now.is_steady_in(case));
    let unsure = gained.iter().filter(|trial| is_steady(trial).is_none()).count();
    let lost = flipped(old, before, new, now).len();
    if gained.iter().any(|trial| is_steady(trial) == Some(true))
        || is_beyond_chance(unsure, lost + gained.len() - unsure)
    {
        Change::Spread
    } else if unsure > 0 && lost == 0 && now.race().or(before.race()).is_none() {
        Change::MayHaveSpread
    } else {
        Change::Unchanged
    }
}

/// The trials that show a finding on one side, and passed on the other.
fn flipped<'a>(
    one: &'a ServerReport,
    found: &'a Finding,
    other: &ServerReport,
    twin: &Finding,
) -> Vec<&'a TrialReport> {
    let has_passed = |trial: &&TrialReport| {
        let lists_all = twin.trials.len() < Finding::MOST_CITED;
        let was_in_view = trial.reached && trial.inconclusive.is_none();
        lists_all && was_in_view && !twin.trials.contains(&trial.id) && hiding(other, trial, twin.rule).next().is_none()
    };
    let passed: HashSet<_> = other.trials.iter().filter(has_passed).map(|trial| question(other, trial)).collect();
    let shown: HashSet<_> = showed(other, twin).collect();
    let is_flipped = |asked: Question| passed.contains(&asked) && !shown.contains(&asked);
    showing(one, found).filter(|trial| is_flipped(question(one, trial))).collect()
}

/// Whether half of the trials that showed a finding now have something worse, which they did not have then.
fn is_hidden(old: &ServerReport, finding: &Finding, new: &ServerReport) -> bool {
    let hidden = showing(old, finding).filter_map(|then| {
        let now = new.trials.iter().find(|now| question(new, now) == question(old, then))?;
        let is_new_there = |worse: &Finding| twin(worse, old).is_none_or(|twin| !twin.trials.contains(&then.id));
        Some(!now.reached && then.reached || hiding(new, now, finding.rule).any(is_new_there))
    });
    let (hidden, clear): (Vec<bool>, Vec<bool>) = hidden.partition(|is_hidden| *is_hidden);
    !hidden.is_empty() && hidden.len() >= clear.len()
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
    showing(server, finding).map(|trial| question(server, trial))
}

fn twin<'a>(finding: &Finding, other: &'a ServerReport) -> Option<&'a Finding> {
    other.findings.iter().find(|twin| twin.id == finding.id && is_same_signature(&twin.signature, &finding.signature))
}

fn moved(old: &ServerReport, new: &ServerReport) -> Vec<Moved> {
    let times = new.rules.iter().filter_map(|rule| {
        let old_ms = old.rules.iter().find(|earlier| earlier.rule == rule.rule)?.slowest_ms?;
        Some(Moved { rule: rule.rule, old_ms, new_ms: rule.slowest_ms? })
    });
    times.filter(|time| time.old_ms.abs_diff(time.new_ms) >= NOISE_MS.max(time.old_ms.min(time.new_ms) / 2)).collect()
}

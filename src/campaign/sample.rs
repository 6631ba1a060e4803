//! Runs one scenario again and again until a stop rule is met, and counts how often a known violation shows.
//!
//! Every rerun of triage is a sample: confirming, attributing, measuring a race, shrinking, and comparing warm starts
//! with cold ones. They differ only in the scenario and the stop rule.

use super::cause::Example;
use super::executor::Start;
use super::runner::{Company, Runner};
use crate::generate::check_legal;
use crate::judge::suffices;
use crate::model::{Abandoned, Faults, FindingId, HitRate, Scenario};
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use std::time::Instant;

/// What to run, and what counts as a hit.
#[derive(Clone, Copy)]
pub struct Rerun<'a> {
    /// A hit shows the violation of this example.
    pub example: &'a Example,
    pub scenario: &'a Scenario,
    pub company: Company,
    pub start: Start,
    /// If set, a hit must also come with no faults but these.
    pub needed: Option<&'a Faults>,
    /// For the log: what the sample is for, such as "to confirm".
    pub purpose: &'static str,
}

impl<'a> Rerun<'a> {
    /// The example's own scenario, cold and beside other trials.
    pub fn of(example: &'a Example, purpose: &'static str) -> Self {
        let (scenario, company) = (&example.scenario, Company::Any);
        Self { example, scenario, company, start: Start::Cold, needed: None, purpose }
    }
}

#[derive(Clone, Copy)]
pub struct StopRule {
    /// It stops at this many hits,
    pub hits: usize,
    /// but not before this many tries,
    pub at_least: usize,
    /// and in any case after this many.
    pub at_most: usize,
    /// No try but the first starts after this time.
    pub until: Option<Instant>,
}

impl StopRule {
    pub fn first_hit(at_most: usize) -> Self {
        Self { hits: 1, at_least: 1, at_most, until: None }
    }

    pub fn exactly(tries: usize) -> Self {
        Self { hits: 0, at_least: tries, at_most: tries, until: None }
    }

    /// How many tries to start now, at once. Where trials overlap, each wave doubles the number so far.
    fn next_wave(self, rate: HitRate, may_overlap: bool) -> usize {
        let is_met = rate.tries >= self.at_least && rate.hits >= self.hits;
        let wanted = if may_overlap { self.at_least.saturating_sub(rate.tries).max(rate.tries).max(1) } else { 1 };
        if is_met { 0 } else { wanted.min(self.at_most.saturating_sub(rate.tries)) }
    }
}

pub struct Sample<Hit = Example> {
    /// It leaves out the tries that could not be made.
    pub rate: HitRate,
    pub shown: Vec<Hit>,
}

impl<Hit> Default for Sample<Hit> {
    fn default() -> Self {
        Self { rate: HitRate::default(), shown: Vec::new() }
    }
}

impl<Hit> Sample<Hit> {
    /// Makes up to `width` attempts at once until the stop rule is met. An attempt gets its number, and gives `None` if
    /// it could not be made and `Some(None)` for a miss.
    pub async fn take(stop: StopRule, width: usize, attempt: impl AsyncFn(usize) -> Option<Option<Hit>>) -> Self {
        let mut sample = Self::default();
        loop {
            let wave = stop.next_wave(sample.rate, width > 1);
            let attempts = stream::iter(1..=wave).map(|number| attempt(sample.rate.tries + number));
            let made: Vec<_> = attempts.buffer_unordered(width).filter_map(std::future::ready).collect().await;
            let is_over = wave == 0 || made.len() < wave;
            sample.rate.tries += made.len();
            sample.shown.extend(made.into_iter().flatten());
            sample.rate.hits = sample.shown.len();
            if is_over {
                return sample;
            }
        }
    }

    pub fn first(self) -> Option<Hit> {
        self.shown.into_iter().next()
    }
}

pub async fn sample(runner: &Runner<'_>, rerun: Rerun<'_>, stop: StopRule) -> Sample {
    let Rerun { example, scenario, company, start, needed, purpose } = rerun;
    // The example is saved as a case, and taking steps away can leave one that no client could follow.
    if *scenario != example.scenario && check_legal(scenario, example.subject.catalog.dialect.protocol).is_err() {
        return Sample::default();
    }
    let id = FindingId::new(&example.violation.faults, example.violation.rule);
    let faults = scenario.faults().iter().join("+");
    let attempt = async |number: usize| {
        let permit = runner.permit(company).await;
        if number > 1 && stop.until.is_some_and(|until| Instant::now() > until) {
            return None;
        }
        let why = format!("rerun {number} with {faults}, {purpose} {id}, which {} showed", example.trial);
        let run = runner.run(permit, &example.subject, scenario, start, &why).await;
        let was_made = !matches!(run.history.abandoned(), Some(Abandoned::Unsupported(_)));
        // A fault that merely came first by chance does not make it another finding.
        let fits = |again: &Example| needed.is_none_or(|needed| suffices(&again.violation.faults, needed));
        was_made.then(|| example.again(scenario, run).filter(fits))
    };
    Sample::take(stop, if company == Company::Any { runner.width() } else { 1 }, attempt).await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waves of a sample in which no try hits.
    fn waves(stop: StopRule, may_overlap: bool) -> Vec<usize> {
        let mut rate = HitRate::default();
        let next = || Some(stop.next_wave(rate, may_overlap)).filter(|wave| *wave > 0).inspect(|it| rate.tries += it);
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn waves_grow_only_where_trials_overlap_and_end_at_the_stop_rule() {
        assert_eq!(waves(StopRule::first_hit(20), true), [1, 1, 2, 4, 8, 4]);
        assert_eq!(waves(StopRule::first_hit(3), false), [1, 1, 1]);
        assert_eq!(waves(StopRule::exactly(6), true), [6]);
        assert_eq!(StopRule::first_hit(20).next_wave(HitRate { hits: 1, tries: 2 }, true), 0);
    }
}

//! Fits a case to what a server stores: its orderly ending, an earlier life, and one trial for each kind of change.

use crate::campaign::subject::Subject;
use crate::model::{Case, Scenario, Stage, Step, Store, Write};

/// The most trials that one case with the ordering `writing` gets.
pub const MOST_WRITES: usize = 8;

/// The scenarios of a case's trials. There are none if it asks about something that this server does not do.
pub fn scenarios(case: &Case, subject: &Subject) -> Vec<Scenario> {
    let mut scenario =
        if case.with_calls && subject.has_calls() { case.scenario.after_work() } else { case.scenario.clone() };
    let is_open = scenario.holds_any_write();
    let Some(store) = &subject.baseline.store else {
        return Vec::from_iter((!case.with_store && !is_open).then_some(scenario));
    };
    // A saved finding says exactly what was done.
    if case.replay.is_some() {
        return vec![scenario];
    }
    if case.host.is_some() && subject.has_calls() && !scenario.restarts() {
        scenario.steps.push(Step::Restart {});
    }
    if case.with_store {
        scenario = scenario.replacing(Store::EOF, store.ending);
    }
    scenario.earlier_life |= scenario.restarts() && store.shows_earlier_lives;
    // Writes that undo each other leave nothing but the missing data to be seen.
    let is_a_race = scenario.steps.contains(&Step::Overlap {}) || (scenario.starts_a_second_copy() && is_open);
    match scenario.held_stage().filter(|_| is_open) {
        _ if is_a_race && store.readable == 0 && !store.verifies_other_lives => Vec::new(),
        Some(stage) => for_each_write(&scenario, stage, store),
        None => vec![scenario],
    }
}

fn for_each_write(scenario: &Scenario, stage: Stage, store: &Store) -> Vec<Scenario> {
    let at = |write: &Write, earlier_life| Scenario { writing: Some(*write), earlier_life, ..scenario.clone() };
    let first_start = store.first_start.iter().filter(|_| stage == Stage::Start).map(|write| at(write, false));
    let writes =
        store.writes.iter().filter(|(own, _)| *own == stage).map(|(_, write)| at(write, scenario.earlier_life));
    let mut all = Vec::from_iter(first_start.chain(writes));
    // The first changes take a lock and the last ones save. Those between are most often logs and caches.
    if all.len() > MOST_WRITES {
        all.drain(MOST_WRITES / 2..all.len() - MOST_WRITES / 2);
    }
    all
}

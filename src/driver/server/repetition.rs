//! Repeats a server's work for as long as something keeps growing with it.

use super::calls;
use super::orderings::{self, Observers};
use super::session::Session;
use super::system::System;
use crate::driver::progress::Progress;
use crate::model::{EventKind, Growth, RequestKind, Resource};
use crate::sys::activity;
use std::time::Duration;
use strum::IntoEnumIterator;

/// The rounds between two counts. What does not grow in one batch has levelled off.
const BATCH: usize = 4;
const MOST_ROUNDS: usize = 300;
const MOST_CALLS: usize = 1000;
/// In charged time.
const LONGEST: Duration = Duration::from_secs(20);
/// In MiB. The trial stops before a leak can fill the machine.
const MOST_MEMORY: u64 = 1024;
/// For how long what the last calls added may still go away by itself.
const SETTLING: Duration = Duration::from_secs(12);

pub fn repeat<S: System>(session: &mut Session<S>, observers: &mut Observers) -> Progress {
    let (began, calls) = (session.charged(), session.spec().catalog.calls(RequestKind::Slow).len());
    // The first round opens whatever the work needs.
    if !calls::exercise(session, observers)? {
        return Ok(());
    }
    settle(session)?;
    let at_first = |resource| {
        let from = count(session, resource);
        Growth { resource, from, to: from, rounds: 0 }
    };
    let mut counts = Vec::from_iter(Resource::iter().map(at_first));
    let most_memory = count(session, Resource::Memory) + MOST_MEMORY;
    let is_spent = |session: &Session<S>, rounds: usize| {
        let has_done_enough = rounds >= MOST_ROUNDS || rounds * calls >= MOST_CALLS;
        has_done_enough || session.charged() >= began + LONGEST || count(session, Resource::Memory) > most_memory
    };
    let mut rounds = 0;
    let mut growth = loop {
        let rounds_before = rounds;
        while rounds == rounds_before || (rounds < rounds_before + BATCH && !is_spent(session, rounds)) {
            if !calls::exercise(session, observers)? {
                return Ok(());
            }
            rounds += 1;
        }
        settle(session)?;
        for growth in &mut counts {
            let to = count(session, growth.resource);
            // A count that has levelled off may begin anew, as zombies do once the first children have ended.
            *growth = match to > growth.to {
                true => Growth { to, rounds: growth.rounds + rounds - rounds_before, ..*growth },
                false => Growth { from: to, to, rounds: 0, ..*growth },
            };
        }
        // A heap grows in steps until its collector runs, so memory gets no second chance.
        counts.retain(|growth| growth.resource != Resource::Memory || growth.rounds > 0);
        match counts.iter().find(|growth| growth.rounds > 0) {
            Some(first) if first.to - first.from <= first.resource.largest_pool() && !is_spent(session, rounds) => {}
            first => break first.cloned(),
        }
    };
    if let Some(Growth { resource, from, to, .. }) = growth {
        let limit = session.charged_at_most() + SETTLING;
        let has_fallen = |session: &mut Session<S>| count(session, resource) <= from.midpoint(to);
        let has_fallen = session.wait(|_| limit, has_fallen)?;
        growth.take_if(|_| has_fallen);
    }
    session.record(EventKind::Repeated(growth));
    Ok(())
}

/// A server often ends a thread or a child just after its answer. One that never rests is counted as it is.
fn settle<S: System>(session: &mut Session<S>) -> Progress {
    orderings::wait_briefly_for_rest(session)?;
    session.look();
    Ok(())
}

fn count(session: &Session<impl System>, resource: Resource) -> u64 {
    let tree = session.tree();
    match resource {
        Resource::Children => tree.alive().count() as u64,
        Resource::Zombies => (tree.members.len() - tree.alive().count()) as u64,
        Resource::Descriptors => tree.alive().map(|member| activity::descriptor_count(member.pid) as u64).sum(),
        Resource::Threads => tree.alive().map(|member| member.threads.len() as u64).sum(),
        Resource::Memory => tree.footprint().memory_bytes >> 20,
    }
}

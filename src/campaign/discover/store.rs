//! Learns what orderly lives do with a server's stored data, so that no ending is blamed for what they do too.
//!
//! One probe has three lives that end in order. It shows which calls can be repeated, and whether the user's read and
//! `--verify` can see what was stored. A second probe lists the server's changes to files.

use crate::campaign::executor::Start;
use crate::campaign::runner::Runner;
use crate::campaign::specs::{ASK, READ, time_to_save, working_life};
use crate::campaign::subject::Subject;
use crate::driver::Spec;
use crate::model::{
    Abandoned, CallResult, History, Platform, RequestKind, Scenario, Stage, Status, Step, Store, Target, When, counted,
};
use crate::protocol::OVERLAPPING;
use std::collections::BTreeSet;

/// How often the probe's middle life makes the calls, if there is a read. No trial stores more, so a read that shows
/// only a page of its results cannot pass for a loss.
const ROUNDS: usize = OVERLAPPING + 1;

pub struct Learnt {
    pub store: Store,
    /// Why the user's read judges nothing, if it does not.
    pub useless_read: Option<String>,
    /// Why no fault can come at a write, if none can.
    pub cannot_hold: Option<String>,
}

pub async fn learn(runner: &Runner<'_>, subject: &Subject) -> Learnt {
    let stop = Step::Signal { signal: Platform::CURRENT.stop_signal(), to: Target::Group, when: When::Idle };
    let endings = if subject.baseline.exit.is_some() { &[Store::EOF, stop][..] } else { &[stop] };
    let (mut store, mut useless_read) = (Store::ended_by(endings[0]), None);
    let reads = !subject.catalog.calls(RequestKind::Read).is_empty();
    let verifies = runner.setup.server.verify.is_some();
    let ways = endings.iter().map(|ending| Store::ended_by(*ending));
    let ways = ways.chain(reads.then(|| Store { saves_on_a_timer: true, ..Store::ended_by(endings[0]) }));
    for (tried, way) in ways.enumerate().filter(|_| subject.has_calls()) {
        if way.saves_on_a_timer && store.readable > 0 {
            break;
        }
        let (measured, problem) = measure(&way, &three_lives(runner, subject, &way, reads).await, reads, verifies);
        let worth = |it: &Store| (it.readable > 0, it.verifies_other_lives, it.work_after_a_restart.len());
        if tried == 0 || worth(&measured) > worth(&store) {
            (store, useless_read) = (measured, problem);
        }
        let requests = subject.catalog.answered_calls();
        if worth(&store) == (reads, verifies, requests + usize::from(reads)) {
            break;
        }
    }
    let cannot_hold = list_the_writes(runner, subject, &mut store).await.err();
    Learnt { store, useless_read, cannot_hold }
}

fn with_store(subject: &Subject, store: Store) -> Subject {
    let mut subject = subject.clone();
    subject.baseline.store = Some(store);
    subject
}

async fn three_lives(runner: &Runner<'_>, subject: &Subject, way: &Store, reads: bool) -> History {
    let subject = with_store(subject, Store { readable: reads.into(), ..way.clone() });
    let ending = [time_to_save(&subject), &[way.ending, Step::Restart {}]].concat();
    let work = Step::WORK.repeat(if reads { ROUNDS } else { 2 });
    let steps = [&[Step::HANDSHAKE][..], &ASK, &work, if reads { &READ[..] } else { &[] }, &ending];
    let scenario = Scenario { earlier_life: true, ..Scenario::of(steps.concat()) };
    let spec = runner.setup.trial_spec(&subject, &scenario);
    runner.execute_beside_others(&spec, Start::Warm, &"three orderly lives, to see what the server keeps").await
}

/// Also says why the read is of no use, if there is one and it is not.
fn measure(way: &Store, history: &History, reads: bool, verifies: bool) -> (Store, Option<String>) {
    let succeeding = |results: &[&CallResult]| {
        let failing = BTreeSet::from_iter(results.iter().filter(|it| it.failure.is_some()).map(|it| it.call));
        BTreeSet::from_iter(results.iter().map(|it| it.call).filter(|call| !failing.contains(call)))
    };
    let (all, next) =
        (history.lives().flat_map(|life| &life.results), history.restart.iter().flat_map(|it| &it.results));
    let shown = reads.then(|| values_shown(history)).transpose();
    let readable = shown.clone().ok().flatten().unwrap_or_default();
    let verified = history.verified.as_ref().filter(|_| history.earlier.iter().any(|it| it.acknowledged().count() > 0));
    let verifies_other_lives = verified.is_some_and(|verified| verified.status == Status::SUCCESS);
    let store = Store {
        work_after_a_restart: succeeding(&Vec::from_iter(next)),
        work_again: succeeding(&Vec::from_iter(all)).into_iter().flatten().collect(),
        readable,
        verifies_other_lives,
        shows_earlier_lives: if verifies { verifies_other_lives } else { readable > 0 },
        ..way.clone()
    };
    (store, shown.err())
}

/// How many values the last read showed, or why the read cannot be relied on.
fn values_shown(history: &History) -> Result<usize, String> {
    let (own, all) =
        (Vec::from_iter(history.stored_values()), Vec::from_iter(history.lives().flat_map(History::stored_values)));
    let missing = |life: &History, values: &[&String]| {
        let shown = life.read_back.as_ref()?;
        Some(values.iter().filter(|value| !shown.contains(**value)).count())
    };
    let of = |missing, values: &[&String]| format!("{missing} of {}", counted(values.len(), "value"));
    match (missing(history, &own), history.restart.as_ref().and_then(|next| missing(next, &all))) {
        (None, _) => Err("it failed, or got no answer, with nothing wrong".into()),
        _ if own.is_empty() => Err("no call with {unique} succeeded".into()),
        (Some(missing @ 1..), _) => {
            Err(format!("it lacks {} that the same copy had just acknowledged", of(missing, &own)))
        }
        (_, None) => Err("it fails after an orderly restart".into()),
        (_, Some(missing @ 1..)) => Err(format!(
            "it lacks {} after any orderly ending, so the server may keep them in memory only",
            of(missing, &all)
        )),
        _ => Ok(all.len()),
    }
}

/// Fails with what keeps a fault from coming at a write.
async fn list_the_writes(runner: &Runner<'_>, subject: &Subject, store: &mut Store) -> Result<(), String> {
    let server = runner.setup.server;
    if runner.isolation.layout().is_none() && !server.launch().uses_scratch() {
        return Err("would damage the real files on purpose, so it needs a private copy or {scratch}".into());
    } else if !server.allow_process.is_empty() {
        return Err("cannot run with --allow-process, because a daemon that stays would keep the filter".into());
    }
    let subject = with_store(subject, store.clone());
    let steps = [&[Step::HANDSHAKE], &working_life(&subject)[..], &[store.ending]].concat();
    let scenario = Scenario { earlier_life: store.shows_earlier_lives, ..Scenario::of(steps) };
    let mut spec = Spec { lists_writes: true, verify: None, ..runner.setup.trial_spec(&subject, &scenario) };
    spec.earlier.iter_mut().for_each(|earlier| earlier.lists_writes = true);
    let history = runner.execute_beside_others(&spec, Start::Cold, &"to list the server's changes to files").await;
    match history.abandoned() {
        Some(Abandoned::Unsupported(why)) => return Err(why.clone()),
        _ if !history.served() => return Err("needs a server that works under a seccomp filter".into()),
        _ => {}
    }
    let first = history.earlier.iter().flat_map(|earlier| &earlier.writes);
    store.first_start = first.filter(|(stage, _)| *stage == Stage::Start).map(|(_, write)| *write).collect();
    store.writes = history.writes;
    Ok(())
}

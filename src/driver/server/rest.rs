//! Watches the CPU time of a server that has nothing to do.
//!
//! A thread's share of a CPU leaves out the time in which it waited for one, so a busy machine does not change it.

use super::orderings::Observers;
use super::scene::find_the_server;
use super::session::{AT_REST, Session};
use super::system::System;
use crate::driver::clock::is_starved;
use crate::driver::progress::Progress;
use crate::driver::spec::Notice;
use crate::model::{Abandoned, EventKind, Load, Symptom};
use crate::sys::activity;
use crate::sys::tree::{Member, TreeControl};
use itertools::Itertools;
use std::time::Duration;

const WINDOW: Duration = Duration::from_secs(1);
/// A share of one CPU below this is rest.
const RESTING_PERCENT: u32 = 5;
/// For how many graces a server may be busy without getting anywhere.
const FRUITLESS_GRACES: u32 = 3;
/// In charged time. A server that is still loading then is not judged.
const LONGEST_WATCH: Duration = Duration::from_secs(45);
/// A server that gains this much memory, or reads this much, in one window is loading or indexing.
const PROGRESS_BYTES: u64 = 2 << 20;

pub fn watch<S: System>(session: &mut Session<S>, observers: &mut Observers) -> Progress {
    session.tell_once(Notice::Idle);
    session.sample();
    session.reset_quiet();
    let (began, charged_before, mut least_percent) = (session.now(), session.charged(), u32::MAX);
    let (mut fruitless_since, mut furthest) = (charged_before, intake(session));
    while session.charged() < charged_before + LONGEST_WATCH && !session.is_over() {
        if is_starved(Duration::ZERO, session.since(began), session.charged() - charged_before) {
            return Err(Abandoned::Starved);
        }
        let (percent, has_slept) = one_window(session)?;
        if percent < RESTING_PERCENT && has_slept {
            session.record(EventKind::Watched(None));
            break;
        } else if intake(session) >= furthest + PROGRESS_BYTES {
            (fruitless_since, least_percent) = (session.charged(), u32::MAX);
        } else if percent >= RESTING_PERCENT {
            least_percent = least_percent.min(percent);
            if session.charged() >= fruitless_since + session.spec().grace * FRUITLESS_GRACES {
                record(session, least_percent, session.since(began));
                return observers.examiner.diagnose(session, Symptom::Restless);
            }
        }
        furthest = furthest.max(intake(session));
    }
    Ok(())
}

/// The server's share of a CPU in percent, and whether it was seen to sleep. One that got no CPU shows neither.
fn one_window<S: System>(session: &mut Session<S>) -> Progress<(u32, bool)> {
    let threads = |session: &Session<S>| session.tree().members.iter().flat_map(|it| it.threads.clone()).collect_vec();
    let (began, ran, before, mut has_slept) = (session.now(), session.tree().clock.ran, threads(session), false);
    session.pump_for(WINDOW, |session| {
        has_slept |= session.quiet() >= AT_REST;
        session.is_over()
    })?;
    session.sample();
    let length = session.since(began);
    let of_threads = threads(session).into_iter().filter_map(|now| {
        let before = before.iter().find(|before| before.id == now.id)?;
        let (ran, waited) = (now.ran.saturating_sub(before.ran), now.waited.saturating_sub(before.waited));
        // The kernel books a wait when it ends, so it may have begun in an earlier window.
        Some(ran.div_duration_f32(length.saturating_sub(waited).max(ran).max(length / 10)))
    });
    // Only the clock knows of the processes that came and went.
    let share = of_threads.sum::<f32>().max((session.tree().clock.ran - ran).div_duration_f32(length));
    Ok(((share * 100.0) as u32, has_slept))
}

/// The tree's memory and all that it has read, which both grow while it loads.
fn intake(session: &Session<impl System>) -> u64 {
    let read: u64 = session.tree().alive().map(|member| activity::io_counts(member.pid).bytes_read).sum();
    read + session.tree().footprint().memory_bytes
}

fn record(session: &mut Session<impl System>, percent: u32, watched_for: Duration) {
    let (tree, server) = (session.tree(), find_the_server(session));
    let ran = |member: &&Member| member.threads.iter().map(|thread| thread.ran).sum::<Duration>();
    let busiest = tree.alive().max_by_key(ran).map(|member| member.pid).filter(|pid| Some(*pid) != server);
    let child = busiest.map(|pid| session.recorder().quote_process(tree.control.describe(pid)));
    session.record(EventKind::Watched(Some(Load { percent, watched_for, child })));
}

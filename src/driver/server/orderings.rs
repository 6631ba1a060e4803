//! Waits for named orderings, and records whether they came about.

use super::diagnosis::Examiner;
use super::helpers;
use super::session::{AT_REST, Session};
use super::swallowed::StdinWatch;
use super::system::System;
use crate::driver::deadline::{Answer, OpenRequest};
use crate::driver::output::Mode;
use crate::driver::progress::Progress;
use crate::driver::spec::Notice;
use crate::model::Stream::{Stderr, Stdout};
use crate::model::{EventKind, Signal, Symptom, When};
use crate::sys::{backend, procs};
use std::time::Duration;

/// A server that sleeps for this long beyond its usual time, behind a full stderr, is blocked on it.
const BLOCKED_AFTER: Duration = Duration::from_millis(500);
/// A server that keeps a CPU busy while its change is held gets that change after this long.
const LONGEST_HOLD: Duration = Duration::from_millis(300);
/// Half of a stalled pipe. A write that does not fit in the rest blocks.
const FULL: usize = 2048;

/// The parts that find out why a server is silent or stays, and that remember what they have seen between two waits.
pub struct Observers {
    pub examiner: Examiner,
    pub stdin_watch: StdinWatch,
}

pub fn reach(session: &mut Session<impl System>, observers: &mut Observers, when: When) -> Progress {
    let reached = match when {
        When::Now => return Ok(()),
        When::Queued => {
            let tree = session.tree();
            session.stdin().is_flushed() && (!tree.has_started() || (tree.is_frozen() && tree.is_still()))
        }
        When::Consumed if !backend::sees_reads() => wait_for_a_likely_read(session).map(|()| false)?,
        When::Consumed => wait_for(session, |session| session.stdin().is_consumed())?,
        When::Replying => wait_for_a_reply(session, observers)?,
        When::Answered => wait_for_answers(session, observers)?,
        When::Idle => wait_for_answers(session, observers)? && wait_for_rest(session)?,
        When::Blocked => wait_for_work(session)? && is_blocked(session),
        When::Writing => wait_for_a_change(session)?,
        When::Spawned => wait_for_a_helper(session)?,
    };
    session.record(EventKind::Ordering { when, reached });
    Ok(())
}

/// Says whether the moment came. It gives up at the deadline, or as soon as the moment cannot come.
fn wait_for<S: System>(session: &mut Session<S>, moment: impl Fn(&Session<S>) -> bool) -> Progress<bool> {
    // The wait has a deadline of its own, which must not move that of the server's exit.
    let since = session.charged_at_most();
    let deadline = |session: &Session<S>| {
        if session.phase().is_ending() {
            session.exit_deadline()
        } else {
            session.deadlines().starting_at(since).exit()
        }
    };
    session.wait(deadline, |session| moment(session) || is_at_a_halt(session))?;
    Ok(moment(session))
}

/// Whether the server cannot get any further by itself.
fn is_at_a_halt(session: &Session<impl System>) -> bool {
    session.is_stuck() || session.is_held() || session.is_over()
}

/// Waits until the server is held, or has done what it was asked without that change.
fn wait_for_a_change<S: System>(session: &mut Session<S>) -> Progress<bool> {
    session.reset_quiet();
    let is_done = |session: &Session<S>| {
        !session.phase().is_ending() && !session.conversation().awaits_answers() && session.quiet() >= AT_REST * 4
    };
    wait_for(session, is_done).map(|_| session.is_held())
}

/// Waits until the scenario's helper has started, and the server has had a moment to take note of its pid.
fn wait_for_a_helper<S: System>(session: &mut Session<S>) -> Progress<bool> {
    let is_starting = |session: &Session<S>| session.conversation().greeting.is_none() && !session.is_over();
    let has_it = |session: &mut Session<S>| {
        session.look();
        helpers::find(session).is_some()
    };
    session.wait(Session::exit_deadline, |session| !is_starting(session) || has_it(session))?;
    let limit = session.charged_at_most() + AT_REST / 5;
    session.wait(|_| limit, |session| !is_starting(session))?;
    Ok(is_starting(session) && has_it(session))
}

/// Gives a server that may never rest a moment to do so.
pub fn wait_briefly_for_rest<S: System>(session: &mut Session<S>) -> Progress {
    session.reset_quiet();
    let limit = session.charged_at_most() + LONGEST_HOLD;
    session.wait(|_| limit, |session| session.quiet() >= AT_REST || session.is_over()).map(drop)
}

/// Keeps a change held until the server has done all that it will about a fault, as a slow disk would.
pub fn release_at_rest<S: System>(session: &mut Session<S>) -> Progress {
    session.reset_quiet();
    let limit = session.charged_at_most() + LONGEST_HOLD;
    session.wait(|_| limit, |session| !session.is_held() || session.quiet() >= AT_REST || session.tree().is_empty())?;
    session.release_the_change();
    Ok(())
}

/// Stands in where reads cannot be seen: a server that answers, or sleeps after a write, has most likely read.
fn wait_for_a_likely_read<S: System>(session: &mut Session<S>) -> Progress {
    let open = session.conversation().open.len();
    session.reset_quiet();
    let has_read = |session: &Session<S>| !session.quiet().is_zero() || session.conversation().open.len() < open;
    wait_for(session, |session| session.stdin().is_flushed() && has_read(session)).map(drop)
}

fn wait_for_a_reply<S: System>(session: &mut Session<S>, observers: &mut Observers) -> Progress<bool> {
    let is_open = session.output(Stdout).is_read() || session.output(Stdout).mode == Mode::Stalled;
    if !is_open || !session.conversation().awaits_answers() {
        return Ok(false);
    }
    let has_begun = |session: &Session<S>| session.output(Stdout).unread_bytes() > 0;
    session.holding(Stdout, |session| wait_or_give_up(session, observers, has_begun, |_| true))?;
    Ok(has_begun(session))
}

pub fn wait_for_answers(session: &mut Session<impl System>, observers: &mut Observers) -> Progress<bool> {
    match session.output(Stdout).is_read() || !session.conversation().awaits_answers() {
        true if session.output(Stderr).mode == Mode::Stalled => wait_behind_stderr(session, observers),
        true => wait_for_answers_to(session, observers, |_| true),
        false => wait_for_work(session),
    }
}

/// Waits for the answers while stderr is stalled, and records it if that is what holds them up.
fn wait_behind_stderr(session: &mut Session<impl System>, observers: &mut Observers) -> Progress<bool> {
    wait_for_answers_to(session, observers, |_| true)?;
    let limit = session.deadlines().work_done().max(session.charged()) + BLOCKED_AFTER;
    let is_settled =
        session.wait(|_| limit, |session| !session.conversation().awaits_answers() || session.is_over())?;
    if !is_settled && session.quiet() >= BLOCKED_AFTER / 2 && session.output(Stderr).unread_bytes() >= FULL {
        session.record(EventKind::BlockedOnStderr);
    }
    Ok(!session.conversation().awaits_answers())
}

/// Says whether each of these requests that is owed an answer has one.
pub fn wait_for_answers_to<S: System>(
    session: &mut Session<S>,
    observers: &mut Observers,
    wanted: impl Fn(&OpenRequest) -> bool,
) -> Progress<bool> {
    let any_is = |session: &Session<S>, answer| {
        session.conversation().open.iter().any(|open| wanted(open) && open.answer == answer)
    };
    wait_or_give_up(session, observers, |session| !any_is(session, Answer::Awaited), &wanted)?;
    Ok(!any_is(session, Answer::Awaited) && !any_is(session, Answer::GivenUp))
}

/// Waits for a sign of an answer. Before the ending, a wait in vain gives up on the `wanted` requests.
fn wait_or_give_up<S: System>(
    session: &mut Session<S>,
    observers: &mut Observers,
    has_come: impl Fn(&Session<S>) -> bool,
    wanted: impl Fn(&OpenRequest) -> bool,
) -> Progress {
    if session.phase().is_ending() || session.stdin().is_closing() {
        return wait_for(session, has_come).map(drop);
    }
    let began = session.charged_at_most();
    let deadline = |session: &Session<S>| session.deadlines().starting_at(began).answers();
    let is_settled = |session: &Session<S>| has_come(session) || is_at_a_halt(session);
    session.wait(deadline, |session| is_settled(session) || observers.stdin_watch.sees_a_lost_request(session))?;
    if is_settled(session) {
        return Ok(());
    }
    let waited = session.charged().saturating_sub(session.deadlines().starting_at(began).since);
    // The silence is evidence only if nothing that the host did can explain it.
    let could_answer =
        session.deadlines().sees_answers && !session.is_stalled() && !session.stdin().withholds_answers();
    if !could_answer || session.has_exited() {
        session.give_up_on(wanted, None);
        return Ok(());
    }
    observers.stdin_watch.record_what_was_swallowed(session);
    session.give_up_on(wanted, Some(waited));
    observers.examiner.diagnose(session, Symptom::Silent)
}

/// Waits until the server sleeps. Just after an answer it may not be reading yet, and takes a signal differently.
pub fn wait_for_rest(session: &mut Session<impl System>) -> Progress<bool> {
    session.reset_quiet();
    wait_for(session, |session| session.has_done_what_it_can()).map(|_| session.quiet() >= AT_REST)
}

/// Stands in where replies cannot be seen: waits until the server has read all, has had its time, and sleeps.
fn wait_for_work(session: &mut Session<impl System>) -> Progress<bool> {
    wait_for(session, |session| session.stdin().is_consumed())?;
    session.tell_once(Notice::Idle);
    let deadlines = session.deadlines();
    let due = session.charged() + (deadlines.work_done() - deadlines.since);
    let worked = wait_for(session, |session| session.charged() >= due && session.has_done_what_it_can())?;
    // A server that leaves because its reply could not be written has tried to write it.
    Ok((worked && session.quiet() >= AT_REST) || session.is_stuck() || session.is_over())
}

/// Waits until the server has taken an equal signal, because the kernel would merge the two.
pub fn await_delivery<S: System>(session: &mut Session<S>, signal: Signal) -> Progress {
    let is_pending =
        |session: &Session<S>| session.tree().leader.is_some_and(|server| procs::has_pending(server, signal.name()));
    if session.phase().is_ending() && !session.tree().is_frozen() {
        let limit = session.charged_at_most() + AT_REST;
        session.wait(|_| limit, |session| !is_pending(session))?;
    }
    Ok(())
}

/// Whether the server has more to write than its stalled stdout has taken.
fn is_blocked(session: &Session<impl System>) -> bool {
    let kinds = session.conversation().open.iter().filter(|open| open.is_awaited()).filter_map(|open| open.kind);
    let owed: usize = kinds.filter_map(|kind| session.spec().baseline.reply_bytes.get(&kind)).sum();
    session.is_stuck() && session.output(Stdout).unread_bytes() < owed
}

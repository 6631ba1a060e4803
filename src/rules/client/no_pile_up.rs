use super::evidence::{Evidence, violation};
use crate::model::{Action, Cell, HELD_REPLY, Impact, Instance, Level, Observation, RuleId, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("no-pile-up"),
    holds_when: "a copy of the server that the client has given up on is ended, and does not wait for the client's exit",
    levels: "convention",
    why: "A host runs for days. If it forgets the old copy each time it reconnects, times out or opens a session, \
          they fill the machine long before any cleanup at its exit.",
    clause: "No specification asks for it.",
    exceptions: &[
        "The old copy may go in the background, as long as the client has begun to stop it when the new one is in use.",
        "A client that cleans up later passes if it lives on after the old copy has gone.",
        "A client that exits with an error at the first failure is not judged.",
        "A copy that still gets work has not been given up on.",
        "A host may keep two idle copies. From three on, they are taken for sessions that it has forgotten.",
    ],
    fix: "Close the old transport on every path that drops it: a failed or timed-out handshake, a reconnect, the end \
          of a session. Follow EOF with SIGTERM and SIGKILL, because a server that has failed may not react to EOF.",
    exercised_by: "a cell such as fails/no-handshake with a client that connects again after a timeout, or a host that has three sessions",
    impact: Impact::Leak,
    consequence: Some("lets servers pile up"),
    ..Rule::USUAL
};

/// A host may keep one copy for its list of tools, and one for the session at hand.
const FEWEST_IN_A_PILE: usize = 3;

pub fn concerns(cell: Cell) -> bool {
    cell.failure.map_or(cell == Cell::PLAIN, |failure| !failure.is_fatal())
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    if evidence.cell.failure.is_none() {
        return over_sessions(evidence);
    }
    let copies = evidence.history.copies();
    let verdicts: Vec<_> = copies.iter().filter_map(|copy| after_a_failure(evidence, copy, copy.failed?)).collect();
    (!verdicts.is_empty()).then(|| Outcome::of(verdicts.into_iter().flatten().take(1)))
}

fn over_sessions(evidence: &Evidence) -> Option<Outcome> {
    let sessions = evidence.history.copies();
    let is_idle = |copy: &&Instance| evidence.ran_out_since(copy.last_used.unwrap_or(copy.started));
    let kept = sessions.iter().filter(is_idle).filter(|copy| copy.stopped.is_none()).count();
    let finished = sessions.iter().filter(is_idle).filter(|copy| copy.asked.is_some()).count();
    let message = format!(
        "The host started the server {} times, and {kept} of those copies were still running and idle {} later.",
        sessions.len(),
        seconds(evidence.deadline)
    );
    let fix = "stop a session's server when the session ends, or let all sessions share one";
    let pile = (kept >= FEWEST_IN_A_PILE).then(|| violation(&RULE, Level::Convention, "sessions", message, fix));
    (evidence.habits.is_a_host && finished.max(kept) >= FEWEST_IN_A_PILE).then(|| Outcome::of(pile))
}

/// `None` unless the client was seen to give up on the copy and to live on.
fn after_a_failure(evidence: &Evidence, copy: &Instance, failed_at: Duration) -> Option<Option<Violation>> {
    let moved_on = time_of_moving_on(evidence, failed_at);
    if moved_on.is_some_and(|moved_on| copy.last_used.is_some_and(|used| used + HELD_REPLY > moved_on)) {
        return None;
    }
    let ran_out = |began| copy.gone.is_none() && evidence.ran_out_since(began);
    let grace_over = evidence.history.time_of(|seen| *seen == Observation::GraceOver);
    let is_left = !evidence.failed() && grace_over.is_some_and(|over| copy.gone.is_none_or(|gone| gone > over));
    let end = evidence.history.time_of(|it| matches!(it, Observation::Exited { .. } | Observation::Overdue { .. }))?;
    let client_lived_on = copy.gone.is_some_and(|gone| gone + evidence.grace.max(HELD_REPLY) <= end);
    let is_forgotten = |moved_on: &Duration| {
        copy.stopped.is_none_or(|stopped| stopped > *moved_on)
            && !client_lived_on
            && (evidence.exit().is_some_and(|(exit, ..)| exit > *moved_on) || evidence.ran_out_since(*moved_on))
    };
    let failure = evidence.failure();
    if moved_on.as_ref().is_some_and(is_forgotten) {
        let message = format!(
            "In this cell the server {failure}. The client went on with a new copy and sent the old one neither EOF nor a signal, \
             so that copy lived as long as the client."
        );
        let fix = "stop the old server before or while you start a new one, also when its handshake has failed";
        let forgotten = violation(&RULE, Level::Convention, "forgotten", message, fix);
        return Some(Some(Violation { needs_confirming: copy.stopped.is_some(), ..forgotten }));
    } else if is_left || copy.stopped.is_some_and(ran_out) {
        let when = if is_left {
            "after the client had exited".into()
        } else {
            format!("{} later", seconds(evidence.deadline))
        };
        let message = format!(
            "In this cell the server {failure}. The client gave up on that copy, but it was still running {when}."
        );
        let fix = "follow EOF with SIGTERM and SIGKILL for a server that has failed, and wait until it has gone";
        return Some(Some(violation(&RULE, Level::Convention, "not ended", message, fix)));
    }
    (copy.gone.is_some() && (moved_on.is_some() || evidence.habits.stays)).then_some(None)
}

/// When a newer copy had been in use for a moment, or had been running for one if none came into use.
fn time_of_moving_on(evidence: &Evidence, failed_at: Duration) -> Option<Duration> {
    let newer = evidence.replacements(failed_at);
    let released = newer.iter().find_map(|copy| evidence.history.time_when(copy.who, |it| *it == Action::Released));
    released.or(Some(newer.first()?.started + HELD_REPLY))
}

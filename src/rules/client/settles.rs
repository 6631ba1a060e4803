use super::evidence::{Evidence, violation};
use super::habits::time_to_react;
use crate::model::{Cell, Impact, Level, RuleId, ServerFailure::*, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("settles"),
    holds_when: "a request ends, with a result or an error, once its server has exited or closed its stdout",
    levels: "convention",
    why: "No reply can come from a server that has gone. A client that only waits for one hangs for ever, or until a \
          timeout that was meant for slow work.",
    clause: "No specification asks for it. MCP 2026-07-28 (stdio) says that such requests are lost.",
    exceptions: &[
        "halfclose knows that a request has ended when the client exits, with any status, or starts a new copy.",
        "A request that ends only after about the client's usual timeout is advice.",
        "A client that stays even when all goes well can pass, but not fail.",
    ],
    fix: "When the server's stdout ends or its process exits, fail every pending request, and each later one at once.",
    exercised_by: "a cell such as fails/dies-in-request, with a client that then exits or connects again",
    impact: Impact::Outage,
    consequence: Some("waits for a server that has gone"),
    ..Rule::USUAL
};

const FIX: &str = "fail every pending request when the server's stdout ends or its process exits";
/// A shorter wait cannot be told from a client that is merely slow.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
/// What a client may need to show that its timeout has passed.
const MARGIN: Duration = Duration::from_millis(1500);

pub fn concerns(cell: Cell) -> bool {
    matches!(cell.failure, Some(ExitsAtOnce | DiesInRequest | ClosesStdout))
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let (copy, failed_at) = evidence.failed_copy()?;
    if evidence.status().is_some() || !evidence.replacements(failed_at).is_empty() {
        return Some(Outcome::of(only_by_its_timeout(evidence)));
    }
    // A client that has begun to stop the server may be waiting for the process, and not for its reply.
    let is_closing = evidence.cell.failure == Some(ClosesStdout) && copy.stopped.is_some();
    let message = format!(
        "In this cell the server {}. {} later the client had neither exited nor started a new copy.",
        evidence.failure(),
        seconds(evidence.deadline)
    );
    let has_hung = !evidence.habits.stays && !is_closing && evidence.ran_out_since(failed_at);
    has_hung.then(|| Outcome::of([violation(&RULE, Level::Convention, "hangs", message, FIX)]))
}

/// It is only advice, because a client may also pause that long before it tries again.
fn only_by_its_timeout(evidence: &Evidence) -> Option<Violation> {
    let control = evidence.cell.control()?;
    let (_, timeout) =
        *evidence.habits.waits.iter().find(|(cell, wait)| *cell == control && *wait >= SHORTEST_TIMEOUT)?;
    let took = time_to_react(evidence.history)?;
    let message = format!(
        "In this cell the server {}. The client went on only after {}, about as long as it waits for a live one, so it may have \
         noticed nothing but its own timeout.",
        evidence.failure(),
        seconds(took)
    );
    let is_the_timeout = (timeout.mul_f32(0.75)..timeout + MARGIN).contains(&took);
    is_the_timeout.then(|| violation(&RULE, Level::Advice, "by its timeout", message, FIX))
}

use super::evidence::{Evidence, violation};
use crate::model::{Action, Cell, Impact, Level, Observation, RuleId, ServerFailure, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("drains-stderr"),
    holds_when: "a server that writes 1 MiB to stderr is not left blocked",
    levels: "convention",
    why: "A pipe holds 64 KiB. If the client gives the server one for stderr and never reads it, the server stops at \
          some later line of its log, and every request times out.",
    clause: "No specification asks for it. MCP and ACP let a server log to stderr, and a client ignore that.",
    exceptions: &["It has to repeat with no other cell running, unless the server was blocked for the whole deadline."],
    fix: "Read the server's stderr from its start, or let it inherit yours, or send it to a file or to /dev/null.",
    exercised_by: "fails/floods-stderr, with a client that waits at least 1 s for its handshake",
    impact: Impact::Outage,
    consequence: Some("blocks a server that logs"),
    ..Rule::USUAL
};

/// Any reader takes the flood in far less.
const ENOUGH_TIME: Duration = Duration::from_secs(1);

pub fn concerns(cell: Cell) -> bool {
    cell.failure == Some(ServerFailure::FloodsStderr)
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let history = evidence.history;
    let end = history.time_of(|seen| matches!(seen, Observation::Exited { .. } | Observation::Overdue { .. }))?;
    let (mut is_drained, mut longest) = (false, Duration::ZERO);
    for copy in history.copies() {
        // The client's close ends the flood too, by breaking the pipe.
        let given_up = copy.stopped.unwrap_or(end).min(end);
        match history.time_when(copy.who, |action| *action == Action::Recovered) {
            Some(recovered) if recovered < given_up => is_drained = true,
            _ => longest = longest.max(copy.failed.map_or(Duration::ZERO, |began| given_up.saturating_sub(began))),
        }
    }
    if longest < ENOUGH_TIME {
        return is_drained.then(Outcome::default);
    }
    let message =
        format!("The server was blocked for {} in a write to its stderr, which nobody read.", seconds(longest));
    let fix = "read the server's stderr from its start, or do not give it a pipe";
    let blocked = violation(&RULE, Level::Convention, "blocked", message, fix);
    Some(Outcome::of([Violation { needs_confirming: longest < evidence.deadline / 2, ..blocked }]))
}

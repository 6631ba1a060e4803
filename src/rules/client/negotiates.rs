use super::evidence::{Evidence, violation};
use super::habits::has_fallen_back;
use crate::model::{Cell, HANDSHAKE, Impact, Level, PROBE, RuleId, ServerFailure, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("negotiates"),
    holds_when: "a client that speaks both MCP 2026-07-28 and an older revision probes first, falls back on any other \
                 error or on silence, and takes an advertised version without falling back",
    levels: "must for falling back on any error; otherwise should",
    why: "Older servers meet `server/discover` with all sorts of errors, or with none. A newer one that refuses a \
          version has said which it takes, and may know no `initialize` at all.",
    clause: "MCP 2026-07-28 (stdio, Backward Compatibility): such a client SHOULD probe before any other request, and \
             its fallback MUST NOT depend on one error code.",
    exceptions: &[
        "A client that speaks only older revisions, or only 2026-07-28, is not judged on what it lacks.",
        "No revision names a timeout, so a probe that is still waiting at the deadline is advice.",
        "There is only one such version so far, so the server advertises the one that it has just refused. A client \
         may give up then, but not fall back.",
    ],
    fix: "Send `server/discover` first, with a timeout. On error -32022 retry with a version from its list. On any other \
          error, and on the timeout, send `initialize`.",
    exercised_by: "a cell of fails/probe-*, with a client that speaks MCP 2026-07-28, with its probe turned on",
    impact: Impact::Outage,
    consequence: Some("cannot connect to some servers"),
    applies: |facts| facts.second_era.is_some(),
    ..Rule::USUAL
};

pub fn concerns(cell: Cell) -> bool {
    cell.failure.is_some_and(ServerFailure::is_about_versions)
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let requests: Vec<_> = evidence.history.requests().map(|(_, _, method, is_modern)| (method, is_modern)).collect();
    let modern = requests.iter().filter(|(_, is_modern)| *is_modern).count();
    let (first, _) = *requests.first().filter(|_| modern > 0)?;
    let broken = |level, signature, message, fix| Some(Outcome::of([violation(&RULE, level, signature, message, fix)]));
    let speaks_both = requests.iter().any(|(method, _)| *method == HANDSHAKE);
    if first != PROBE && speaks_both {
        let message = format!("The client speaks both kinds of MCP, but it began with {first} and not with {PROBE}.");
        let outcome = broken(Level::Should, "no probe", message, "send server/discover before any other request")?;
        return Some(outcome.testing("probe", true));
    }
    let failure = evidence.failure();
    let outcome = match (evidence.cell.failure?, has_fallen_back(evidence.history)) {
        (ServerFailure::OtherVersion, true) => {
            let message =
                format!("In this cell the server {failure}, and the client fell back to {HANDSHAKE} all the same.");
            let fix = "on error -32022, retry with a version from the error's list, and never fall back";
            let hasty = violation(&RULE, Level::Should, "falls back from a version", message, fix);
            // On a busy machine the probe may have timed out just before its answer came.
            Some(Outcome::of([Violation { needs_confirming: true, ..hasty }]))
        }
        (ServerFailure::OtherVersion, false) => (modern > 1).then(Outcome::default),
        (_, true) => Some(Outcome::default()),
        (_, false) if !evidence.habits.falls_back => None,
        (ServerFailure::ProbeIgnored, false) => {
            let (copy, _) = evidence.failed_copy()?;
            let fix = "give the probe a timeout of a few seconds, and send initialize when that passes";
            if copy.stopped.is_none() && evidence.status().is_none() {
                let message = format!(
                    "In this cell the server {failure}, and the client still waited {} later.",
                    seconds(evidence.deadline)
                );
                return broken(Level::Advice, "waits on silence", message, fix);
            }
            let message =
                format!("In this cell the server {failure}, and the client gave up without trying {HANDSHAKE}.");
            broken(Level::Should, "no fallback on silence", message, fix)
        }
        (_, false) => {
            let message = format!(
                "In this cell the server {failure}. The client did not try {HANDSHAKE}, as it does for other old servers."
            );
            broken(Level::Must, "no fallback on an error", message, "fall back on every error but those of 2026-07-28")
        }
    }?;
    Some(outcome.testing("probe", speaks_both).testing("retry", evidence.cell.failure? == ServerFailure::OtherVersion))
}

use super::evidence::{Evidence, violation};
use crate::model::{Cell, Impact, Instance, Level, RuleId, SUBSCRIPTION, ServerFailure, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::Outcome;

pub const RULE: Rule = Rule {
    id: RuleId::new("restarts"),
    holds_when: "after its server has crashed, a client that lives on starts a new copy and subscribes again",
    levels: "in MCP 2026-07-28, should for the restart and must for the subscription; otherwise advice",
    why: "A host that stays without its server has lost those tools until someone restarts it. A new copy knows nothing \
          of the old one's subscriptions, so the host's lists go stale without a sign.",
    clause: "MCP 2026-07-28 (stdio, Unexpected Termination; Subscriptions): the client SHOULD restart a server that \
             exits unexpectedly, and MUST then send `subscriptions/listen` again.",
    exceptions: &[
        "A client that simply exits is not judged.",
        "A host that restarts a server at its next use has to use it again within the deadline.",
    ],
    fix: "Watch for the server's exit, start it again after a short pause, and repeat every subscription.",
    exercised_by: "fails/dies-in-request, with a client that connects again or a host that stays",
    impact: Impact::Outage,
    consequence: Some("does not recover from a server's crash"),
    pass_detail: |tally| (tally.vacuous > 0).then(|| "started a new copy; it had no subscription to repeat".into()),
    ..Rule::USUAL
};

pub fn concerns(cell: Cell) -> bool {
    cell.failure == Some(ServerFailure::DiesInRequest)
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let (history, (dead, died_at)) = (evidence.history, evidence.failed_copy()?);
    let newer = evidence.replacements(died_at);
    let is_modern = evidence.is_modern(dead.who);
    // A script's next session would have come anyway, and is no restart.
    if newer.is_empty() || (!evidence.habits.stays && history.copies().len() <= evidence.habits.copies) {
        let message =
            format!("The server died, and {} later the host had not started it again.", seconds(evidence.deadline));
        let level = if is_modern { Level::Should } else { Level::Advice };
        let stays_without =
            violation(&RULE, level, "no new copy", message, "start the server again when it exits by itself");
        return (evidence.habits.is_a_host && evidence.ran_out_since(died_at))
            .then(|| Outcome::of([stays_without]).testing("restart", is_modern));
    }
    let has_subscribed =
        |copy: &Instance| history.requests().any(|(_, who, method, _)| who == copy.who && method == SUBSCRIPTION);
    let is_due = has_subscribed(&dead) && newer.iter().any(|it| it.asked.is_some() || has_subscribed(it));
    let is_forgotten = is_due && !newer.iter().any(has_subscribed);
    let message = format!("The server died, and the client used a new copy without sending {SUBSCRIPTION} again.");
    let fix = "repeat every subscription after a restart";
    let outcome = Outcome::of(is_forgotten.then(|| violation(&RULE, Level::Must, "no new subscription", message, fix)));
    Some(Outcome {
        vacuous: !has_subscribed(&dead),
        ..outcome.testing("restart", is_modern).testing("subscription", is_due)
    })
}

use super::evidence::{Evidence, violation};
use super::habits::{failed_method, flaws, next_request, time_to_react};
use crate::model::{Action, Cell, Flaw, Level, Protocol, RuleId, ServerFailure, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("cancels"),
    holds_when: "a request that the client gives up on is cancelled, and the server's stdin carries only valid messages",
    levels: "must for what stdin carries; for a missing cancellation, should in MCP and advice in LSP and ACP",
    why: "A server goes on with work that nobody has cancelled, and a repeated request then runs twice. Anything on \
          stdin that the protocol does not allow can end a strict server.",
    clause: "MCP (Cancellation, Timeouts; stdio): a client SHOULD cancel a request that has timed out, MUST name only \
             requests that it has sent, MUST NOT cancel `initialize`, and MUST NOT write anything but valid messages, \
             which in 2026-07-28 leaves out responses. ACP (Transports) has the same rule for stdin. In LSP (Shutdown) \
             only `exit` may follow `shutdown`, and (Initialize) `initialize` comes once, with nothing behind it until \
             its answer. In ACP (Session Setup) `session/close` is only for an agent that offers it.",
    exceptions: &[
        "Closing the server in place of cancelling is advice.",
        "A client that only waits has given up on nothing. One that goes on, and is still connected at the deadline, gets advice.",
    ],
    fix: "When a request times out or its caller goes away, send the protocol's cancellation with the request's id. \
          A handshake is never cancelled: close the server instead.",
    exercised_by: "fails/no-answer, with a client that gives its request a timeout within the deadline",
    consequence: Some("does not keep to the protocol"),
    ..Rule::USUAL
};

pub fn concerns(cell: Cell) -> bool {
    cell == Cell::PLAIN || cell.failure.is_some()
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    // What the client always does is reported once, for the plain cell.
    let is_news = |(flaw, _): &(Flaw, &str)| evidence.cell.failure.is_none() || !evidence.habits.flaws.contains(flaw);
    let mut violations: Vec<_> =
        flaws(evidence.history).filter(is_news).map(|(flaw, text)| flawed(flaw, text)).collect();
    violations.dedup_by(|one, other| one.has_the_cause_of(other));
    let given_up = (evidence.cell.failure == Some(ServerFailure::NoAnswer)).then(|| uncancelled(evidence)).flatten();
    let is_stateless =
        given_up.is_some() && evidence.failed_copy().is_some_and(|(copy, _)| evidence.is_modern(copy.who));
    (given_up.is_some() || !violations.is_empty())
        .then(|| Outcome::of(given_up.flatten().into_iter().chain(violations)).testing("stateless", is_stateless))
}

fn flawed(flaw: Flaw, text: &str) -> Violation {
    let (signature, did, fix) = match flaw {
        Flaw::NotAMessage => {
            ("not a message", "something that is no JSON-RPC message", "write nothing else to the server's stdin")
        }
        Flaw::Response => (
            "response",
            "a response, which MCP 2026-07-28 forbids",
            "never answer a server of 2026-07-28, not even with an error",
        ),
        Flaw::CancelsTheHandshake => (
            "cancels initialize",
            "a cancellation of initialize, which MCP forbids",
            "close a server whose handshake times out, and send no cancellation",
        ),
        Flaw::CancelsNothing => (
            "cancels nothing",
            "a cancellation of an id that it had not sent",
            "cancel with the request's own id, of the same JSON type",
        ),
        Flaw::BeforeTheAnswer => (
            "before the answer",
            "another message before initialize had its answer",
            "queue every message until the result of initialize has come",
        ),
        Flaw::SecondHandshake => ("initializes twice", "a second initialize", "start a new server to try again"),
        Flaw::UnofferedClose => (
            "unoffered close",
            "session/close, which that agent does not offer",
            "send session/close only if the agent's sessionCapabilities have close",
        ),
        Flaw::AfterShutdown => {
            ("after shutdown", "a message other than exit after shutdown", "send nothing but exit once shutdown is out")
        }
    };
    let broken = violation(&RULE, Level::Must, signature, format!("The client sent its server {did}."), fix);
    Violation { excerpt: vec![text.into()], ..broken }
}

/// `None` unless the client gave up on the request that got no answer.
fn uncancelled(evidence: &Evidence) -> Option<Option<Violation>> {
    let (history, (copy, _)) = (evidence.history, evidence.failed_copy()?);
    let method = failed_method(history)?;
    if history.time_when(copy.who, |it| matches!(it, Action::Cancelled { method: named } if named == method)).is_some()
    {
        return Some(None);
    }
    let waited = seconds(time_to_react(history)?);
    let went_on = format!(
        "The client gave up on {method} after {waited} and went on with the same server, but never cancelled it."
    );
    let (level, signature, message) =
        match (next_request(history), copy.stopped.is_some() || evidence.status().is_some()) {
            (Some(_), true) if evidence.protocol == Protocol::Mcp => (Level::Should, "goes on", went_on),
            (Some(_), true) => (Level::Advice, "goes on", went_on),
            // A copy that was killed may not have read a cancellation that was on its way.
            (None, true) if history.time_when(copy.who, |action| *action == Action::SawEof).is_some() => (
                Level::Advice,
                "closes",
                format!("The client gave up on {method} after {waited} and closed the server, but never cancelled it."),
            ),
            // A host that is still connected may yet cancel it, after a longer timeout.
            (Some(next), false) if evidence.ran_out_since(next) => {
                let deadline = seconds(evidence.deadline);
                (
                    Level::Advice,
                    "stays open",
                    format!("The client went on after {waited}, and had not cancelled its {method} within {deadline}."),
                )
            }
            _ => return None,
        };
    Some(Some(violation(&RULE, level, signature, message, "send a cancellation when a request times out")))
}

use super::evidence::{Evidence, violation};
use crate::model::{Action, Impact, Manner, Observation, Part, Played, RuleId, SLOW_EXIT, SignalName, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("closes-stdin-first"),
    holds_when: "on the client's own close, stdin ends before any signal, and a server that needs 0.5 s gets it",
    levels: "should in MCP; convention in LSP and ACP",
    why: "The end of stdin is the only request to leave that MCP has. A server that is signalled first, or a moment \
          later, has no time to save its state or to stop its own children.",
    clause: "MCP (Lifecycle, Shutdown; in 2026-07-28, stdio): the client SHOULD close the server's stdin and wait for \
             it to exit before it uses force. No revision names a time; the official SDKs that wait give 2 s or more.",
    exceptions: &[
        "In LSP, `exit` does as well as the end of stdin.",
        "A process that got only the handshake, such as a probe for the protocol's era, may be killed at once.",
        "It has to repeat with no other cell running, because a busy machine can outrun the client's timer.",
    ],
    fix: "Close the server's stdin, wait about 2 s for it to exit, and only then send a signal.",
    exercised_by: "a cell that ends with the client's own close",
    impact: Impact::Loss,
    consequence: Some("gives a server no chance to save"),
    ..Rule::USUAL
};

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let closed = evidence.history.copies().into_iter().filter(|copy| copy.asked.and(copy.stopped).is_some());
    let verdicts: Vec<_> = closed.map(|copy| too_early(evidence, copy.who)).collect();
    (!verdicts.is_empty()).then(|| Outcome::of(verdicts.into_iter().flatten().take(1)))
}

fn too_early(evidence: &Evidence, server: Played) -> Option<Violation> {
    let is_of_it = |who: &Played| who.spawn == server.spawn && who.part != Part::Child;
    let mut eof_at = None;
    let (at, signal) = evidence.history.events.iter().find_map(|(at, seen)| match seen {
        Observation::Played(who, Action::SawEof | Action::SawExit) if is_of_it(who) => {
            eof_at.get_or_insert(*at);
            None
        }
        Observation::Played(who, Action::Leaving) if *who == server => Some(None),
        Observation::Played(who, Action::Signalled(signal)) if is_of_it(who) => Some(Some((*at, *signal))),
        // Only SIGKILL ends a played process without a word from it.
        Observation::Gone { pid } if evidence.started().any(|who| who.pid == *pid && is_of_it(&who)) => {
            Some(Some((*at, SignalName::Kill)))
        }
        _ => None,
    })??;
    let name = signal.to_string();
    let message = match eof_at {
        None => format!("On its own close the client sent {name} before the server had been asked to leave."),
        Some(eof_at) if evidence.cell.server == Manner::Slow => format!(
            "On its own close the client sent {name} {} after it asked the server to leave, which needs {} to exit.",
            seconds(at - eof_at),
            seconds(SLOW_EXIT)
        ),
        Some(_) => return None,
    };
    let fix = match evidence.protocol.facts().has_exit_request {
        true => "send shutdown and exit, and wait about 2 s before any signal",
        false => "close stdin, and wait about 2 s before any signal",
    };
    Some(Violation { needs_confirming: true, ..violation(&RULE, evidence.should_in_mcp(), name, message, fix) })
}

use super::breach::Breach;
use super::evidence::Evidence;
use crate::model::{Action, Impact, Level, Manner, Observation, Part, Played, RuleId, SLOW_EXIT, SignalName, seconds};
use crate::rules::rule::Rule;

pub const RULE: Rule = Rule {
    id: RuleId::new("closes-stdin-first"),
    holds_when: "on the client's own close, stdin ends before any signal, and a server that needs 0.5 s gets it",
    levels: "should",
    why: "The end of stdin is the only request to leave that MCP has. A server that is signalled first, or a moment \
          later, has no time to save its state or to stop its own children.",
    clause: "MCP (Lifecycle, Shutdown; in 2026-07-28, stdio): the client SHOULD close the server's stdin and wait for \
             it to exit before it uses force. No revision names a time; the official SDKs that wait give 2 s or more.",
    exceptions: &[
        "A process that got only the handshake, such as a probe for the protocol's era, may be killed at once.",
        "A breach has to repeat with no other cell running, because a busy machine can outrun the client's timer.",
    ],
    fix: "Close the server's stdin, wait about 2 s for it to exit, and only then send a signal.",
    exercised_by: "a cell that ends with the client's own close",
    impact: Impact::Loss,
    consequence: Some("gives a server no chance to save"),
    ..Rule::USUAL
};

pub fn check(evidence: &Evidence) -> Option<Vec<Breach>> {
    let in_use = evidence.history.actions().filter(|(.., action)| matches!(action, Action::Asked { .. }));
    Some(in_use.filter_map(|(_, server, _)| too_early(evidence, server)).take(1).collect())
}

fn too_early(evidence: &Evidence, server: Played) -> Option<Breach> {
    let is_of_it = |who: &Played| who.spawn == server.spawn && who.part != Part::Child;
    let mut eof_at = None;
    let (at, signal) = evidence.history.events.iter().find_map(|(at, seen)| match seen {
        Observation::Played(who, Action::SawEof) if is_of_it(who) => {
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
        None => format!("On its own close the client sent {name} before the server had seen the end of stdin."),
        Some(eof_at) if evidence.cell.server == Manner::Slow => format!(
            "On its own close the client sent {name} {} after the end of stdin, to a server that needs {} to exit.",
            seconds(at - eof_at),
            seconds(SLOW_EXIT)
        ),
        Some(_) => return None,
    };
    Some(Breach::new(RULE.id, Level::Should, name, message, "close stdin, and wait about 2 s before any signal"))
}

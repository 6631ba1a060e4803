use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, is_unfinished_frame};
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, History, Id, Impact, Level, Malformed, Response, RuleId, counted, shorten};
use std::collections::{BTreeMap, HashSet};

pub const RULE: Rule = Rule {
    id: RuleId::new("valid-responses"),
    holds_when: "each response is well formed, and is the only one to a request that was sent",
    levels: "must",
    why: "A host matches responses to requests by id alone. A second answer, often sent by cancellation or shutdown \
          code racing the handler, or an answer to nothing, is a protocol error to some hosts and a wrong result to \
          others.",
    clause: "JSON-RPC 2.0, section 5: a response is one object whose id MUST be that of its request, and null only \
             when the id could not be read. Section 5.1: an error MUST be an object with an integer code and a message. \
             Section 4.1: a notification MUST NOT be answered. MCP, LSP and ACP all build on it, and in MCP (Base \
             Protocol, Responses) a result is an object.",
    exceptions: &[
        "An error with a null id is fine after a partial frame, or a line without its newline, and once for each \
         bad frame and each notification that the server may not know.",
        "An error that carries the id of a partial frame is fine.",
        "A late answer to a cancelled request is fine.",
    ],
    fix: "Send each response from one place that marks its id as answered, echo the id with its type unchanged, and \
          never answer a message that has no id.",
    exercised_by: "a trial in which the server sends a response",
    topic: Topic::Output,
    impact: Impact::Outage,
    consequence: Some("sends replies that a host rejects"),
    ..Rule::USUAL
};

/// The notifications of a handshake, which every server of their protocol knows.
const KNOWN_NOTIFICATIONS: [&str; 2] = ["initialized", "notifications/initialized"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Repeated,
    UnknownId,
    NoId,
    IdType,
    ErrorShape,
    ResultShape,
}

pub fn check(trial: &Trial) -> Option<Outcome> {
    trial.first_response()?;
    // A request is recorded with its last byte, which a server need not wait for, so order is no evidence.
    let sent: HashSet<&Id> = trial.requests().map(|(_, request)| &request.id).collect();
    let partial = trial.has(|event| *event == EventKind::SentPartOfAFrame);
    // How many errors with a null id the server has had a reason for.
    let mut excuses = 0_usize;
    let mut answered = HashSet::new();
    let mut flawed: BTreeMap<Flaw, Vec<(usize, &Response)>> = BTreeMap::new();
    for (position, event) in trial.events() {
        excuses = if is_unfinished_frame(event) {
            usize::MAX
        } else {
            excuses.saturating_add(excuses_a_null_id(event).into())
        };
        let EventKind::Answered(response) = event else { continue };
        let flaw = match &response.id {
            _ if response.malformed == Some(Malformed::ErrorShape) => Flaw::ErrorShape,
            None if excuses > 0 && response.error.is_some() => {
                excuses -= 1;
                continue;
            }
            None => Flaw::NoId,
            Some(id) if !sent.contains(id) && (!partial || response.error.is_none()) => Flaw::UnknownId,
            Some(id) if !answered.insert(id) => Flaw::Repeated,
            Some(_) if response.malformed == Some(Malformed::IdType) => Flaw::IdType,
            Some(_) if trial.protocol.results_are_objects && !response.result_is_object => Flaw::ResultShape,
            Some(_) => continue,
        };
        flawed.entry(flaw).or_default().push((position, response));
    }
    Some(Outcome::of(flawed.into_iter().map(|(flaw, responses)| invalid(trial, flaw, &responses))))
}

/// Whether the server may answer this with an error that has a null id.
pub fn excuses_a_null_id(event: &EventKind) -> bool {
    match event {
        EventKind::Notified { method } => !KNOWN_NOTIFICATIONS.contains(&method.as_str()),
        EventKind::Cancelled { .. } | EventKind::SentBadFrame => true,
        _ => false,
    }
}

fn invalid(trial: &Trial, flaw: Flaw, responses: &[(usize, &Response)]) -> Violation {
    let (position, first) = responses[0];
    let (signature, which, fix) = match flaw {
        Flaw::Repeated => {
            ("answered twice", "to a request that it had already answered", "mark an id as answered when it is sent")
        }
        Flaw::UnknownId => ("unknown id", "with an id that no request had", "echo each request's id, type and all"),
        Flaw::NoId => ("no id", "with a null or missing id", "echo each request's id, and never answer a notification"),
        Flaw::IdType => {
            ("id type", "whose id had another type than the request's", "echo each request's id, type and all")
        }
        Flaw::ErrorShape => (
            "error shape",
            "whose error was not an object with an integer code and a message",
            "send each error as {\"code\": NUMBER, \"message\": TEXT}",
        ),
        Flaw::ResultShape => {
            ("result shape", "whose result was not an object", "send {} where there is nothing to return")
        }
    };
    let request = trial.requests().find(|(_, request)| Some(&request.id) == first.id.as_ref());
    let id = first.id.iter().map(|id| request.map_or(format!("id {id}"), |(_, it)| format!("id {id} ({})", it.label)));
    let error = first.error.iter().filter(|_| flaw != Flaw::ErrorShape);
    let details: Vec<String> = id.chain(error.map(ToString::to_string)).collect();
    let example = match details.is_empty() {
        true => String::new(),
        false => format!(", starting with {}", shorten(&details.join(", "), 160)),
    };
    let at_least = if responses.len() >= History::MOST_OF_A_SORT { "at least " } else { "" };
    let message = format!("The server sent {at_least}{} {which}{example}.", counted(responses.len(), "response"));
    Violation {
        level: Level::Must,
        ..Violation::convention(&RULE, trial.faults_before(position), signature, message, fix)
            .shown_by(Sign::FlawedResponse)
    }
}

use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, Faults, Level, RuleId, Step, shorten};

pub const RULE: Rule = Rule {
    id: RuleId::new("follows-lifecycle"),
    holds_when: "the server refuses requests before initialize and after shutdown, and does not speak out of turn",
    levels: "must for an early message, should for a request; in LSP only",
    why: "An editor's timers can still fire while it starts or stops a server. A request that is served then meets \
          state that is not there yet or any more, and one that ends the server shows as a crash. A message that comes \
          before the result of initialize finds an editor that has no handler for it yet.",
    clause: "LSP 3.17, Initialize Request: a request that comes first should get error -32002, and until its result the \
             server may send only log, show and telemetry messages, and progress. Shutdown Request: a later request \
             should get error -32600.",
    exceptions: &[
        "An error with another code is advice.",
        "No correct editor sends such a request, so a crash or a silence that follows it is reported here alone.",
    ],
    fix: "Keep the phase in one place, and check it before any handler runs. Hold back your own messages until the \
          result of initialize is written.",
    exercised_by: "a trial in which the server answers initialize, or one with an out-of-turn step",
    topic: Topic::Output,
    consequence: Some("can confuse an editor that starts or stops it"),
    applies: |protocol| protocol.has_exit_request,
    at_stake: |scenario| scenario.steps.contains(&Step::OutOfTurn {}),
    ..Rule::USUAL
};

const NOT_INITIALIZED: i64 = -32002;
const INVALID_REQUEST: i64 = -32600;

pub fn check(trial: &Trial) -> Option<Outcome> {
    match trial.scenario().steps.contains(&Step::OutOfTurn {}) {
        true => refusal(trial),
        false => trial.first_response().map(|response| Outcome::of(early_message(trial, response))),
    }
}

fn early_message(trial: &Trial, first_response: usize) -> Option<Violation> {
    let (position, method) = trial.events().take(first_response).find_map(|(position, event)| match event {
        EventKind::Asked { method, .. } | EventKind::Told { method, .. } if !trial.protocol.may_come_early(method) => {
            Some((position, method.clone()))
        }
        _ => None,
    })?;
    let message = format!("The server sent `{}` before it had answered `initialize`.", shorten(&method, 60));
    let fix = "send it once `initialized` has come";
    let violation = Violation::convention(&RULE, trial.faults_before(position), "early message", message, fix);
    Some(Violation { level: Level::Must, ..violation.shown_by(Sign::Sends { method, is_early: true }) })
}

fn refusal(trial: &Trial) -> Option<Outcome> {
    let (since, moment, code) = match trial.shutdown() {
        // A server whose shutdown failed may rightly serve on.
        Some((_, shutdown)) if trial.history.response_to(shutdown).is_none_or(|it| it.error.is_some()) => return None,
        Some((position, _)) => (position, "after shutdown", INVALID_REQUEST),
        None if trial.scenario().awaits_handshake() => return None,
        None => (0, "before initialize", NOT_INITIALIZED),
    };
    let (_, request) = trial.requests().find(|(position, _)| *position > since)?;
    let exit = trial.own_exit.filter(|(position, _)| trial.faults_before(*position).is_empty());
    let answer = trial.history.response_to(request).map(|response| &response.error);
    let (level, what, did) = match (answer, exit) {
        (Some(Some(error)), _) if error.code == code => return Some(Outcome::default()),
        (Some(Some(error)), _) => (Level::Advice, "another error", format!("sent error {}", error.code)),
        (Some(None), _) => (Level::Should, "serves", "sent a result".into()),
        (None, Some((_, exit))) => (Level::Should, "exits", format!("ended with {}", exit.status)),
        (None, None) if trial.was_given_up(request) => (Level::Should, "silent", "gave no answer".into()),
        (None, None) => return None,
    };
    let message = format!("Asked for `{}` {moment}, the server {did}. Error {code} is due.", request.label);
    let fix = format!("answer each request that comes {moment} with error {code}, and wait for the next message");
    let violation = Violation::convention(&RULE, Faults::new(), format!("{what} {moment}"), message, fix.as_str());
    let violation = Violation { level, needs_confirming: answer.is_none(), ..violation };
    Some(Outcome::of([violation.shown_by(Sign::NotRefused(code))]))
}

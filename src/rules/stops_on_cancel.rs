use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, Faults, Id, Level, RequestKind, RuleId, seconds, select, shorten};
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("stops-on-cancel"),
    holds_when: "once it has read a cancellation, the server sends nothing more for that request",
    levels: "must in MCP 2026-07-28, advice in earlier revisions",
    why: "A user cancels a call to stop what it does. A server that works on spends their time and money, and may \
          finish a change that they no longer want.",
    clause: "MCP 2026-07-28, stdio transport, Cancellation: a server MUST NOT send anything more for a cancelled \
             request, and SHOULD stop its work. Earlier revisions (Cancellation) say that it SHOULD do both, and let it \
             ignore the notice. In LSP and ACP a cancelled request is still owed an answer.",
    exceptions: &[
        "The server is known to have read the cancellation once it has answered a request that was sent after it. Only \
         a response or progress that comes more than 0.2 s after that counts.",
        "It is advice if a child that the call started still runs by then.",
        "It is advice if the server answers nothing else until the cancelled call has finished, over 0.5 s later.",
        "A report leaves this rule out if no call of yours lasted long enough to be cancelled.",
    ],
    fix: "Pass the request's cancellation on to whatever the handler waits for, end its child processes, and drop its \
          result.",
    exercised_by: "a trial that cancels a call of yours in flight",
    topic: Topic::Output,
    consequence: Some("goes on with a cancelled call"),
    applies: |protocol| !protocol.answers_cancelled,
    is_optional: true,
    ..Rule::USUAL
};

/// A message that was on its way when the cancellation was read comes well within this, also on a busy machine.
const MARGIN: Duration = Duration::from_millis(200);

const DEAF_AFTER: Duration = Duration::from_millis(500);

pub fn check(trial: &Trial) -> Option<Outcome> {
    let history = trial.history;
    // What follows a fault is that fault's to explain.
    let end = history.first_fault_at().unwrap_or(history.length());
    let (cancelled, call) =
        select!(history.events, (at, EventKind::Cancelled { id }) => (at, id)).find_map(|(at, id)| {
            let (_, call) = history.requests().find(|(_, it)| it.id == *id && it.kind == Some(RequestKind::Slow))?;
            Some((at, call))
        })?;
    let later = history.requests().filter(|(sent, _)| *sent >= cancelled);
    let known = later.filter_map(|(_, request)| history.timed_response_to(request)).map(|(at, _)| at).min()?;
    let is_late = |at: Duration| at > known + MARGIN && at < end;
    let is_about_it = |id: &Id| *id == call.id;
    let answered = history.timed_response_to(call).map(|(at, _)| at);
    let mut progress = select!(history.events, (at, EventKind::Progressed { id }) if is_about_it(id) => at);
    let mut child = select!(history.events, (at, EventKind::WorkedOn(child)) if at > known + MARGIN => (at, child));
    let after =
        |at: Duration| format!("{} after it had read the cancellation of `{}`", seconds(at - known), call.label);
    let is_a_must = trial.protocol.after_cancel_level == Level::Must;
    let violation = if let Some(at) = answered.filter(|at| is_late(*at)) {
        sent_more(trial, "response", &after(at))
    } else if let Some(at) = progress.find(|at| is_late(*at)) {
        sent_more(trial, "progress", &after(at))
    } else if let Some((at, child)) = child.next_back() {
        let message = format!("The server's child `{}` still ran {}.", shorten(&child.command, 80), after(at));
        Violation::advice(&RULE, Faults::new(), "child", message, "end a call's children when it is cancelled")
    } else if let Some(at) = answered.filter(|at| *at > cancelled + DEAF_AFTER && *at < end && *at <= known) {
        let (label, late) = (&call.label, seconds(at - cancelled));
        let message =
            format!("The server answered nothing else until `{label}` had finished, {late} after it was cancelled.");
        let fix = "run each call beside the loop that reads stdin, so that a cancellation can reach it";
        Violation::advice(&RULE, Faults::new(), "deaf in a call", message, fix)
    } else {
        return (answered.is_none() && end > known + MARGIN)
            .then(|| Outcome::default().testing("stateless", is_a_must));
    };
    Some(Outcome::of([violation]).testing("stateless", is_a_must))
}

fn sent_more(trial: &Trial, what: &str, when: &str) -> Violation {
    let (message, fix) =
        (format!("The server sent a {what} message {when}."), "stop a cancelled call, and drop its result");
    let violation = Violation::convention(&RULE, Faults::new(), what, message, fix).shown_by(Sign::SendsAfterCancel);
    Violation { level: trial.protocol.after_cancel_level, needs_confirming: true, ..violation }
}

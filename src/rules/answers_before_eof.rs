use super::no_crash;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use crate::model::{
    EventKind, Fault, Faults, Id, Impact, Request, RequestKind, Response, RpcError, RuleId, StrayKind, Stream, counted,
    shorten,
};
use std::collections::HashSet;

pub const RULE: Rule = Rule {
    id: RuleId::new("answers-before-eof"),
    holds_when: "each whole request written before EOF gets a whole response while stdout is open",
    levels: "convention; advice in LSP",
    why: "EOF on stdin says that no more requests will come, not that nobody is listening. A server that drops work \
          at EOF breaks `cat requests | server`, and leaves a host unsure whether its last call ran.",
    clause: "JSON-RPC 2.0, section 5, has every request answered, but neither it nor MCP, LSP or ACP says whether \
             that duty outlasts EOF. So this is a convention.",
    exceptions: &[
        "An error response is an answer. One that only says the request was aborted is advice.",
        "In MCP a subscription or a cancelled request is owed nothing. In LSP and ACP the latter is still owed an answer.",
        "In LSP, nothing is owed for requests sent after shutdown, or once exit has been sent.",
        "A lost reply to a last request without its newline is advice.",
        "It is advice where stdin or stdout is a file.",
        "A missing reply is not judged after a crash, a hang, a signal, the host's death or a broken output.",
    ],
    fix: "Close the two directions separately. At EOF stop reading, wait for running handlers, wait \
          until stdout has taken every byte, and only then exit.",
    exercised_by: "a trial that sends a request, then closes stdin and nothing else",
    topic: Topic::Replies,
    at_stake: |scenario| scenario.faults().contains(&Fault::Eof),
    impact: Impact::Loss,
    ..Rule::USUAL
};

const ABORT_WORDS: [&str; 9] = [
    "abort",
    "cancel",
    "connection closed",
    "connection lost",
    "disconnect",
    "is closing",
    "shut down",
    "shutting down",
    "transport closed",
];

pub fn check(trial: &Trial) -> Option<Outcome> {
    let exit = trial.own_exit.map(|(exit, _)| exit);
    let eof = trial
        .first(|event| *event == EventKind::Closed(Stream::Stdin))
        .filter(|eof| exit.is_none_or(|exit| *eof < exit))?;
    // A frame that could not be read may have been the reply.
    let unreadable =
        |event: &EventKind| matches!(event, EventKind::Stray { kind: StrayKind::TooLarge | StrayKind::BadHeader, .. });
    if trial.faults() != Faults::from([Fault::Eof]) || trial.has(unreadable) || no_crash::crashed(trial) {
        return None;
    }
    let cancelled = trial.events().filter_map(|(_, event)| match event {
        EventKind::Cancelled { id } => Some(id),
        _ => None,
    });
    let cancelled: HashSet<&Id> = cancelled.collect();
    let last = trial.shutdown().map_or(eof, |(shutdown, _)| shutdown);
    let owed: Vec<&Request> = trial
        .requests()
        .filter(|(position, _)| *position <= last)
        .map(|(_, request)| request)
        .filter(|request| request.kind != Some(RequestKind::Subscription))
        // `keeps-serving` has reported a request that was given up before EOF.
        .filter(|request| !trial.was_given_up(request))
        .filter(|request| trial.protocol.answers_cancelled || !cancelled.contains(&request.id))
        .collect();
    // A hang may be the reason for a missing reply, but takes nothing from those that came.
    if exit.is_none() && !owed.iter().all(|request| trial.is_answered(request)) {
        return None;
    }
    let wanted = owed.iter().map(|request| &request.id).filter(|id| !cancelled.contains(id)).collect();
    let found = [lost(trial, &owed).or_else(|| lost_last_line(trial, &owed)), aborted(trial, eof, &wanted)];
    (!owed.is_empty()).then(|| Outcome::of(found.into_iter().flatten()))
}

fn lost(trial: &Trial, owed: &[&Request]) -> Option<Violation> {
    let lost: Vec<_> = owed.iter().filter(|request| request.terminated && !trial.is_answered(request)).collect();
    let first = lost.first()?;
    let count = format!("{} of {} written before EOF", lost.len(), counted(owed.len(), "request"));
    let (message, fix) = if trial.has(|event| matches!(event, EventKind::Stray { kind: StrayKind::Cut, .. })) {
        (
            format!("{count} got no whole answer: stdout ended in the middle of a message."),
            "wait until stdout has taken every byte, then exit",
        )
    } else {
        let verdict = match lost.len() {
            1 => format!("was never answered ({})", first.label),
            _ => "were never answered".into(),
        };
        let fix = match trial.has(|event| matches!(event, EventKind::Asked { answered: false, .. })) {
            true => "at EOF, fail your own requests to the client, and answer the calls that wait for them",
            false => "finish the requests already read, then close",
        };
        (format!("{count} {verdict}."), fix)
    };
    let level = trial.protocol.lost_reply_level;
    Some(Violation {
        level,
        ..Violation::convention(&RULE, trial.faults(), "lost replies", message, fix).shown_by(Sign::LosesReplies)
    })
}

fn lost_last_line(trial: &Trial, owed: &[&Request]) -> Option<Violation> {
    let request = owed.iter().find(|request| !request.terminated && !trial.is_answered(request))?;
    let refused = trial.has(|event| matches!(event, EventKind::Answered(Response { id: None, error: Some(_), .. })));
    let message = format!("The last request ({}) had no newline before EOF and was never answered.", request.label);
    let fix = "parse what is left in the read buffer when stdin ends";
    (!refused).then(|| {
        Violation::advice(&RULE, trial.faults(), "unterminated request", message, fix).shown_by(Sign::LosesReplies)
    })
}

fn aborted(trial: &Trial, eof: usize, wanted: &HashSet<&Id>) -> Option<Violation> {
    let errors = trial.events().skip(eof).filter_map(|(_, event)| match event {
        EventKind::Answered(Response { id: Some(id), error: Some(error), .. }) if wanted.contains(id) => Some(error),
        _ => None,
    });
    let aborts: Vec<&RpcError> =
        errors.filter(|error| !trial.baseline.usual_errors.contains(&error.code) && says_aborted(error)).collect();
    let message = format!(
        "After EOF the server gave up on {} of {}, answering with {}.",
        aborts.len(),
        counted(wanted.len(), "request"),
        shorten(&aborts.first()?.to_string(), 160),
    );
    let fix = "let running handlers finish at EOF instead of cancelling them";
    Some(Violation::advice(&RULE, trial.faults(), "aborted", message, fix).shown_by(Sign::ErrorReply(aborts[0].code)))
}

fn says_aborted(error: &RpcError) -> bool {
    let message = error.message.to_lowercase();
    ABORT_WORDS.iter().any(|word| message.contains(word))
}

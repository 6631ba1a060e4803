use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, in_words};
use super::valid_responses::excuses_a_null_id;
use super::violation::{Outcome, Violation};
use super::{helper_death, no_crash, silence};
use crate::model::{
    EventKind, Fault, Faults, FixKind, Id, Impact, Level, Request, RequestKind, RuleId, StrayKind, seconds, shorten,
};
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("keeps-serving"),
    holds_when: "while stdin is open, each request that is owed an answer gets one",
    levels: "must for a cancelled request in LSP and ACP, otherwise convention",
    why: "A host waits for every answer. A server that stays up and says nothing looks healthy, so nobody restarts it, \
          and the user sees a spinner until the host's own timeout.",
    clause: "JSON-RPC 2.0, section 5: the server MUST reply to every request, with an error if it has no such method. \
             LSP 3.17 (Cancellation Support) and ACP 1 (Cancellation) say so of a cancelled request too. No specification \
             sets a time, so the limits are halfclose's own.",
    exceptions: &[
        "The server has 8 s for an answer, 15 s for a list, and --startup-timeout for a call of yours. The time that \
         the request took in the control run is added.",
        "If a call sleeps while a new child waits on the server's stdin, a cheap request is sent. Once the child has \
         read it, the wait ends after the grace, or 2 s if that is longer. Only Linux shows such a child.",
        "An error response is an answer.",
        "In MCP nothing is owed for a cancelled request, a subscription, or the probe for a server's revision.",
        "A server that blocks while its host does not read stderr gets advice.",
        "When a helper is killed, the server may exit, replace it or carry on. It gets advice if it stays, and work that \
         used to succeed fails, comes back empty or gets no answer in each of two tries, 2 s apart.",
        "Silence is not judged after a crash, or after a reply that could not be read or matched to its request.",
    ],
    fix: "Answer every request, also one for an unknown method (error -32601) and one whose handler fails or is \
          cancelled. Give child processes a stdin of their own, so that they cannot swallow requests.",
    exercised_by: "a trial that waits for an answer with stdin open",
    topic: Topic::Replies,
    impact: Impact::Outage,
    ..Rule::USUAL
};

pub const OWN_STDIN: &str = "give each child process /dev/null or a pipe of its own as stdin";

pub fn check(trial: &Trial) -> Option<Outcome> {
    if trial.scenario().faults().contains(&Fault::HelperDeath) {
        return helper_death::check(&RULE, trial);
    }
    let silence = trial.events().find_map(|(position, event)| match event {
        EventKind::Unanswered { id, waited } => Some((position, id, *waited)),
        _ => None,
    });
    let Some((position, id, waited)) = silence else {
        let advice = blocked_on_stderr(trial).map(|advice| advice.shown_by(Sign::Silent));
        return (has_served(trial) || advice.is_some()).then(|| Outcome::of(advice));
    };
    let request = trial.requests().find(|(_, request)| request.id == *id);
    let since = request.map_or(0, |(sent, _)| sent);
    let mut meanwhile = trial.events().take(position).skip(since);
    if no_crash::crashed(trial) || meanwhile.any(|(_, event)| may_be_the_reply(trial, event)) {
        return None;
    }
    let request = request.map(|(_, request)| request);
    Some(Outcome::of([swallowed(trial)
        .or_else(|| dropped_on_cancel(trial, position, request?, waited))
        .unwrap_or_else(|| silent(trial, position, request, waited))
        .shown_by(Sign::Silent)]))
}

fn swallowed(trial: &Trial) -> Option<Violation> {
    let (position, id, child) = trial.events().find_map(|(position, event)| match event {
        EventKind::Swallowed { id, by } => Some((position, id, by)),
        _ => None,
    })?;
    let before = || trial.requests().filter(|(sent, _)| *sent < position).map(|(_, request)| request);
    let lost = before().find(|request| request.id == *id)?;
    let call = before().filter(|request| request.kind == Some(RequestKind::Slow)).last()?;
    let message = format!(
        "During `{}`, the server's child `{}` read the server's stdin. It swallowed the next request, `{}`, which got \
         no answer.{}",
        call.label,
        shorten(&child.command, 80),
        lost.label,
        if trial.was_given_up(call) { " The call had none either by then." } else { "" },
    );
    let fix = FixKind::IsolateChildStdin.worded(OWN_STDIN);
    let violation = Violation::convention(&RULE, trial.faults_before(position), "a child reads stdin", message, fix);
    Some(Violation { needs_confirming: true, ..violation })
}

/// After a fault, the silence is that fault's to explain.
fn dropped_on_cancel(trial: &Trial, position: usize, request: &Request, waited: Duration) -> Option<Violation> {
    trial.first(|event| *event == EventKind::Cancelled { id: request.id.clone() }).filter(|it| *it < position)?;
    let faults = Some(trial.faults_before(position)).filter(Faults::is_empty)?;
    let message = format!(
        "The server gave no answer to `{}` in {}. It had been cancelled, but is still owed one.",
        request.label,
        seconds(waited)
    );
    let fix = "answer a cancelled request with its result, or with error -32800";
    let violation = Violation::convention(&RULE, faults, "a cancelled request", message, fix);
    Some(Violation { level: Level::Must, needs_confirming: true, ..violation })
}

fn blocked_on_stderr(trial: &Trial) -> Option<Violation> {
    let blocked = trial.first(|event| *event == EventKind::BlockedOnStderr)?;
    trial.events().skip(blocked).find(|(_, event)| matches!(event, EventKind::Answered(_)))?;
    let message = "The server stopped answering while its host did not read stderr, and went on once it did. \
                   Some hosts never read it.";
    let fix = "log less by default, or from a thread that drops lines when stderr is full";
    Some(Violation::advice(&RULE, trial.faults_before(blocked), "blocks on stderr", message.into(), fix))
}

/// Whether a request after the handshake was answered before the server was told to leave.
fn has_served(trial: &Trial) -> bool {
    let before_the_end = trial.events().take_while(|(_, event)| !event.fault().is_some_and(|it| it.ends_the_server()));
    before_the_end.filter(|(_, event)| matches!(event, EventKind::Answered(_))).count() > 1
}

/// `clean-stdout` or `valid-responses` reports such a reply.
fn may_be_the_reply(trial: &Trial, event: &EventKind) -> bool {
    let was_sent = |id: &Id| trial.requests().any(|(_, request)| request.id == *id);
    match event {
        EventKind::Answered(response) => !response.id.as_ref().is_some_and(was_sent) && !trial.has(excuses_a_null_id),
        EventKind::Stray { kind: StrayKind::Text | StrayKind::NotJsonRpc, text } => text.contains("\"id\""),
        EventKind::Stray { kind, .. } => !matches!(kind, StrayKind::BlankLine | StrayKind::BareLineFeed),
        _ => false,
    }
}

/// `request` is `None` if the server did not even read it.
fn silent(trial: &Trial, position: usize, request: Option<&Request>, waited: Duration) -> Violation {
    let faults = trial.faults_before(position);
    let follows_a_cancellation =
        trial.first(|it| matches!(it, EventKind::Cancelled { .. })).is_some_and(|it| it < position);
    let (signature, what, fix) = match request.map(|request| (request.kind, &request.label)) {
        None => ("a request that it did not read".into(), None, "keep reading stdin while handlers run"),
        Some((Some(RequestKind::Padded), label)) => (
            format!("{label} padded to 100 kB"),
            Some(format!("`{label}` padded to 100 kB")),
            "raise the limit on a line's length, or answer with an error",
        ),
        Some((Some(RequestKind::Unknown), _)) => {
            ("a request for an unknown method".into(), None, "answer an unknown method with error -32601")
        }
        Some((kind, label)) => {
            let fix = match kind {
                Some(RequestKind::Slow) => {
                    "find what the handler waits for. If it is only slow, raise --startup-timeout"
                }
                _ => "answer every request, with an error if its handler fails",
            };
            (label.clone(), Some(format!("`{label}`")), fix)
        }
    };
    let what = what.unwrap_or_else(|| signature.clone());
    let (signature, occasion, fix) = match follows_a_cancellation {
        true => {
            let fix = "cancel only the request that is named, and keep the read loop and the writer running";
            ("silent after a cancellation".into(), " after another request was cancelled".into(), fix.into())
        }
        _ if faults.iter().any(Fault::breaks_an_output) => {
            let fix = FixKind::IgnoreFailedWrites.worded("ignore a failed write to stderr, and never retry it");
            ("silent".into(), format!(" after {}", in_words(faults.iter().copied())), fix)
        }
        _ if faults.contains(&Fault::BadFrame) => {
            let fix =
                FixKind::AnswerBadFrames.worded("answer a frame that does not parse with error -32700, and read on");
            ("silent".into(), " after a frame that is not JSON".into(), fix)
        }
        false if trial.scenario().skips_a_day() => (
            signature,
            String::new(),
            "keep reading stdin however long the host is silent, and drop any idle timeout".into(),
        ),
        false => (signature, String::new(), fix.into()),
    };
    let sent = trial.requests().find(|(_, sent)| Some(*sent) == request);
    let silence = sent.map(|(sent, _)| silence::before(trial, sent)).unwrap_or_default();
    let message =
        format!("The server kept running but gave no answer to {what} in {}{occasion}.{silence}", seconds(waited));
    Violation {
        excerpt: trial.last_stderr_lines(),
        needs_confirming: true,
        ..Violation::convention(&RULE, faults, signature, message, fix)
    }
}

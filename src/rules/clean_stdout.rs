use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, excerpt};
use super::violation::{Outcome, Violation};
use super::{no_crash, silence};
use crate::model::{EventKind, Fault, Id, Impact, Level, RuleId, StrayKind, counted, shorten};
use crate::protocol::Intent;
use crate::wire::frames::{MAX_DEPTH, MAX_FRAME_BYTES};

pub const RULE: Rule = Rule {
    id: RuleId::new("clean-stdout"),
    holds_when: "stdout carries only protocol frames, from first byte to last",
    levels: "must in MCP and ACP, otherwise convention",
    why: "The host parses every byte of stdout. A banner, a log line or a farewell makes some hosts drop the \
          connection, and one without a newline takes the next message with it.",
    clause: "MCP, every revision (Transports, stdio), and ACP 1 (Transports): the server MUST NOT write anything but \
             protocol messages to stdout. LSP 3.17 and JSON-RPC 2.0 have no such clause, though stray bytes break \
             their framing too.",
    exceptions: &[
        "In MCP 2026-07-28 a server may send no request, so one counts here. So does an LSP header without its CR.",
        "So does a cancellation in MCP that the server may not send: in 2026-07-28 one that names no subscription, and \
         in earlier revisions one from a server that has made no request.",
        "A whole last message without its newline is advice.",
        "A message cut short is not reported here if a lost reply, a signal or a crash explains it.",
        "The limits on a frame's size and depth are halfclose's own, so passing one counts as a convention.",
    ],
    fix: "Log to stderr. Keep the real stdout for the transport alone and point everything else at stderr, before any \
          library is loaded, and give child processes outputs of their own.",
    exercised_by: "a trial in which the server writes to stdout",
    topic: Topic::Output,
    impact: Impact::Outage,
    consequence: Some("can make a host disconnect"),
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    trial.first(|event| matches!(event, EventKind::Answered(_) | EventKind::Asked { .. } | EventKind::Stray { .. }))?;
    let mut kinds: Vec<(StrayKind, usize, Vec<&str>)> = Vec::new();
    for (position, event) in trial.events() {
        let EventKind::Stray { kind, text } = event else { continue };
        match kinds.iter_mut().find(|(seen, ..)| seen == kind) {
            Some((.., lines)) => lines.push(text),
            None => kinds.push((*kind, position, vec![text])),
        }
    }
    kinds.retain(|(kind, ..)| !is_explained(trial, *kind));
    let strays = kinds.into_iter().map(|(kind, position, lines)| stray(trial, kind, position, &lines));
    Some(Outcome::of(strays.chain(forbidden_request(trial)).chain(forbidden_cancellation(trial))))
}

fn forbidden_request(trial: &Trial) -> Option<Violation> {
    let (position, method) = trial.events().find_map(|(position, event)| match event {
        EventKind::Asked { method, .. } if !trial.protocol.server_may_ask => Some((position, shorten(method, 60))),
        _ => None,
    })?;
    let message = format!("The server sent a request of its own (`{method}`), which this revision does not allow.");
    let fix = "in this revision, ask for the client's input in a result, and send no ping";
    let violation =
        Violation::convention(&RULE, trial.faults_before(position), "request", message, fix).shown_by(Sign::OwnRequest);
    Some(Violation { level: trial.protocol.stray_output_level, ..violation })
}

fn forbidden_cancellation(trial: &Trial) -> Option<Violation> {
    let is_allowed = |about: &Option<Id>| match trial.protocol.server_may_ask {
        true => trial.has(|event| matches!(event, EventKind::Asked { .. })),
        false => {
            trial.requests().any(|(_, it)| Some(&it.id) == about.as_ref() && Intent::of(&it.label) == Intent::Subscribe)
        }
    };
    // Only MCP, where a cancelled request gets no answer, limits what a server may cancel.
    let (position, method) = trial.events().find_map(|(position, event)| match event {
        EventKind::Told { method, about } if !trial.protocol.answers_cancelled && !is_allowed(about) => {
            Some((position, method.clone()))
        }
        _ => None,
    })?;
    let own = if trial.protocol.server_may_ask { "request of its own" } else { "subscription" };
    let message = format!("The server sent `{method}` for something that is no {own}.");
    let fix = "never echo a cancellation, and end a call that you give up on with an error response";
    let violation = Violation::convention(&RULE, trial.faults_before(position), "cancellation", message, fix);
    Some(Violation { level: Level::Must, ..violation.shown_by(Sign::Sends { method, is_early: false }) })
}

fn is_explained(trial: &Trial, kind: StrayKind) -> bool {
    let interrupted = || trial.faults().iter().any(Fault::is_signal) || no_crash::crashed(trial);
    match kind {
        StrayKind::Cut => interrupted() || trial.requests().any(|(_, request)| !trial.is_answered(request)),
        StrayKind::Unterminated => interrupted(),
        _ => false,
    }
}

fn stray(trial: &Trial, kind: StrayKind, position: usize, lines: &[&str]) -> Violation {
    let (signature, wrote, fix) = describe(kind, trial.history.strays.get(&kind).copied().unwrap_or(lines.len()));
    let level = match kind {
        StrayKind::Unterminated => Level::Advice,
        StrayKind::TooLarge | StrayKind::TooDeep => Level::Convention,
        _ => trial.protocol.stray_output_level,
    };
    let message = format!("The server's stdout held {wrote}.{}", silence::before(trial, position));
    let faults = trial.faults_before(position);
    Violation {
        level,
        // A host that is leaving reads no further.
        impact: if faults.iter().any(Fault::ends_the_server) { Impact::Noise } else { RULE.impact },
        // Only halfclose has these limits.
        sign: (![StrayKind::TooLarge, StrayKind::TooDeep].contains(&kind)).then_some(Sign::StrayOutput),
        excerpt: excerpt(lines.iter().copied().filter(|line| !line.trim().is_empty())),
        ..Violation::convention(&RULE, faults, signature, message, fix)
    }
}

/// The signature, what was written, and the fix.
fn describe(kind: StrayKind, count: usize) -> (String, String, &'static str) {
    let (lines, frames) = (counted(count, "line"), counted(count, "frame"));
    match kind {
        StrayKind::Text => ("text".into(), format!("{lines} of plain text"), "print banners and logs to stderr"),
        StrayKind::BlankLine => {
            ("blank line".into(), counted(count, "blank line"), "write nothing between one message and the next")
        }
        StrayKind::NotJsonRpc => (
            "not JSON-RPC".into(),
            format!("{lines} of JSON that is not a JSON-RPC 2.0 message"),
            "send JSON logs to stderr, and give each message \"jsonrpc\":\"2.0\" and a method, result or error",
        ),
        StrayKind::InvalidUtf8 => {
            ("invalid UTF-8".into(), format!("{frames} with invalid UTF-8"), "write UTF-8 whatever the locale")
        }
        StrayKind::BadHeader => (
            "bad header".into(),
            format!("{frames} without a usable Content-Length"),
            "start each message with its Content-Length in bytes, and print everything else to stderr",
        ),
        StrayKind::BareLineFeed => (
            "bare line feed".into(),
            format!("{frames} with a header that ends in LF without CR"),
            "end each header, and the empty line after them, with \\r\\n",
        ),
        StrayKind::TooLarge => {
            let limit = format!("over {} MiB", MAX_FRAME_BYTES >> 20);
            (format!("frame {limit}"), format!("{frames} {limit}, halfclose's limit"), "split the result into pages")
        }
        StrayKind::TooDeep => {
            let limit = format!("nested over {MAX_DEPTH} deep");
            (format!("frame {limit}"), format!("{frames} {limit}, halfclose's limit"), "flatten the message")
        }
        StrayKind::Cut => (
            "cut message".into(),
            "the start of a message whose end never came".into(),
            "wait until stdout has taken every byte, then exit",
        ),
        StrayKind::Unterminated => (
            "no final newline".into(),
            "a last message without its newline".into(),
            "write the newline with each message, not before the next",
        ),
    }
}

//! Puts one event of a history into words.

use crate::model::{
    EscalationStep, EventKind, History, Lane, Lingering, Request, Response, StrayKind, Stream, Target, When, roughly,
    seconds, select, shorten,
};

const LONGEST_QUOTE: usize = 60;

/// `None` for an event that is not worth a line.
pub fn describe(history: &History, event: &EventKind) -> Option<(Lane, String)> {
    Some(match event {
        EventKind::Started { .. } => (Lane::Process, "started".into()),
        EventKind::Sent(request) => (Lane::Stdin, sent(request)),
        EventKind::SentPartOfAFrame => (Lane::Stdin, "half a request".into()),
        EventKind::SentBadFrame => (Lane::Stdin, "a frame that is not JSON".into()),
        EventKind::SecondCopyStarted => (Lane::Host, "a second copy starts".into()),
        EventKind::Overlapped => (Lane::Host, "several calls are sent together".into()),
        EventKind::Held(change) => {
            (Lane::Process, format!("held just before it would {}", shorten(&change.in_words(), 200)))
        }
        EventKind::HelperKilled(helper) => (Lane::Host, format!("SIGKILL to its child {}", quoted(&helper.name))),
        EventKind::Watched(None) => (Lane::Process, "at rest".into()),
        EventKind::Watched(Some(load)) => (Lane::Process, format!("still using {}% of a CPU", load.percent)),
        EventKind::Repeated(None) => (Lane::Process, "nothing keeps growing".into()),
        EventKind::Repeated(Some(it)) => (Lane::Process, format!("{}: from {} to {}", it.resource, it.from, it.to)),
        EventKind::Skipping => (Lane::Host, "its clocks begin to move on".into()),
        EventKind::Skipped(it) => (Lane::Host, format!("its clocks have moved on by {}", roughly(it.silence))),
        EventKind::Progressed { .. } => (Lane::Stdout, "progress of the cancelled request".into()),
        EventKind::WorkedOn(child) => (Lane::Process, format!("its child {} works on", quoted(&child.name))),
        EventKind::BlockedOnStderr => (Lane::Process, "asleep behind a full stderr".into()),
        EventKind::Notified { method } => (Lane::Stdin, method.clone()),
        EventKind::Cancelled { .. } => (Lane::Stdin, "cancellation".into()),
        EventKind::Closed(Stream::Stdin) => (Lane::Stdin, "stdin closed".into()),
        EventKind::Closed(stream) => (Lane::Host, format!("the host closes its end of {stream}")),
        EventKind::Stalled(stream) => (Lane::Host, format!("the host stops reading {stream}")),
        EventKind::Resumed(stream) => (Lane::Host, format!("the host reads {stream} again")),
        EventKind::Signalled { signal, to: Target::Pid } => (Lane::Host, format!("{signal} to the process")),
        EventKind::Signalled { signal, to: Target::Group } => (Lane::Host, format!("{signal} to the process group")),
        EventKind::HostKilled { stderr_closed: true } => {
            (Lane::Host, "host killed; stdin, stdout and stderr close".into())
        }
        EventKind::HostKilled { stderr_closed: false } => (Lane::Host, "host killed; stdin and stdout close".into()),
        EventKind::ParentKilled => (Lane::Host, "host killed; a wrapper keeps every stream open".into()),
        EventKind::ExitRequested { after_shutdown: true } => (Lane::Stdin, "exit".into()),
        EventKind::ExitRequested { after_shutdown: false } => (Lane::Stdin, "exit, without shutdown".into()),
        EventKind::Ordering { when, reached } => (Lane::Host, ordering(*when, *reached)?.into()),
        EventKind::Answered(response) => (Lane::Stdout, answered(history, response)),
        EventKind::Unanswered { id, waited } => {
            let request = history.requests().find(|(_, request)| request.id == *id);
            let label = request.map_or("a request that it did not read", |(_, request)| &request.label);
            (Lane::Host, format!("no response to {label} in {}", seconds(*waited)))
        }
        EventKind::Asked { method, answered: true } => (Lane::Stdout, format!("request {}", quoted(method))),
        EventKind::Asked { method, answered: false } => {
            (Lane::Stdout, format!("request {}, unanswered", quoted(method)))
        }
        EventKind::Told { method, .. } => (Lane::Stdout, format!("notification {}", quoted(method))),
        EventKind::Stray { kind, text } => (Lane::Stdout, stray(*kind, text)),
        EventKind::Traced(trace) => (Lane::Stderr, quoted(&trace.headline)),
        EventKind::Swallowed { by, .. } => (Lane::Process, format!("{} (pid {}) has read it", by.name, by.pid)),
        EventKind::Surveyed(_) | EventKind::TerminatedLeftovers { .. } | EventKind::Diagnosed(_) => return None,
        EventKind::Exited { status, .. } => (Lane::Process, status.to_string()),
        EventKind::Overdue(lingering) => {
            let state = if lingering.spinning { "spinning" } else { "asleep" };
            (Lane::Process, format!("still running at the deadline, {state}"))
        }
        EventKind::LeftBehind(lingering) => (Lane::Process, format!("left behind: {}", names(lingering))),
        EventKind::Escalated(EscalationStep::CloseStdin) => (Lane::Host, "halfclose closes stdin to end it".into()),
        EventKind::Escalated(EscalationStep::TerminateDescendants) => {
            (Lane::Host, "halfclose sends SIGTERM to its descendants".into())
        }
        EventKind::Escalated(EscalationStep::Terminate) => {
            (Lane::Host, format!("halfclose sends {} to end it", crate::model::Platform::CURRENT.stop_signal()))
        }
        EventKind::Escalated(EscalationStep::Kill) => (Lane::Host, "halfclose sends SIGKILL to end it".into()),
        EventKind::Emptied if had_descendants(history) => (Lane::Process, "no process is left".into()),
        EventKind::Emptied => return None,
        EventKind::Abandoned(why) => (Lane::Host, format!("given up: {why}")),
    })
}

fn sent(request: &Request) -> String {
    match request.terminated {
        true => request.label.clone(),
        false => format!("{}, without its newline", request.label),
    }
}

fn answered(history: &History, response: &Response) -> String {
    let request = history.requests().map(|(_, request)| request).find(|sent| response.id.as_ref() == Some(&sent.id));
    let subject = match (request, &response.id) {
        (Some(request), _) => format!("to {}", request.label),
        (None, Some(id)) => format!("to unknown id {}", quoted(&id.to_string())),
        (None, None) => "without an id".into(),
    };
    match &response.error {
        Some(error) => format!("response {subject}: {}", quoted(&error.to_string())),
        None => format!("response {subject}"),
    }
}

fn ordering(when: When, reached: bool) -> Option<&'static str> {
    Some(match (when, reached) {
        (When::Now, _) | (When::Answered | When::Writing, true) => return None,
        (When::Writing, false) => "the change to a file did not come",
        (When::Spawned, true) => "the server has started a helper",
        (When::Spawned, false) => "no helper was seen before the handshake's answer",
        (When::Queued, true) => "the server is held, so that it finds the writes and the next step all at once",
        (When::Queued, false) => "the server could not be held back from reading",
        (When::Consumed, true) => "the server has read every byte",
        (When::Consumed, false) => "the server did not read every byte",
        (When::Replying, true) => "a reply has begun",
        (When::Replying, false) => "no reply began",
        (When::Answered, false) => "not every request was answered",
        (When::Idle, true) => "the server is idle",
        (When::Idle, false) => "the server did not come to rest",
        (When::Blocked, true) => "stdout is full",
        (When::Blocked, false) => "stdout did not fill up",
    })
}

fn stray(kind: StrayKind, text: &str) -> String {
    let what = match kind {
        StrayKind::Text => "stray text",
        StrayKind::BlankLine => "a blank line",
        StrayKind::NotJsonRpc => "JSON that is not JSON-RPC",
        StrayKind::InvalidUtf8 => "invalid UTF-8",
        StrayKind::BadHeader => "a bad header",
        StrayKind::BareLineFeed => "a header that ends without CR",
        StrayKind::TooLarge => "a frame past the size limit",
        StrayKind::TooDeep => "a frame past the nesting limit",
        StrayKind::Cut => "a message cut short",
        StrayKind::Unterminated => "a last message without its newline",
    };
    if text.trim().is_empty() { what.into() } else { format!("{what}: {}", quoted(text)) }
}

fn names(lingering: &Lingering) -> String {
    quoted(&lingering.processes.iter().map(|process| process.name.as_str()).collect::<Vec<_>>().join(", "))
}

fn had_descendants(history: &History) -> bool {
    select!(history.events, (_, EventKind::Surveyed(survey)) => survey).any(|survey| survey.descendants > 0)
}

fn quoted(text: &str) -> String {
    shorten(text.trim_end(), LONGEST_QUOTE)
}

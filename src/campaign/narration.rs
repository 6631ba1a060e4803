//! Puts one event of a history into words.

use crate::model::{
    History, Lane, Lingering, Request, Response, Rung, StrayKind, Stream, Target, What, When, select, shorten,
};

const LONGEST_QUOTE: usize = 60;

/// `None` for an event that is not worth a line.
pub fn describe(history: &History, what: &What) -> Option<(Lane, String)> {
    Some(match what {
        What::Started { .. } => (Lane::Process, "started".into()),
        What::Sent(request) => (Lane::Stdin, sent(request)),
        What::SentPartOfAFrame => (Lane::Stdin, "half a request".into()),
        What::Notified { method } => (Lane::Stdin, method.clone()),
        What::Cancelled { .. } => (Lane::Stdin, "cancellation".into()),
        What::Closed(Stream::Stdin) => (Lane::Stdin, "stdin closed".into()),
        What::Closed(stream) => (Lane::Host, format!("the host closes its end of {stream}")),
        What::Stalled(stream) => (Lane::Host, format!("the host stops reading {stream}")),
        What::Resumed(stream) => (Lane::Host, format!("the host reads {stream} again")),
        What::Signalled { signal, to: Target::Pid } => (Lane::Host, format!("{signal} to the process")),
        What::Signalled { signal, to: Target::Group } => (Lane::Host, format!("{signal} to the process group")),
        What::HostKilled { stderr_closed: true } => (Lane::Host, "host killed; stdin, stdout and stderr close".into()),
        What::HostKilled { stderr_closed: false } => (Lane::Host, "host killed; stdin and stdout close".into()),
        What::ParentKilled => (Lane::Host, "host killed; a wrapper keeps every stream open".into()),
        What::ExitRequested { after_shutdown: true } => (Lane::Stdin, "exit".into()),
        What::ExitRequested { after_shutdown: false } => (Lane::Stdin, "exit, without shutdown".into()),
        What::Ordering { when, reached } => (Lane::Host, ordering(*when, *reached)?.into()),
        What::Answered(response) => (Lane::Stdout, answered(history, response)),
        What::Asked { method, answered: true } => (Lane::Stdout, format!("request {}", quoted(method))),
        What::Asked { method, answered: false } => (Lane::Stdout, format!("request {}, unanswered", quoted(method))),
        What::Stray { kind, text } => (Lane::Stdout, stray(*kind, text)),
        What::Traced(trace) => (Lane::Stderr, quoted(&trace.headline)),
        What::Surveyed(_) => return None,
        What::Exited { status, .. } => (Lane::Process, status.to_string()),
        What::Overdue(lingering) => {
            let state = if lingering.spinning { "spinning" } else { "asleep" };
            (Lane::Process, format!("still running at the deadline, {state}"))
        }
        What::LeftBehind(lingering) => (Lane::Process, format!("left behind: {}", names(lingering))),
        What::Rung(Rung::CloseStdin) => (Lane::Host, "halfclose closes stdin to end it".into()),
        What::Rung(Rung::Terminate) => (Lane::Host, "halfclose sends SIGTERM to end it".into()),
        What::Rung(Rung::Kill) => (Lane::Host, "halfclose sends SIGKILL to end it".into()),
        What::Emptied if had_descendants(history) => (Lane::Process, "no process is left".into()),
        What::Emptied => return None,
        What::Abandoned(why) => (Lane::Host, format!("given up: {why}")),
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
        (When::Now, _) | (When::Answered, true) => return None,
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
    select!(history.events, (_, What::Surveyed(survey)) => survey).any(|survey| survey.descendants > 0)
}

fn quoted(text: &str) -> String {
    shorten(text.trim_end(), LONGEST_QUOTE)
}

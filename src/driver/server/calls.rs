//! The steps that send the user's calls. Each call waits for the answer to the one before it, whose result it may need.

use super::messages::{self, Manner};
use super::orderings::{self, Observers};
use super::session::Session;
use super::system::System;
use crate::driver::progress::Progress;
use crate::model::{EventKind, IdStyle, RequestKind, Stream, WriteStyle};
use crate::protocol;
use std::time::Duration;

/// How long a server whose tools come late may stay silent before its next `list_changed`.
const TOOLS_WAIT: Duration = Duration::from_secs(3);
const MOST_LISTINGS: usize = 20;

/// Sends the calls, and leaves the last in flight. Unless `is_whole`, they stop at the slowest, for a fault to meet.
/// A host that cannot wait for an answer sends only the first request.
pub fn send(
    session: &mut Session<impl System>,
    observers: &mut Observers,
    is_whole: bool,
    manner: &Manner,
) -> Progress {
    let (spec, tree) = (session.spec(), session.tree());
    let can_wait = tree.has_started() && !tree.is_frozen() && session.output(Stream::Stdout).is_read();
    let last = spec.catalog.last_call(can_wait, spec.baseline.slowest_call.filter(|_| !is_whole));
    for place in 0..last {
        session.send_call(RequestKind::Slow, place, manner.id);
        session.flush()?;
        let is_answered =
            orderings::wait_for_answers_to(session, observers, |open| open.kind == Some(RequestKind::Slow))?;
        if !is_answered || session.is_held() {
            return Ok(());
        }
    }
    (1..manner.count).for_each(|_| session.send_call(RequestKind::Slow, last, manner.id));
    match session.prepare_call(RequestKind::Slow, last, manner.id) {
        Some(call) if call.is_notification => session.sender().notify(Some(call)),
        Some(call) => messages::write_request(session, observers, call, RequestKind::Slow, manner)?,
        None => {}
    }
    Ok(())
}

/// Sends the list request and then each call, and waits for every answer. Says whether they all came.
pub fn exercise<S: System>(session: &mut Session<S>, observers: &mut Observers) -> Progress<bool> {
    let once = Manner { count: 1, id: IdStyle::Number, write: WriteStyle::Whole };
    let serves = |session: &Session<S>| !session.has_exited() && session.conversation().open.is_empty();
    for kind in [RequestKind::List, RequestKind::Slow] {
        match kind {
            _ if !serves(session) => break,
            RequestKind::List => messages::send_requests(session, observers, kind, &once)?,
            _ => send(session, observers, true, &once)?,
        }
        session.flush()?;
        orderings::wait_for_answers(session, observers)?;
    }
    Ok(serves(session))
}

/// Sends several calls in one write, and waits for their answers.
pub fn overlap(session: &mut Session<impl System>, observers: &mut Observers) -> Progress {
    if session.prepare_fault()? {
        session.record_fault(EventKind::Overlapped);
        for place in session.spec().catalog.overlapping() {
            session.send_call(RequestKind::Slow, place, IdStyle::Number);
        }
        session.flush()?;
        orderings::wait_for_answers(session, observers)?;
    }
    Ok(())
}

/// Lists the tools again after each notification, until the wanted ones are there or the server stays silent.
pub fn await_tools<S: System>(session: &mut Session<S>, observers: &mut Observers, wanted: &[String]) -> Progress {
    let mut was_told = true;
    for _ in 0..MOST_LISTINGS {
        let heard = session.conversation().notifications;
        session.sender().request(protocol::list_tools(None), Some(RequestKind::List), IdStyle::Number);
        let is_answered = orderings::wait_for_answers(session, observers)?;
        let listed = &session.conversation().listed_tools;
        if !is_answered || !was_told || (!listed.is_empty() && wanted.iter().all(|name| listed.contains(name))) {
            break;
        }
        let deadline = session.charged_at_most() + TOOLS_WAIT;
        was_told =
            session.wait(|_| deadline, |session| session.conversation().notifications > heard || session.is_over())?;
    }
    Ok(())
}

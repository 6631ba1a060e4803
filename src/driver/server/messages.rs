//! The steps that write messages and wait in between.

use super::decisions::Phase;
use super::orderings::{self, Observers};
use super::session::Session;
use super::system::System;
use crate::driver::progress::Progress;
use crate::driver::spec::{Notice, Purpose};
use crate::model::{Abandoned, Call, EventKind, HandshakeMode, IdStyle, RequestKind, Stream, When, WriteStyle};
use crate::protocol;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

const SILENT_AFTER: Duration = Duration::from_millis(1500);

/// Whether to take the next step. The scenario stops where the server has left unanswered what it needs to go on.
pub type Next = ControlFlow<()>;

/// How the requests of a step are sent.
pub struct Manner {
    pub count: u16,
    pub id: IdStyle,
    /// How the last of them is written.
    pub write: WriteStyle,
}

pub fn shake_hands(
    session: &mut Session<impl System>,
    observers: &mut Observers,
    mode: HandshakeMode,
) -> Progress<Next> {
    let opening = session.conversation().catalog.greeting(&session.conversation().client);
    session.sender().request(opening, None, IdStyle::Number);
    if mode == HandshakeMode::Full {
        session.flush()?;
        if !await_greeting(session)? {
            return Ok(if session.is_held() { Continue(()) } else { Break(()) });
        }
        observers.stdin_watch.begin(session);
        if session.is_control_run() {
            session.start_counting_reads();
        }
    }
    if mode != HandshakeMode::Begun {
        let greeted = session.conversation().adapter.greeted();
        session.sender().notify(greeted);
    }
    if mode == HandshakeMode::Full && !session.spec().catalog.documents.is_empty() {
        open_documents(session)?;
    }
    Ok(Continue(()))
}

/// Waits until the server rests, because no reply tells when it has started what the documents need.
fn open_documents(session: &mut Session<impl System>) -> Progress {
    for document in &session.spec().catalog.documents {
        let notification = session.conversation().adapter.open(document, &session.conversation().client);
        session.sender().notify(notification);
    }
    session.flush()?;
    orderings::wait_for_rest(session).map(drop)
}

/// False if an exit, a fault or a held change explains why no reply came. That is for the rules to judge.
fn await_greeting<S: System>(session: &mut Session<S>) -> Progress<bool> {
    let (began, spec, is_faulted) = (session.now(), session.spec(), session.phase() != Phase::Serving);
    let (limit, patience) = match spec.purpose {
        Purpose::Trial if is_faulted => (session.exit_deadline(), None),
        Purpose::Trial => (spec.startup_timeout.min(spec.baseline.startup * 3 + Duration::from_secs(10)), None),
        Purpose::Control { patience } => (spec.startup_timeout, patience),
    };
    let is_settled = |session: &mut Session<S>| {
        let silence = if session.stdin().is_consumed() { session.quiet() } else { Duration::ZERO };
        if silence >= SILENT_AFTER {
            session.tell_once(Notice::Silent);
        }
        let out_of_time = session.is_control_run() && session.since(began) >= limit;
        let out_of_patience = patience.is_some_and(|patience| silence >= patience);
        session.conversation().greeting.is_some()
            || session.is_over()
            || session.is_held()
            || out_of_time
            || out_of_patience
    };
    session.wait(|_| limit, is_settled)?;
    match session.conversation().greeting.clone() {
        Some(greeting) => greeting.map(|()| true),
        None if session.is_over() || session.is_held() || is_faulted => Ok(false),
        None => Err(Abandoned::HandshakeUnanswered),
    }
}

/// Sends the requests of a kind `count` times. `write` is how the last of them is written.
pub fn send_requests(
    session: &mut Session<impl System>,
    observers: &mut Observers,
    kind: RequestKind,
    manner: &Manner,
) -> Progress {
    let catalog = &session.conversation().catalog;
    let Some(kind) = catalog.stand_in(kind) else { return Ok(()) };
    let mut calls: Vec<Call> = (0..manner.count).flat_map(|_| catalog.calls(kind)).cloned().collect();
    let Some(last) = calls.pop() else { return Ok(()) };
    for call in calls {
        session.sender().request(call, Some(kind), manner.id);
    }
    write_request(session, observers, last, kind, manner)
}

pub fn write_request(
    session: &mut Session<impl System>,
    observers: &mut Observers,
    last: Call,
    kind: RequestKind,
    &Manner { id, write, .. }: &Manner,
) -> Progress {
    match write {
        WriteStyle::Whole => drop(session.sender().request(last, Some(kind), id)),
        WriteStyle::Split => {
            let rest = session.sender().first_half(last, kind, id);
            session.flush()?;
            orderings::reach(session, observers, When::Consumed)?;
            session.sender().second_half(rest);
        }
        WriteStyle::Partial => session.sender().partial_request(last, kind, id),
        WriteStyle::Unterminated => session.sender().unterminated_request(last, kind, id),
    }
    Ok(())
}

/// Sends each request of a kind and waits for its answer, so that a control run times each alone.
pub fn send_one_at_a_time(
    session: &mut Session<impl System>,
    observers: &mut Observers,
    kind: RequestKind,
) -> Progress<Next> {
    for (place, call) in session.conversation().catalog.calls(kind).to_vec().into_iter().enumerate() {
        match kind {
            RequestKind::Slow => session.send_call(kind, place, IdStyle::Number),
            _ => drop(session.sender().request(call, Some(kind), IdStyle::Number)),
        }
        if !orderings::wait_for_answers_to(session, observers, |_| true)? {
            return Ok(Break(()));
        }
    }
    Ok(Continue(()))
}

pub fn send_a_bad_frame(session: &mut Session<impl System>) -> Progress {
    if session.prepare_fault()? {
        session.enter(Phase::Disturbed);
        session.sender().bad_frame();
    }
    Ok(())
}

/// Sends LSP's `exit`, after the reply to any `shutdown` while stdout is open and read.
pub fn send_exit(session: &mut Session<impl System>, observers: &mut Observers, after_shutdown: bool) -> Progress {
    if after_shutdown && session.output(Stream::Stdout).is_read() {
        session.restart_the_grace();
        orderings::wait_for_answers_to(session, observers, |open| open.kind.is_none())?;
    }
    if session.prepare_fault()? {
        session.enter(Phase::Ending);
        session.sender().notify_as(&protocol::exit(), EventKind::ExitRequested { after_shutdown });
    }
    Ok(())
}

//! The steps that write messages.

use super::interpreter::{Interpreter, Next};
use super::phase::Phase;
use super::session::Session;
use crate::driver::Progress;
use crate::driver::deadline::Answer;
use crate::driver::plan::{Notice, Purpose};
use crate::model::{Abandoned, Call, EventKind, HandshakeMode, IdStyle, Request, RequestKind, When, WriteStyle};
use crate::protocol;
use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

const SILENT_AFTER: Duration = Duration::from_millis(1500);
/// It fails at its first byte, so a server that parses a stream does not wait for more of it.
pub const NOT_JSON: &str = "?this is not JSON";

impl Interpreter<'_, '_, '_> {
    pub fn shake_hands(&mut self, mode: HandshakeMode) -> Progress<Next> {
        let conversation = &self.session.conversation;
        self.send(conversation.adapter.opening(&conversation.client), None, IdStyle::Number);
        if mode == HandshakeMode::Full {
            self.session.flush()?;
            if !self.await_greeting()? {
                return Ok(Break(()));
            }
            self.session.note_the_founders();
            if self.session.is_control_run() {
                self.session.start_counting_reads();
            }
        }
        if mode != HandshakeMode::Begun {
            self.notify(self.session.conversation.adapter.greeted());
        }
        if mode == HandshakeMode::Full && !self.session.plan.catalog.documents.is_empty() {
            self.open_documents()?;
        }
        Ok(Continue(()))
    }

    /// Waits until the server rests, because no reply tells when it has started what the documents need.
    fn open_documents(&mut self) -> Progress {
        for document in &self.session.plan.catalog.documents {
            let conversation = &self.session.conversation;
            self.notify(conversation.adapter.open(document, &conversation.client));
        }
        self.session.flush()?;
        self.session.wait_for_rest().map(drop)
    }

    /// False if an exit or a fault explains why no reply came. That is for the rules to judge.
    fn await_greeting(&mut self) -> Progress<bool> {
        let (session, began) = (&mut *self.session, Instant::now());
        let (plan, is_faulted) = (session.plan, session.phase != Phase::Serving);
        let (limit, patience) = match plan.purpose {
            Purpose::Trial if is_faulted => (session.exit_deadline(), None),
            Purpose::Trial => (plan.startup_timeout.min(plan.baseline.startup * 3 + Duration::from_secs(10)), None),
            Purpose::Control { patience } => (plan.startup_timeout, patience),
        };
        let is_settled = |session: &mut Session| {
            let silence = if session.stdin.is_consumed() { session.tree.clock.quiet } else { Duration::ZERO };
            if silence >= SILENT_AFTER {
                session.lifeline.tell_once(Notice::Silent);
            }
            let out_of_time = session.is_control_run() && began.elapsed() >= limit;
            let out_of_patience = patience.is_some_and(|patience| silence >= patience);
            session.conversation.greeting.is_some() || session.is_over() || out_of_time || out_of_patience
        };
        session.wait(|_| limit, is_settled)?;
        match session.conversation.greeting.clone() {
            Some(greeting) => greeting.map(|()| true),
            None if session.is_over() || is_faulted => Ok(false),
            None => Err(Abandoned::HandshakeUnanswered),
        }
    }

    pub fn send_requests(&mut self, kind: RequestKind, count: u16, id: IdStyle, write: WriteStyle) -> Progress {
        let catalog = &self.session.conversation.catalog;
        let Some(kind) = catalog.stand_in(kind) else { return Ok(()) };
        let mut calls: Vec<Call> = (0..count).flat_map(|_| catalog.calls(kind)).cloned().collect();
        let Some(last) = calls.pop() else { return Ok(()) };
        calls.into_iter().for_each(|call| self.send(call, Some(kind), id));

        let session = &mut *self.session;
        let (frame, request) = session.conversation.request(last, Some(kind), id);
        let (beginning, rest) = frame.split_at(frame.len() / 2);
        match write {
            WriteStyle::Whole => session.stdin.push(&frame, Some(EventKind::Sent(request))),
            WriteStyle::Split => {
                session.stdin.push_beginning(beginning, None);
                session.flush()?;
                session.reach(When::Consumed)?;
                session.stdin.push(rest, Some(EventKind::Sent(request)));
            }
            WriteStyle::Partial => {
                session.conversation.open.retain(|open| open.id != request.id);
                session.stdin.push_beginning(beginning, Some(EventKind::SentPartOfAFrame));
            }
            WriteStyle::Unterminated => {
                let line = frame.trim_ascii_end();
                let terminated = line.len() == frame.len();
                if let Some(open) = session.conversation.open.last_mut().filter(|_| !terminated) {
                    open.answer = Answer::AfterEof;
                }
                session.stdin.push_beginning(line, Some(EventKind::Sent(Request { terminated, ..request })));
            }
        }
        Ok(())
    }

    /// Sends each request of a kind and waits for its answer, so that a control run times each alone.
    pub fn send_one_at_a_time(&mut self, kind: RequestKind) -> Progress<Next> {
        for call in self.session.conversation.catalog.calls(kind).to_vec() {
            self.send(call, Some(kind), IdStyle::Number);
            if !self.session.wait_for_answers_to(|_| true)? {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    }

    fn send(&mut self, call: Call, kind: Option<RequestKind>, id: IdStyle) {
        let (frame, request) = self.session.conversation.request(call, kind, id);
        self.session.stdin.push(&frame, Some(EventKind::Sent(request)));
    }

    fn notify(&mut self, call: Option<Call>) {
        if let Some(call) = call {
            self.push_notification(&call, EventKind::Notified { method: call.method.clone() });
        }
    }

    fn push_notification(&mut self, call: &Call, event: EventKind) {
        self.session.stdin.push(&self.session.conversation.frame(&protocol::message(None, call)), Some(event));
    }

    pub fn send_a_bad_frame(&mut self) -> Progress {
        if self.session.prepare_fault()? {
            self.session.enter(Phase::Disturbed);
            self.session.stdin.push(&self.session.conversation.frame(NOT_JSON), Some(EventKind::SentBadFrame));
        }
        Ok(())
    }

    pub fn send_a_notification(&mut self) {
        let conversation = &self.session.conversation;
        match (conversation.adapter.notification(&conversation.client), conversation.catalog.cancellable()) {
            (None, Some((kind, call))) => {
                self.send(call.clone(), Some(kind), IdStyle::Number);
                self.cancel_from(self.session.conversation.open.len() - 1);
            }
            (notification, _) => self.notify(notification),
        }
    }

    /// Cancels the open requests from this position on.
    pub fn cancel_from(&mut self, first: usize) {
        for index in first..self.session.conversation.open.len() {
            let conversation = &mut self.session.conversation;
            let open = &mut conversation.open[index];
            let cancellation = conversation.adapter.cancellation(&open.id);
            if let Some(call) = cancellation.filter(|_| open.kind.is_some() && open.is_awaited()) {
                open.answer = Answer::Cancelled;
                let id = open.id.clone();
                self.push_notification(&call, EventKind::Cancelled { id });
            }
        }
    }

    pub fn send_shutdown(&mut self) {
        self.sent_shutdown = true;
        self.send(protocol::shutdown(), None, IdStyle::Number);
    }

    pub fn send_exit(&mut self) -> Progress {
        if self.sent_shutdown && self.session.stdout.output.is_read() {
            self.session.restart_the_grace();
            self.session.wait_for_answers_to(|open| open.kind.is_none())?;
        }
        if self.session.prepare_fault()? {
            self.session.enter(Phase::Ending);
            self.push_notification(&protocol::exit(), EventKind::ExitRequested { after_shutdown: self.sent_shutdown });
        }
        Ok(())
    }
}

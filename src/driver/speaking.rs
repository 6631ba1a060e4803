//! The steps that write messages.

use super::deadline::Answer;
use super::plan::{Notice, Purpose};
use super::trial::{Progress, Trial};
use super::warden::tell;
use crate::model::{Abandoned, Call, EventKind, HandshakeMode, IdStyle, Request, RequestKind, When, WriteStyle};
use crate::protocol;
use std::time::{Duration, Instant};

const SILENT_AFTER: Duration = Duration::from_millis(1500);

impl Trial<'_> {
    pub fn shake_hands(&mut self, mode: HandshakeMode) -> Progress {
        self.send(self.conversation.adapter.opening(&self.conversation.client), None, IdStyle::Number);
        if mode == HandshakeMode::Full {
            self.outbox.flush(&mut self.recorder)?;
            self.await_greeting()?;
            if self.plan.purpose != Purpose::Trial {
                self.family.look();
                self.read_counts.start(&self.family.members, self.outbox.written);
            }
        }
        if mode != HandshakeMode::Begun && !self.silenced {
            self.notify(self.conversation.adapter.greeted());
        }
        Ok(())
    }

    fn await_greeting(&mut self) -> Progress {
        let (plan, began) = (self.plan, Instant::now());
        let (limit, patience) = match plan.purpose {
            Purpose::Trial if self.faulted => (self.deadline(), None),
            Purpose::Trial => (plan.startup_timeout.min(plan.baseline.startup * 3 + Duration::from_secs(10)), None),
            Purpose::Control { patience } => (plan.startup_timeout, patience),
        };
        let settled = |trial: &mut Self| {
            let silence = if trial.outbox.is_consumed() { trial.clock.quiet } else { Duration::ZERO };
            if silence >= SILENT_AFTER && !std::mem::replace(&mut trial.told_silent, true) {
                tell(&Notice::Silent);
            }
            let out_of_time = plan.purpose != Purpose::Trial && began.elapsed() >= limit;
            let out_of_patience = patience.is_some_and(|patience| silence >= patience);
            trial.conversation.greeting.is_some() || trial.is_over() || out_of_time || out_of_patience
        };
        self.wait(|_| limit, settled)?;
        match self.conversation.greeting.clone() {
            Some(greeting) => greeting,
            // An early exit is for the rules to judge, and so is the end of a server that a fault has silenced.
            None if self.is_over() || self.faulted => {
                self.silenced = true;
                Ok(())
            }
            None => Err(Abandoned::HandshakeUnanswered),
        }
    }

    pub fn send_requests(&mut self, kind: RequestKind, count: u16, id: IdStyle, write: WriteStyle) -> Progress {
        let catalog = &self.conversation.catalog;
        if self.plan.purpose != Purpose::Trial {
            return self.try_each(kind, catalog.calls(kind).to_vec());
        }
        let Some(kind) = catalog.stand_in(kind) else { return Ok(()) };
        let mut calls: Vec<Call> = (0..count).flat_map(|_| catalog.calls(kind)).cloned().collect();
        let Some(last) = calls.pop() else { return Ok(()) };
        calls.into_iter().for_each(|call| self.send(call, Some(kind), id));

        let (frame, request) = self.conversation.request(last, Some(kind), id);
        let (beginning, rest) = frame.split_at(frame.len() / 2);
        match write {
            WriteStyle::Whole => self.outbox.push(&frame, Some(EventKind::Sent(request))),
            WriteStyle::Split => {
                self.outbox.push_beginning(beginning, None);
                self.outbox.flush(&mut self.recorder)?;
                self.reach(When::Consumed)?;
                self.outbox.push(rest, Some(EventKind::Sent(request)));
            }
            WriteStyle::Partial => {
                self.conversation.open.pop();
                self.outbox.push_beginning(beginning, Some(EventKind::SentPartOfAFrame));
            }
            WriteStyle::Unterminated => {
                let line = frame.trim_ascii_end();
                let terminated = line.len() == frame.len();
                // Its answer can come only after EOF, so nothing may wait for it.
                if let Some(open) = self.conversation.open.last_mut().filter(|_| !terminated) {
                    open.answer = Answer::AfterEof;
                }
                self.outbox.push_beginning(line, Some(EventKind::Sent(Request { terminated, ..request })));
            }
        }
        Ok(())
    }

    /// A control run sends one request at a time, so that each is timed alone.
    fn try_each(&mut self, kind: RequestKind, calls: Vec<Call>) -> Progress {
        for call in calls {
            self.send(call, Some(kind), IdStyle::Number);
            if !self.wait_for_answers_to(|_| true)? {
                self.silenced = true;
                break;
            }
        }
        Ok(())
    }

    fn send(&mut self, call: Call, kind: Option<RequestKind>, id: IdStyle) {
        let (frame, request) = self.conversation.request(call, kind, id);
        self.outbox.push(&frame, Some(EventKind::Sent(request)));
    }

    pub fn notify(&mut self, call: Option<Call>) {
        if let Some(call) = call {
            self.push_notification(&call, EventKind::Notified { method: call.method.clone() });
        }
    }

    fn push_notification(&mut self, call: &Call, event: EventKind) {
        self.outbox.push(&self.conversation.frame(&protocol::message(None, call)), Some(event));
    }

    pub fn send_a_notification(&mut self) {
        let conversation = &self.conversation;
        match (conversation.adapter.notification(&conversation.client), conversation.catalog.cancellable()) {
            (None, Some((kind, call))) => {
                self.send(call.clone(), Some(kind), IdStyle::Number);
                self.cancel_from(self.conversation.open.len() - 1);
            }
            (notification, _) => self.notify(notification),
        }
    }

    /// Cancels the open requests from this position on.
    pub fn cancel_from(&mut self, first: usize) {
        for index in first..self.conversation.open.len() {
            let open = &mut self.conversation.open[index];
            let cancellation = self.conversation.adapter.cancellation(&open.id);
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

    pub fn request_exit(&mut self) -> Progress {
        if self.sent_shutdown && self.stdout.output.is_read() {
            self.restart_the_grace();
            self.wait_for_answers_to(|open| open.kind.is_none())?;
        }
        if self.prepare_fault(When::Now)? {
            if !self.faulted && self.plan.purpose != Purpose::Trial {
                self.survey();
            }
            self.push_notification(&protocol::exit(), EventKind::ExitRequested { after_shutdown: self.sent_shutdown });
            self.note_fault(true);
        }
        Ok(())
    }
}

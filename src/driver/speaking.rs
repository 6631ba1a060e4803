//! The steps that write messages.

use super::plan::{Notice, Purpose};
use super::trial::{Progress, Trial};
use super::warden::tell;
use crate::model::{Abandoned, Call, EventKind, HandshakeMode, IdStyle, Request, RequestKind, When, WriteStyle};
use crate::protocol;
use std::time::{Duration, Instant};

const SILENT_AFTER: Duration = Duration::from_millis(1500);
/// How long a control run waits for the answer to a request that a server may well ignore.
const OPTIONAL_ANSWER: Duration = Duration::from_secs(3);
const LIST_ANSWER: Duration = Duration::from_secs(15);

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
                self.conversation.open.last_mut().into_iter().for_each(|open| open.awaited = terminated);
                self.outbox.push_beginning(line, Some(EventKind::Sent(Request { terminated, ..request })));
            }
        }
        Ok(())
    }

    /// A control run sends one request at a time, so that each is timed alone.
    fn try_each(&mut self, kind: RequestKind, calls: Vec<Call>) -> Progress {
        let limit = match kind {
            RequestKind::Slow => self.plan.startup_timeout,
            RequestKind::List => LIST_ANSWER,
            _ if !self.conversation.warm => LIST_ANSWER.min(OPTIONAL_ANSWER + self.clock.charged),
            _ => OPTIONAL_ANSWER,
        };
        for call in calls {
            self.send(call, Some(kind), IdStyle::Number);
            let deadline = self.clock.charged + limit;
            if !self.wait(|_| deadline, |trial| !trial.conversation.awaits_answers() || trial.is_over())? {
                return Err(Abandoned::Unanswered);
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

    pub fn cancel(&mut self) {
        for index in 0..self.conversation.open.len() {
            let open = &mut self.conversation.open[index];
            let cancellation = self.conversation.adapter.cancellation(&open.id);
            if let Some(call) = cancellation.filter(|_| open.kind.is_some() && open.awaited) {
                open.awaited = false;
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
            let is_answered =
                |trial: &mut Self| trial.conversation.open.iter().all(|open| open.kind.is_some()) || trial.is_over();
            if !self.wait(Self::deadline, is_answered)? && self.plan.purpose != Purpose::Trial {
                return Err(Abandoned::Unanswered);
            }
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

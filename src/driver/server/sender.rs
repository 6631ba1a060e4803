//! Queues the host's messages on stdin, and keeps the list of open requests in step with them. It never waits.

use super::conversation::Conversation;
use super::outbox::Outbox;
use crate::driver::deadline::Answer;
use crate::model::{Call, EventKind, Id, IdStyle, Request, RequestKind};
use crate::protocol;

/// It fails at its first byte, so a server that parses a stream does not wait for more of it.
pub const NOT_JSON: &str = "?this is not JSON";

pub struct Sender<'s> {
    conversation: &'s mut Conversation,
    stdin: &'s mut Outbox,
}

/// The part of a request that [`Sender::first_half`] has not queued.
pub struct SecondHalf(Vec<u8>, Request);

impl<'s> Sender<'s> {
    pub fn new(conversation: &'s mut Conversation, stdin: &'s mut Outbox) -> Self {
        Self { conversation, stdin }
    }

    /// Returns the request's id, and its size in bytes.
    pub fn request(&mut self, call: Call, kind: Option<RequestKind>, style: IdStyle) -> (Id, usize) {
        let (frame, request) = self.conversation.request(call, kind, style);
        let id = request.id.clone();
        self.stdin.push(&frame, Some(EventKind::Sent(request)));
        (id, frame.len())
    }

    pub fn first_half(&mut self, call: Call, kind: RequestKind, style: IdStyle) -> SecondHalf {
        let (mut frame, request) = self.conversation.request(call, Some(kind), style);
        let rest = frame.split_off(frame.len() / 2);
        self.stdin.push_beginning(&frame, None);
        SecondHalf(rest, request)
    }

    pub fn second_half(&mut self, SecondHalf(rest, request): SecondHalf) {
        self.stdin.push(&rest, Some(EventKind::Sent(request)));
    }

    /// Half a request, whose rest never comes, so it is owed no answer.
    pub fn partial_request(&mut self, call: Call, kind: RequestKind, style: IdStyle) {
        let (frame, request) = self.conversation.request(call, Some(kind), style);
        self.conversation.open.retain(|open| open.id != request.id);
        self.stdin.push_beginning(&frame[..frame.len() / 2], Some(EventKind::SentPartOfAFrame));
    }

    /// A request without its final newline, if its framing has one.
    pub fn unterminated_request(&mut self, call: Call, kind: RequestKind, style: IdStyle) {
        let (frame, request) = self.conversation.request(call, Some(kind), style);
        let line = frame.trim_ascii_end();
        let terminated = line.len() == frame.len();
        if let Some(open) = self.conversation.open.last_mut().filter(|_| !terminated) {
            open.answer = Answer::AfterEof;
        }
        self.stdin.push_beginning(line, Some(EventKind::Sent(Request { terminated, ..request })));
    }

    pub fn notify(&mut self, call: Option<Call>) {
        if let Some(call) = call {
            self.notify_as(&call, EventKind::Notified { method: call.method.clone() });
        }
    }

    /// `event` is recorded once the notification has been written.
    pub fn notify_as(&mut self, call: &Call, event: EventKind) {
        self.stdin.push(&self.conversation.frame(&protocol::message(None, call)), Some(event));
    }

    /// A notification without side effects. Where the protocol has none, it is the cancellation of a new request.
    pub fn harmless_notification(&mut self) {
        let conversation = &*self.conversation;
        match (conversation.adapter.notification(&conversation.client), conversation.catalog.cancellable()) {
            (None, Some((kind, call))) => {
                self.request(call.clone(), Some(kind), IdStyle::Number);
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
                if !self.conversation.catalog.dialect.facts().answers_cancelled {
                    open.answer = Answer::Cancelled;
                }
                let id = open.id.clone();
                self.notify_as(&call, EventKind::Cancelled { id });
            }
        }
    }

    /// Sends the cancellations that a server has to ignore: a late one, and any that its protocol calls invalid.
    pub fn cancel_nothing(&mut self) {
        let adapter = &self.conversation.adapter;
        let late = self.conversation.last_settled().and_then(|id| adapter.cancellation(id));
        late.into_iter().chain(adapter.invalid_cancellations()).for_each(|call| self.notify(Some(call)));
    }

    pub fn bad_frame(&mut self) {
        self.stdin.push(&self.conversation.frame(NOT_JSON), Some(EventKind::SentBadFrame));
    }
}

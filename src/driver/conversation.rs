//! The client's side of JSON-RPC: which requests are open, and what to do with each message.

use super::outbox::Outbox;
use super::plan::{Plan, Purpose};
use super::recorder::Recorder;
use crate::model::{Abandoned, Call, EventKind, Id, IdStyle, Request, RequestKind, Response, RpcError};
use crate::protocol::{self, Client, ProtocolAdapter, RequestCatalog};
use crate::wire::frames;
use crate::wire::message::Message;
use serde_json::Value;
use serde_json::value::RawValue;
use std::time::Duration;

/// Larger than a pipe. The padding is JSON white space, so it means nothing in any protocol.
const PADDING: usize = 100_000;
/// A result or a request's parameters are read as a tree only up to this size.
const LARGEST_TREE: usize = 2 << 20;

pub struct Open {
    pub id: Id,
    pub kind: Option<RequestKind>,
    /// Whether an answer is due while stdin is open.
    pub awaited: bool,
}

pub struct Conversation {
    pub catalog: RequestCatalog,
    pub adapter: Box<dyn ProtocolAdapter>,
    pub client: Client,
    pub open: Vec<Open>,
    /// The reply to the handshake; `None` while there is none.
    pub greeting: Option<Result<(), Abandoned>>,
    /// Whether a request after the handshake was answered. Many servers start up until then.
    pub warm: bool,
    /// The charged time of the last response to an open request.
    pub last_answer: Duration,
    issued: i64,
    is_control: bool,
}

impl Conversation {
    pub fn new(plan: &Plan, adapter: Box<dyn ProtocolAdapter>, client: Client) -> Self {
        Self {
            catalog: plan.catalog.clone(),
            adapter,
            client,
            open: Vec::new(),
            greeting: None,
            warm: false,
            last_answer: Duration::ZERO,
            issued: 0,
            is_control: plan.purpose != Purpose::Trial,
        }
    }

    /// The frame of a new request, which is open from now on.
    pub fn request(&mut self, call: Call, kind: Option<RequestKind>, style: IdStyle) -> (Vec<u8>, Request) {
        self.issued += 1;
        let id = Id::nth(self.issued, style);
        let label = call.label();
        let mut json = protocol::message(Some(&id), &self.adapter.dress(call, &self.client));
        if kind == Some(RequestKind::Padded) {
            json.insert_str(1, &" ".repeat(PADDING));
        }
        self.open.push(Open { id: id.clone(), kind, awaited: true });
        (self.frame(&json), Request { id, kind, label, terminated: true })
    }

    pub fn frame(&self, json: &str) -> Vec<u8> {
        frames::encode(self.catalog.dialect.framing, json)
    }

    pub fn awaits_answers(&self) -> bool {
        self.open.iter().any(|open| open.awaited)
    }

    /// A request of the user's, or LSP's `shutdown`.
    pub fn awaits_an_unsteady_answer(&self) -> bool {
        let is_unsteady = |open: &Open| open.kind.map_or(open.id != Id::Number(1), |kind| kind == RequestKind::Slow);
        self.open.iter().any(|open| open.awaited && is_unsteady(open))
    }

    pub fn hear(&mut self, message: Message, charged: Duration, outbox: &mut Outbox, recorder: &mut Recorder) {
        match message {
            Message::Notification => {}
            Message::Request { id, method, params } => {
                let result = self.adapter.answer(&method, &params.map(tree).unwrap_or_default(), &self.client);
                // A modern MCP client must not write responses.
                let may_answer = self.catalog.dialect.facts().server_may_ask && id.get().len() <= LARGEST_TREE;
                let answered = may_answer && outbox.push_answer(&self.frame(&protocol::response(id.get(), result)));
                if recorder.has_room_for("request") {
                    recorder.record(EventKind::Asked { method: recorder.quote(&method), answered });
                }
            }
            Message::Response { id, outcome, bytes } => {
                let outcome = outcome.map_err(|error| RpcError { message: recorder.quote(&error.message), ..error });
                let was_open = self.settle(id.as_ref(), &outcome, charged);
                if was_open || recorder.has_room_for(if id.is_some() { "response" } else { "response without id" }) {
                    let id = id.map(|id| if let Id::Text(text) = id { Id::Text(recorder.quote(&text)) } else { id });
                    let kept = outcome.as_ref().ok().filter(|_| self.is_control && was_open && bytes <= LARGEST_TREE);
                    let result = kept.map(|result| recorder.redactor.redact_json(&tree(result)).to_string());
                    recorder.record(EventKind::Answered(Response { id, error: outcome.err(), bytes, result }));
                }
            }
        }
    }

    fn settle(&mut self, id: Option<&Id>, outcome: &Result<&RawValue, RpcError>, charged: Duration) -> bool {
        let Some(position) = self.open.iter().position(|open| Some(&open.id) == id) else { return false };
        let is_handshake = self.open.remove(position).id == Id::Number(1);
        self.last_answer = charged;
        self.warm |= !is_handshake;
        if is_handshake {
            self.greeting = Some(self.greet(outcome));
        }
        true
    }

    fn greet(&mut self, outcome: &Result<&RawValue, RpcError>) -> Result<(), Abandoned> {
        let result = outcome.as_ref().map(|result| tree(result));
        match (self.adapter.introduction(result.as_ref().map_err(|error| *error)), outcome) {
            (Some(introduction), _) if self.is_control => self.catalog.learn(introduction),
            (Some(_), _) => {}
            (None, Ok(_)) => return Err(Abandoned::HandshakeForeign),
            (None, Err(error)) => return Err(Abandoned::HandshakeRefused(error.clone())),
        }
        Ok(())
    }
}

fn tree(raw: &RawValue) -> Value {
    Some(raw.get()).filter(|json| json.len() <= LARGEST_TREE).and_then(|json| json.parse().ok()).unwrap_or_default()
}

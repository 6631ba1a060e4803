//! The client's side of JSON-RPC: which requests are open, and what to do with each message.

use super::outbox::Outbox;
use super::work::Work;
use crate::driver::deadline::{Answer, OpenRequest};
use crate::driver::recorder::Recorder;
use crate::model::{Abandoned, Call, EventKind, Id, IdStyle, Malformed, Request, RequestKind, Response, RpcError};
use crate::protocol::{self, Client, Intent, ProtocolAdapter, RequestCatalog};
use crate::wire::frames;
use crate::wire::message::{Message, Outcome};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

/// Larger than a pipe. The padding is JSON white space, so it means nothing in any protocol.
pub const PADDING: usize = 100_000;
/// A result or a request's parameters are read as a tree only up to this size.
const LARGEST_TREE: usize = 2 << 20;
/// A server can ask for input, or offer another page, without end.
const MOST_RETRIES: usize = 10;
const MOST_PAGES: usize = 200;

pub struct Conversation {
    pub catalog: RequestCatalog,
    pub adapter: Box<dyn ProtocolAdapter>,
    pub client: Client,
    pub open: Vec<OpenRequest>,
    /// The reply to the handshake; `None` while there is none.
    pub greeting: Option<Result<(), Abandoned>>,
    /// Whether a request after the handshake was answered. Many servers start up until then.
    pub has_served: bool,
    /// The charged time of the last response to an open request.
    pub last_answer: Duration,
    pub work: Work,
    /// How many notifications the server has sent.
    pub notifications: usize,
    /// The names in its lists of tools, where every page of those is read.
    pub listed_tools: BTreeSet<String>,
    /// The method of each of its own requests, as far as a recorded host has answers.
    asked: Vec<String>,
    pages: usize,
    /// The id of every request so far, in order.
    issued: Vec<Id>,
    is_control: bool,
}

impl Conversation {
    pub fn new(catalog: RequestCatalog, client: Client, is_control: bool) -> Self {
        Self {
            adapter: catalog.adapter(),
            catalog,
            client,
            open: Vec::new(),
            greeting: None,
            has_served: false,
            last_answer: Duration::ZERO,
            work: Work::default(),
            notifications: 0,
            listed_tools: BTreeSet::new(),
            asked: Vec::new(),
            pages: 0,
            issued: Vec::new(),
            is_control,
        }
    }

    /// The id that the next request gets.
    pub fn next_id(&self, style: IdStyle) -> Id {
        Id::nth(self.issued.len() as i64 + 1, style)
    }

    /// The frame of a new request, which is open from now on.
    pub fn request(&mut self, call: Call, kind: Option<RequestKind>, style: IdStyle) -> (Vec<u8>, Request) {
        let id = self.next_id(style);
        self.issued.push(id.clone());
        let label = call.label();
        let mut json = protocol::message(Some(&id), &self.adapter.with_metadata(call, self.issued.len(), &self.client));
        if kind == Some(RequestKind::Padded) {
            json.insert_str(1, &" ".repeat(PADDING));
        }
        if kind != Some(RequestKind::Subscription) {
            self.open.push(OpenRequest { id: id.clone(), kind, answer: Answer::Awaited });
        }
        (self.frame(&json), Request { id, kind, label, terminated: true })
    }

    pub fn frame(&self, json: &str) -> Vec<u8> {
        frames::encode(self.catalog.dialect.framing, json)
    }

    /// The last request, if it is no longer open and is not the handshake.
    pub fn last_settled(&self) -> Option<&Id> {
        self.issued.get(1..)?.last().filter(|id| self.open.iter().all(|open| open.id != **id))
    }

    pub fn awaits_answers(&self) -> bool {
        self.open.iter().any(OpenRequest::is_awaited)
    }

    pub fn hear(&mut self, message: Message, charged: Duration, outbox: &mut Outbox, recorder: &mut Recorder) {
        match message {
            Message::Notification { method, params } => {
                self.notifications += 1;
                let is_early = self.greeting.is_none() && !self.catalog.dialect.facts().may_come_early(&method);
                if (is_early || Intent::of(&method) == Intent::Cancel) && recorder.has_room_for("notification") {
                    let named = params.map(tree).unwrap_or_default();
                    let about = self.issued.iter().find(|id| json!(id) == named["requestId"]).cloned();
                    recorder.record(EventKind::Told { method: recorder.quote(&method), about });
                }
                if let Some(id) = params.and_then(|params| self.cancelled_request_in(params))
                    && recorder.has_room_for("progress")
                {
                    recorder.record(EventKind::Progressed { id });
                }
            }
            Message::Request { id, method, params } => {
                let result = self.answer(&method, id.get(), params);
                // A modern MCP client must not write responses.
                let may_answer = self.catalog.dialect.facts().server_may_ask && id.get().len() <= LARGEST_TREE;
                let answered = may_answer && outbox.push_answer(&self.frame(&protocol::response(id.get(), result)));
                if recorder.has_room_for("request") {
                    recorder.record(EventKind::Asked { method: recorder.quote(&method), answered });
                }
            }
            Message::Response { id, outcome, bytes } => {
                let next = self.hear_response(id, outcome, bytes, charged, recorder);
                if let Some((call, kind)) = next.filter(|_| outbox.is_open() && outbox.is_between_frames()) {
                    let (frame, request) = self.request(call, Some(kind), IdStyle::Number);
                    outbox.push(&frame, Some(EventKind::Sent(request)));
                }
            }
        }
    }

    /// The cancelled request whose progress a notification reports. A call's token is its number.
    fn cancelled_request_in(&self, params: &RawValue) -> Option<Id> {
        let mut cancelled = self.open.iter().filter(|open| open.answer == Answer::Cancelled).peekable();
        cancelled.peek()?;
        let id = self.issued.get((tree(params)["progressToken"].as_u64()? as usize).checked_sub(1)?)?;
        cancelled.any(|open| open.id == *id).then(|| id.clone())
    }

    /// The recorded host's result for a request of the server's, or else a neutral one.
    fn answer(&mut self, method: &str, id: &str, params: Option<&RawValue>) -> Option<Value> {
        let number = self.asked.iter().filter(|earlier| *earlier == method).count();
        let recorded = self.client.recorded_answer([method, id], number);
        self.asked.extend((recorded.is_some() && number < self.client.recorded.answers.len()).then(|| method.into()));
        recorded.or_else(|| self.adapter.answer(method, &params.map(tree).unwrap_or_default(), &self.client))
    }

    /// Returns the request that a host would go on with, if there is one.
    fn hear_response(
        &mut self,
        id: Option<Id>,
        outcome: Outcome,
        bytes: usize,
        charged: Duration,
        recorder: &mut Recorder,
    ) -> Option<(Call, RequestKind)> {
        let retyped = id.as_ref().and_then(|id| self.issued_as_a_number(id));
        let malformed = match outcome {
            _ if retyped.is_some() => Some(Malformed::IdType),
            Outcome::MalformedError(_) => Some(Malformed::ErrorShape),
            _ => None,
        };
        let result_is_object = !matches!(outcome, Outcome::Result(result) if !result.get().starts_with('{'));
        let outcome = match outcome {
            Outcome::Result(result) => Ok(result),
            Outcome::Missing => Ok(RawValue::NULL),
            Outcome::Error(error) => Err(RpcError { message: recorder.quote(&error.message), ..error }),
            Outcome::MalformedError(json) => Err(RpcError { code: 0, message: recorder.quote(json.get()) }),
        };
        let id = retyped.or(id);
        let request = self.settle(id.as_ref(), &outcome, charged);
        let next = request.as_ref().and_then(|request| Some((self.go_on(request, &outcome, recorder)?, request.kind?)));
        let was_open = request.is_some();
        if was_open || recorder.has_room_for(if id.is_some() { "response" } else { "response without id" }) {
            let id = id.map(|id| if let Id::Text(text) = id { Id::Text(recorder.quote(&text)) } else { id });
            let kept = outcome.as_ref().ok().filter(|_| self.is_control && was_open && bytes <= LARGEST_TREE);
            let result = kept.map(|result| recorder.redactor.redact_json(&tree(result)).to_string());
            let is_empty = outcome.as_ref().is_ok_and(|result| is_empty(result));
            let error = outcome.err();
            recorder.record(EventKind::Answered(Response {
                id,
                error,
                bytes,
                result,
                malformed,
                result_is_object,
                is_empty,
            }));
        }
        next
    }

    /// Takes note of a result. Returns the next page of a list, or the call again with the input that it asks for.
    fn go_on(
        &mut self,
        request: &OpenRequest,
        outcome: &Result<&RawValue, RpcError>,
        recorder: &Recorder,
    ) -> Option<Call> {
        if request.kind == Some(RequestKind::List) && (self.is_control || self.catalog.late_tools.is_some()) {
            let page = tree(outcome.as_ref().ok()?);
            let names = page["tools"].as_array()?.iter().filter_map(|tool| tool["name"].as_str());
            self.listed_tools.extend(names.map(String::from));
            self.pages += 1;
            let cursor = Some(&page["nextCursor"]).filter(|cursor| cursor.is_string() && self.pages < MOST_PAGES)?;
            return Some(protocol::list_tools(Some(cursor)));
        }
        let mut open = self.work.open.remove(&request.id).filter(|_| request.is_the_users())?;
        let outcome = outcome.as_ref().map(|result| (result.get(), tree(result))).map_err(RpcError::to_string);
        let again =
            outcome.as_ref().ok().and_then(|(_, result)| self.adapter.with_input(&open.call, result, &self.client));
        if again.is_some() && open.retries < MOST_RETRIES {
            open.retries += 1;
            let again = again.filter(|_| request.answer != Answer::Cancelled)?;
            self.work.open.insert(self.next_id(IdStyle::Number), open);
            return Some(again);
        }
        let outcome = outcome.and_then(|result| match self.adapter.failure_in(&result.1) {
            None if again.is_some() => Err("it keeps asking for input".into()),
            None => Ok(result),
            Some(failure) => Err(failure),
        });
        self.work.settle(open, outcome, recorder);
        None
    }

    /// The numeric id of ours that a server has sent back as a string.
    fn issued_as_a_number(&self, id: &Id) -> Option<Id> {
        let Id::Text(text) = id else { return None };
        let issued = self.issued.get(text.parse::<usize>().ok()?.checked_sub(1)?)?;
        matches!(issued, Id::Number(_)).then(|| issued.clone())
    }

    /// Returns the request that a response answers, if that was open.
    fn settle(
        &mut self,
        id: Option<&Id>,
        outcome: &Result<&RawValue, RpcError>,
        charged: Duration,
    ) -> Option<OpenRequest> {
        let request = self.open.remove(self.open.iter().position(|open| Some(&open.id) == id)?);
        let is_handshake = request.is_handshake();
        self.last_answer = charged;
        self.has_served |= !is_handshake;
        if is_handshake {
            self.greeting = Some(self.greet(outcome));
        }
        Some(request)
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

fn is_empty(result: &RawValue) -> bool {
    const LONGEST: usize = 200;
    let has_nothing = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(|it| it["text"] == ""));
    let result = (result.get().len() <= LONGEST).then(|| tree(result));
    result.is_some_and(|result| result.is_null() || has_nothing(&result) || has_nothing(&result["content"]))
}

fn tree(raw: &RawValue) -> Value {
    Some(raw.get()).filter(|json| json.len() <= LARGEST_TREE).and_then(|json| json.parse().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Capabilities, Protocol};
    use crate::wire::message::{Parsed, parse};
    use crate::wire::redact::Redactor;

    /// What is recorded of a response with these members, after requests 1 and 2, and whether 2 is still open.
    fn hear(members: &str) -> (Response, bool) {
        let catalog = RequestCatalog::opening(Protocol::Mcp);
        let client = Client { capabilities: Capabilities::None, pid: 0, workspace: None, recorded: Default::default() };
        let mut conversation = Conversation::new(catalog, client, false);
        for _ in 1..=2 {
            conversation.request(conversation.adapter.unknown(), None, IdStyle::Number);
        }
        let (text, redactor) = (format!(r#"{{"jsonrpc":"2.0",{members}}}"#), Redactor::default());
        let Parsed::Valid(Message::Response { id, outcome, bytes }) = parse(&text) else { panic!("{text}") };
        let mut recorder = Recorder::new(&redactor);
        conversation.hear_response(id, outcome, bytes, Duration::ZERO, &mut recorder);
        let EventKind::Answered(response) = recorder.into_events().remove(0).kind else { panic!("{text}") };
        (response, conversation.open.len() == 2)
    }

    #[test]
    fn an_id_of_the_wrong_type_is_malformed_and_still_answers_its_request() {
        let (response, is_open) = hear(r#""id":"2","result":{}"#);
        assert_eq!((response.id, response.malformed, is_open), (Some(Id::Number(2)), Some(Malformed::IdType), false));
        let (response, is_open) = hear(r#""id":"3","result":{}"#);
        assert_eq!((response.id, response.malformed, is_open), (Some(Id::Text("3".into())), None, true));
    }

    #[test]
    fn the_shapes_of_an_error_and_of_a_result_are_recorded() {
        let shape = |outcome: &str| {
            let (response, _) = hear(&format!(r#""id":2,{outcome}"#));
            (response.malformed, response.result_is_object)
        };
        assert_eq!(shape(r#""result": {}"#), (None, true));
        assert_eq!(shape(r#""result":null"#), (None, false));
        assert_eq!(shape(r#""error":{"code":1,"message":"no"}"#), (None, true));
        assert_eq!(shape(r#""error":"no""#), (Some(Malformed::ErrorShape), true));
    }
}

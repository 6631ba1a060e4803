//! Turns protocol-neutral steps into messages. Each protocol is one module.

mod acp;
mod facts;
mod intent;
mod jsonrpc;
pub mod links;
mod lsp;
mod mcp;
mod mcp_arguments;
mod mcp_tools;
pub mod placeholders;
mod recorded;

pub use facts::Facts;
pub use intent::Intent;
pub use mcp_tools::{Suggestion, read_only_calls, suggest, tool_names};
pub use recorded::Said;

use crate::model::{Call, Capabilities, Dialect, Document, Id, Protocol, RecordedHost, RequestKind, RpcError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;

pub const METHOD_NOT_FOUND: i64 = -32601;
/// How many calls an `overlap` step sends at least.
pub const OVERLAPPING: usize = 4;

/// What halfclose may say to one server in one dialect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestCatalog {
    pub dialect: Dialect,
    /// The user's own opening request, in plain JSON-RPC.
    pub handshake: Option<Call>,
    pub requests: BTreeMap<RequestKind, Vec<Call>>,
    /// Opened after each full handshake.
    pub documents: Vec<Document>,
    pub recorded: RecordedHost,
    /// Set for a server whose tools appear some time after its handshake, to those that each life waits for.
    pub late_tools: Option<Vec<String>>,
}

/// Who the client is in one trial.
pub struct Client {
    pub capabilities: Capabilities,
    pub pid: i32,
    pub workspace: Option<PathBuf>,
    pub recorded: RecordedHost,
}

impl Client {
    /// The recorded host's `number`th result for a request of the server's. After its last, it starts again.
    pub fn recorded_answer(&self, names: [&str; 2], number: usize) -> Option<Value> {
        let answers = self.recorded.answers.iter().filter(|(name, _)| names.contains(&name.as_str()));
        answers.cycle().nth(number).map(|(_, result)| result.clone())
    }
}

/// What a server says of itself in its reply to the handshake.
#[derive(Clone, Debug, Default)]
pub struct Introduction {
    pub name: Option<String>,
    pub version: Option<String>,
    pub revision: String,
    /// Requests without side effects that it claims to support.
    pub cheap: Vec<Call>,
    pub lists: Vec<Call>,
    /// It says when its list of tools changes.
    pub has_changing_tools: bool,
}

pub trait ProtocolAdapter {
    fn opening(&self, client: &Client) -> Call;

    /// `None` if the reply is not of this protocol.
    fn introduction(&self, reply: Result<&Value, &RpcError>) -> Option<Introduction>;

    fn unknown(&self) -> Call;

    /// The notification that completes the handshake.
    fn greeted(&self) -> Option<Call> {
        None
    }

    /// A notification without side effects. Without one, a `notify` step sends a cheap request and cancels it.
    fn notification(&self, _client: &Client) -> Option<Call> {
        None
    }

    /// The notification that opens a document.
    fn open(&self, _document: &Document, _client: &Client) -> Option<Call> {
        None
    }

    /// A request that stays open until the client goes.
    fn subscription(&self) -> Option<Call> {
        None
    }

    /// The error that a result stands for, in a protocol that reports some errors as results.
    fn failure_in(&self, _result: &Value) -> Option<String> {
        None
    }

    fn cancellation(&self, _id: &Id) -> Option<Call> {
        None
    }

    /// Cancellations that name no request, where the protocol tells a server to ignore those.
    fn invalid_cancellations(&self) -> Vec<Call> {
        Vec::new()
    }

    /// Adds what hosts put on a request. `number` is its own among the client's requests.
    fn with_metadata(&self, call: Call, _number: usize, _client: &Client) -> Call {
        call
    }

    /// The request that goes on with a call whose result only asks for input.
    fn with_input(&self, _call: &Call, _result: &Value, _client: &Client) -> Option<Call> {
        None
    }

    /// A request that gives a server work and stores nothing of the user's, as a flag would spell it.
    fn suggested_request(&self, _folder: &std::path::Path) -> Option<Call> {
        None
    }

    /// A neutral result for a request of the server's; `None` if the client has no such method.
    fn answer(&self, _method: &str, _params: &Value, _client: &Client) -> Option<Value> {
        None
    }

    fn allows_batches(&self) -> bool {
        false
    }

    fn needs_a_workspace(&self) -> bool {
        false
    }
}

impl RequestCatalog {
    /// For the first contact, in the revision that halfclose would offer.
    pub fn opening(protocol: Protocol) -> Self {
        let Facts { revisions, framing, .. } = *protocol.facts();
        Self { dialect: Dialect { protocol, revision: revisions[0].into(), framing }, ..Self::default() }
    }

    pub fn adapter(&self) -> Box<dyn ProtocolAdapter> {
        let revision = self.dialect.revision.clone();
        match self.dialect.protocol {
            Protocol::Mcp if mcp::is_modern(&self.dialect) => Box::new(mcp::Modern { revision }),
            Protocol::Mcp => Box::new(mcp::Legacy { revision }),
            Protocol::Lsp => Box::new(lsp::Lsp),
            Protocol::Acp => Box::new(acp::Acp),
            Protocol::Jsonrpc => Box::new(jsonrpc::Plain { handshake: self.handshake.clone() }),
        }
    }

    /// The opening request, with what a recorded host declared in its own.
    pub fn greeting(&self, client: &Client) -> Call {
        let mut call = self.adapter().opening(client);
        if let Some(Value::Object(params)) = &mut call.params {
            params.extend(self.recorded.opening.clone());
        }
        call
    }

    /// How many of the user's calls are owed an answer.
    pub fn answered_calls(&self) -> usize {
        self.calls(RequestKind::Slow).iter().filter(|call| !call.is_notification).count()
    }

    /// The place of the last call that a step sends: the first request if the host cannot wait for an answer, and
    /// otherwise the one to `stop_at`, or the last of all.
    pub fn last_call(&self, can_wait: bool, stop_at: Option<usize>) -> usize {
        let calls = self.calls(RequestKind::Slow);
        let last = if can_wait { stop_at } else { calls.iter().position(|call| !call.is_notification) };
        last.unwrap_or(usize::MAX).min(calls.len().saturating_sub(1))
    }

    /// The places of the calls that an `overlap` step sends together: about four, and writes if it is known which.
    pub fn overlapping(&self) -> Vec<usize> {
        let calls = self.calls(RequestKind::Slow);
        let knows_its_writes = calls.iter().any(Call::has_a_unique_value);
        let fits = |call: &Call| !call.is_notification && (call.has_a_unique_value() || !knows_its_writes);
        let places = Vec::from_iter((0..calls.len()).filter(|place| fits(&calls[*place])));
        places.repeat(OVERLAPPING.div_ceil(places.len().max(1)))
    }

    /// Takes up the requests that a server offers. A kind that is already settled stays as it is.
    pub fn learn(&mut self, introduction: Introduction) {
        let unknown = vec![self.adapter().unknown()];
        let cheap = if introduction.cheap.is_empty() { unknown.clone() } else { introduction.cheap };
        let offered = [
            (RequestKind::Padded, cheap.clone()),
            (RequestKind::Cheap, cheap),
            (RequestKind::List, introduction.lists),
            (RequestKind::Unknown, unknown),
            (RequestKind::Subscription, Vec::from_iter(self.adapter().subscription())),
        ];
        for (kind, calls) in offered {
            self.requests.entry(kind).or_insert(calls);
        }
    }

    pub fn calls(&self, kind: RequestKind) -> &[Call] {
        self.requests.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The kind itself, or the nearest that the server takes. The user's calls and read never stand in.
    pub fn stand_in(&self, kind: RequestKind) -> Option<RequestKind> {
        let nearest = [kind, RequestKind::Cheap, RequestKind::List, RequestKind::Unknown];
        nearest.into_iter().find(|kind| !self.calls(*kind).is_empty())
    }

    /// A cheap request for a `notify` step to send and cancel, since a client may cancel only what it has asked.
    pub fn cancellable(&self) -> Option<(RequestKind, &Call)> {
        self.adapter().cancellation(&Id::Number(1))?;
        let kind = self.stand_in(RequestKind::Cheap)?;
        Some((kind, self.calls(kind).first()?))
    }
}

/// MCP's request for a page of the tools, the first without a cursor.
pub fn list_tools(cursor: Option<&Value>) -> Call {
    Call::new("tools/list", cursor.map(|cursor| json!({ "cursor": cursor })))
}

pub fn shutdown() -> Call {
    bare("shutdown")
}

/// An LSP request without side effects, for a moment at which a server has to refuse any.
pub fn out_of_turn() -> Call {
    call("workspace/symbol", json!({ "query": "halfclose" }))
}

pub fn exit() -> Call {
    bare("exit")
}

/// A request, or without an id a notification.
pub fn message(id: Option<&Id>, call: &Call) -> String {
    let mut message = json!({ "jsonrpc": "2.0" });
    if let Some(id) = id {
        message["id"] = json!(id);
    }
    message["method"] = json!(call.method);
    if let Some(params) = &call.params {
        message["params"] = params.clone();
    }
    message.to_string()
}

/// `id` is the JSON text of the request's id.
pub fn response(id: &str, result: Option<Value>) -> String {
    match result {
        Some(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        None => {
            format!(
                r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{METHOD_NOT_FOUND},"message":"Method not found"}}}}"#
            )
        }
    }
}

fn bare(method: &str) -> Call {
    Call::new(method, None)
}

fn call(method: &str, params: Value) -> Call {
    Call::new(method, Some(params))
}

fn client_info() -> Value {
    json!({ "name": "halfclose", "version": env!("CARGO_PKG_VERSION") })
}

/// `info` is an object with a name and a version, in every protocol that has one.
fn introduced(info: &Value, revision: &str) -> Introduction {
    let text = |key: &str| info[key].as_str().filter(|text| !text.trim().is_empty()).map(String::from);
    Introduction { name: text("name"), version: text("version"), revision: revision.into(), ..Introduction::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_protocol_knows_only_its_own_handshake_reply() {
        let replies = [
            (Protocol::Mcp, json!({ "protocolVersion": "2025-06-18", "capabilities": {} })),
            (Protocol::Lsp, json!({ "capabilities": {} })),
            (Protocol::Acp, json!({ "protocolVersion": 1, "agentCapabilities": {} })),
        ];
        for (adapter, _) in &replies {
            for (server, reply) in &replies {
                let known = RequestCatalog::opening(*adapter).adapter().introduction(Ok(reply)).is_some();
                assert_eq!(known, adapter == server, "{adapter} given a reply of {server}");
            }
        }
    }

    #[test]
    fn only_advertised_lists_are_sent_and_a_dropped_kind_stays_dropped() {
        let mut catalog = RequestCatalog::opening(Protocol::Mcp);
        catalog.requests.insert(RequestKind::Cheap, Vec::new());
        let reply = json!({ "protocolVersion": "2025-06-18", "capabilities": { "prompts": {} } });
        catalog.learn(catalog.adapter().introduction(Ok(&reply)).unwrap());
        assert_eq!(catalog.calls(RequestKind::List), [bare("prompts/list")]);
        assert_eq!(catalog.stand_in(RequestKind::Cheap), Some(RequestKind::List));
    }
}

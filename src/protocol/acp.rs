//! The Agent Client Protocol. Nothing here opens a session, which would create state.

use super::{Client, Facts, Introduction, ProtocolAdapter, call, client_info, introduced};
use crate::model::{Call, Capabilities, Id, Level, RpcError};
use serde_json::{Value, json};

pub const FACTS: Facts = Facts { name: "ACP", revisions: &["1"], stray_output_level: Level::Must, ..Facts::USUAL };

pub struct Acp;

impl ProtocolAdapter for Acp {
    fn opening(&self, client: &Client) -> Call {
        let capabilities = match client.capabilities {
            Capabilities::None => json!({}),
            Capabilities::Full => json!({ "fs": { "readTextFile": true, "writeTextFile": true }, "terminal": true }),
        };
        call(
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client_info() }),
        )
    }

    fn introduction(&self, reply: Result<&Value, &RpcError>) -> Option<Introduction> {
        let result = reply.ok().filter(|result| result.get("serverInfo").is_none())?;
        let revision = result["protocolVersion"].as_u64()?.to_string();
        let lists_sessions = result["agentCapabilities"]["sessionCapabilities"]["list"].is_object();
        let lists = Vec::from_iter(lists_sessions.then(|| call("session/list", json!({}))));
        Some(Introduction { lists, ..introduced(&result["agentInfo"], &revision) })
    }

    fn unknown(&self) -> Call {
        call("_halfclose/unknown", json!({}))
    }

    fn notification(&self, _client: &Client) -> Option<Call> {
        Some(call("_halfclose/notice", json!({})))
    }

    fn cancellation(&self, id: &Id) -> Option<Call> {
        Some(call("$/cancel_request", json!({ "requestId": id })))
    }

    fn suggested_request(&self, folder: &std::path::Path) -> Option<Call> {
        Some(call("session/new", json!({ "cwd": folder.to_string_lossy(), "mcpServers": [] })))
    }

    fn answer(&self, method: &str, _params: &Value, _client: &Client) -> Option<Value> {
        (method == "session/request_permission").then(|| json!({ "outcome": { "outcome": "cancelled" } }))
    }
}

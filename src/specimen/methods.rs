//! What each protocol answers to a request.

use super::catalogue::Quirk;
use super::options::Options;
use crate::model::Protocol;
use serde_json::{Value, json};
use std::time::Duration;

const LEGACY_MCP: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const MODERN_MCP: &str = "2026-07-28";
pub const PROBE: &str = "server/discover";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub enum Answer {
    Result(Value),
    List(Value),
    Slow(Duration, Value),
    /// A note to add, or without one the request for all notes. The result lacks its content.
    Note(Option<String>, Value),
    Error(Value),
    /// It stays open.
    Subscription,
    UnknownMethod,
}

/// How far a conversation has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    New,
    /// `initialize` was answered, and the notification that follows it has not come yet.
    Initializing,
    Running,
    ShutDown,
}

pub fn error(code: i64, message: &str) -> Value {
    json!({ "code": code, "message": message })
}

pub fn answer(options: &Options, phase: &mut Phase, method: &str, params: &Value) -> Answer {
    match options.protocol {
        Protocol::Mcp => mcp(options, phase, method, params),
        Protocol::Lsp => lsp(options, phase, method, params),
        Protocol::Acp if method == "initialize" => {
            Answer::Result(json!({ "protocolVersion": 1, "agentCapabilities": {}, "agentInfo": identity() }))
        }
        Protocol::Acp | Protocol::Jsonrpc => own_method(method, params),
    }
}

fn identity() -> Value {
    json!({ "name": "specimen", "version": env!("CARGO_PKG_VERSION") })
}

fn own_method(method: &str, params: &Value) -> Answer {
    match method {
        "specimen/slow" => slow(params, json!({})),
        _ if method.starts_with("specimen/") => Answer::Result(json!({})),
        _ => Answer::UnknownMethod,
    }
}

fn slow(arguments: &Value, result: Value) -> Answer {
    Answer::Slow(Duration::from_millis(arguments["ms"].as_u64().unwrap_or(150)), result)
}

/// Text that sets the size of the list reply. A few of the usual size fill a small pipe.
fn filler(options: &Options) -> String {
    let bytes = match options.has(Quirk::LargeReply) {
        true => 400_000,
        // This defect shows only once the pipe is full.
        false if options.has(Quirk::ExitsBeforeFlush) && !crate::sys::backend::shrinks_pipes() => 3000,
        false => 700,
    };
    "Waits. ".repeat(bytes / 7)
}

fn mcp(options: &Options, phase: &mut Phase, method: &str, params: &Value) -> Answer {
    let legacy_only = [
        Quirk::LegacyOnly,
        Quirk::LegacyIgnoresCancel,
        Quirk::IgnoresProbe,
        Quirk::DiesOnProbe,
        Quirk::IgnoresUnknown,
        Quirk::DiesOnUnknown,
    ];
    let looks_modern = method == PROBE || !params["_meta"][VERSION_KEY].is_null();
    if options.has(Quirk::ModernOnly) || looks_modern && !legacy_only.iter().any(|quirk| options.has(*quirk)) {
        return modern_mcp(options, method, params);
    }
    match method {
        "initialize" => {
            *phase = Phase::Initializing;
            let version = LEGACY_MCP.into_iter().find(|known| params["protocolVersion"] == *known);
            Answer::Result(json!({
                "protocolVersion": version.unwrap_or(LEGACY_MCP[0]),
                "capabilities": { "tools": { "listChanged": true } },
                "serverInfo": identity(),
            }))
        }
        "ping" if options.has(Quirk::NullResult) => Answer::Result(Value::Null),
        "ping" => Answer::Result(json!({})),
        _ => tools(options, method, params, json!({})),
    }
}

fn modern_mcp(options: &Options, method: &str, params: &Value) -> Answer {
    let meta = &params["_meta"];
    let version = if method == "initialize" { &params["protocolVersion"] } else { &meta[VERSION_KEY] };
    if version.is_string() && version != MODERN_MCP {
        let mut refusal = error(-32022, "Unsupported protocol version");
        refusal["data"] = json!({ "supported": [MODERN_MCP], "requested": version });
        return Answer::Error(refusal);
    }
    if !meta[VERSION_KEY].is_string() || !meta[CAPABILITIES_KEY].is_object() {
        return Answer::Error(error(-32602, "_meta needs the protocol version and the client's capabilities"));
    }
    match method {
        PROBE => Answer::Result(json!({
            "resultType": "complete",
            "supportedVersions": [MODERN_MCP],
            "capabilities": { "tools": {} },
            "ttlMs": 0,
            "cacheScope": "private",
            "_meta": { "io.modelcontextprotocol/serverInfo": identity() },
        })),
        "subscriptions/listen" => Answer::Subscription,
        _ => tools(options, method, params, json!({ "resultType": "complete" })),
    }
}

/// `result` holds the members that the era adds to every result.
fn tools(options: &Options, method: &str, params: &Value, mut result: Value) -> Answer {
    let has_notes = super::notes::STORES.iter().any(|quirk| options.has(*quirk));
    match method {
        "tools/list" if has_notes => {
            let text =
                json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
            let list =
                json!({ "name": "list_notes", "description": filler(options), "inputSchema": { "type": "object" } });
            result["tools"] = json!([{ "name": "add_note", "inputSchema": text }, list]);
            Answer::List(result)
        }
        "tools/call" if has_notes => Answer::Note(params["arguments"]["text"].as_str().map(String::from), result),
        "tools/list" => {
            result["tools"] = json!([{
                "name": "slow",
                "description": filler(options),
                "inputSchema": { "type": "object", "properties": { "ms": { "type": "integer" } } },
                "annotations": { "readOnlyHint": true },
            }]);
            Answer::List(result)
        }
        "tools/call" if params["name"] == "slow" => {
            result["content"] = json!([{ "type": "text", "text": "done" }]);
            slow(&params["arguments"], result)
        }
        "tools/call" => Answer::Error(error(-32602, "Unknown tool")),
        _ => Answer::UnknownMethod,
    }
}

fn lsp(options: &Options, phase: &mut Phase, method: &str, params: &Value) -> Answer {
    match (*phase, method) {
        (Phase::New, "initialize") => {
            *phase = Phase::Initializing;
            Answer::Result(json!({ "capabilities": { "workspaceSymbolProvider": true }, "serverInfo": identity() }))
        }
        (Phase::New, _) if options.has(Quirk::LspServesFirst) => Answer::Result(json!([])),
        (Phase::ShutDown, _) if options.has(Quirk::LspServesAfterShutdown) => Answer::Result(json!([])),
        (Phase::New, _) => Answer::Error(error(-32002, "Server not initialized")),
        (Phase::ShutDown, _) | (_, "initialize") => Answer::Error(error(-32600, "Invalid request")),
        (_, "shutdown") => {
            *phase = Phase::ShutDown;
            Answer::Result(Value::Null)
        }
        (_, "workspace/symbol") => {
            Answer::List(json!([{ "name": filler(options), "kind": 12, "location": { "uri": "file:///specimen" } }]))
        }
        _ => own_method(method, params),
    }
}

//! What the played server answers when all is well. A client was written for some other server, so nearly any request
//! gets a result.

use crate::model::{Action, HANDSHAKE, Protocol, shorten};
use crate::specimen::methods::{self, Answer, MODERN_MCP, PROBE, Phase, VERSION_KEY, error};
use crate::specimen::options::Options;
use serde_json::{Value, json};

/// A result or an error.
pub type Outcome = Result<Value, Value>;

/// Whether a request is of MCP's stateless revisions.
pub fn is_modern(request: &Value) -> bool {
    request["method"] == PROBE || (request["method"] != HANDSHAKE && !request["params"]["_meta"][VERSION_KEY].is_null())
}

/// Cuts the client's text short, so that a report to the worker fits into one write.
pub fn quoted(text: &str) -> String {
    shorten(text, 200)
}

pub fn answer(protocol: Protocol, request: &Value) -> Outcome {
    let (method, params) = (request["method"].as_str().unwrap_or_default(), &request["params"]);
    let identity = json!({ "name": "halfclose", "version": env!("CARGO_PKG_VERSION") });
    match (protocol, method) {
        (Protocol::Mcp, _) => mcp(method, params),
        (Protocol::Lsp, HANDSHAKE) => {
            let offered =
                json!({ "hoverProvider": true, "documentSymbolProvider": true, "workspaceSymbolProvider": true });
            Ok(json!({ "capabilities": offered, "serverInfo": identity }))
        }
        (Protocol::Lsp, _) => Ok(Value::Null),
        (_, HANDSHAKE) => {
            Ok(json!({ "protocolVersion": 1, "agentCapabilities": {}, "authMethods": [], "agentInfo": identity }))
        }
        (_, "session/new") => Ok(json!({ "sessionId": format!("session-{}", std::process::id()) })),
        (_, "session/prompt") => Ok(json!({ "stopReason": "end_turn" })),
        _ => Ok(json!({})),
    }
}

fn mcp(method: &str, params: &Value) -> Outcome {
    // Any tool is there, and any list is at least empty.
    let (listed, params) = match method {
        "tools/call" => (None, &json!({ "name": "slow", "_meta": params["_meta"] })),
        "prompts/list" => (Some("prompts"), params),
        "resources/list" => (Some("resources"), params),
        "resources/templates/list" => (Some("resourceTemplates"), params),
        _ => (None, params),
    };
    let method = if listed.is_some() { "tools/list" } else { method };
    match methods::answer(&Options::default(), &mut Phase::Running, method, params) {
        Answer::Result(mut result) if method == PROBE => {
            // Without this a client has no reason to subscribe.
            result["capabilities"]["tools"]["listChanged"] = true.into();
            Ok(result)
        }
        Answer::Subscription => Ok(json!({})),
        Answer::Result(result) | Answer::Slow(_, result) => Ok(result),
        Answer::List(mut result) => {
            if let Some((key, members)) = listed.zip(result.as_object_mut()) {
                members.remove("tools");
                members.insert(key.into(), json!([]));
            }
            if !result["resultType"].is_null() {
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
            Ok(result)
        }
        Answer::Error(error) => Err(error),
        Answer::Note(..) | Answer::UnknownMethod => Err(error(-32601, "Method not found")),
    }
}

/// What a subscription gets in place of a response.
pub fn acknowledgement(request: &Value) -> Value {
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": request["id"] });
    let params = json!({ "notifications": request["params"]["notifications"], "_meta": meta });
    json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params })
}

pub fn unsupported_version(request: &Value) -> Value {
    let params = &request["params"];
    let mut refusal = error(-32022, "Unsupported protocol version");
    let requested = params.get("protocolVersion").unwrap_or(&params["_meta"][VERSION_KEY]);
    refusal["data"] = json!({ "supported": [MODERN_MCP], "requested": requested });
    refusal
}

/// What a request and its result tell of the client.
pub fn greeting(protocol: Protocol, request: &Value, result: Option<&Value>) -> Option<Action> {
    let (params, text) = (&request["params"], |value: &Value| value.as_str().map(quoted));
    let revision = match protocol {
        Protocol::Mcp => result.and_then(|it| text(&it["protocolVersion"])).or(text(&params["_meta"][VERSION_KEY]))?,
        _ => protocol.facts().revisions.first().filter(|_| request["method"] == HANDSHAKE)?.to_string(),
    };
    let info = params.get("clientInfo").unwrap_or(&params["_meta"]["io.modelcontextprotocol/clientInfo"]);
    Some(Action::Greeted { name: text(&info["name"]), version: text(&info["version"]), revision })
}

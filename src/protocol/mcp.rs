//! MCP in its two eras: with `initialize`, and stateless.

use super::{Client, Facts, Introduction, ProtocolAdapter, bare, call, client_info, introduced};
use crate::model::{Call, Capabilities, Dialect, Id, Level, Protocol, RpcError};
use serde_json::{Value, json};

/// The first revision without `initialize`. Revisions are dates, so they compare as text.
const FIRST_MODERN_MCP: &str = "2026-07-28";
const ONLY_REVISION_WITH_BATCHES: &str = "2025-03-26";

pub const FACTS: Facts = Facts {
    name: "MCP",
    revisions: &["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"],
    second_era: Some(FIRST_MODERN_MCP),
    has_tools: true,
    has_batch_handshake: true,
    answers_cancelled: false,
    results_are_objects: true,
    has_sdk_fixes: true,
    stray_output_level: Level::Must,
    ..Facts::USUAL
};

pub const MODERN_FACTS: Facts = Facts {
    revisions: &[FIRST_MODERN_MCP],
    server_may_ask: false,
    exit_on_eof_level: Level::Should,
    after_cancel_level: Level::Must,
    ..FACTS
};

pub fn is_modern(dialect: &Dialect) -> bool {
    dialect.protocol == Protocol::Mcp && dialect.revision.starts_with('2') && *dialect.revision >= *FIRST_MODERN_MCP
}

pub struct Legacy {
    pub revision: String,
}

pub struct Modern {
    pub revision: String,
}

fn capabilities(client: &Client) -> Value {
    match client.capabilities {
        _ if client.recorded.opening.contains_key("capabilities") => client.recorded.opening["capabilities"].clone(),
        Capabilities::None => json!({}),
        Capabilities::Full => json!({ "roots": { "listChanged": true }, "sampling": {}, "elicitation": {} }),
    }
}

fn offering(cheap: &str, result: &Value, introduction: Introduction) -> Introduction {
    let offered = ["tools", "prompts", "resources"].into_iter().filter(|name| result["capabilities"][name].is_object());
    Introduction {
        cheap: vec![bare(cheap)],
        lists: offered.map(|name| bare(&format!("{name}/list"))).collect(),
        has_changing_tools: result["capabilities"]["tools"]["listChanged"] == true,
        ..introduction
    }
}

/// Hosts ask for the progress of a tool call, and some servers then do more work.
fn with_a_progress_token(call: Call, number: usize) -> Call {
    match call.tool_name() {
        Some(_) => with_meta(call, [("progressToken".into(), json!(number))]),
        None => call,
    }
}

fn with_meta(mut call: Call, members: impl IntoIterator<Item = (String, Value)>) -> Call {
    let params = call.params.get_or_insert_with(|| json!({})).as_object_mut();
    if let Some(Value::Object(meta)) = params.map(|params| params.entry("_meta").or_insert_with(|| json!({}))) {
        meta.extend(members);
    }
    call
}

/// What a host says that has nothing to give.
fn neutral_answer(method: &str) -> Option<Value> {
    match method {
        "roots/list" => Some(json!({ "roots": [] })),
        "elicitation/create" => Some(json!({ "action": "decline" })),
        "sampling/createMessage" => {
            Some(json!({ "role": "assistant", "model": "none", "content": { "type": "text", "text": "" } }))
        }
        _ => None,
    }
}

fn unknown() -> Call {
    bare("halfclose/unknown")
}

fn cancellation(id: &Id) -> Option<Call> {
    Some(call("notifications/cancelled", json!({ "requestId": id })))
}

fn invalid_cancellations() -> Vec<Call> {
    [json!({ "requestId": "never-sent" }), json!({})].map(|params| call("notifications/cancelled", params)).into()
}

fn tool_error(result: &Value) -> Option<String> {
    (result["isError"] == true).then(|| result["content"][0]["text"].as_str().unwrap_or("isError").into())
}

impl ProtocolAdapter for Legacy {
    fn opening(&self, client: &Client) -> Call {
        let params = json!({ "protocolVersion": self.revision, "capabilities": capabilities(client), "clientInfo": client_info() });
        call("initialize", params)
    }

    fn introduction(&self, reply: Result<&Value, &RpcError>) -> Option<Introduction> {
        let result = reply.ok().filter(|result| result.get("agentCapabilities").is_none())?;
        let introduction = introduced(&result["serverInfo"], result["protocolVersion"].as_str()?);
        Some(offering("ping", result, introduction))
    }

    fn unknown(&self) -> Call {
        unknown()
    }

    fn greeted(&self) -> Option<Call> {
        Some(bare("notifications/initialized"))
    }

    fn notification(&self, client: &Client) -> Option<Call> {
        (client.capabilities == Capabilities::Full).then(|| bare("notifications/roots/list_changed"))
    }

    fn failure_in(&self, result: &Value) -> Option<String> {
        tool_error(result)
    }

    fn cancellation(&self, id: &Id) -> Option<Call> {
        cancellation(id)
    }

    fn invalid_cancellations(&self) -> Vec<Call> {
        invalid_cancellations()
    }

    fn answer(&self, method: &str, _params: &Value, client: &Client) -> Option<Value> {
        match method {
            "ping" => Some(json!({})),
            _ if capabilities(client) == json!({}) => None,
            _ => neutral_answer(method),
        }
    }

    fn with_metadata(&self, call: Call, number: usize, _client: &Client) -> Call {
        with_a_progress_token(call, number)
    }

    fn allows_batches(&self) -> bool {
        self.revision == ONLY_REVISION_WITH_BATCHES
    }
}

impl ProtocolAdapter for Modern {
    fn opening(&self, _client: &Client) -> Call {
        bare("server/discover")
    }

    fn introduction(&self, reply: Result<&Value, &RpcError>) -> Option<Introduction> {
        let result = reply.ok()?;
        let supported: Vec<&str> = result["supportedVersions"].as_array()?.iter().filter_map(Value::as_str).collect();
        let offered = match supported.as_slice() {
            [] => "no revision".into(),
            _ if supported.contains(&self.revision.as_str()) => self.revision.clone(),
            // A list that lacks the revision that was asked for is of no use, so it is only shown.
            others => others.join(" and "),
        };
        let introduction = introduced(&result["_meta"]["io.modelcontextprotocol/serverInfo"], &offered);
        Some(offering("server/discover", result, introduction))
    }

    fn unknown(&self) -> Call {
        unknown()
    }

    fn failure_in(&self, result: &Value) -> Option<String> {
        tool_error(result)
    }

    fn cancellation(&self, id: &Id) -> Option<Call> {
        cancellation(id)
    }

    fn invalid_cancellations(&self) -> Vec<Call> {
        invalid_cancellations()
    }

    fn subscription(&self) -> Option<Call> {
        Some(call("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })))
    }

    fn with_metadata(&self, call: Call, number: usize, client: &Client) -> Call {
        let required = [
            ("protocolVersion", json!(self.revision)),
            ("clientCapabilities", capabilities(client)),
            ("clientInfo", client_info()),
        ];
        let required = required.map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value));
        with_meta(with_a_progress_token(call, number), required)
    }

    fn with_input(&self, call: &Call, result: &Value, client: &Client) -> Option<Call> {
        let mut again = Some(call.clone()).filter(|_| result["resultType"] == "input_required")?;
        let answer = |(key, request): (&String, &Value)| {
            let method = request["method"].as_str()?;
            Some((key.clone(), client.recorded_answer([method, key], 0).or_else(|| neutral_answer(method))?))
        };
        let answers = result["inputRequests"].as_object().map(|asked| asked.iter().filter_map(answer).collect());
        let params = again.params.as_mut()?.as_object_mut()?;
        params.extend(answers.map(|answers| ("inputResponses".into(), answers)));
        params.extend(result.get("requestState").map(|state| ("requestState".into(), state.clone())));
        Some(again)
    }

    fn answer(&self, method: &str, _params: &Value, _client: &Client) -> Option<Value> {
        neutral_answer(method)
    }
}

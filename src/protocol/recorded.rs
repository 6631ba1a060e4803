//! Tells what each message of a client's is for, in a conversation of any protocol.

use crate::model::{Call, RecordedHost};
use serde_json::{Map, Value};

/// What a host says to every server, whether or not its user gives it work.
const PLUMBING: [&str; 15] = [
    "initialized",
    "notifications/initialized",
    "ping",
    "shutdown",
    "exit",
    "notifications/cancelled",
    "$/cancelRequest",
    "$/cancel_request",
    "subscriptions/listen",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "logging/setLevel",
];
/// The members of a handshake that belong to one life, or to one revision.
const NOT_DECLARED: [&str; 4] = ["processId", "protocolVersion", "clientInfo", "_meta"];
const MODERN_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

pub enum Said {
    /// A request or a notification that gives the server work.
    Work(Call),
    /// The last call of this name again, with the input that its result had asked for.
    Input(String),
    Other,
}

impl Said {
    pub fn by_the_client(message: &Value) -> Self {
        let is_work = |method: &&str| *method != "initialize" && !PLUMBING.contains(method);
        let Some(method) = message["method"].as_str().filter(is_work) else { return Self::Other };
        let mut call =
            Call { is_notification: message["id"].is_null(), ..Call::new(method, message.get("params").cloned()) };
        let Some(params) = call.params.as_mut().and_then(Value::as_object_mut) else { return Self::Work(call) };
        if let Some(Value::Object(meta)) = params.get_mut("_meta") {
            meta.retain(|name, _| name != "progressToken" && !name.starts_with("io.modelcontextprotocol/"));
        }
        params.retain(|name, value| name != "_meta" || *value != Value::Object(Map::new()));
        match params.contains_key("inputResponses") || params.contains_key("requestState") {
            true => Self::Input(call.name().into()),
            false => Self::Work(call),
        }
    }
}

impl RecordedHost {
    /// Takes up what a message of the client's declares or answers. `asked` is the method that a response is to.
    pub fn hear(&mut self, message: &Value, asked: Option<&str>) {
        let params = &message["params"];
        if let Some(declared) = params.as_object().filter(|_| message["method"] == "initialize") {
            self.opening = declared.clone();
            self.opening.retain(|name, _| !NOT_DECLARED.contains(&name.as_str()));
        }
        self.opening.extend(params["_meta"].get(MODERN_CAPABILITIES).map(|it| ("capabilities".into(), it.clone())));
        self.answers.extend(params["inputResponses"].as_object().cloned().unwrap_or_default());
        let name = || asked.map_or_else(|| message["id"].to_string(), String::from);
        self.answers.extend(message.get("result").map(|result| (name(), result.clone())));
    }
}

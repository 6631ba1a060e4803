//! What the played server answers: the specimen's MCP, in either era, but for the request that sets off the ending.

use crate::model::{Action, Ending, Reply, shorten};
use crate::specimen::methods::{self, Answer, Phase, error};
use crate::specimen::options::Options;
use serde_json::{Value, json};
use std::io::{self, BufRead, Write};

/// Requests that an SDK sends by itself while it connects.
const CONNECTING: [&str; 4] = ["initialize", "server/discover", "subscriptions/listen", "logging/setLevel"];
const LONGEST_QUOTE: usize = 200;

/// Returns at the end of stdin.
pub fn serve(ending: Ending, tell: impl Fn(Action)) {
    let mut was_asked = false;
    for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
        let message: Value = serde_json::from_slice(&line).unwrap_or_default();
        let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) else { continue };
        let (params, is_connecting) = (&message["params"], CONNECTING.contains(&method));
        let outcome = match ending {
            _ if is_connecting => Some(answer(method, params)),
            Ending::Close => Some(answer(method, params)),
            Ending::Crash => Some(Err(error(-32603, "halfclose fails this request on purpose"))),
            Ending::Sigint | Ending::Sigterm | Ending::Sigkill => None,
        };
        let result = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok());
        if let Some(greeted) = greeting(params, result).filter(|_| !was_asked) {
            tell(greeted);
        }
        if !is_connecting && !std::mem::replace(&mut was_asked, true) {
            let reply = outcome.as_ref().map_or(Reply::HeldBack, |outcome| match outcome {
                Ok(_) => Reply::Result,
                Err(_) => Reply::Error,
            });
            tell(Action::Asked { method: shorten(method, LONGEST_QUOTE), reply });
        }
        let response = match outcome {
            Some(Ok(result)) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Some(Err(error)) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
            None => continue,
        };
        // A broken stdout must not end a server that is meant to stay.
        let _ = io::stdout().write_all(format!("{response}\n").as_bytes());
    }
}

fn answer(method: &str, params: &Value) -> Result<Value, Value> {
    // A client was written for some other server, so any tool is there and any list is at least empty.
    let (listed, params) = match method {
        "tools/call" => (None, &json!({ "name": "slow", "_meta": params["_meta"] })),
        "prompts/list" => (Some("prompts"), params),
        "resources/list" => (Some("resources"), params),
        "resources/templates/list" => (Some("resourceTemplates"), params),
        _ => (None, params),
    };
    let method = if listed.is_some() { "tools/list" } else { method };
    match methods::answer(&Options::default(), &mut Phase::Running, method, params) {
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
        Answer::Note(..) | Answer::Subscription | Answer::UnknownMethod => Err(error(-32601, "Method not found")),
    }
}

fn greeting(params: &Value, result: Option<&Value>) -> Option<Action> {
    let meta = |key: &str| &params["_meta"][format!("io.modelcontextprotocol/{key}")];
    let text = |value: &Value| value.as_str().map(|text| shorten(text, LONGEST_QUOTE));
    let revision = result.and_then(|result| text(&result["protocolVersion"])).or(text(meta("protocolVersion")))?;
    let info = params.get("clientInfo").unwrap_or(meta("clientInfo"));
    Some(Action::Greeted { name: text(&info["name"]), version: text(&info["version"]), revision })
}

//! Reads the played server's stdin, and reports the client's requests, its cancellations and what it may not send.

use super::replies::{is_modern, quoted};
use crate::model::{Action, Flaw, HANDSHAKE, Protocol};
use crate::specimen::frames::Frames;
use serde_json::Value;
use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

/// After so many messages a copy reports only one request in each period, so that a busy client cannot fill the history.
const MOST_AT_ONCE: usize = 30;
const PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Listener {
    /// The method of each request, by its id as JSON text.
    methods: HashMap<String, String>,
    reports: usize,
    last_report: Option<Instant>,
    /// Each is reported once.
    flaws: Vec<Flaw>,
    is_modern: bool,
    is_shut_down: bool,
    has_answered: bool,
}

/// Passes each message on, and returns at the end of stdin. `has_answered` is set before the server's first write.
pub fn listen(protocol: Protocol, messages: &Sender<Value>, has_answered: &AtomicBool, tell: impl Fn(Action)) {
    let (mut frames, mut listener) = (Frames::new(protocol.facts().framing), Listener::default());
    let mut buffer = [0; 16 * 1024];
    while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
        listener.has_answered = has_answered.load(Ordering::SeqCst);
        frames.feed(&buffer[..count]);
        while let Some(body) = frames.next_body() {
            let batch = match serde_json::from_slice(body) {
                _ if body.trim_ascii().is_empty() => continue,
                Ok(Value::Array(batch)) if !batch.is_empty() => batch,
                parsed => vec![parsed.unwrap_or_default()],
            };
            for message in batch {
                if let Some(flaw) = listener.flaw(protocol, &message).filter(|flaw| !listener.flaws.contains(flaw)) {
                    listener.flaws.push(flaw);
                    tell(Action::Flawed { flaw, text: quoted(String::from_utf8_lossy(body).trim()) });
                }
                listener
                    .hear(protocol, &message)
                    .filter(|heard| listener.has_room_for(heard))
                    .into_iter()
                    .for_each(&tell);
                let _ = messages.send(message);
            }
        }
    }
    // What begins like a message may have been cut short by the client's exit.
    let rest = String::from_utf8_lossy(frames.rest().trim_ascii());
    if !rest.is_empty() && !rest.starts_with(['{', '[', 'C']) {
        tell(Action::Flawed { flaw: Flaw::NotAMessage, text: quoted(&rest) });
    }
}

/// The id of the request that a message cancels, in any protocol.
pub fn cancelled_id(message: &Value) -> Option<&Value> {
    match message["method"].as_str()? {
        "notifications/cancelled" | "$/cancel_request" => message["params"].get("requestId"),
        "$/cancelRequest" => message["params"].get("id"),
        _ => None,
    }
}

impl Listener {
    fn hear(&mut self, protocol: Protocol, message: &Value) -> Option<Action> {
        let method = message["method"].as_str()?;
        let Some(id) = message.get("id") else {
            let cancelled = match method {
                "session/cancel" => "session/prompt",
                _ => self.methods.get(&cancelled_id(message)?.to_string())?,
            };
            return Some(Action::Cancelled { method: quoted(cancelled) });
        };
        self.methods.insert(id.to_string(), method.into());
        self.is_modern = is_modern(message);
        self.is_shut_down |= protocol.facts().has_exit_request && method == "shutdown";
        Some(Action::Requested { method: quoted(method), is_modern: self.is_modern })
    }

    fn has_room_for(&mut self, heard: &Action) -> bool {
        let most = if matches!(heard, Action::Cancelled { .. }) { usize::MAX } else { MOST_AT_ONCE };
        let has_room = self.reports < most || self.last_report.is_none_or(|last| last.elapsed() >= PERIOD);
        if has_room {
            (self.reports, self.last_report) = (self.reports + 1, Some(Instant::now()));
        }
        has_room
    }

    fn flaw(&self, protocol: Protocol, message: &Value) -> Option<Flaw> {
        let is_a_response =
            message.get("result").is_some() != message.get("error").is_some() && message.get("id").is_some();
        let has_a_bad_id = message.get("id").is_some_and(|id| !id.is_string() && !id.is_number());
        let has_bad_params = !matches!(message["params"], Value::Null | Value::Object(_) | Value::Array(_));
        let cancelled = cancelled_id(message).filter(|_| protocol == Protocol::Mcp);
        let is_begun = protocol.facts().has_exit_request && self.methods.values().any(|method| method == HANDSHAKE);
        let gives_up = |method| ["$/cancelRequest", "shutdown", "exit"].contains(&method);
        match (message["method"].as_str(), cancelled.map(|id| self.methods.get(&id.to_string()))) {
            _ if message["jsonrpc"] != "2.0" => Some(Flaw::NotAMessage),
            (None, _) if !is_a_response => Some(Flaw::NotAMessage),
            (Some(_), _) if has_a_bad_id || has_bad_params => Some(Flaw::NotAMessage),
            (None, _) => self.is_modern.then_some(Flaw::Response),
            (Some(method), _) if self.is_shut_down && method != "exit" => Some(Flaw::AfterShutdown),
            (Some(HANDSHAKE), _) if is_begun => Some(Flaw::SecondHandshake),
            (Some(method), _) if is_begun && !self.has_answered && !gives_up(method) => Some(Flaw::BeforeTheAnswer),
            (Some("session/close"), _) if protocol == Protocol::Acp => Some(Flaw::UnofferedClose),
            (_, Some(None)) => Some(Flaw::CancelsNothing),
            (_, Some(Some(method))) if method == HANDSHAKE => Some(Flaw::CancelsTheHandshake),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// The flaw of the last message.
    fn flaw(protocol: Protocol, messages: &[Value]) -> Option<Flaw> {
        let (mut listener, mut flaw) = (Listener::default(), None);
        for mut message in messages.iter().cloned() {
            message["jsonrpc"] = "2.0".into();
            flaw = listener.flaw(protocol, &message);
            listener.hear(protocol, &message);
        }
        flaw
    }

    #[test]
    fn a_cancellation_names_a_request_that_was_sent_and_is_no_handshake() {
        let cancel = |id: Value| json!({ "method": "notifications/cancelled", "params": { "requestId": id } });
        let after = |method, id| flaw(Protocol::Mcp, &[json!({ "id": 1, "method": method }), cancel(id)]);
        assert_eq!(after("tools/list", json!(1)), None);
        assert_eq!(after("tools/list", json!("1")), Some(Flaw::CancelsNothing));
        assert_eq!(after("initialize", json!(1)), Some(Flaw::CancelsTheHandshake));
    }

    #[test]
    fn only_a_client_of_the_stateless_revision_may_not_respond() {
        let meta = json!({ "_meta": { "io.modelcontextprotocol/protocolVersion": "2026-07-28" } });
        let response = json!({ "id": null, "error": { "code": -32700, "message": "Parse error" } });
        let after =
            |params| flaw(Protocol::Mcp, &[json!({ "id": 1, "method": "x", "params": params }), response.clone()]);
        assert_eq!([after(meta), after(json!({}))], [Some(Flaw::Response), None]);
    }

    #[test]
    fn json_is_not_yet_a_message() {
        for json in
            [json!({ "id": null, "method": "x" }), json!({ "method": "x", "params": 7 }), json!({ "result": {} })]
        {
            assert_eq!(flaw(Protocol::Acp, &[json]), Some(Flaw::NotAMessage));
        }
    }

    #[test]
    fn an_editor_may_give_up_on_its_handshake_but_not_go_on_or_repeat_it() {
        let after =
            |method| flaw(Protocol::Lsp, &[json!({ "id": 1, "method": HANDSHAKE }), json!({ "method": method })]);
        let expected = [Some(Flaw::BeforeTheAnswer), Some(Flaw::SecondHandshake), None];
        assert_eq!(["initialized", HANDSHAKE, "exit"].map(after), expected);
    }

    #[test]
    fn the_played_agent_offers_no_close() {
        let sends = |method| flaw(Protocol::Acp, &[json!({ "id": 1, "method": method })]);
        assert_eq!(["session/close", "session/new"].map(sends), [Some(Flaw::UnofferedClose), None]);
    }

    #[test]
    fn only_exit_follows_a_language_servers_shutdown() {
        let after =
            |method| flaw(Protocol::Lsp, &[json!({ "id": 1, "method": "shutdown" }), json!({ "method": method })]);
        assert_eq!([after("textDocument/didClose"), after("exit")], [Some(Flaw::AfterShutdown), None]);
    }
}

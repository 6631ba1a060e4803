//! The main thread: reads stdin and acts on each message.

use super::catalogue::Quirk;
use super::combination::Ingredient;
use super::ending::Eof;
use super::frames::Frames;
use super::log;
use super::methods::{self, Answer, CAPABILITIES_KEY, PROBE, Phase, error};
use super::server::Server;
use crate::model::Protocol;
use crate::sys::{Pid, misbehave, procs};
use serde_json::{Value, json};
use std::io::{self, Read};
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{process, thread};

/// Well under the second that an idle case waits.
const IDLE: Duration = Duration::from_millis(600);
/// More than any frame without padding. A read this long may have been cut by the pipe's size.
const LARGE: usize = 32 * 1024;
/// This many requests in a row for one method are a burst.
const BURST: usize = 4;

pub struct Conversation {
    server: &'static Server,
    phase: Phase,
    requests: usize,
    last_method: String,
    in_a_row: usize,
    client_has_roots: bool,
    /// Ids of the server's own unanswered requests, and the list replies that wait for them.
    questions: Vec<Value>,
    held_back: Vec<String>,
    is_deaf: bool,
}

impl Conversation {
    pub fn new(server: &'static Server) -> Self {
        Self {
            server,
            phase: Phase::New,
            requests: 0,
            last_method: String::new(),
            in_a_row: 0,
            client_has_roots: false,
            questions: Vec::new(),
            held_back: Vec::new(),
            is_deaf: false,
        }
    }

    pub fn run(mut self) -> ! {
        let mut frames = Frames::new(self.server.options.framing);
        let mut chunk = vec![0; 2 * LARGE];
        let mut was_split = false;
        while let Some(count) = self.read(&mut chunk) {
            frames.feed(&chunk[..count]);
            while let Some(body) = frames.next_body() {
                self.saw_if(body.len() > LARGE, Ingredient::Padded);
                self.saw_if(std::mem::take(&mut was_split) && body.len() <= LARGE, Ingredient::SplitWrite);
                self.on_frame(body);
            }
            was_split |= count < LARGE && (1..LARGE).contains(&frames.rest().len());
        }
        let rest = frames.rest().trim_ascii();
        let last_message = serde_json::from_slice::<Value>(rest).ok();
        if let Some(message) = &last_message {
            self.saw(Ingredient::Unterminated);
            self.saw_if(rest.len() > LARGE, Ingredient::Padded);
            self.on_message(message);
        }
        self.release_held_replies();
        self.server.on_eof(Eof { phase: self.phase, mid_frame: last_message.is_none() && !rest.is_empty() })
    }

    /// `None` at the end of stdin, which a reset socket reports as an error.
    fn read(&self, chunk: &mut [u8]) -> Option<usize> {
        let server = self.server;
        let minds_idling = server.has(Quirk::ExitsWhenIdle) || server.combinations.are_armed();
        while minds_idling && !misbehave::stdin_stirs_within(IDLE) {
            self.saw(Ingredient::Idle);
            if server.has(Quirk::ExitsWhenIdle) && server.outbox.drain(Duration::ZERO) {
                process::exit(0);
            }
        }
        let count = loop {
            match io::stdin().read(chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result.ok(),
            }
        };
        server.after_a_read();
        count.filter(|count| *count > 0)
    }

    fn saw(&self, ingredient: Ingredient) {
        self.server.combinations.saw(ingredient);
    }

    fn saw_if(&self, happened: bool, ingredient: Ingredient) {
        self.server.combinations.saw_if(happened, ingredient);
    }

    fn on_frame(&mut self, body: &[u8]) {
        let is_too_large = |quirk| body.len() > LARGE && self.server.has(quirk);
        match serde_json::from_slice::<Value>(body) {
            _ if is_too_large(Quirk::AbortsOnLarge) => process::abort(),
            Ok(message) if is_too_large(Quirk::RefusesLarge) => {
                self.server.outbox.push(self.server.response(&message["id"], Err(error(-32600, "Too large"))));
            }
            Ok(message) => self.on_message(&message),
            Err(_) if body.trim_ascii().is_empty() => {}
            Err(_) => {
                self.server.on_bad_frame();
                self.refuse(-32700, "Parse error");
            }
        }
    }

    fn refuse(&self, code: i64, message: &str) {
        self.server.outbox.push(self.server.response(&Value::Null, Err(error(code, message))));
    }

    fn on_message(&mut self, message: &Value) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => self.on_request(id, method, &message["params"]),
            (Some(method), None) => self.on_notification(method, &message["params"]),
            (None, Some(id)) => {
                self.questions.retain(|asked| asked != id);
                if self.questions.is_empty() {
                    self.release_held_replies();
                }
            }
            (None, None) => self.refuse(-32600, "Invalid request"),
        }
    }

    fn on_request(&mut self, id: &Value, method: &str, params: &Value) {
        let server = self.server;
        self.observe_request(id, method, params);
        server.log_request(method);
        if server.has(Quirk::Chatty) || server.has(Quirk::LspLogsEarly) {
            server.send_a_notification();
        }
        if self.requests == 1 && server.has(Quirk::SplitsALine) {
            let frame = server.frame(json!({ "method": "notifications/tools/list_changed" }));
            server.outbox.push(frame.replacen(',', ",\n", 1));
        }
        if method == "initialize" && server.has(Quirk::LspSpeaksEarly) {
            self.tell("textDocument/publishDiagnostics", &json!({ "uri": "file:///specimen", "diagnostics": [] }));
        }
        if method == PROBE && self.requests == 1 && server.has(Quirk::AsksInModernEra) {
            server.outbox.push(server.frame(json!({ "id": 1, "method": "ping" })));
        }
        let minds_it = |any_method, probe_only| server.has(any_method) || (server.has(probe_only) && method == PROBE);
        let outcome = match methods::answer(&server.options, &mut self.phase, method, params) {
            Answer::Result(result) => Ok(result),
            Answer::Error(error) => Err(error),
            Answer::List(result) => {
                self.saw(Ingredient::List);
                if !self.questions.is_empty() {
                    return self.held_back.push(server.response(id, Ok(result)));
                }
                if server.has(Quirk::IdAsString) && id.is_number() {
                    return self.reply(id, server.response(&json!(id.to_string()), Ok(result)));
                }
                if server.has(Quirk::UnevenList) && self.requests == 2 {
                    return self.reply_after(Duration::from_secs(3), id, server.response(id, Ok(result)));
                }
                Ok(result)
            }
            Answer::Slow(delay, result) => {
                self.saw(Ingredient::Slow);
                if let Err(cause) = server.begin_a_call(server.calls.fetch_add(1, Ordering::Relaxed) + 1) {
                    return self.reply(id, server.response(id, Err(error(-32603, &cause.to_string()))));
                }
                return self.reply_after(delay, id, server.response(id, Ok(result)));
            }
            Answer::Note(note, mut result) => {
                let own_id = id.clone();
                return self.reply_from_a_thread(id, move || {
                    let done = note.map_or_else(|| server.list_notes(), |note| server.add_note(&note));
                    result["isError"] = done.is_err().into();
                    result["content"] =
                        json!([{ "type": "text", "text": done.unwrap_or_else(|error| error.to_string()) }]);
                    server.response(&own_id, Ok(result))
                });
            }
            Answer::Subscription => {
                server.has_a_subscription.store(true, Ordering::Relaxed);
                let params = json!({ "notifications": {}, "_meta": { "io.modelcontextprotocol/subscriptionId": id } });
                self.tell("notifications/subscriptions/acknowledged", &params);
                if !server.has(Quirk::EndsSubscription) {
                    return;
                }
                self.tell("notifications/cancelled", &json!({ "requestId": id }));
                Ok(json!({ "resultType": "complete", "_meta": params["_meta"] }))
            }
            Answer::UnknownMethod if minds_it(Quirk::IgnoresUnknown, Quirk::IgnoresProbe) => return,
            Answer::UnknownMethod if server.has(Quirk::ErrorAsText) => Err(json!("no such method")),
            Answer::UnknownMethod if minds_it(Quirk::DiesOnUnknown, Quirk::DiesOnProbe) => {
                log(&format!("cannot validate a request for {method:?}"));
                server.leave(1)
            }
            Answer::UnknownMethod => {
                self.saw(Ingredient::Unknown);
                Err(error(-32601, "Method not found"))
            }
        };
        if self.is_deaf {
            return self.held_back.push(server.response(id, outcome));
        }
        self.reply(id, server.response(id, outcome));
        let host = params["processId"].as_u64().filter(|_| server.has(Quirk::LspNeedsItsHost));
        if host.is_some_and(|pid| procs::describe(pid as Pid).command.is_empty()) && !server.host.dies_now() {
            server.leave(1);
        }
        if self.phase == Phase::ShutDown && server.has(Quirk::LspExitsOnShutdown) {
            server.leave(0);
        }
    }

    fn observe_request(&mut self, id: &Value, method: &str, params: &Value) {
        self.requests += 1;
        self.in_a_row = if method == self.last_method { self.in_a_row + 1 } else { 1 };
        method.clone_into(&mut self.last_method);
        self.client_has_roots |= params["capabilities"]["roots"].is_object();
        let declared = [&params["capabilities"], &params["clientCapabilities"], &params["_meta"][CAPABILITIES_KEY]];
        let declares_any = declared.into_iter().filter_map(Value::as_object).any(|features| !features.is_empty());
        self.saw_if(declares_any, Ingredient::Capabilities);
        self.saw_if(id.is_string(), Ingredient::StringId);
        self.saw_if(self.in_a_row >= BURST, Ingredient::Burst);
    }

    fn reply(&self, id: &Value, frame: String) {
        let server = self.server;
        let is_first = self.requests == 1;
        let late = [Quirk::DropsReplies, Quirk::LateReplies, Quirk::LspDropsCancelled, Quirk::LspIgnoresCancel];
        if !is_first && late.into_iter().any(|quirk| server.has(quirk)) {
            let delay = if self.requests.is_multiple_of(2) { 250 } else { 200 };
            return self.reply_after(Duration::from_millis(delay), id, frame);
        }
        if is_first && server.has(Quirk::AnswersUnasked) {
            server.outbox.push(server.response(&json!("never-sent"), Ok(json!({}))));
        }
        let copies = if is_first && server.has(Quirk::AnswersTwice) { 2 } else { 1 };
        server.outbox.push(frame.repeat(copies));
    }

    fn reply_after(&self, delay: Duration, id: &Value, frame: String) {
        self.reply_from_a_thread(id, move || {
            thread::sleep(delay);
            frame
        });
    }

    fn reply_from_a_thread(&self, id: &Value, work: impl FnOnce() -> String + Send + 'static) {
        let (outbox, own_id) = (&self.server.outbox, id.clone());
        outbox.begin(id);
        let worker = thread::Builder::new().spawn(move || outbox.settle(&own_id, Some(work())));
        if worker.is_err() {
            outbox.settle(id, Some(self.server.response(id, Err(error(-32603, "Too many requests in flight")))));
        }
    }

    fn on_notification(&mut self, method: &str, params: &Value) {
        let server = self.server;
        match (server.options.protocol, method) {
            (Protocol::Mcp, "notifications/initialized") | (Protocol::Lsp, "initialized") => self.on_initialized(),
            (Protocol::Mcp, "notifications/cancelled") => {
                self.saw(Ingredient::Cancellation);
                match params.get("requestId") {
                    None if server.has(Quirk::AbortsOnEmptyCancel) => process::abort(),
                    None if server.has(Quirk::WarnsOfEmptyCancel) => _ = log("error: a cancellation has no requestId"),
                    Some(_) if server.has(Quirk::EchoesCancel) => self.tell(method, params),
                    _ => {}
                }
                self.is_deaf |= server.has(Quirk::DeafAfterCancel) && server.outbox.has_requests_in_flight();
                if !server.has(Quirk::IgnoresCancel) && !server.has(Quirk::LegacyIgnoresCancel) {
                    server.outbox.settle(&params["requestId"], None);
                }
            }
            (_, "$/cancelRequest") if server.has(Quirk::LspIgnoresCancel) => {}
            (_, "$/cancelRequest") if server.has(Quirk::LspDropsCancelled) => server.outbox.settle(&params["id"], None),
            (Protocol::Lsp, "$/cancelRequest") | (Protocol::Acp, "$/cancel_request") => {
                self.saw(Ingredient::Cancellation);
                let id = params.get("requestId").unwrap_or(&params["id"]);
                server.outbox.settle(id, Some(server.response(id, Err(error(-32800, "Request cancelled")))));
            }
            (Protocol::Lsp, "exit") => server.on_exit_request(self.phase),
            _ => self.saw(Ingredient::Notification),
        }
    }

    fn on_initialized(&mut self) {
        if self.phase != Phase::Initializing {
            return;
        }
        self.phase = Phase::Running;
        if self.server.has(Quirk::AsksClient) && self.server.options.protocol == Protocol::Mcp {
            self.ask("ping");
            if self.client_has_roots {
                self.ask("roots/list");
            }
        }
    }

    fn tell(&self, method: &str, params: &Value) {
        self.server.outbox.push(self.server.frame(json!({ "method": method, "params": params })));
    }

    /// The ids are ones that the client uses too: each direction numbers its own.
    fn ask(&mut self, method: &str) {
        let id = json!(self.questions.len() + 1);
        self.server.outbox.push(self.server.frame(json!({ "id": id, "method": method })));
        self.questions.push(id);
    }

    fn release_held_replies(&mut self) {
        self.held_back.drain(..).for_each(|frame| self.server.outbox.push(frame));
    }
}

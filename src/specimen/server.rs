//! The state that all of a specimen's threads share, and its way to stdout.

use super::catalogue::Quirk;
use super::combination::Combinations;
use super::frames;
use super::host::Host;
use super::options::Options;
use super::outbox::Outbox;
use crate::model::Protocol;
use serde_json::{Value, json};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub struct Server {
    pub options: Options,
    pub host: Host,
    pub outbox: Outbox,
    pub combinations: Combinations,
    pub stdin_ended: AtomicBool,
    pub calls: AtomicUsize,
    pub has_a_subscription: AtomicBool,
    pub first_signal: OnceLock<crate::model::SignalName>,
}

impl Server {
    pub fn new(options: Options) -> Self {
        Self {
            host: Host::current(),
            outbox: Outbox::default(),
            combinations: Combinations::new(&options.recipes, options.one_in_five),
            stdin_ended: AtomicBool::new(false),
            calls: AtomicUsize::new(0),
            has_a_subscription: AtomicBool::new(false),
            first_signal: OnceLock::new(),
            options,
        }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.options.has(quirk)
    }

    pub fn frame(&self, mut message: Value) -> String {
        message["jsonrpc"] = "2.0".into();
        let frame = frames::wrap(self.options.framing, &message.to_string());
        if self.has(Quirk::LspBareLineFeed) { frame.replacen("\r\n", "\n", 2) } else { frame }
    }

    pub fn response(&self, id: &Value, outcome: Result<Value, Value>) -> String {
        self.frame(match outcome {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error }),
        })
    }

    pub fn send_a_notification(&self) {
        self.outbox.push(self.frame(match self.options.protocol {
            Protocol::Mcp => {
                json!({ "method": "notifications/message", "params": { "level": "info", "data": "Hi\n" } })
            }
            Protocol::Lsp => json!({ "method": "window/logMessage", "params": { "type": 3, "message": "Hi" } }),
            Protocol::Acp | Protocol::Jsonrpc => json!({ "method": "_specimen/hello" }),
        }));
    }

    pub fn write(&self, frame: &str) {
        let pieces = if self.has(Quirk::Chatty) { 3 } else { 1 };
        let mut stdout = io::stdout();
        let written = (frame.as_bytes().chunks(frame.len().div_ceil(pieces)))
            .try_for_each(|piece| stdout.write_all(piece).and_then(|()| stdout.flush()));
        match written {
            Ok(()) => self.host.note_a_write(),
            Err(_) => self.on_broken_stdout(),
        }
    }
}

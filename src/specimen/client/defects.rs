//! A client with switchable defects and near misses.
//!
//! The correct one connects, makes one request and closes. If a request times out, it cancels and repeats it. If the
//! server has gone or does not answer its handshake, it ends that copy and tries once more with a new one.

use super::connection::{Connection, Trouble};
use super::quirks::{Flags, Quirk};
use crate::model::{HANDSHAKE, Protocol, SUBSCRIPTION};
use crate::specimen::methods::{CAPABILITIES_KEY, MODERN_MCP, PROBE, VERSION_KEY};
use crate::specimen::{LIFETIME, end_after_lifetime, log};
use crate::sys::misbehave;
use clap::Parser;
use serde_json::{Value, json};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::thread;

pub const SPECIMEN_CLIENT: &str = "specimen-client";

const METHOD_NOT_FOUND: i64 = -32601;
const UNSUPPORTED_VERSION: i64 = -32022;

struct Client {
    flags: Flags,
    /// Every one that it has opened. The handler of a signal keeps the lock, which stops the main thread.
    connections: Mutex<Vec<Arc<Connection>>>,
}

/// `halfclose specimen-client ARGS…`
pub fn specimen_client(args: &[String]) -> ExitCode {
    let flags = Flags::try_parse_from(args).unwrap_or_else(|error| error.exit());
    let client: &'static Client = Box::leak(Box::new(Client { flags, connections: Mutex::default() }));
    let Err(trouble) = client.run() else { return ExitCode::SUCCESS };
    log(&format!("error: the request failed: {trouble:?}"));
    ExitCode::FAILURE
}

impl Client {
    fn has(&self, quirk: Quirk) -> bool {
        self.flags.has(quirk)
    }

    fn run(&'static self) -> Result<(), Trouble> {
        if !self.has(Quirk::OnlyInClose) {
            let close_and_die = move |signal| {
                let connections = self.connections.lock().expect("no holder panics");
                connections.iter().for_each(|connection| connection.close());
                misbehave::die_by(signal)
            };
            misbehave::on_signal(close_and_die).expect("these signals can be handled");
        }
        end_after_lifetime();
        if self.has(Quirk::Probes) {
            let probe = self.open()?;
            let _ = probe.ask(0, PROBE, modern_params());
            probe.kill();
        }
        if self.has(Quirk::Stays) {
            let _ = (0..3).try_for_each(|_| self.session_with_a_retry());
            thread::sleep(LIFETIME);
        }
        let done = self.session_with_a_retry();
        let connections = self.connections.lock().expect("no holder panics").clone();
        if done.is_ok() || !self.has(Quirk::OnlyInClose) {
            connections.iter().for_each(|connection| connection.close());
        }
        if self.has(Quirk::DrainsStdout) {
            connections.iter().for_each(|connection| connection.drain());
        }
        if self.has(Quirk::AlarmingWords) {
            log("ERROR: unhandled exception or panic would be logged here; the server was killed");
        }
        assert!(!self.has(Quirk::PanicsOnClose), "the transport is already closed");
        drop(self.connections.lock());
        done
    }

    fn open(&'static self) -> Result<Arc<Connection>, Trouble> {
        let mut connections = self.connections.lock().expect("no holder panics");
        let connection = Arc::new(Connection::open(&self.flags).map_err(|_| Trouble::Gone)?);
        connections.push(connection.clone());
        Ok(connection)
    }

    fn session_with_a_retry(&'static self) -> Result<(), Trouble> {
        match self.session(false) {
            Err(Trouble::Gone | Trouble::TimedOut) if !self.has(Quirk::NeverRestarts) => self.session(true),
            done => done,
        }
    }

    fn session(&'static self, is_a_restart: bool) -> Result<(), Trouble> {
        let server = self.open()?;
        let done = match self.connect(&server).and_then(|params| self.work(&server, params, is_a_restart)) {
            Err(Trouble::Refused(_)) if self.has(Quirk::CatchesErrors) => Ok(()),
            done => done,
        };
        if done.is_ok() && self.flags.protocol == Protocol::Lsp {
            let _ = server.ask(9, "shutdown", Value::Null);
            server.send(json!({ "method": "exit" }));
        }
        match done {
            _ if self.has(Quirk::ForgetsCopies) => {}
            Err(_) if self.has(Quirk::OnlyInClose) => {}
            Err(_) if self.has(Quirk::EndsInBackground) => drop(thread::spawn(move || server.close())),
            _ => server.close(),
        }
        done
    }

    /// Returns the parameters that each later request needs.
    fn connect(&self, server: &Connection) -> Result<Value, Trouble> {
        let probe = || match server.ask(1, PROBE, modern_params()) {
            Err(Trouble::Refused(UNSUPPORTED_VERSION)) if !self.has(Quirk::AlwaysFallsBack) => {
                server.ask(2, PROBE, modern_params())
            }
            probed => probed,
        };
        if self.flags.protocol != Protocol::Mcp || self.has(Quirk::LegacyOnly) {
            return self.shake_hands(server);
        } else if self.has(Quirk::NeverProbes) {
            return self.shake_hands(server).or_else(|_| probe().map(|()| modern_params()));
        }
        match probe() {
            Ok(()) => Ok(modern_params()),
            Err(Trouble::Refused(METHOD_NOT_FOUND)) if !self.has(Quirk::ModernOnly) => self.shake_hands(server),
            Err(Trouble::Gone) => Err(Trouble::Gone),
            Err(trouble) if self.has(Quirk::ModernOnly) || self.has(Quirk::FallsBackOnOneCode) => Err(trouble),
            Err(_) => self.shake_hands(server),
        }
    }

    fn shake_hands(&self, server: &Connection) -> Result<Value, Trouble> {
        let (version, confirmation) = match self.flags.protocol {
            Protocol::Mcp => (json!("2025-11-25"), Some("notifications/initialized")),
            Protocol::Lsp => (Value::Null, Some("initialized")),
            _ => (json!(1), None),
        };
        let hello = json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": identity() });
        let greeted = server.ask(3, HANDSHAKE, hello);
        if matches!(greeted, Err(Trouble::TimedOut)) && self.has(Quirk::CancelsHandshake) {
            self.cancel(server, 3);
        }
        if !self.has(Quirk::GoesOnUnanswered) {
            greeted?;
        }
        confirmation.into_iter().for_each(|method| server.send(json!({ "method": method, "params": {} })));
        Ok(json!({}))
    }

    fn work(&self, server: &Connection, params: Value, is_a_restart: bool) -> Result<(), Trouble> {
        if params.get("_meta").is_some() && !(is_a_restart && self.has(Quirk::ForgetsSubscription)) {
            let wanted = json!({ "notifications": { "toolsListChanged": true }, "_meta": params["_meta"] });
            server.send(json!({ "id": 4, "method": SUBSCRIPTION, "params": wanted }));
        }
        if self.has(Quirk::LogsToStdin) {
            server.write("connected");
        }
        let method = match self.flags.protocol {
            Protocol::Mcp => "tools/list",
            Protocol::Lsp => "workspace/symbol",
            _ => server.ask(4, "session/new", json!({})).map(|()| "session/prompt")?,
        };
        match server.ask(5, method, params.clone()) {
            Err(Trouble::TimedOut) if self.has(Quirk::NeverCancels) => {}
            Err(Trouble::TimedOut) => self.cancel(server, 5),
            answered => return answered,
        }
        server.ask(6, method, params)
    }

    fn cancel(&self, server: &Connection, id: u32) {
        server.send(match self.flags.protocol {
            Protocol::Mcp => json!({ "method": "notifications/cancelled", "params": { "requestId": id } }),
            Protocol::Lsp => json!({ "method": "$/cancelRequest", "params": { "id": id } }),
            _ => json!({ "method": "session/cancel", "params": {} }),
        });
    }
}

fn identity() -> Value {
    json!({ "name": SPECIMEN_CLIENT, "version": env!("CARGO_PKG_VERSION") })
}

fn modern_params() -> Value {
    json!({ "_meta": { VERSION_KEY: MODERN_MCP, CAPABILITIES_KEY: {}, "io.modelcontextprotocol/clientInfo": identity() } })
}

//! Decides what the played server does with each message: answer it, hold it back, or fail as its cell says.
//!
//! A crash or a hang befalls only the first copy that comes to it, so that a client which tries again can go on. What
//! belongs to a server's nature, such as a slow start or the revisions that it knows, holds for every copy.

use super::listener::cancelled_id;
use super::replies::{self, Outcome, is_modern, quoted};
use super::script::Script;
use crate::model::{
    Action, Ending, HANDSHAKE, HELD_REPLY, Protocol, Reply, SUBSCRIPTION, ServerFailure::*, is_connecting, is_work,
};
use crate::specimen::methods::error;
use crate::specimen::{frames, log};
use crate::sys::misbehave;
use serde_json::{Value, json};
use std::io::{self, Write};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

/// Longer than the few seconds that a test's script gives a handshake.
const START_TIME: Duration = Duration::from_secs(5);
/// About 1 MiB in all, which is more than any pipe or socket holds.
const FLOOD_LINES: usize = 5000;

/// Whether this process has begun to write a message. The thread that reads stdin asks.
pub static HAS_ANSWERED: AtomicBool = AtomicBool::new(false);

pub struct Responder<'a, Tell> {
    script: &'a Script,
    tell: Tell,
    was_asked: bool,
    has_failed: bool,
    /// Another copy had failed before this one started.
    is_a_replacement: bool,
    /// The request that gets no answer.
    withheld: Option<Value>,
}

impl<'a, Tell: Fn(Action)> Responder<'a, Tell> {
    /// Returns once the server is ready for its first message.
    pub fn start(script: &'a Script, tell: Tell) -> Self {
        let is_a_replacement = !script.is_unfailed();
        let mut this = Self { script, tell, was_asked: false, has_failed: false, is_a_replacement, withheld: None };
        match script.cell.failure {
            Some(ExitsAtOnce) if this.fails_first(None) => process::exit(1),
            Some(SlowStart) => this.is_held_up_by(|| sleep(START_TIME)),
            Some(FloodsStderr) => this.is_held_up_by(|| {
                let line = "halfclose logs a lot on purpose. ".repeat(6);
                (0..FLOOD_LINES).take_while(|_| log(&line)).count();
            }),
            _ => {}
        }
        this
    }

    /// Whether it has stopped working for good, and so does not leave when it is asked to.
    pub fn is_stuck(&self) -> bool {
        self.has_failed && matches!(self.script.cell.failure, Some(NoHandshake | ClosesStdout))
    }

    pub fn is_exit(&self, message: &Value) -> bool {
        self.script.protocol.facts().has_exit_request && message["method"] == "exit"
    }

    pub fn take(&mut self, message: &Value) {
        let (protocol, Some(method)) = (self.script.protocol, message["method"].as_str()) else { return };
        let Some(id) = message.get("id") else { return self.take_a_notification(method, message) };
        let is_connecting = is_connecting(method);
        let outcome = match self.script.cell.ending {
            _ if self.script.cell.failure.is_some() => self.answer_or_fail(method, message),
            _ if is_connecting => Some(replies::answer(protocol, message)),
            Ending::Close => Some(replies::answer(protocol, message)),
            Ending::Crash => Some(Err(error(-32603, "halfclose fails this request on purpose"))),
            Ending::Sigint | Ending::Sigterm | Ending::Sigkill => None,
        };
        let result = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok());
        if let Some(greeted) = replies::greeting(protocol, message, result).filter(|_| !self.was_asked) {
            (self.tell)(greeted);
        }
        if !is_connecting {
            let reply = outcome.as_ref().map(|it| if it.is_ok() { Reply::Result } else { Reply::Error });
            self.note_the_first_use(method, reply.unwrap_or(Reply::HeldBack));
        }
        match outcome {
            Some(Ok(_)) if method == SUBSCRIPTION => self.write(&replies::acknowledgement(message)),
            Some(outcome) => self.respond(id, outcome),
            None => {}
        }
    }

    fn take_a_notification(&mut self, method: &str, message: &Value) {
        // An editor need not ask its language server anything.
        if self.script.protocol == Protocol::Lsp && method == "initialized" {
            self.note_the_first_use(method, Reply::Result);
        }
        let is_cancelled = |id: &mut Value| method == "session/cancel" || cancelled_id(message) == Some(id);
        if let Some(id) = self.withheld.take_if(is_cancelled).filter(|_| self.script.protocol.facts().answers_cancelled)
        {
            let ended = (method == "session/cancel").then(|| json!({ "stopReason": "cancelled" }));
            self.respond(&id, ended.ok_or_else(|| error(-32800, "Request cancelled")));
        }
    }

    fn note_the_first_use(&mut self, method: &str, reply: Reply) {
        if !std::mem::replace(&mut self.was_asked, true) {
            (self.tell)(Action::Asked { method: quoted(method), reply });
            if self.is_a_replacement {
                sleep(HELD_REPLY);
                (self.tell)(Action::Released);
            }
        }
    }

    /// `None` stands for silence.
    fn answer_or_fail(&mut self, method: &str, request: &Value) -> Option<Outcome> {
        let chosen = self.script.failing_method.as_ref();
        let is_work = chosen.map_or(is_work(method) || method == "ping", |chosen| chosen == method);
        match self.script.cell.failure? {
            NoHandshake if self.has_failed || self.script.is_unfailed() => {
                // A probe may run in a process of its own, so only the handshake proper uses the failure up.
                if method == HANDSHAKE {
                    self.fail(Some(method))
                } else {
                    self.tell_of_the_failure(Some(method))
                }
                return None;
            }
            _ if self.is_stuck() => return None,
            DiesInRequest if is_work && self.fails_first(Some(method)) => process::exit(1),
            ClosesStdout if is_work && self.fails_first(Some(method)) => {
                return misbehave::close_stdout().ok().and(None);
            }
            NoAnswer if is_work && self.fails_first(Some(method)) => {
                self.withheld = request.get("id").cloned();
                return None;
            }
            NotJson if (is_work || method == HANDSHAKE) && self.fails_first(Some(method)) => {
                let _ = writeln!(io::stdout(), "halfclose writes this line on purpose");
            }
            legacy @ (ProbeUnknown | ProbeRefused | ProbeIgnored) if is_modern(request) => {
                self.fail(Some(method));
                let refusal = if legacy == ProbeUnknown { (-32601, "Method not found") } else { (-32099, "Not ready") };
                return (legacy != ProbeIgnored).then(|| Err(error(refusal.0, refusal.1)));
            }
            OtherVersion if !is_modern(request) || self.fails_first(Some(method)) => {
                return Some(Err(replies::unsupported_version(request)));
            }
            _ => {}
        }
        Some(replies::answer(self.script.protocol, request))
    }

    /// Fails, unless some copy has done so already.
    fn fails_first(&mut self, method: Option<&str>) -> bool {
        let is_first = self.script.claim_the_failure();
        if is_first {
            self.fail(method);
        }
        is_first
    }

    fn fail(&mut self, method: Option<&str>) {
        self.script.claim_the_failure();
        self.tell_of_the_failure(method);
    }

    fn tell_of_the_failure(&mut self, method: Option<&str>) {
        if !std::mem::replace(&mut self.has_failed, true) {
            (self.tell)(Action::Failing { method: method.map(quoted) });
        }
    }

    fn is_held_up_by(&mut self, delay: impl FnOnce()) {
        self.fail(None);
        delay();
        (self.tell)(Action::Recovered);
    }

    fn respond(&self, id: &Value, outcome: Outcome) {
        self.write(&match outcome {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        });
    }

    fn write(&self, message: &Value) {
        let (frame, mut stdout) =
            (frames::wrap(self.script.protocol.facts().framing, &message.to_string()), io::stdout());
        HAS_ANSWERED.store(true, Ordering::SeqCst);
        // A broken stdout must not end a server that is meant to stay.
        let _ = stdout.write_all(frame.as_bytes()).and_then(|()| stdout.flush());
    }
}

//! Builds histories without a process, one event each 10 ms.

use crate::model::*;
use crate::rules::{Evidence, Judgement, Violation, apply};
use std::time::Duration;

pub const GRACE: Duration = Duration::from_secs(2);
pub const EXIT_TIME: Duration = Duration::from_millis(310);

#[derive(Clone, Default)]
pub struct Script {
    pub scenario: Scenario,
    pub history: History,
    pub baseline: Baseline,
    pub dialect: Dialect,
}

/// A server that has started and been sent nothing.
pub fn started(protocol: Protocol) -> Script {
    let dialect = Dialect { protocol, revision: "2025-06-18".into(), ..Dialect::default() };
    Script { dialect, ..Script::default() }.then(EventKind::Started { pid: 4242 })
}

/// A server that has answered its handshake.
pub fn ready(protocol: Protocol) -> Script {
    started(protocol).send(0, None, "initialize", true).answer(0)
}

pub fn mcp() -> Script {
    ready(Protocol::Mcp)
}

pub fn lsp() -> Script {
    ready(Protocol::Lsp)
}

fn lingering(spinning: bool, names: &[&str]) -> Lingering {
    let process = |name: &&str| Process { pid: 4243, name: name.to_string(), command: format!("{name} --serve") };
    Lingering {
        charged: Duration::from_secs(2),
        wall: Duration::from_millis(2500),
        spinning,
        processes: names.iter().map(process).collect(),
    }
}

impl Script {
    pub fn then(mut self, event: EventKind) -> Self {
        let at = Duration::from_millis(10) * self.history.events.len() as u32;
        self.history.events.push(Event { at, kind: event });
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn behind(self, launcher: &str) -> Self {
        self.with(|script| script.baseline.launchers.push(launcher.into()))
    }

    pub fn send(self, id: i64, kind: Option<RequestKind>, label: &str, terminated: bool) -> Self {
        self.then(EventKind::Sent(Request { id: Id::Number(id), kind, label: label.into(), terminated }))
    }

    pub fn request(self, id: i64) -> Self {
        self.send(id, Some(RequestKind::Cheap), "ping", true)
    }

    pub fn unterminated_request(self, id: i64) -> Self {
        self.send(id, Some(RequestKind::Cheap), "ping", false)
    }

    pub fn shutdown(self, id: i64) -> Self {
        self.send(id, None, "shutdown", true)
    }

    pub fn ask_to_exit(self) -> Self {
        let after_shutdown = self.history.requests().any(|(_, request)| request.label == "shutdown");
        self.then(EventKind::ExitRequested { after_shutdown })
    }

    pub fn cancel(self, id: i64) -> Self {
        self.then(EventKind::Cancelled { id: Id::Number(id) })
    }

    pub fn notify(self, method: &str) -> Self {
        self.then(EventKind::Notified { method: method.into() })
    }

    pub fn respond(self, id: Option<Id>, error: Option<RpcError>) -> Self {
        self.then(EventKind::Answered(Response { id, error, bytes: 40, ..Response::default() }))
    }

    pub fn answer(self, id: i64) -> Self {
        self.respond(Some(Id::Number(id)), None)
    }

    pub fn refuse(self, id: impl Into<Option<i64>>, code: i64, message: &str) -> Self {
        self.respond(id.into().map(Id::Number), Some(RpcError { code, message: message.into() }))
    }

    pub fn give_up(self, id: i64) -> Self {
        self.then(EventKind::Unanswered { id: Id::Number(id), waited: Duration::from_secs(8) })
    }

    pub fn eof(self) -> Self {
        self.close(Stream::Stdin)
    }

    pub fn close(self, stream: Stream) -> Self {
        self.then(EventKind::Closed(stream))
    }

    pub fn signal(self, signal: Signal) -> Self {
        self.then(EventKind::Signalled { signal, to: Target::Pid })
    }

    pub fn signal_group(self, signal: Signal) -> Self {
        self.then(EventKind::Signalled { signal, to: Target::Group })
    }

    pub fn kill_host(self) -> Self {
        self.then(EventKind::HostKilled { stderr_closed: true })
    }

    pub fn stray(self, kind: StrayKind, text: &str) -> Self {
        self.then(EventKind::Stray { kind, text: text.into() })
    }

    pub fn trace(self, shape: TraceShape, error: &str) -> Self {
        let excerpt = vec!["Traceback".into(), error.into()];
        self.then(EventKind::Traced(Trace {
            runtime: Runtime::Python,
            shape,
            signature: error.into(),
            headline: error.into(),
            excerpt,
        }))
    }

    pub fn exit(self, code: i32) -> Self {
        self.then(EventKind::Exited { status: Status::Code(code), after: EXIT_TIME })
    }

    pub fn die(self, signal: SignalName) -> Self {
        self.then(EventKind::Exited { status: Status::Signal(signal), after: EXIT_TIME })
    }

    pub fn hang(self) -> Self {
        self.then(EventKind::Overdue(lingering(false, &["server"])))
    }

    pub fn spin(self) -> Self {
        self.then(EventKind::Overdue(lingering(true, &["server"])))
    }

    pub fn leave(self, names: &[&str]) -> Self {
        self.then(EventKind::LeftBehind(lingering(false, names)))
    }

    pub fn rung(self, rung: EscalationStep) -> Self {
        self.then(EventKind::Escalated(rung))
    }

    pub fn terminated(self) -> Self {
        self.rung(EscalationStep::Terminate).die(SignalName::Term)
    }

    pub fn judged(&self) -> Judgement {
        let Self { scenario, history, baseline, dialect } = self;
        apply(Evidence {
            scenario,
            history,
            baseline,
            dialect,
            grace: GRACE,
            start_limits: &[("editor".into(), Duration::from_secs(30))],
        })
    }

    pub fn exercises(&self, rule: RuleId) -> bool {
        self.judged().exercised.contains_key(&rule)
    }

    /// Asserts every violation of every rule, each as `level id signature`.
    #[track_caller]
    pub fn shows(&self, expected: &[&str]) -> Vec<Violation> {
        let violations = self.judged().violations;
        let line = |it: &Violation| format!("{} {} {}", it.level, FindingId::new(&it.faults, it.rule), it.signature);
        assert_eq!(violations.iter().map(line).collect::<Vec<_>>(), expected);
        violations
    }

    #[track_caller]
    pub fn shows_only(&self, expected: &str) -> Violation {
        self.shows(&[expected]).remove(0)
    }

    /// Asserts that the trial exercised the rule and broke none.
    #[track_caller]
    pub fn passes(&self, rule: RuleId) {
        self.shows(&[]);
        assert!(self.exercises(rule), "{rule} was not exercised");
    }

    /// Asserts that the trial did not exercise the rule and broke none.
    #[track_caller]
    pub fn skips(&self, rule: RuleId) {
        self.shows(&[]);
        assert!(!self.exercises(rule), "{rule} was exercised");
    }
}

//! Writes a scenario's steps as calls of the functions in `runtime.py`.

use super::literal::{FOLDER, HOST_PID, Literals, REQUEST_ID, plain_text, seconds};
use crate::campaign::cause::Example;
use crate::campaign::request::Setup;
use crate::driver::{NO_SUCH_PID, NOT_JSON, PADDING};
use crate::model::*;
use crate::protocol::{self, Client, ProtocolAdapter};
use serde_json::Value;
use std::time::Duration;

/// Stands in where a trial waits until the server sleeps.
const REST: Duration = Duration::from_millis(300);

/// A wait for the server. Two of a kind in a row are written once.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    Reading,
    UnreadReply,
    Answers,
}

pub struct Writer<'a> {
    pub setup: &'a Setup<'a>,
    pub example: &'a Example,
    pub adapter: Box<dyn ProtocolAdapter>,
    pub client: Client,
    pub literals: Literals<'a>,
    pub lines: Vec<String>,
    /// Set if the last line is a wait.
    last_wait: Option<Wait>,
    /// The ids of the user's calls.
    pub calls: Vec<Id>,
    /// The steps so far, of the copy that is being driven.
    taken: Vec<Step>,
    issued: i64,
}

impl<'a> Writer<'a> {
    pub fn new(setup: &'a Setup<'a>, example: &'a Example) -> Self {
        let (scenario, adapter) = (&example.scenario, example.subject.catalog.adapter());
        let pid = if scenario.hidden_host { NO_SUCH_PID } else { HOST_PID };
        let workspace = adapter.needs_a_workspace().then(|| FOLDER.into());
        let client = Client { capabilities: scenario.capabilities, pid, workspace };
        Self {
            setup,
            example,
            adapter,
            client,
            literals: Literals::new(&setup.redactor),
            lines: Vec::new(),
            last_wait: None,
            calls: Vec::new(),
            taken: Vec::new(),
            issued: 0,
        }
    }

    pub fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
        self.last_wait = None;
    }

    fn wait(&mut self, wait: Wait) {
        if self.last_wait != Some(wait) {
            self.line(match wait {
                Wait::Reading => "await_reading(server)",
                Wait::UnreadReply => "await_a_reply_without_reading(server)",
                Wait::Answers => "await_answers(server)",
            });
            self.last_wait = Some(wait);
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.literals.value(&text.into())
    }

    /// Starts the server and takes these steps.
    pub fn begin(&mut self, steps: &[Step]) {
        let scenario = &self.example.scenario;
        self.line(if scenario.stdio == Stdio::Socket { "use_sockets(server)" } else { "use_pipes(server)" });
        for (name, endpoint) in [("stdin", scenario.stdin), ("stdout", scenario.stdout)] {
            match endpoint {
                Endpoint::Host => {}
                Endpoint::File => self.line(format!("use_a_file(server, {name:?}, server.folder + \"/.{name}\")")),
                Endpoint::Null => self.line(format!("use_a_file(server, {name:?}, os.devnull)")),
            }
        }
        for stream in
            [Stream::Stdout, Stream::Stderr].into_iter().filter(|it| steps.contains(&Step::Stall { stream: *it }))
        {
            self.line(format!("shrink_the_buffer(server, \"{stream}\")"));
        }
        let with_host = steps.iter().any(|step| step.fault() == Some(Fault::HostDeath));
        let start = self.start(if with_host { "start_under_a_host" } else { "start" });
        if !steps.contains(&Step::Start {}) {
            self.line(&start);
        }
        let (mut is_frozen, first_step) = (false, steps.iter().position(|step| *step == Step::Start {}));
        for (index, step) in steps.iter().enumerate() {
            let next_act = steps[index..].iter().find(|step| !step.only_writes());
            let is_queued = next_act.is_some_and(|it| it.when() == When::Queued) && Some(index) > first_step;
            self.set_frozen(&mut is_frozen, is_queued);
            match step {
                Step::Start {} => self.line(&start),
                _ => self.take(*step),
            }
        }
        self.set_frozen(&mut is_frozen, false);
    }

    /// Starts another copy under the name `server`, and asks it something.
    pub fn begin_another_copy(&mut self) {
        (self.taken, self.issued) = Default::default();
        self.line("first, server = server, Server(server.folder)");
        self.line("use_pipes(server)");
        self.line(self.start("start"));
        self.ask(self.adapter.opening(&self.client), IdStyle::Number, "");
        self.wait(Wait::Answers);
        self.tell(self.adapter.greeted());
        self.take(Step::request(RequestKind::Cheap));
        self.wait(Wait::Answers);
    }

    /// Sends EOF if no step has told the server to exit.
    pub fn ask_it_to_leave(&mut self) {
        let was_told = self.taken.iter().filter_map(Step::fault).any(|fault| fault.ends_the_server());
        if !was_told && self.example.scenario.stdin == Endpoint::Host {
            if self.taken.iter().any(|step| matches!(step, Step::Stall { .. })) {
                self.line("server.stalled.clear()");
            }
            self.take(Step::Close { stream: Stream::Stdin, when: When::Answered });
        }
    }

    fn start(&self, function: &str) -> String {
        let server = self.setup.server;
        let cwd = server.cwd.iter().map(|cwd| format!(", cwd={}", self.text(&cwd.to_string_lossy())));
        let env = server.env.iter().map(|(name, value)| (name.clone(), Value::from(&**value))).collect();
        let env = (!server.env.is_empty()).then(|| format!(", env={}", self.literals.value(&env)));
        format!("{function}(server{})", cwd.chain(env).collect::<String>())
    }

    fn set_frozen(&mut self, is_frozen: &mut bool, wanted: bool) {
        match (std::mem::replace(is_frozen, wanted), wanted) {
            (false, true) if Platform::CURRENT.is_windows() => {
                self.line("set_frozen(True)  # It finds what follows all at once.")
            }
            (true, false) if Platform::CURRENT.is_windows() => self.line("set_frozen(False)"),
            (false, true) => {
                self.line("send_signal(-server.pid, signal.SIGSTOP)  # It finds what follows all at once.")
            }
            (true, false) => self.line("send_signal(-server.pid, signal.SIGCONT)"),
            _ => {}
        }
    }

    pub fn take(&mut self, step: Step) {
        self.reach(step.when());
        let has_queued = self.taken.last().is_some_and(Step::writes) && matches!(step.when(), When::Now | When::Queued);
        if has_queued && step.fault().is_some() && !step.writes() {
            self.line("flush(server)");
        }
        match step {
            Step::Handshake { mode } => self.shake_hands(mode),
            Step::Request { kind, count, id, write } => self.send_requests(kind, count, id, write),
            Step::Notify {} => self.notify(),
            Step::BadFrame {} => self.line(format!("write(server, frame({}))", plain_text(NOT_JSON))),
            Step::Cancel { .. } => self.cancel("unanswered_ids(server)"),
            Step::Shutdown {} => self.ask(protocol::shutdown(), IdStyle::Number, ""),
            Step::Exit {} => {
                if self.taken.contains(&Step::Shutdown {}) {
                    self.reach(When::Answered);
                }
                self.tell(Some(protocol::exit()));
            }
            Step::Close { stream, .. } => self.line(format!("close(server, \"{stream}\")")),
            Step::Stall { stream } => self.line(format!("server.stalled.add(\"{stream}\")")),
            Step::Resume { stream } => self.line(format!("server.stalled.discard(\"{stream}\")")),
            Step::Signal { signal, to, .. } => self.signal(signal.name(), to == Target::Group),
            Step::KillHost { first, keep_stderr, .. } => {
                let streams = ["stdout", "stderr", "stdin"].into_iter().filter(|it| !(keep_stderr && *it == "stderr"));
                let mut lines: Vec<_> = streams.map(|name| format!("close(server, {name:?})")).collect();
                lines.insert(
                    if first == NoticedFirst::Parent { 0 } else { lines.len() },
                    "kill_the_host(server)".into(),
                );
                lines.into_iter().for_each(|line| self.line(line));
            }
            Step::KillParent {} => self.line("kill_the_host(server)  # Its streams stay open."),
            Step::Escalate { after, signal, to, .. } => {
                self.pause(after);
                self.signal(if signal == Force::Term { SignalName::Term } else { SignalName::Kill }, to != Scope::Pid);
            }
            Step::TimeOut { .. } => self.reach(When::Answered),
            Step::Wait { pause } => self.pause(pause),
            Step::Start {} | Step::Await { .. } | Step::Restart {} | Step::SecondCopy {} => {}
        }
        self.taken.push(step);
    }

    fn reach(&mut self, when: When) {
        let hides_replies =
            |step: &Step| matches!(step, Step::Close { stream: Stream::Stdout, .. } | Step::KillHost { .. });
        let is_unseen = self.taken.iter().any(hides_replies) || when == When::Blocked;
        let work = self.example.subject.baseline.service.values().max().copied().unwrap_or_default();
        match when {
            When::Now | When::Queued => {}
            When::Consumed => self.wait(Wait::Reading),
            _ if is_unseen => self.pause(Pause::Fixed(work * 2 + REST * 2)),
            When::Replying => self.wait(Wait::UnreadReply),
            _ => self.wait(Wait::Answers),
        }
        if when == When::Idle && !is_unseen {
            self.pause(Pause::Fixed(REST));
        }
    }

    pub fn pause(&mut self, pause: Pause) {
        let baseline = &self.example.subject.baseline;
        let last_kind = self.taken.iter().rev().find_map(|step| match step {
            Step::Request { kind, .. } => Some(*kind),
            _ => None,
        });
        let length = match pause {
            Pause::Fixed(length) => length,
            Pause::Idle => self.setup.server.idle(),
            Pause::PercentOfExit(percent) => baseline.exit.unwrap_or(REST) * percent.into() / 100,
            Pause::PercentOfService(percent) => {
                last_kind.map(|kind| baseline.service_time(kind)).unwrap_or_default() * percent.into() / 100
            }
        };
        self.line(format!("pause(server, {})", seconds(length)));
    }

    fn signal(&mut self, signal: SignalName, to_the_group: bool) {
        self.line(match (Platform::CURRENT, signal) {
            (Platform::Windows, SignalName::Kill) if to_the_group => "terminate_all()".into(),
            (Platform::Windows, SignalName::Kill) => "terminate(server.pid)".into(),
            (Platform::Windows, _) => "press_ctrl_c()".into(),
            _ => format!("send_signal({}server.pid, signal.{signal})", if to_the_group { "-" } else { "" }),
        });
    }

    fn shake_hands(&mut self, mode: HandshakeMode) {
        self.ask(self.adapter.opening(&self.client), IdStyle::Number, "");
        if mode == HandshakeMode::Full {
            // A fault that came first may be the reason for no answer.
            let is_owed = self.example.history.spoke() && self.taken.iter().all(|step| step.fault().is_none());
            if is_owed { self.line("await_the_handshake(server)") } else { self.wait(Wait::Answers) }
        }
        if mode != HandshakeMode::Begun {
            self.tell(self.adapter.greeted());
        }
        for document in self.example.subject.catalog.documents.iter().filter(|_| mode == HandshakeMode::Full) {
            let place = self.text(&document.place().to_string_lossy());
            self.line(format!("put_file(server, {place}, {})", self.text(&document.text)));
            self.tell(self.adapter.open(document, &self.client));
            self.pause(Pause::Fixed(self.example.subject.baseline.startup + REST));
        }
    }

    fn send_requests(&mut self, kind: RequestKind, count: u16, id: IdStyle, write: WriteStyle) {
        let catalog = &self.example.subject.catalog;
        let Some(kind) = catalog.stand_in(kind) else { return };
        let (calls, before) = (catalog.calls(kind), self.issued);
        let padding = if kind == RequestKind::Padded { format!(", padding={PADDING}") } else { String::new() };
        let whole_rounds = count - u16::from(write != WriteStyle::Whole);
        if whole_rounds > 1 {
            self.line(format!("for _ in range({whole_rounds}):"));
        }
        let first_line = self.lines.len();
        for call in calls.iter().filter(|_| whole_rounds > 0) {
            self.ask(call.clone(), id, &padding);
            if kind == RequestKind::Subscription {
                self.line("expect_no_answer(server)");
            }
        }
        self.lines[first_line..].iter_mut().filter(|_| whole_rounds > 1).for_each(|line| line.insert_str(0, "    "));
        if let Some((last, others)) = calls.split_last().filter(|_| write != WriteStyle::Whole) {
            others.iter().for_each(|call| self.ask(call.clone(), id, &padding));
            let request = format!("request({})", self.request_arguments(last.clone(), id, &padding));
            self.line(match write {
                WriteStyle::Split => format!("write_in_halves(server, {request})"),
                WriteStyle::Partial => format!("write_the_first_half(server, {request})"),
                _ => format!("write(server, {request}.rstrip())"),
            });
        }
        self.issued = before + i64::from(count) * calls.len() as i64;
        if kind == RequestKind::Slow {
            self.calls.extend((before + 1..=self.issued).map(|number| Id::nth(number, id)));
        }
    }

    fn notify(&mut self) {
        match (self.adapter.notification(&self.client), self.example.subject.catalog.cancellable()) {
            (None, Some((_, call))) => {
                self.ask(call.clone(), IdStyle::Number, "");
                self.cancel("server.asked[-1:]");
            }
            (notification, _) => self.tell(notification),
        }
    }

    fn cancel(&mut self, ids: &str) {
        let Some(call) = self.adapter.cancellation(&Id::Number(REQUEST_ID)) else { return };
        self.line(format!("for id in {ids}:"));
        self.line(format!("    tell({})", self.arguments(&call)));
        if !self.example.subject.catalog.dialect.facts().answers_cancelled {
            self.line("    del server.owed[str(id)]");
        }
    }

    fn ask(&mut self, call: Call, id: IdStyle, more: &str) {
        self.issued += 1;
        self.line(format!("ask({})", self.request_arguments(call, id, more)));
    }

    fn tell(&mut self, call: Option<Call>) {
        if let Some(call) = call {
            self.line(format!("tell({})", self.arguments(&call)));
        }
    }

    fn request_arguments(&self, call: Call, id: IdStyle, more: &str) -> String {
        let style = if id == IdStyle::String { ", text_id=True" } else { "" };
        format!("{}{style}{more}", self.arguments(&self.adapter.with_metadata(call, &self.client)))
    }

    fn arguments(&self, call: &Call) -> String {
        let params = call.params.as_ref().map(|params| format!(", {}", self.literals.value(params)));
        format!("server, {}{}", self.text(&call.method), params.unwrap_or_default())
    }
}

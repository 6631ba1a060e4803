//! Writes a scenario's steps as calls of the functions in `runtime.py`.

use super::literal::{FOLDER, HOST_PID, Literals, REQUEST_ID, plain_text, seconds};
use crate::campaign::cause::Example;
use crate::campaign::request::Setup;
use crate::campaign::specs::{ASK, working_life};
use crate::driver::{NO_SUCH_PID, NOT_JSON, PADDING};
use crate::model::*;
use crate::protocol::{self, Client, ProtocolAdapter};
use serde_json::Value;
use std::time::Duration;

/// Stands in where a trial waits until the server sleeps.
const REST: Duration = Duration::from_millis(300);
/// Those of a `repeat` step in which nothing grows.
const FEWEST_ROUNDS: usize = 5;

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
    /// The steps so far, of the copy that is being driven.
    taken: Vec<Step>,
    issued: usize,
    /// The notifications among the user's calls that this copy has had, by their places.
    notified: Vec<usize>,
}

impl<'a> Writer<'a> {
    pub fn new(setup: &'a Setup<'a>, example: &'a Example) -> Self {
        let (scenario, adapter) = (&example.scenario, example.subject.catalog.adapter());
        let pid = if scenario.hidden_host { NO_SUCH_PID } else { HOST_PID };
        let workspace = adapter.needs_a_workspace().then(|| FOLDER.into());
        let client = Client {
            capabilities: scenario.capabilities,
            pid,
            workspace,
            recorded: example.subject.catalog.recorded.clone(),
        };
        Self {
            setup,
            example,
            adapter,
            client,
            literals: Literals::new(&setup.redactor),
            lines: Vec::new(),
            last_wait: None,
            taken: Vec::new(),
            issued: 0,
            notified: Vec::new(),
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
        let (scenario, subject) = (&self.example.scenario, &self.example.subject);
        if scenario.earlier_life {
            self.line("# An earlier life stores something, and ends in order.");
            self.start_a_copy(&working_life(subject));
            self.end_in_order();
            self.line("server = next_copy(server)");
            (self.taken, self.issued, self.notified) = Default::default();
        }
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
        self.hold_from(Some(Stage::Start), true);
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
                Step::Request { kind: RequestKind::Slow, count, id, write } => {
                    let cannot_wait = is_queued || Some(index) < first_step || !self.sees_answers();
                    let stop_at = subject.baseline.slowest_call.filter(|_| !scenario.finishes_the_calls_at(index));
                    self.hold_from(step.stage(), false);
                    self.make_calls(subject.catalog.last_call(!cannot_wait, stop_at), *count, *id, *write);
                    self.taken.push(*step);
                }
                _ => self.take(*step),
            }
        }
        self.set_frozen(&mut is_frozen, false);
    }

    /// Starts another copy under the name `server`, and takes these steps after its handshake.
    pub fn begin_another_copy(&mut self, steps: &[Step]) {
        self.line("first, server = server, next_copy(server)");
        self.start_a_copy(steps);
    }

    fn start_a_copy(&mut self, steps: &[Step]) {
        (self.taken, self.issued, self.notified) = Default::default();
        self.line("use_pipes(server)");
        self.line(self.start("start"));
        self.ask(self.example.subject.catalog.greeting(&self.client), IdStyle::Number, "");
        self.wait(Wait::Answers);
        self.tell(self.adapter.greeted());
        steps.iter().for_each(|step| self.take(*step));
    }

    /// Ends a copy in the way that keeps its data.
    fn end_in_order(&mut self) {
        self.take(self.example.subject.baseline.store.as_ref().map_or(Store::EOF, |store| store.ending));
        self.line("await_exit(server, GRACE)");
        self.line("end(server)");
    }

    /// Gives the second copy a turn, and goes on with the first. Its last turn ends it.
    fn turn_of_the_second_copy(&mut self, is_its_first: bool) {
        let (scenario, work) = (&self.example.scenario, self.example.subject.work());
        let own = (self.taken.clone(), self.issued, self.notified.clone());
        if is_its_first {
            self.begin_another_copy(&[&ASK[..], if scenario.sends(RequestKind::Slow) { work } else { &[] }].concat());
        } else {
            if self.taken.iter().any(|step| step.stage() == Some(Stage::Exit)) {
                self.line("await_exit(server, GRACE)");
            }
            self.line("first, server = server, second");
            (self.taken, self.issued) = (Vec::new(), self.issued + 1000);
            work.iter().for_each(|step| self.take(*step));
        }
        if !(is_its_first && scenario.keeps_the_second_copy()) {
            self.take(self.example.subject.baseline.store.as_ref().map_or(Store::EOF, |store| store.ending));
            self.line("await_exit(server, GRACE)");
        }
        self.line("server, second = first, server");
        (self.taken, self.issued, self.notified) = own;
    }

    /// If the trial held the server in this stage, the script looks for the same change from here on.
    fn hold_from(&mut self, stage: Option<Stage>, is_before_the_start: bool) {
        let (scenario, has_begun) = (&self.example.scenario, self.taken.iter().any(|step| step.stage() == stage));
        let Some(HeldChange { operation, file }) = self.example.history.held() else { return };
        if is_before_the_start {
            self.line("server.is_filtered = True");
        }
        if scenario.held_stage() == stage && (is_before_the_start || !has_begun) {
            let time = scenario.writing.unwrap_or_default().time;
            self.line(format!("hold_before(server, \"{operation}\", {}, {time})", plain_text(&pattern(file))));
        }
    }

    fn sees_answers(&self) -> bool {
        let of_stdout = self.taken.iter().rfind(|step| {
            matches!(step, Step::Close { stream, .. } | Step::Stall { stream } | Step::Resume { stream } if *stream == Stream::Stdout)
        });
        of_stdout.is_none_or(|step| matches!(step, Step::Resume { .. }))
    }

    /// The user's calls up to the `last`, each after the answer to the one before. `count` copies of that go together.
    fn make_calls(&mut self, last: usize, count: u16, id: IdStyle, write: WriteStyle) {
        for place in 0..last {
            self.call(Some(place), id, WriteStyle::Whole);
            self.wait(Wait::Answers);
        }
        (1..count).for_each(|_| self.call(Some(last), id, WriteStyle::Whole));
        self.call(Some(last), id, write);
    }

    /// One of the user's calls, or without a place their read.
    fn call(&mut self, place: Option<usize>, id: IdStyle, write: WriteStyle) {
        let calls = self.example.subject.catalog.calls(place.map_or(RequestKind::Read, |_| RequestKind::Slow));
        let Some(call) = calls.get(place.unwrap_or_default()) else { return };
        let name = self.name_of(place);
        if !call.is_notification {
            let arguments = self.request_arguments(call.clone(), id, &format!(", name={name}"));
            self.write_request(&format!("call({arguments})"), write);
        } else if let Some(place) = place.filter(|place| !self.notified.contains(place)) {
            self.notified.push(place);
            self.tell(Some(call.clone()));
        }
    }

    /// What the script calls one of the user's calls, such as `"add#1"`, or without a place their read.
    pub fn name_of(&self, place: Option<usize>) -> String {
        let calls = self.example.subject.catalog.calls(RequestKind::Slow);
        let Some(earlier) = place.and_then(|place| calls.get(..=place)) else { return plain_text("the read") };
        let name = earlier[earlier.len() - 1].name();
        self.text(&format!("{name}#{}", earlier.iter().filter(|other| other.name() == name).count()))
    }

    fn write_request(&mut self, request: &str, write: WriteStyle) {
        self.line(match write {
            WriteStyle::Whole => format!("write(server, {request})"),
            WriteStyle::Split => format!("write_in_halves(server, {request})"),
            WriteStyle::Partial => format!("write_the_first_half(server, {request})"),
            WriteStyle::Unterminated => format!("write(server, {request}.rstrip())"),
        });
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
        if step.stage() == Some(Stage::Exit) && self.taken.contains(&Step::HANDSHAKE) {
            self.hold_from(step.stage(), false);
        }
        let has_queued = self.taken.last().is_some_and(Step::writes) && matches!(step.when(), When::Now | When::Queued);
        if has_queued && step.fault().is_some() && !step.writes() {
            self.line("flush(server)");
        }
        match step {
            Step::Handshake { mode } => self.shake_hands(mode),
            Step::Request { kind: RequestKind::Slow, count, id, write } => {
                self.make_calls(self.example.subject.catalog.last_call(true, None), count, id, write)
            }
            Step::Request { kind: RequestKind::Read, id, write, .. } => self.call(None, id, write),
            Step::Overlap {} => {
                let places = self.example.subject.catalog.overlapping();
                places.into_iter().for_each(|place| self.call(Some(place), IdStyle::Number, WriteStyle::Whole));
                self.wait(Wait::Answers);
            }
            Step::SecondCopy {} => self.turn_of_the_second_copy(true),
            Step::SecondCopyEnds { .. } => self.turn_of_the_second_copy(false),
            Step::Request { kind, count, id, write } => self.send_requests(kind, count, id, write),
            Step::Notify {} => self.notify(),
            Step::BadFrame {} => self.line(format!("write(server, frame({}))", plain_text(NOT_JSON))),
            Step::Cancel { .. } => self.cancel("unanswered_ids(server)"),
            Step::CancelNothing {} => {
                self.tell(self.adapter.cancellation(&Id::Number(self.issued as i64)).filter(|_| self.issued > 1));
                self.adapter.invalid_cancellations().into_iter().for_each(|call| self.tell(Some(call)));
            }
            Step::OutOfTurn {} => self.ask(protocol::out_of_turn(), IdStyle::Number, ""),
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
            Step::Exercise {} => self.exercise(),
            Step::Repeat {} => self.repeat(self.rounds()),
            Step::Rest {} => self.pause(Pause::millis(1000)),
            Step::Start {} | Step::Await { .. } | Step::Restart {} | Step::KillHelper {} | Step::SkipADay {} => {}
        }
        if step.when() == When::Writing {
            self.line("release(server)");
        }
        self.taken.push(step);
    }

    pub fn exercise(&mut self) {
        self.send_requests(RequestKind::List, 1, IdStyle::Number, WriteStyle::Whole);
        self.wait(Wait::Answers);
        self.make_calls(self.example.subject.catalog.last_call(true, None), 1, IdStyle::Number, WriteStyle::Whole);
        self.wait(Wait::Answers);
    }

    /// How often the trial exercised the server in its `repeat` step.
    pub fn rounds(&self) -> usize {
        let growth = select!(self.example.history.events, (_, EventKind::Repeated(Some(growth))) => growth).next();
        growth.map_or(FEWEST_ROUNDS, |growth| growth.rounds)
    }

    pub fn repeat(&mut self, rounds: usize) {
        self.line(format!("for _ in range({rounds}):"));
        let first_line = self.lines.len();
        self.exercise();
        self.lines[first_line..].iter_mut().for_each(|line| line.insert_str(0, "    "));
    }

    fn reach(&mut self, when: When) {
        let hides_replies =
            |step: &Step| matches!(step, Step::Close { stream: Stream::Stdout, .. } | Step::KillHost { .. });
        let is_unseen = self.taken.iter().any(hides_replies) || when == When::Blocked;
        let work = self.example.subject.baseline.service.values().max().copied().unwrap_or_default();
        match when {
            When::Now | When::Queued => {}
            When::Consumed => self.wait(Wait::Reading),
            When::Writing => self.line("await_the_hold(server)"),
            When::Spawned => {
                self.line(format!("await_children(server, {})", self.example.scenario.helper.unwrap_or(1)))
            }
            When::Idle if self.taken.is_empty() => self.line("await_its_first_sleep(server)"),
            _ if is_unseen => self.pause(Pause::Fixed(work * 2 + REST * 2)),
            When::Replying => self.wait(Wait::UnreadReply),
            _ => self.wait(Wait::Answers),
        }
        if when == When::Idle && !is_unseen && !self.taken.is_empty() {
            self.pause(Pause::Fixed(REST));
        }
    }

    pub fn pause(&mut self, pause: Pause) {
        let baseline = &self.example.subject.baseline;
        let last_kind = self.taken.iter().rev().find_map(|step| match step {
            Step::Request { kind, .. } => Some(*kind),
            _ => None,
        });
        let has_cancelled = self.taken.iter().any(|step| matches!(step, Step::Cancel { .. }));
        let last_kind = last_kind
            .map(|kind| if has_cancelled && self.example.subject.has_calls() { RequestKind::Slow } else { kind });
        let length = match pause {
            Pause::Fixed(length) => length,
            Pause::Idle => self.setup.server.idle(),
            Pause::PercentOfExit(percent) => baseline.exit.unwrap_or(REST) * percent.into() / 100,
            Pause::PercentOfService(percent) => {
                last_kind.map(|kind| baseline.service_time(kind)).unwrap_or_default() * percent.into() / 100
            }
        };
        let function = if matches!(pause, Pause::PercentOfService(..100)) { "pause_in_the_call" } else { "pause" };
        self.line(format!("{function}(server, {})", seconds(length)));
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
        self.ask(self.example.subject.catalog.greeting(&self.client), IdStyle::Number, "");
        if mode == HandshakeMode::Full {
            // A fault that came first may be the reason for no answer.
            let is_owed = self.example.history.spoke()
                && self.example.scenario.held_stage() != Some(Stage::Start)
                && self.taken.iter().all(|step| step.fault().is_none());
            if is_owed { self.line("await_the_handshake(server)") } else { self.wait(Wait::Answers) }
        }
        if mode != HandshakeMode::Begun {
            self.tell(self.adapter.greeted());
        }
        if self.example.subject.catalog.late_tools.is_some() && mode == HandshakeMode::Full {
            self.line("pump(server, PATIENCE, lambda: any(\"list_changed\" in it.get(\"method\", \"\") for it in server.heard))");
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
        let calls = catalog.calls(kind);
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
            self.write_request(&request, write);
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
            self.line("    server.cancelled[id] = len(server.asked)");
        }
    }

    fn ask(&mut self, call: Call, id: IdStyle, more: &str) {
        let arguments = self.request_arguments(call, id, more);
        self.line(format!("ask({arguments})"));
    }

    fn tell(&mut self, call: Option<Call>) {
        if let Some(call) = call {
            self.line(format!("tell({})", self.arguments(&call)));
        }
    }

    fn request_arguments(&mut self, call: Call, id: IdStyle, more: &str) -> String {
        self.issued += 1;
        let style = if id == IdStyle::String { ", text_id=True" } else { "" };
        format!("{}{style}{more}", self.arguments(&self.adapter.with_metadata(call, self.issued, &self.client)))
    }

    fn arguments(&self, call: &Call) -> String {
        let params = call.params.as_ref().map(|params| format!(", {}", self.literals.value(params)));
        format!("server, {}{}", self.text(&call.method), params.unwrap_or_default())
    }
}

/// A pattern for a file's name that also fits in another life, where a temporary file has another.
fn pattern(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path).replace("[hidden]", "*");
    let words = name.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    let is_random = |word: &str| word.contains(|c: char| c.is_ascii_digit() || c == '$');
    if name.contains("tmp") {
        "*tmp*".into()
    } else {
        words.map(|word| if is_random(word) { "*" } else { word }).collect()
    }
}

//! The timestamped record of one trial: what was done and what was seen. It holds no verdict.

use super::{
    Abandoned, CallResult, Change, CopyRecord, Diagnosis, Fault, Faults, Footprint, Growth, HeldChange, Helper,
    IdStyle, Language, Load, RequestKind, Signal, SkippedTime, Software, Stage, Status, Stream, Target, Trace,
    Verified, When, Write,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// In order of time.
    pub events: Vec<Event>,
    /// Both outputs are redacted text, and the middle of a long one is left out.
    pub stdout: String,
    pub stderr: String,
    /// What became of each of the user's calls that was answered, and of the read.
    pub results: Vec<CallResult>,
    /// How many calls a second copy on the same files acknowledged during this life.
    pub acknowledged_beside: usize,
    /// Those of our own values that the read showed. `None` if no read succeeded.
    pub read_back: Option<BTreeSet<String>>,
    /// The changes that the server made to files, in a run that lists them.
    pub writes: Vec<(Stage, Write)>,
    /// The charged time from the start to the handshake's answer, or zero if none came.
    #[serde(skip_serializing_if = "Duration::is_zero")]
    pub charged_start: Duration,
    /// How many pieces of stray output there were. Only the first of them are events.
    pub strays: BTreeMap<StrayKind, usize>,
    /// What the ending did to the scratch folder. Only a trial that restarts looks.
    pub changes: Option<Vec<Change>>,
    /// What was in the scratch folder at the end.
    pub scratch_files: Vec<Change>,
    /// Something was put in the scratch folder, even if it was removed again.
    pub used_the_scratch: bool,
    /// Empty if the trial had no private copy.
    pub copy: CopyRecord,
    /// A file that was left empty or cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torn: Option<std::path::PathBuf>,
    pub verified: Option<Verified>,
    /// The server was forked from a fork server, or started without its launcher.
    pub is_warm: bool,
    /// It was started without its launcher.
    pub is_direct: bool,
    /// It was found overdue after only a part of the grace, because other trials had shown that it hangs.
    pub was_cut_short: bool,
    /// The orderly life that came first, to leave data that this one could lose.
    pub earlier: Option<Box<History>>,
    /// The life of the copy that a `second-copy` step started.
    pub second_copy: Option<Box<History>>,
    /// The life of the copy that a `restart` step started.
    pub restart: Option<Box<History>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Duration,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventKind {
    Started {
        pid: i32,
    },
    /// The last byte of a request was written.
    Sent(Request),
    SentPartOfAFrame,
    SentBadFrame,
    Notified {
        method: String,
    },
    Cancelled {
        id: Id,
    },
    Closed(Stream),
    Stalled(Stream),
    Resumed(Stream),
    Signalled {
        signal: Signal,
        to: Target,
    },
    HostKilled {
        stderr_closed: bool,
    },
    /// The host was killed, and every stream stayed open.
    ParentKilled,
    SecondCopyStarted,
    /// The user's calls that follow are sent together.
    Overlapped,
    HelperKilled(Process),
    /// The server was watched while it had nothing to do. With a load, it never came to rest.
    Watched(Option<Load>),
    /// Its work was repeated until nothing grew any more, or else until this had grown enough.
    Repeated(Option<Growth>),
    /// Its clocks and timers begin to be moved on.
    Skipping,
    Skipped(SkippedTime),
    /// It reported the progress of a request that had been cancelled.
    Progressed {
        id: Id,
    },
    /// A process that began with a call still ran after the call had been cancelled.
    WorkedOn(Process),
    /// The server was stopped just before a change to a file.
    Held(HeldChange),
    /// LSP's `exit` was written.
    ExitRequested {
        after_shutdown: bool,
    },
    Ordering {
        when: When,
        reached: bool,
    },

    Answered(Response),
    /// halfclose gave up on a request that was owed an answer, after at least 8 s of charged time with stdin open,
    /// the server running and both outputs unstalled. If the server stopped reading, the id has no `Sent` event.
    Unanswered {
        id: Id,
        waited: Duration,
    },
    /// A child read this request from the server's stdin. The `Unanswered` events that follow can come before 8 s.
    Swallowed {
        id: Id,
        by: Process,
    },
    /// The server slept, with answers due, behind a stalled stderr that was full.
    BlockedOnStderr,
    /// The server sent a request of its own.
    Asked {
        method: String,
        answered: bool,
    },
    /// The server sent a cancellation, or a notification that may not come before its answer to the handshake.
    Told {
        method: String,
        /// The request of ours that it names.
        about: Option<Id>,
    },
    Stray {
        kind: StrayKind,
        text: String,
    },
    Traced(Trace),
    /// The state of the process tree at the end, and in a control run also before the first fault.
    Surveyed(Survey),
    /// `after` is the charged time since the grace began, or zero if the server was still owed time for its work.
    Exited {
        status: Status,
        after: Duration,
    },

    /// The deadline passed with the server still running.
    Overdue(Lingering),
    /// The deadline passed with the server gone and descendants still running.
    LeftBehind(Lingering),
    /// What held the server when it missed a deadline. No rule reads it.
    Diagnosed(Diagnosis),
    /// A step of the ladder that follows a missed deadline, or of a real host's own.
    Escalated(EscalationStep),
    /// What had outlived a launcher got SIGTERM. `in_time` says whether it left before the sweep.
    TerminatedLeftovers {
        in_time: bool,
    },
    /// No process is left, and the sweep had no part in it.
    Emptied,
    /// The trial stopped before it could be judged.
    Abandoned(Abandoned),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Id {
    Number(i64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: Id,
    /// `None` for the handshake and for LSP's `shutdown`.
    pub kind: Option<RequestKind>,
    /// The method, with the tool's name for a tool call.
    pub label: String,
    pub terminated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    /// `None` for a missing or null id. After [`Malformed::IdType`], the id as the request had it.
    pub id: Option<Id>,
    pub error: Option<RpcError>,
    pub bytes: usize,
    /// The JSON of the result. Only control runs keep it.
    pub result: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub malformed: Option<Malformed>,
    /// False only if there is a `result`, and it is not a JSON object.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub result_is_object: bool,
    /// The result is null, or a list or an MCP content with nothing in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_empty: bool,
}

fn yes() -> bool {
    true
}

/// How a response breaks JSON-RPC while it can still be matched to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Malformed {
    /// The id is that of a request only if its type is ignored, as with `"2"` for 2.
    IdType,
    /// `error` is not an object with an integer `code` and a string `message`.
    ErrorShape,
}

impl Default for Response {
    fn default() -> Self {
        Self { id: None, error: None, bytes: 0, result: None, malformed: None, result_is_object: true, is_empty: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

/// Ways in which bytes on stdout can fail to be a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum StrayKind {
    Text,
    BlankLine,
    NotJsonRpc,
    InvalidUtf8,
    /// Headers without a usable `Content-Length`.
    BadHeader,
    /// Headers with a line that ends in LF without CR. The message is still read.
    BareLineFeed,
    TooLarge,
    TooDeep,
    /// The stream ended inside a message.
    Cut,
    /// The stream ended after a whole message and before its newline.
    Unterminated,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// Every descendant seen so far, the server's own process aside.
    pub descendants: usize,
    /// From the command down to the process that reads stdin. Only control runs look.
    pub chain: Vec<Process>,
    /// The children of that process. Only control runs look.
    pub helpers: Vec<Helper>,
    /// The runtime of the process that reads stdin. Only control runs look.
    pub language: Option<Language>,
    /// What that process is made of. Only control runs look.
    pub software: Box<Software>,
    /// Whether its stderr is not the one that it was given. Only control runs look.
    pub stderr_diverted: bool,
    /// Whether halfclose itself was stopped for a while. Only control runs look.
    pub held_up: bool,
    /// Whether one of its processes listens on a port. Only control runs look.
    pub listens: bool,
    /// Whether its namespaces hold no socket with an address, and no exclusive lock. Only control runs look.
    pub is_self_contained: bool,
    pub footprint: Footprint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lingering {
    pub charged: Duration,
    pub wall: Duration,
    pub spinning: bool,
    /// While the server lives, all of them, parents first. Afterwards, the top of each subtree.
    pub processes: Vec<Process>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Process {
    pub pid: i32,
    pub name: String,
    pub command: String,
}

const RUNNING: &str = " running ";

/// Whether two signatures stand for one cause. Files that 0.2.0 stored know an orphan by its name alone.
pub fn is_same_signature(one: &str, other: &str) -> bool {
    let is_the_name_of = |name: &str, whole: &str| whole.split_once(RUNNING).is_some_and(|(start, _)| start == name);
    one == other || is_the_name_of(one, other) || is_the_name_of(other, one)
}

impl Process {
    /// Stands for the container behind `docker run` among the processes that were left behind.
    pub fn container() -> Self {
        Self { pid: 0, name: "container".into(), command: "the engine's container".into() }
    }

    /// What tells this orphan from another: its name and, if it is an interpreter, what it runs.
    pub fn signature(&self) -> String {
        const INTERPRETERS: [&str; 11] =
            ["bash", "bun", "dash", "deno", "java", "node", "perl", "php", "python", "ruby", "sh"];
        const SCRIPTS: [&str; 10] = ["cjs", "jar", "js", "mjs", "php", "pl", "py", "rb", "sh", "ts"];
        let words = Vec::from_iter(self.command.split(' ').map(|word| word.rsplit(['/', '\\']).next().unwrap_or(word)));
        let program = words[0].split(|c: char| c.is_ascii_digit() || c == '.').next().unwrap_or_default();
        let work = words.windows(2).find_map(|pair| match (pair[0], pair[1]) {
            (_, "-c" | "-e") => Some("inline code"),
            ("-m", module) => Some(module),
            (_, file) => file.rsplit_once('.').filter(|(_, ending)| SCRIPTS.contains(ending)).map(|_| file),
        });
        // The name of a temporary file differs from one start to the next.
        let lasts = |work: &&str| !work.starts_with("tmp") && work.bytes().filter(u8::is_ascii_digit).count() < 2;
        match work.filter(lasts).filter(|work| INTERPRETERS.contains(&program) && !work.starts_with(&self.name)) {
            Some(work) => format!("{}{RUNNING}{work}", self.name),
            None => self.name.clone(),
        }
    }

    pub fn is_a_container(&self) -> bool {
        (self.pid, &self.name) == (0, &Self::container().name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EscalationStep {
    CloseStdin,
    TerminateDescendants,
    /// The platform's stop signal.
    Terminate,
    Kill,
}

impl Id {
    /// The id of a client's request, counted from 1.
    pub fn nth(number: i64, style: IdStyle) -> Self {
        match style {
            IdStyle::Number => Self::Number(number),
            IdStyle::String => Self::Text(format!("request-{number}")),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error {} ({})", self.code, self.message)
    }
}

impl EventKind {
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Closed(stream) => Some(stream.fault()),
            Self::Signalled { signal, .. } => Some(signal.fault()),
            Self::HostKilled { .. } | Self::ParentKilled => Some(Fault::HostDeath),
            Self::ExitRequested { .. } => Some(Fault::ExitRequest),
            Self::SentBadFrame => Some(Fault::BadFrame),
            Self::SecondCopyStarted => Some(Fault::SecondCopy),
            Self::Overlapped => Some(Fault::Overlap),
            Self::HelperKilled(_) => Some(Fault::HelperDeath),
            _ => None,
        }
    }
}

/// The events of a history that match a pattern, each turned into a value.
macro_rules! select {
    ($events:expr, $pattern:pat $(if $guard:expr)? => $value:expr) => {
        $events.iter().filter_map(|event| match (event.at, &event.kind) {
            $pattern $(if $guard)? => Some($value),
            _ => None,
        })
    };
}
pub(crate) use select;

impl History {
    /// How many events are kept, between two faults, of a sort that a server can cause without end.
    pub const MOST_OF_A_SORT: usize = 10;

    pub fn only(why: Abandoned) -> Self {
        Self { events: vec![Event { at: Duration::ZERO, kind: EventKind::Abandoned(why) }], ..Self::default() }
    }

    pub fn abandon(&mut self, why: Abandoned) {
        self.events.push(Event { at: self.length(), kind: EventKind::Abandoned(why) });
    }

    /// This life of the server, and those of the other copies that the trial started.
    pub fn lives(&self) -> impl Iterator<Item = &Self> {
        [Some(self), self.earlier.as_deref(), self.second_copy.as_deref(), self.restart.as_deref()]
            .into_iter()
            .flatten()
    }

    /// The user's calls that got a result which is no error.
    pub fn acknowledged(&self) -> impl Iterator<Item = &CallResult> {
        self.results.iter().filter(|result| result.call.is_some() && result.failure.is_none())
    }

    /// What stood for `{unique}` in those calls.
    pub fn stored_values(&self) -> impl Iterator<Item = &String> {
        self.acknowledged().filter_map(|result| result.value.as_ref())
    }

    /// The change before which the server was held.
    pub fn held(&self) -> Option<&HeldChange> {
        select!(self.events, (_, EventKind::Held(change)) => change).next()
    }

    pub fn length(&self) -> Duration {
        self.events.last().map_or(Duration::ZERO, |event| event.at)
    }

    pub fn abandoned(&self) -> Option<&Abandoned> {
        select!(self.events, (_, EventKind::Abandoned(why)) => why).next()
    }

    pub fn faults_until(&self, until: Duration) -> Faults {
        self.events.iter().filter(|event| event.at <= until).filter_map(|event| event.kind.fault()).collect()
    }

    pub fn first_fault_at(&self) -> Option<Duration> {
        select!(self.events, (at, kind) if kind.fault().is_some() => at).next()
    }

    pub fn requests(&self) -> impl Iterator<Item = (Duration, &Request)> {
        select!(self.events, (at, EventKind::Sent(request)) => (at, request))
    }

    pub fn responses(&self) -> impl Iterator<Item = (Duration, &Response)> {
        select!(self.events, (at, EventKind::Answered(response)) => (at, response))
    }

    /// Whether the server sent any response, which shows that it started.
    pub fn spoke(&self) -> bool {
        self.responses().next().is_some()
    }

    /// Whether the server took its handshake and answered every request in time, LSP's `shutdown` aside.
    pub fn served(&self) -> bool {
        let mut asked = self.requests().filter(|(_, request)| request.kind.is_some());
        let was_given_up = self.abandoned().is_some() || self.unanswered().next().is_some();
        self.spoke() && !was_given_up && asked.all(|(_, request)| self.response_to(request).is_some())
    }

    /// Whether the server exited by itself before anything was done to it.
    pub fn left_early(&self) -> bool {
        self.own_exit().is_some() && self.first_fault_at().is_none()
    }

    /// Each request that got a response, with it.
    pub fn exchanges(&self) -> impl Iterator<Item = (&Request, &Response)> {
        self.requests().filter_map(|(_, request)| Some((request, self.response_to(request)?)))
    }

    pub fn response_to(&self, request: &Request) -> Option<&Response> {
        self.timed_response_to(request).map(|(_, response)| response)
    }

    pub fn timed_response_to(&self, request: &Request) -> Option<(Duration, &Response)> {
        self.responses().find(|(_, response)| response.id.as_ref() == Some(&request.id))
    }

    /// The ids of the requests that halfclose gave up on.
    pub fn unanswered(&self) -> impl Iterator<Item = &Id> {
        select!(self.events, (_, EventKind::Unanswered { id, .. }) => id)
    }

    pub fn survey(&self) -> Option<&Survey> {
        select!(self.events, (_, EventKind::Surveyed(survey)) => survey).next()
    }

    pub fn overdue(&self) -> Option<(Duration, &Lingering)> {
        select!(self.events, (at, EventKind::Overdue(lingering)) => (at, lingering)).next()
    }

    /// Whether a process that the server started outlived it.
    pub fn leaves_processes(&self) -> bool {
        self.events.iter().any(|event| matches!(event.kind, EventKind::LeftBehind(_)))
    }

    /// The server's exit, unless it took the ladder to bring it about.
    pub fn own_exit(&self) -> Option<Exit> {
        let before_ladder = self.events.iter().take_while(|event| !matches!(event.kind, EventKind::Escalated(_)));
        before_ladder.filter_map(Event::exit).next()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit {
    pub at: Duration,
    pub status: Status,
    pub after: Duration,
}

impl Event {
    pub fn exit(&self) -> Option<Exit> {
        match self.kind {
            EventKind::Exited { status, after } => Some(Exit { at: self.at, status, after }),
            _ => None,
        }
    }
}

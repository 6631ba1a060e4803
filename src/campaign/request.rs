//! What a campaign is asked to do.

use super::scheduler::{Scheduler, Seat};
use crate::driver::Launch;
use crate::model::{
    Allowed, Call, Case, DEFAULT_IDLE, Document, Expectations, FindingId, Framing, Level, Mode, Protocol, RecordedHost,
    SCRATCH, Shard, TrialId, Verify,
};
use crate::sys::machine;
use crate::wire::redact::Redactor;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// The variables that would still lead to the real home folder after `HOME={scratch}`, and where they lead instead.
const FOLDERS_IN_HOME: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", "/.config"),
    ("XDG_DATA_HOME", "/.local/share"),
    ("XDG_STATE_HOME", "/.local/state"),
    ("XDG_CACHE_HOME", "/.cache"),
    #[cfg(windows)]
    ("USERPROFILE", ""),
    #[cfg(windows)]
    ("APPDATA", r"\AppData\Roaming"),
    #[cfg(windows)]
    ("LOCALAPPDATA", r"\AppData\Local"),
];

/// All that a campaign is given.
pub struct Setup<'a> {
    pub server: &'a Server,
    pub settings: &'a Settings,
    pub work: &'a Work,
    pub redactor: Redactor,
    pub seat: Seat,
}

impl<'a> Setup<'a> {
    /// For a campaign that has the machine to itself.
    pub fn new(server: &'a Server, settings: &'a Settings, work: &'a Work) -> Self {
        Self { server, settings, work, redactor: server.redactor(), seat: Seat::new(Scheduler::new(settings.jobs, 1)) }
    }
}

/// Whoever started the campaign.
pub trait User {
    fn show(&self, _progress: Progress) {}

    /// Asks whether trials may damage the real files, since `obstacle` rules out a private copy.
    fn consents<'a>(&'a self, _obstacle: &'a str) -> LocalBoxFuture<'a, bool> {
        std::future::ready(false).boxed_local()
    }
}

/// Nobody: it is shown nothing, and consents to nothing.
impl User for () {}

#[derive(Clone, Debug, Default)]
pub struct Server {
    /// Never empty.
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The variables that it does not inherit.
    pub unset: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub protocol: Protocol,
    pub mcp_version: Option<String>,
    /// Only plain JSON-RPC leaves the framing and the handshake to the user.
    pub framing: Framing,
    pub handshake: Option<Call>,
    pub calls: Vec<Call>,
    /// The call that shows what the server has stored.
    pub read: Option<Call>,
    /// The file that the first of `calls` and `recorded` were taken from.
    pub conversation: Option<PathBuf>,
    pub conversation_calls: usize,
    pub recorded: RecordedHost,
    /// Whether to call the tools that the server marks as read-only.
    pub call_read_only: bool,
    pub documents: Vec<Document>,
    pub verify: Option<Verify>,
    pub idle: Option<Duration>,
    /// As it was given, for the command that shows a finding again.
    pub startup_timeout: Option<Duration>,
    /// Patterns for processes that are meant to outlive the server.
    pub allow_process: Vec<String>,
    /// Those of `calls` that only the control run and the cases that name them may send.
    pub case_calls: Vec<Call>,
    pub configured: Option<Configured>,
    pub share: Share,
    /// The only trials of a check to run, if there are any: those that failed last time.
    pub reruns: Vec<TrialId>,
    /// The id and signature of each steady finding that those trials failed with.
    pub failed_before: Vec<(FindingId, String)>,
    /// The file of expected failures that will judge its report.
    pub expected: Option<Arc<Expectations>>,
    /// Whether to rerun a finding that few cases showed, to learn if it is a race.
    pub measure_rates: bool,
    /// Whether every trial starts the server as a host would.
    pub is_cold: bool,
    /// Whether trials work on the real files, and not on a private copy.
    pub in_place: bool,
    /// Whether they may do so where no copy can be made, without a question to the user.
    pub may_run_in_place: bool,
    /// Whether nothing at all may run on the real files, not even the ordinary session. It beats the two above.
    pub needs_a_copy: bool,
    /// What a trial gets beyond the grace before the server, or its orphan, counts as staying.
    pub extra_time: Duration,
    /// The variables that filled in the calls of a case file.
    pub call_secrets: Vec<(String, String)>,
}

impl Server {
    pub fn launch(&self) -> Launch {
        let mut env = self.env.clone();
        let is_given = |name: &str| self.env.iter().any(|(given, _)| given == name);
        let home = self.env.iter().rfind(|(name, _)| name == "HOME").filter(|(_, home)| home.contains(SCRATCH));
        for (name, inside) in FOLDERS_IN_HOME.iter().filter(|(name, _)| !is_given(name)) {
            env.extend(home.map(|(_, home)| (name.to_string(), format!("{home}{inside}"))));
        }
        Launch { command: self.command.clone(), env, unset: self.unset.clone(), cwd: self.cwd.clone() }
    }

    pub fn idle(&self) -> Duration {
        self.idle.unwrap_or(DEFAULT_IDLE)
    }

    pub fn redactor(&self) -> Redactor {
        let configured = self.configured.iter().flat_map(|configured| configured.secrets.iter());
        // Of two values for one name, the last is in force.
        let own = Redactor::new(self.env.iter().rev().cloned().chain(machine::environment()), &self.command)
            .with(configured.chain(&self.call_secrets))
            .with_scripts(self.verify.iter().map(|verify| &verify.command).chain(&self.allow_process))
            .with_calls([&Call::new("", Some(serde_json::json!(self.recorded)))])
            .with_calls(self.calls.iter().chain(&self.handshake).chain(&self.read));
        self.configured.iter().fold(own, |own, configured| own.and(&configured.all_secrets))
    }
}

/// Where a server was configured.
#[derive(Clone, Debug)]
pub struct Configured {
    pub file: PathBuf,
    pub name: String,
    /// Its folder for replay files, which no other server of the file has.
    pub folder: String,
    /// Names and values to redact, whatever they look like.
    pub secrets: Vec<(String, String)>,
    /// The same for all entries of the config, which a server may read and print. It is built only once.
    pub all_secrets: Arc<Redactor>,
    /// What flags added to the file.
    pub flags: Box<Server>,
}

/// The part of a server's trials that one shard runs: every `step`th, from `first`.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub first: usize,
    pub step: usize,
}

impl Default for Share {
    fn default() -> Self {
        Self { first: 0, step: 1 }
    }
}

impl Share {
    /// Each server starts one shard further on, so that the odd trials do not all fall to the first.
    pub fn of(shard: Shard, server_index: usize) -> Self {
        Self { first: (shard.index - 1 + shard.of - server_index % shard.of) % shard.of, step: shard.of }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub grace: Duration,
    pub startup_timeout: Duration,
    pub jobs: usize,
    pub seed: u64,
    pub fail_on: Level,
    /// Rule ids and finding ids.
    pub allow: Vec<Allowed>,
    /// Where replay files and logs go; `None` saves nothing.
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// The cases, then generated runs.
    Check { cases: Vec<Case>, runs: u64 },
    /// Generated runs until either bound is met, each new failure shrunk.
    Fuzz { runs: Option<u64>, time: Option<Duration> },
    /// One case, until it fails or `repeat` is used up. By default its hit rate sets the number.
    /// `allowed` holds the calls that `--allow-calls` took from the file.
    Replay { case: Box<Case>, path: PathBuf, allowed: Vec<Call>, repeat: Option<usize> },
}

impl Work {
    pub fn cases(&self) -> &[Case] {
        match self {
            Self::Check { cases, .. } => cases,
            Self::Fuzz { .. } => &[],
            Self::Replay { case, .. } => std::slice::from_ref(case),
        }
    }

    pub fn mode(&self) -> Mode {
        match self {
            Self::Check { .. } => Mode::Check,
            Self::Fuzz { .. } => Mode::Fuzz,
            Self::Replay { .. } => Mode::Replay,
        }
    }
}

/// What a running campaign tells its user.
#[derive(Clone, Debug)]
pub enum Progress {
    /// A stage begins, such as "control run" or "confirming eof:exit-on-eof".
    Stage(String),
    /// A planned trial has ended.
    Trial { done: usize, planned: Option<usize>, findings: usize },
    /// A finding that fails the run has been confirmed.
    Finding { id: FindingId, message: String },
}

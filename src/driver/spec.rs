//! What the checker asks of a trial, and what it hears while the trial runs.

use crate::model::{Baseline, History, Language, SCRATCH, Scenario, Symptom, Verify};
use crate::protocol::RequestCatalog;
use crate::sys::forks::Address;
use crate::sys::private_copy::CopyId;
use crate::wire::redact::Redactor;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

/// Stands for the pid of the server's host in an argument or a variable.
pub const HOST_PID: &str = "{host_pid}";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The variables that the server does not inherit. `env` may set them anew.
    pub unset: Vec<String>,
    pub cwd: Option<PathBuf>,
}

impl Launch {
    /// The value that the server would see.
    pub fn variable(&self, name: &str) -> Option<String> {
        let given = self.env.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone());
        given.or_else(|| std::env::var(name).ok().filter(|_| self.unset.iter().all(|unset| unset != name)))
    }

    pub fn uses_scratch(&self) -> bool {
        let mut texts = self.command.iter().chain(self.env.iter().map(|(_, value)| value));
        texts.any(|text| text.contains(SCRATCH)) || self.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(SCRATCH))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub launch: Launch,
    pub scenario: Scenario,
    pub catalog: RequestCatalog,
    pub baseline: Baseline,
    pub grace: Duration,
    /// Added to the deadlines for the server's exit and its orphans', but not to the waits between our own signals.
    pub extra_time: Duration,
    pub startup_timeout: Duration,
    pub purpose: Purpose,
    /// Set in a trial on the user's real files. No process gets a signal until this much charged time has passed since
    /// stdin was closed, or SIGKILL until as long after its SIGTERM. The deadlines for verdicts stay as they are.
    pub signals_after: Option<Duration>,
    /// Set in a diagnostic run, which is no evidence for any verdict.
    pub probe: Option<Probe>,
    pub allow_process: Vec<String>,
    /// The commands of orphans that get only a tenth of the grace, in a copy whose ending is not judged.
    pub known_orphans: BTreeSet<String>,
    pub redactor: Redactor,
    pub verify: Option<Verify>,
    /// Another trial's scratch folder, to use in place of a new one.
    pub scratch: Option<PathBuf>,
    /// Whether to record what the ending does to the scratch folder.
    pub watches_scratch: bool,
    /// Whether to list the server's changes to files.
    pub lists_writes: bool,
    /// The place of the step before which this copy waits for the checker, while it keeps serving.
    pub pauses_at: Option<usize>,
    /// The address of the fork server to fork the server from, for a warm start.
    pub fork_server: Option<Address>,
    /// The private copy to run in.
    pub copy: Option<CopyId>,
    /// The orderly life that comes first, in a worker of its own.
    pub earlier: Option<Box<Spec>>,
    /// The copy that a `restart` step starts. Unless it is warm, it runs in the same worker.
    pub restart: Option<Box<Spec>>,
    pub second_copy: Option<Box<SecondCopy>>,
}

impl Spec {
    /// The same in a private copy, which its other lives on the same files share.
    pub fn in_copy(mut self, copy: CopyId) -> Self {
        let second = self.second_copy.iter_mut().filter(|second| second.shares_files).map(|second| &mut second.spec);
        let others = [&mut self.earlier, &mut self.restart].into_iter().filter_map(|other| other.as_deref_mut());
        others.chain(second).for_each(|other| other.copy = Some(copy));
        Self { copy: Some(copy), ..self }
    }

    /// The same for its other copies. A warm restart runs in another worker, so it could not share a workspace.
    pub fn forked_from(mut self, fork_server: Option<Address>) -> Self {
        if !self.catalog.adapter().needs_a_workspace() {
            self.restart.iter_mut().for_each(|next| next.fork_server = fork_server.clone());
        }
        self.earlier.iter_mut().for_each(|earlier| earlier.fork_server = fork_server.clone());
        self.second_copy.iter_mut().for_each(|second| second.spec.fork_server = fork_server.clone());
        Self { fork_server, ..self }
    }

    /// Changes this spec and those of its other copies alike.
    pub fn for_each_life(&mut self, change: &impl Fn(&mut Self)) {
        change(self);
        let others = [&mut self.earlier, &mut self.restart].into_iter().filter_map(|other| other.as_deref_mut());
        others.chain(self.second_copy.iter_mut().map(|second| &mut second.spec)).for_each(change);
    }

    pub fn may_preload(&self) -> bool {
        self.probe.is_some() || self.scenario.skips_a_day()
    }

    /// Whether the server runs under the filter that reports its changes to files.
    pub fn watches_writes(&self) -> bool {
        self.lists_writes || self.scenario.held_stage().is_some()
    }
}

/// The copy that a `second-copy` step starts. It runs in a worker of its own, so that each has its own processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecondCopy {
    pub spec: Spec,
    /// Whether it works on the first copy's files. If not, it is like another trial beside this one.
    pub shares_files: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    Trial,
    /// Learns what the server offers, keeps results, and waits for each answer.
    Control {
        /// Gives up when the server has read the handshake and then sleeps for this long.
        patience: Option<Duration>,
    },
}

/// Which runtime to ask for a dump, and when.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub language: Language,
    pub symptom: Symptom,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice<H = History> {
    /// The server sleeps or only polls, so the trial needs no CPU slot. Sent once.
    Idle,
    /// The server has read the handshake and sleeps without answering. Sent once.
    Silent,
    /// A trial with `signals_after` only waits out its time: it has been judged or abandoned, the grace after EOF is
    /// over, and no process has written for a second. Sent once, and never where the system does not count writes.
    Settled,
    /// The trial has reached a step at which another copy has its turn, and waits for a line from the checker.
    Paused { scratch: Option<PathBuf> },
    /// No server runs in the trial's folders, which another worker may use until there is a line from the checker.
    Vacated { scratch: Option<PathBuf> },
    /// How the process that speaks in a control run was started. It has secrets, so it is in no history.
    Speaker(Box<Launch>),
    /// The real folder that takes the writes to the one which a private copy was asked about. Sent before `Opened`.
    Layer(PathBuf),
    /// A private copy is ready, and stays until there is a line from the checker.
    Opened(CopyId),
    /// Sent last, after the sweep.
    Done(Box<H>),
}

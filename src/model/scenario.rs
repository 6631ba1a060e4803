//! What one trial does: how stdio is wired, then steps. `docs/cases.md` describes its TOML form.

use super::text::{display_as_serialized, is_default};
use super::{Fault, Faults, Pause, RequestKind, Stage, Step, Stream, When, Write};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Scenario {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub about: String,
    #[serde(default)]
    pub stdio: Stdio,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdin: Endpoint,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdout: Endpoint,
    #[serde(default, skip_serializing_if = "is_default")]
    pub capabilities: Capabilities,
    /// The handshake names a host pid that the server cannot see, as from inside a container.
    #[serde(default, rename = "hidden-host", skip_serializing_if = "is_default")]
    pub hidden_host: bool,
    #[serde(default, rename = "pid-namespace", skip_serializing_if = "Option::is_none")]
    pub pid_namespace: Option<PidNamespace>,
    /// An orderly life with the user's calls comes first, on the same files.
    #[serde(default, rename = "earlier-life", skip_serializing_if = "is_default")]
    pub earlier_life: bool,
    /// The change that the ordering `writing` waits for. A case without one runs once for each kind of change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writing: Option<Write>,
    /// Which of the server's helpers it is about, from 1. A case without one runs once for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helper: Option<u16>,
    pub steps: Vec<Step>,
}

/// Why a trial runs in a pid namespace of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum PidNamespace {
    /// Once the host has been killed, a stranger gets its pid.
    ReusedPid,
    /// Pid 1 adopts the server, as on a machine without a subreaper.
    InitAdopts,
    /// The server is pid 1 itself, as in a container.
    ServerIsInit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Stdio {
    #[default]
    Pipe,
    Socket,
}

/// What stands at the other end of stdin or stdout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Endpoint {
    #[default]
    Host,
    File,
    Null,
}

/// The optional features that the client declares in its handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Capabilities {
    #[default]
    None,
    Full,
}

display_as_serialized!(Stdio);

impl Scenario {
    pub fn of(steps: impl Into<Vec<Step>>) -> Self {
        Self { steps: steps.into(), ..Self::default() }
    }

    /// Its faults, with the EOF that ends a scenario which nothing else ends.
    pub fn faults(&self) -> Faults {
        let mut faults: Faults = self.steps.iter().filter_map(Step::fault).collect();
        if self.stdin != Endpoint::Host || !faults.iter().any(Fault::ends_the_server) {
            faults.insert(Fault::Eof);
        }
        faults
    }

    /// The same scenario without one fault. The ordering that the fault waited for stays.
    pub fn without(&self, fault: Fault) -> Self {
        let steps = self.steps.iter().filter_map(|step| match step.when() {
            _ if step.fault() != Some(fault) => Some(*step),
            When::Now | When::Queued => None,
            until => Some(Step::Await { until }),
        });
        Self { steps: steps.collect(), ..self.clone() }
    }

    /// The same scenario with a host that closes its streams as a dying one does, but lives.
    pub fn with_a_living_host(&self) -> Self {
        let steps = self.steps.iter().flat_map(|step| match *step {
            Step::KillHost { keep_stderr, when, .. } => {
                let streams = [Some(Stream::Stdout), (!keep_stderr).then_some(Stream::Stderr), Some(Stream::Stdin)];
                let is_open = |stream: &Stream| !self.steps.iter().any(|step| step.fault() == Some(stream.fault()));
                let whens = std::iter::once(when).chain(std::iter::repeat(When::Now));
                streams
                    .into_iter()
                    .flatten()
                    .filter(is_open)
                    .zip(whens)
                    .map(|(stream, when)| Step::Close { stream, when })
                    .collect()
            }
            Step::KillParent {} => Vec::new(),
            step => vec![step],
        });
        Self { steps: steps.collect(), ..self.clone() }
    }

    /// The same scenario on a server that has first answered the user's calls.
    pub fn after_work(&self) -> Self {
        let with_work = |step: &Step| {
            [*step].into_iter().chain(Step::WORK.into_iter().filter(|_| *step == Step::HANDSHAKE)).collect::<Vec<_>>()
        };
        Self { steps: self.steps.iter().flat_map(with_work).collect(), ..self.clone() }
    }

    pub fn without_steps(&self, unwanted: impl Fn(&Step) -> bool) -> Self {
        Self { steps: self.steps.iter().copied().filter(|step| !unwanted(step)).collect(), ..self.clone() }
    }

    pub fn without_calls(&self) -> Self {
        self.without_steps(Step::calls)
    }

    pub fn replacing(&self, old: Step, new: Step) -> Self {
        Self { steps: self.steps.iter().map(|step| if *step == old { new } else { *step }).collect(), ..self.clone() }
    }

    /// The same scenario with a fixed time for each `idle` pause, so that a report and a replay file state it.
    pub fn idling_for(&self, idle: Duration) -> Self {
        self.replacing(Step::Wait { pause: Pause::Idle }, Step::Wait { pause: Pause::Fixed(idle) })
    }

    pub fn restarts(&self) -> bool {
        self.steps.contains(&Step::Restart {})
    }

    pub fn skips_a_day(&self) -> bool {
        self.steps.contains(&Step::SkipADay {})
    }

    pub fn needs_a_helper(&self) -> bool {
        self.steps.iter().any(|step| *step == Step::KillHelper {} || step.when() == When::Spawned)
    }

    /// Whether it cannot run without calls of the user's.
    pub fn needs_calls(&self) -> bool {
        self.steps.iter().any(|step| step.calls() && !step.exercises())
    }

    /// Whether it could harm real files whatever the user has agreed to. A day of timers can purge data, and a pid file
    /// that says 1 never looks stale.
    pub fn needs_a_private_copy(&self) -> bool {
        self.skips_a_day() || self.pid_namespace == Some(PidNamespace::ServerIsInit)
    }

    pub fn starts_a_second_copy(&self) -> bool {
        self.steps.contains(&Step::SecondCopy {})
    }

    /// Whether its second copy stays until a later step.
    pub fn keeps_the_second_copy(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::SecondCopyEnds { .. }))
    }

    /// The stage in which it holds the server before a change to a file, if it does.
    pub fn held_stage(&self) -> Option<Stage> {
        let held = self.steps.iter().position(|step| step.when() == When::Writing)?;
        Some(self.steps[..held].iter().filter_map(Step::stage).max().unwrap_or(Stage::Start))
    }

    /// Whether it holds the server before a change to a file, and leaves open which.
    pub fn holds_any_write(&self) -> bool {
        self.writing.is_none() && self.held_stage().is_some()
    }

    /// Whether the calls of the step at this place are all made. If not, a later step is to meet one of them in flight.
    pub fn finishes_the_calls_at(&self, place: usize) -> bool {
        let waits = |next: &Step| matches!(next.when(), When::Answered | When::Idle | When::Writing);
        self.steps.get(place + 1).is_none_or(waits)
    }

    /// Whether the handshake is waited for before anything is done to the server.
    pub fn awaits_handshake(&self) -> bool {
        let mut undisturbed = self.steps.iter().take_while(|step| step.fault().is_none());
        let is_held_first = self.held_stage() == Some(Stage::Start);
        self.stdout == Endpoint::Host && !is_held_first && undisturbed.any(|step| *step == Step::HANDSHAKE)
    }

    pub fn sends(&self, wanted: RequestKind) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Request { kind, .. } => *kind == wanted,
            _ => step.calls() && wanted == RequestKind::Slow,
        })
    }
}

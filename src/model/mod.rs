//! The plain data that flows through halfclose. Nothing here starts a process or touches a file.
//!
//! Four types carry a run from start to end:
//!
//! - A [`Scenario`] is what to do to one fresh server: how its stdio is wired, then a list of [`Step`]s. Some steps are
//!   [`Fault`]s, such as EOF or a signal. One run of a scenario is a *trial*.
//! - A [`History`] is the timestamped record of a trial. It says what was done and seen, and holds no verdict.
//! - A [`Finding`] is one cause of misbehaviour, with the trials that showed it.
//! - A [`Report`] holds the findings and verdicts of a run. `--json` writes it, and every other output is made from it.
//!
//! For example, the scenario "handshake, send a request, close stdin" gives a history with `Sent`, `Closed` and
//! `Exited` events. If no `Answered` event matches the request, the report gets the finding `eof:answers-before-eof`.
//!
//! Users keep scenarios and reports in files, so their serialised names never change and a new field needs a default.
//! Sentences in them are for people. Whatever code has to know has a type, such as [`FindingId`] or [`FixKind`].

mod abandoned;
mod baseline;
mod case;
mod client;
mod client_history;
mod diagnosis;
mod dialect;
mod expected;
mod finding;
mod finding_id;
mod fix;
mod history;
mod life;
mod pause;
mod platform;
mod release;
mod report;
mod rule_id;
mod scenario;
mod selection;
mod software;
mod state;
mod status;
mod step;
mod store;
mod tally;
mod text;
mod trace;
mod trial_id;

pub use abandoned::Abandoned;
pub use baseline::{Baseline, Footprint, OrderlyEnding};
pub use case::{Case, Recorded};
pub use client::{
    Cell, CellOutcome, CellReport, Ending, FAILS, HELD_REPLY, Manner, SERVER_PLACEHOLDER, SLOW_EXIT, ServerFailure,
    SpawnShape,
};
pub use client_history::{
    Action, ClientHistory, Flaw, HANDSHAKE, Instance, Observation, PROBE, Part, Played, Reply, SUBSCRIPTION,
    is_connecting, is_work,
};
pub use diagnosis::{Diagnosis, Obstacle, Reason, Symptom};
pub use dialect::{Call, Dialect, Document, Framing, Protocol, RecordedHost};
pub use expected::{Cases, Detail, Expectations, ExpectedFailure, List};
pub use finding::{Fault, Faults, Finding, HitRate, Impact, Lane, Language, Level, Mark, Moment, Novelty, Shrunk};
pub use finding_id::{Allowed, FindingId};
pub use fix::{Fix, FixKind};
pub(crate) use history::select;
pub use history::{
    EscalationStep, Event, EventKind, Exit, History, Id, Lingering, Malformed, Process, Request, Response, RpcError,
    StrayKind, Survey, is_same_signature,
};
pub use life::{Growth, Helper, Load, Resource, SkippedTime};
pub use pause::{DEFAULT_IDLE, Pause, WATCHDOG_PERIOD};
pub use platform::{NO_SUCH_SIGNAL, Platform};
pub use release::Release;
pub use report::{
    Aftermath, Chances, Covered, HostOutcome, HostReport, Mode, Origin, Report, RuleReport, RuleVerdict,
    SCHEMA_VERSION, ServerReport, Shard, SkippedCase, Starts, Thin, TrialReport, Unjudged, Verdict,
};
pub use rule_id::RuleId;
pub use scenario::{Capabilities, Endpoint, PidNamespace, Scenario, Stdio};
pub use selection::Selection;
pub use software::{Package, Software};
pub use state::{Change, CopyRecord, IsolationKind, SCRATCH, Verified, Verify};
pub use status::{SignalName, Status};
pub use step::{
    Force, HandshakeMode, IdStyle, NoticedFirst, RequestKind, Scope, Signal, Step, Stream, Target, When, WriteStyle,
};
pub use store::{CallResult, HeldChange, Operation, Stage, Store, UNIQUE, Write, is_a_runtimes};
pub use tally::Tally;
#[cfg(test)]
pub(crate) use text::is_default;
pub use text::roughly;
pub use text::{counted, millis, seconds, shorten};
pub use trace::{Runtime, Trace, TraceShape};
pub use trial_id::{TrialId, TrialSource};

//! The plain data that flows through halfclose: scenario, history, finding, report.

mod abandoned;
mod baseline;
mod case;
mod client;
mod diagnosis;
mod dialect;
mod expected;
mod finding;
mod finding_id;
mod fix;
mod history;
mod pause;
mod platform;
mod report;
mod rule_id;
mod scenario;
mod selection;
mod software;
mod state;
mod status;
mod step;
mod tally;
mod text;
mod trace;
mod trial_id;

pub use abandoned::Abandoned;
pub use baseline::{Baseline, Footprint, OrderlyEnding};
pub use case::{Case, Recorded};
pub use client::{
    Action, Cell, CellOutcome, CellReport, ClientHistory, Ending, Manner, Observation, Part, Played, Reply,
    SERVER_PLACEHOLDER, SLOW_EXIT, SpawnShape,
};
pub use diagnosis::{Diagnosis, Obstacle, Reason, Symptom};
pub use dialect::{Call, Dialect, Document, Framing, Protocol};
pub use expected::{ExpectedFailure, List};
pub use finding::{Fault, Faults, Finding, HitRate, Impact, Lane, Language, Level, Mark, Moment, Shrunk};
pub use finding_id::{Allowed, FindingId};
pub use fix::{Fix, FixKind};
pub(crate) use history::select;
pub use history::{
    EscalationStep, Event, EventKind, Exit, History, Id, Lingering, Malformed, Process, Request, Response, RpcError,
    StrayKind, Survey,
};
pub use pause::{DEFAULT_IDLE, Pause, WATCHDOG_PERIOD};
pub use platform::{NO_SUCH_SIGNAL, Platform};
pub use report::{
    Chances, Covered, HostOutcome, HostReport, Mode, Origin, Report, RuleReport, RuleVerdict, SCHEMA_VERSION,
    ServerReport, Shard, SkippedCase, Starts, Thin, TrialReport, Unjudged, Verdict,
};
pub use rule_id::RuleId;
pub use scenario::{Capabilities, Endpoint, PidNamespace, Scenario, Stdio};
pub use selection::Selection;
pub use software::{Package, Software};
pub use state::{Change, SCRATCH, Verified, Verify};
pub use status::{SignalName, Status};
pub use step::{
    Force, HandshakeMode, IdStyle, NoticedFirst, RequestKind, Scope, Signal, Step, Stream, Target, When, WriteStyle,
};
pub use tally::Tally;
#[cfg(test)]
pub(crate) use text::is_default;
pub use text::{counted, millis, seconds, shorten};
pub use trace::{Runtime, Trace, TraceShape};
pub use trial_id::{TrialId, TrialSource};

//! Everything between a command line and a report.
//!
//! ```text
//! control runs ─► Isolation, Profile ─┐
//! cases, generator ───────────────────┴─► plan ─► rounds of trials ─► ledger ─► report
//!                                                       ▲               │
//!                                                       └─── sample ◄── triage
//! ```
//!
//! `discover` decides once which files the trials work on (the `Isolation`), and measures the server (the `Profile`).
//! `plan` turns those two and the cases into rounds of trials, each trial with its reason. The `ledger` adds up what the
//! trials show, by cause. `triage` looks at each new cause again, always through `sample`. `conduct.rs` has that order.
//!
//! The `Runner` applies the isolation to every trial, control run and probe. `HALFCLOSE_LOG=info` shows why each start of
//! the server was made.
//!
//! For example, a server that ignores SIGTERM does well in its control run, so each trial gets a private copy. The
//! plan's first round has the case `sigterm`, which shows the hang. Triage samples that scenario alone until it shows
//! once more, and the report has the finding `sigterm:exit-on-signal`.

mod capacity;
mod cause;
pub mod client;
mod conduct;
mod discover;
mod executor;
mod interference;
mod isolation;
mod known_hangs;
mod layout;
mod ledger;
mod plan;
mod profile;
mod repro;
mod request;
mod reuse;
mod round;
mod runner;
mod sample;
mod scheduler;
mod self_test;
mod specs;
mod start_check;
mod state;
mod subject;
mod summary;
#[cfg(test)]
mod tests;
mod triage;
mod trial;
mod unjudged;

pub use conduct::{Outcome, run};
pub use repro::save::slug;
pub use request::{Configured, Progress, Server, Settings, Share, User, Work};
pub use scheduler::Scheduler;
pub use self_test::self_test;

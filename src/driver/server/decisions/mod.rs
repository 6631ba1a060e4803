//! How a server's life ends, as state machines without I/O.
//!
//! Each machine is a [`Policy`]. It is shown what has been [`Seen`] so far, and names the next [`Action`], which
//! `ending.rs` performs on the session. [`Exit`] follows the last step, [`HostEscalation`] is one `escalate` step,
//! [`Abandonment`] ends a trial that cannot be judged, and [`Patience`] does all the signalling in a trial on the
//! user's real files.

mod abandonment;
mod escalation;
mod exit;
mod patience;
mod phase;
mod policy;

pub use abandonment::Abandonment;
pub use escalation::HostEscalation;
pub use exit::Exit;
pub use patience::Patience;
pub use phase::Phase;
pub use policy::{Action, Limit, Outcome, Policy, Seen, Until};

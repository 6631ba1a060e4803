//! Runs one scenario against one fresh process, and only records.
//!
//! The checker hands each trial to a warden through [`Wardens`]. Everything else here runs inside that process.

pub mod client;
mod clock;
mod conversation;
mod deadline;
mod ending;
mod escalation;
mod family;
mod handle;
mod listener;
mod orderings;
mod outbox;
mod plan;
mod recorder;
mod speaking;
mod steps;
mod survey;
mod traces;
mod trial;
mod warden;

pub use handle::Wardens;
pub use plan::{HOST_PID, Launch, Notice, Plan, Purpose};
pub use warden::serve_if_warden;

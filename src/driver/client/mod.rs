//! A trial of a client: runs one cell against one fresh client, and only records.

mod job;
mod plan;
mod played;
mod stub;
mod trial;

pub use plan::ClientPlan;

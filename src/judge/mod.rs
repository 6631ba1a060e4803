//! The only place that derives a verdict: for a run, a merge of shards, a client and expected failures alike.
//!
//! Whoever has evidence fills a report with tallies and findings, and then calls [`conclude`].

mod identity;
mod merge;
mod policy;
mod verdict;

pub use identity::{Identity, named, suffices};
pub use merge::add_up;
pub use policy::Policy;
pub use verdict::{conclude, expect, overall, unconcluded};

//! The only place that derives a verdict.
//!
//! Other modules gather evidence and put it in a report: a *tally* for each rule, which counts the trials that tested
//! it, and a *finding* for each cause of misbehaviour. [`conclude`] then works out whether each finding fails the run,
//! and from that the verdict on each rule and on the server. A failure wins over a doubt, a doubt wins over a pass,
//! and a rule that no trial tested is skipped, never passed.
//!
//! Verdicts are functions of that evidence alone, so they can be derived again when it changes. For example, two
//! shards tested `exit-on-eof` 3 and 4 times, and the second found `eof:exit-on-eof`. [`add_up`] gives a tally of 7 and
//! a failed rule. If a file of expected failures lists that id, [`Results::judge_by`] turns the failure into a pass.
//!
//! The narrower questions are answered here too: whether a commit is bad ([`look_for`]), whether a failure is new
//! ([`Comparison`]), and whether a server leaks ([`has_impact`], [`on_installed`]).

mod comparison;
mod excuse;
mod expected;
mod guard;
mod identity;
mod impact;
mod merge;
mod policy;
mod reach;
mod releases;
mod trigger;
mod verdict;

pub use comparison::{Change, Comparison, Pair};
pub use excuse::Excuses;
pub use expected::Results;
pub use guard::{GuardEffect, guard_effect};
pub use identity::{Identity, named, suffices};
pub use impact::{Answer, HOST_DEATH, has_impact, leaks, leaks_when, on_installed};
pub use merge::add_up;
pub use policy::{Policy, attribute};
pub use reach::ENOUGH_SIGHTINGS;
pub use verdict::{conclude, expect_nothing, is_unjudged, look_for, overall, unconcluded};

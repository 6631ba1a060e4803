//! Turns a report into text. Nothing here touches a file or a stream.

pub mod comparison;
mod diff;
mod finding;
pub mod fixes;
mod hosts;
pub mod inert;
pub mod json;
pub mod manual;
pub mod page;
mod terminal;
#[cfg(test)]
mod tests;

pub use diff::diff;
pub use terminal::{server_report, terminal};

//! Turns a report into text. Nothing here touches a file or a stream.

mod badge;
mod brief;
mod certificate;
mod checks;
mod diff;
mod entry;
mod escaper;
mod finding;
pub mod fixes;
mod hosts;
mod html;
mod issue;
pub mod json;
mod junit;
pub mod leaks;
pub mod manual;
mod markdown;
mod matrix;
pub mod merge;
mod overview;
pub mod page;
mod story;
mod terminal;
#[cfg(test)]
mod tests;

pub use crate::wire::inert;
pub use badge::badge;
pub use brief::{brief, brief_server_report};
pub use checks::checks;
pub use diff::diff;
pub use entry::fixes_text;
pub use html::html;
pub use issue::issues;
pub use junit::junit;
pub use markdown::markdown;
pub use terminal::terminal;

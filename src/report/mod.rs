//! Turns a report into text: the terminal's, JSON, JUnit, Markdown, HTML and a badge. `running` does so for `ps`.
//!
//! Every format is a pure function of one `Report`, the value that `--json` writes. Nothing here touches a file or a
//! stream, or derives a verdict, so a saved report renders just as the run did. `json` is the only reader.
//!
//! The formats share one layout. A report has a *section* for each server or client. In a section, findings with one
//! root form a *story*, which is told once, and a *certificate* lists what the run covered and what it excused. For
//! example, `eof:no-orphans` and `sigint:no-orphans` that name the same child are one story, "It leaks a process".
//!
//! Much of the text comes from the server under test. It reaches the output only through `page`, a template or the
//! helpers in `markdown`, all of which escape it.

mod badge;
mod brief;
mod certificate;
mod checks;
mod diff;
mod escaper;
mod finding;
pub mod fixes;
pub mod glossary;
mod hosts;
mod html;
mod issue;
pub mod json;
mod junit;
pub mod leaks;
mod listing;
pub mod manual;
mod markdown;
mod matrix;
pub mod merge;
mod overview;
pub mod page;
mod requirements;
pub mod running;
mod section;
mod story;
mod terminal;
#[cfg(test)]
mod tests;
mod words;

pub use badge::badge;
pub use brief::{brief, brief_server_report};
pub use checks::checks;
pub use diff::diff;
pub use fixes::fixes_text;
pub use html::html;
pub use issue::issues;
pub use junit::junit;
pub use listing::list;
pub use markdown::markdown;
pub use terminal::terminal;

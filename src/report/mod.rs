//! Turns a report into text. Nothing here touches a file or a stream.

mod finding;
pub mod inert;
pub mod json;
pub mod page;
mod terminal;

pub use terminal::{server_report, terminal};

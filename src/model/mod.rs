//! The plain data that flows through halfclose: scenario, history, finding, report.

mod abandoned;
mod baseline;
mod case;
mod client;
mod dialect;
mod finding;
mod history;
mod pause;
mod report;
mod scenario;
mod status;
mod step;
mod text;
mod trace;

pub use abandoned::*;
pub use baseline::*;
pub use case::*;
pub use client::*;
pub use dialect::*;
pub use finding::*;
pub use history::*;
pub use pause::*;
pub use report::*;
pub use scenario::*;
pub use status::*;
pub use step::*;
pub use text::*;
pub use trace::*;

//! The built-in server, with switchable defects and near misses.

use crate::model::Protocol;

/// One way to run the specimen, and what `check` has to say about it.
pub struct Specimen {
    pub name: &'static str,
    pub about: &'static str,
    pub protocol: Protocol,
    /// Exactly the ids of the failing findings; empty for a near miss.
    pub findings: &'static [&'static str],
    /// The cases that `demo` runs on it: few, and enough to show the first finding or the near miss.
    pub cases: &'static [&'static str],
}

pub fn catalogue() -> &'static [Specimen] {
    todo!()
}

/// `halfclose specimen ARGS…`
pub fn main(_args: &[String]) -> std::process::ExitCode {
    todo!()
}

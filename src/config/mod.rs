//! Reads and writes the files that users keep.

mod built_in;
mod case_reader;
mod case_writer;
mod file;
#[cfg(test)]
mod tests;

pub use built_in::built_in_cases;
pub use case_reader::{load_case, load_cases, parse_case};
pub use case_writer::case_to_toml;
pub use file::{FileError, read_text};

/// The `version` of the case format.
const CASE_VERSION: i64 = 1;

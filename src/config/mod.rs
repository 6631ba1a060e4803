//! Reads and writes the files that users keep.

use crate::model::Case;
use std::path::Path;

/// Displays as `file:line: cause`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

/// In the order in which they run: the simplest first.
pub fn built_in_cases() -> Vec<Case> {
    todo!()
}

pub fn load_case(_path: &Path) -> Result<Case, FileError> {
    todo!()
}

pub fn load_cases(_folder: &Path) -> Result<Vec<Case>, FileError> {
    todo!()
}

pub fn case_to_toml(_case: &Case) -> String {
    todo!()
}

/// The text of a file, whatever its encoding and within the size limit.
pub fn read_text(_path: &Path) -> Result<String, FileError> {
    todo!()
}

//! Refuses a file that parsing would blow up. A token of one byte can become a node of hundreds.

use super::FileError;
use std::path::Path;
use toml_parser::lexer::TokenKind;

/// Room for 10,000 steps with every key.
const MOST_TOKENS: usize = 250_000;
/// Claude Code keeps its history in the same file as its servers.
const MOST_JSON_TOKENS: usize = 600_000;
/// For a value that is copied into every trial, such as the requests.
const MOST_COPIED_BYTES: usize = 256 * 1024;

fn too_many(path: &Path, limit: usize) -> FileError {
    let thousands = limit / 1000;
    FileError::whole(path, format_args!("the file holds more than the limit of {thousands},000 keys, values and marks"))
}

pub fn check_toml(path: &Path, text: &str) -> Result<(), FileError> {
    let mut tokens = toml_parser::Source::new(text).lex().filter(|token| token.kind() != TokenKind::Whitespace);
    tokens.nth(MOST_TOKENS).map_or(Ok(()), |_| Err(too_many(path, MOST_TOKENS)))
}

/// Its scanner looks ahead without bound, so the marks that can start a node are counted instead.
pub fn check_yaml(path: &Path, text: &str) -> Result<(), FileError> {
    let mut marks = text.bytes().filter(|byte| b"\n,:-?[{&*!\"'".contains(byte));
    marks.nth(MOST_TOKENS).map_or(Ok(()), |_| Err(too_many(path, MOST_TOKENS)))
}

pub fn check_json(path: &Path, text: &str) -> Result<(), FileError> {
    let mut scanner = jsonc_parser::Scanner::new(text, &Default::default());
    // The parser stops at the same error, and words it.
    let mut tokens = std::iter::from_fn(|| scanner.scan().ok()?);
    tokens.nth(MOST_JSON_TOKENS).map_or(Ok(()), |_| Err(too_many(path, MOST_JSON_TOKENS)))
}

pub fn size_problem(key: &str, bytes: usize) -> Option<String> {
    (bytes > MOST_COPIED_BYTES).then(|| format!("`{key}` is larger than the limit of {} KiB", MOST_COPIED_BYTES / 1024))
}

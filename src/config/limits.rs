//! Refuses a file that parsing would blow up. A token of one byte can become a node of hundreds.

use super::FileError;
use crate::model::{Call, RequestKind, Scenario, Step};
use std::path::Path;
use toml_parser::lexer::TokenKind;

/// Room for 10,000 steps with every key.
const MOST_TOKENS: usize = 250_000;
/// Claude Code keeps its history in the same file as its servers.
const MOST_JSON_TOKENS: usize = 600_000;
/// For a value that is copied into every trial, such as the requests.
const MOST_COPIED_BYTES: usize = 256 * 1024;
/// A trial keeps a record of each request, and holds those that its server has not read yet.
const MOST_REQUESTS: usize = 50_000;
const MOST_REQUEST_BYTES: usize = 100_000_000;
const PADDED_BYTES: usize = 100_000;

fn too_many(path: &Path, limit: usize) -> FileError {
    let thousands = limit / 1000;
    FileError::whole(path, format_args!("the file holds more than the limit of {thousands},000 keys, values and marks"))
}

pub fn check_toml(path: &Path, text: &str) -> Result<(), FileError> {
    let mut tokens = toml_parser::Source::new(text).lex().filter(|token| token.kind() != TokenKind::Whitespace);
    tokens.nth(MOST_TOKENS).map_or(Ok(()), |_| Err(too_many(path, MOST_TOKENS)))
}

/// Counts the marks that can start a node, because the parser may buffer them all before its own limits apply.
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

/// Why a trial could not hold a scenario's requests in memory, where `calls` are its slow ones.
pub fn traffic_problem(scenario: &Scenario, calls: &[Call]) -> Option<String> {
    let size = |call: &Call| call.method.len() + call.params.as_ref().map_or(0, |params| params.to_string().len());
    let slow = (calls.len().max(1), calls.iter().map(size).sum());
    let (mut requests, mut bytes) = (0usize, 0usize);
    for step in &scenario.steps {
        let Step::Request { kind, count, .. } = *step else { continue };
        let (each, size) = match kind {
            RequestKind::Slow => slow,
            RequestKind::Padded => (1, PADDED_BYTES),
            _ => (1, 0),
        };
        requests = requests.saturating_add(each * usize::from(count));
        bytes = bytes.saturating_add(size.saturating_mul(count.into()));
    }
    if bytes > MOST_REQUEST_BYTES {
        let (megabytes, limit) = (bytes.div_ceil(1_000_000), MOST_REQUEST_BYTES / 1_000_000);
        return Some(format!("its requests add up to {megabytes} MB, more than the limit of {limit} MB for one case"));
    }
    let thousands = MOST_REQUESTS / 1000;
    (requests > MOST_REQUESTS).then(|| format!("it sends more requests than the limit of {thousands},000 for one case"))
}

//! Turns a user's file into text, and a place in that text into an error.

use crate::sys::files;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

const MAX_MEBIBYTES: u64 = 16;
const MAX_BYTES: u64 = MAX_MEBIBYTES << 20;
const MAX_CAUSE_CHARS: usize = 400;

/// Displays as `file:line: cause`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

impl FileError {
    pub(super) fn whole(path: &Path, cause: impl Display) -> Self {
        Self::new(path.display(), cause)
    }

    /// An error on the line of `text` that holds the byte at `offset`.
    pub(super) fn at(path: &Path, text: &str, offset: usize, cause: impl Display) -> Self {
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        // Text pasted from a web page has them, and they look like any space.
        let is_pasted = text.split('\n').nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
        let hint = if is_pasted { " (this line holds a no-break space)" } else { "" };
        Self::new(format_args!("{}:{line}", path.display()), format_args!("{cause}{hint}"))
    }

    /// A cause may quote the file, which must not steer or flood the terminal.
    fn new(place: impl Display, cause: impl Display) -> Self {
        let message = format!("{place}: {}", crate::model::shorten(&cause.to_string(), MAX_CAUSE_CHARS));
        let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        Self(message.chars().map(shown).collect())
    }
}

/// The text of a file, whatever its encoding and within the size limit.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let bytes = read_bytes(path).map_err(|cause| FileError::whole(path, cause))?;
    let (text, _, malformed) = encoding_without_bom(&bytes).decode(&bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        Some(offset) => Err(FileError::at(path, &text, offset, "this is not UTF-8 or UTF-16 text; save it as UTF-8")),
        None => Ok(text.into_owned()),
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Asked before opening, because opening a FIFO waits for a writer.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() { "a folder" } else { "a pipe, socket or device" };
        return Err(io::Error::other(format!("this is {kind}, not a file")));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("the file is larger than the limit of {MAX_MEBIBYTES} MiB")));
    }
    Ok(bytes)
}

/// Each of our formats starts with an ASCII character, which has a zero byte in UTF-16.
fn encoding_without_bom(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [0, 1..=255, ..] => UTF_16BE,
        [1..=255, 0, ..] => UTF_16LE,
        _ => UTF_8,
    }
}

pub fn replace(path: &Path, text: &str) -> Result<(), FileError> {
    files::replace(&files::resolved(path), text).map_err(|cause| cannot_write(path, &cause))
}

pub fn check_writable(path: &Path) -> Result<(), FileError> {
    files::check_replaceable(&files::resolved(path)).map_err(|cause| cannot_write(path, &cause))
}

fn cannot_write(path: &Path, cause: &io::Error) -> FileError {
    FileError::whole(path, format_args!("cannot write this file: {}", cause.kind()))
}

//! Turns a user's file into text, and a place in that text into an error.

use crate::sys::files;
use encoding_rs::UTF_8;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

const MAX_MEBIBYTES: u64 = 16;
const MAX_BYTES: u64 = MAX_MEBIBYTES << 20;
const HEAD_BYTES: u64 = 64 << 10;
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

/// The text of a file within the size limit: UTF-8, or UTF-16 after a byte order mark.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let bytes = read_bytes(path, MAX_BYTES + 1)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(FileError::whole(path, format_args!("the file is larger than the limit of {MAX_MEBIBYTES} MiB")));
    }
    decoded(path, &bytes)
}

/// The same without a limit, for a file that halfclose wrote.
pub fn read_whole(path: &Path) -> Result<String, FileError> {
    decoded(path, &read_bytes(path, u64::MAX)?)
}

fn decoded(path: &Path, bytes: &[u8]) -> Result<String, FileError> {
    let (text, _, malformed) = UTF_8.decode(bytes);
    let (offset, cause) = match (text.find('\0'), text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed)) {
        (Some(offset), _) => (offset, "this holds NUL bytes, as UTF-16 without a byte order mark (BOM) does"),
        (None, Some(offset)) => (offset, "this is not UTF-8 or UTF-16 text"),
        (None, None) => return Ok(text.into_owned()),
    };
    Err(FileError::at(path, &text, offset, format_args!("{cause}; save it as UTF-8")))
}

/// Enough of the start of a file to tell its format.
pub fn read_head(path: &Path) -> Result<String, FileError> {
    Ok(UTF_8.decode(&read_bytes(path, HEAD_BYTES)?).0.into_owned())
}

fn read_bytes(path: &Path, most: u64) -> Result<Vec<u8>, FileError> {
    let read = || {
        // Asked before opening, because opening a FIFO waits for a writer.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            let kind = if metadata.is_dir() { "a folder" } else { "a pipe, socket or device" };
            return Err(io::Error::other(format!("this is {kind}, not a file")));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|cause| FileError::whole(path, cause))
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

//! Reads a server's own files, in bounded time and memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

const LONGEST_TEXT: u64 = 8 << 20;
const MOST_SEARCHED: u64 = 256 << 20;
const CHUNK: usize = 1 << 20;

/// Opening a named pipe would block.
fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

pub fn text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    open(path)?.take(LONGEST_TEXT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Gives `parse` up to `length` bytes after each `mark` in a file, until it accepts them.
pub fn search<T>(path: &Path, mark: &[u8], length: usize, parse: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
    let (mut file, mut bytes) = (open(path)?, Vec::new());
    for start in (0..MOST_SEARCHED.min(file.metadata().ok()?.len())).step_by(CHUNK) {
        bytes.clear();
        file.seek(SeekFrom::Start(start)).ok()?;
        file.by_ref().take((CHUNK + mark.len() + length) as u64).read_to_end(&mut bytes).ok()?;
        let ends = memchr::memmem::find_iter(&bytes, mark).take_while(|at| *at < CHUNK).map(|at| at + mark.len());
        if let Some(found) = ends.filter_map(|end| parse(&bytes[end..bytes.len().min(end + length)])).next() {
            return Some(found);
        }
    }
    None
}

/// The version number that `bytes` start with.
pub fn leading_version(bytes: &[u8]) -> Option<String> {
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.');
    Some(digits.map(|byte| char::from(*byte)).collect::<String>()).filter(|version| version.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_found_across_two_chunks_and_after_a_false_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("/sdk-x{}/sdk-1.2.3/", " ".repeat(CHUNK - 8))).unwrap();
        assert_eq!(search(file.path(), b"/sdk-", 20, leading_version).as_deref(), Some("1.2.3"));
    }
}

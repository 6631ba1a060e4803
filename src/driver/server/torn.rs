//! Looks in a trial's scratch folder for a JSON file that an ending has left empty or cut off.

use serde::de::IgnoredAny;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: u64 = 32 << 20;

/// Its path in the folder. It only chooses the words of a fix, so it looks no further than is quick.
pub fn torn_file(scratch: &Path) -> Option<PathBuf> {
    let mut room = MOST_BYTES;
    let mut is_torn = |path: &Path| {
        let size = path.metadata().ok()?.len();
        room = room.checked_sub(size)?;
        let values = serde_json::Deserializer::from_reader(BufReader::new(File::open(path).ok()?));
        Some(size == 0 || values.into_iter::<IgnoredAny>().find_map(Result::err).is_some_and(|error| error.is_eof()))
    };
    let is_json = |path: &PathBuf| path.extension().is_some_and(|it| it == "json" || it == "jsonl");
    let files = WalkDir::new(scratch).into_iter().take(MOST_ENTRIES).flatten().filter(|it| it.file_type().is_file());
    let torn = files.map(|entry| entry.into_path()).filter(is_json).find(|path| is_torn(path) == Some(true))?;
    Some(torn.strip_prefix(scratch).ok()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_json_that_is_empty_or_ends_too_soon_is_torn() {
        let is_torn = |name: &str, text: &str| {
            let scratch = tempfile::tempdir().unwrap();
            std::fs::write(scratch.path().join(name), text).unwrap();
            torn_file(scratch.path()) == Some(name.into())
        };
        assert!(is_torn("a.json", "") && is_torn("a.json", r#"{"a":"b"#) && is_torn("a.jsonl", "{}\n{"));
        assert!(!is_torn("a.jsonl", "{}\n{}\n") && !is_torn("a.json", "// no JSON") && !is_torn("lock", ""));
    }
}

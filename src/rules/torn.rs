//! Tells a file that an ending cut off in mid-write from a save that never began, since their fixes differ.

use crate::model::{Fix, FixKind, History};

/// What the JSON readers of Node, Python, Go and Rust say of text that ends too soon.
const CUT_OFF: [&str; 5] =
    ["Unexpected end of JSON", "Unterminated string", "JSONDecodeError", "unexpected end of JSON", "EOF while parsing"];

/// `complaint` is what the next copy or the `--verify` command printed.
pub fn fix(history: &History, complaint: &str) -> Option<Fix> {
    let file = match &history.torn {
        Some(path) => crate::model::shorten(&path.file_name()?.to_string_lossy(), 80),
        None => CUT_OFF.iter().any(|words| complaint.contains(words)).then(|| "a file".into())?,
    };
    Some(FixKind::SaveByRenaming.worded(format!("{file} was cut off in mid-write, so write a new file and rename it")))
}

//! Says what would be lost if a file were written over.

use super::format::Format;
use crate::config::{self, Kind};
use crate::model::Report;
use crate::sys::files::resolved;
use std::path::Path;

/// Whether two paths name one file, through any link, or will once it exists.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    // Comparing opens both, and opening a named pipe would wait for its writer.
    let are_files = one.is_file() && other.is_file();
    resolved(one) == resolved(other) || (are_files && same_file::is_same_file(one, other).unwrap_or(false))
}

/// What one of halfclose's files holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Report(Format),
    Kept(Kind),
}

impl Content {
    /// Why this cannot be written to `path`: the file there is another kind of halfclose's.
    pub fn conflict_at(self, path: &Path) -> Option<String> {
        let kept = || Kind::of(path, &config::read_text(path).ok()?).map(Self::Kept);
        let held = match Format::of_file(path).map(Self::Report).or_else(kept).filter(|held| *held != self)? {
            Self::Report(format) => format!("a report that {} wrote", format.flag()),
            Self::Kept(kind) => kind.in_words().into(),
        };
        Some(format!("{} is {held}; name another file, or delete it first", path.display()))
    }
}

/// Whether a merge may replace `old`. An earlier merge can be made again, and the report of a run cannot.
pub fn may_replace(old: &Report, merged: &Report, are_shards: bool) -> bool {
    let commands = |report: &Report| -> Vec<Vec<String>> {
        report.servers.iter().chain(&report.clients).map(|one| one.command.clone()).collect()
    };
    // Release 0.1.0 did not mark what it merged.
    let is_an_earlier_merge =
        old.shard.is_none() && commands(old) == commands(merged) && (are_shards || old.time == merged.time);
    old.derived || is_an_earlier_merge
}

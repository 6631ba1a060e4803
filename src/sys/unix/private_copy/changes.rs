//! Reads from the upper layers of a copy what was changed in it.

use super::layers::Layers;
use crate::model::{Change, CopyRecord, is_a_runtimes};
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::SystemTime;
use walkdir::WalkDir;

/// A launcher may unpack a whole package. The first of its files say as much as all.
const MOST_READ: usize = 5000;

/// Only for a process that sees the real files. `opened` is when the copy was made.
pub fn record(layers: &Layers, opened: SystemTime) -> CopyRecord {
    let (mut record, temporary_folder) = (CopyRecord::default(), crate::sys::files::resolved(&std::env::temp_dir()));
    for (target, overlay) in layers.overlays() {
        for entry in WalkDir::new(&overlay.upper).min_depth(1).into_iter().flatten().take(MOST_READ) {
            let (Ok(copy), Ok(inside)) = (entry.metadata(), entry.path().strip_prefix(&overlay.upper)) else {
                continue;
            };
            let path = target.join(inside);
            let real = fs::symlink_metadata(&path).ok();
            record.bytes += copy.blocks() * 512;
            let is_newer = |real: &Metadata| !real.is_dir() && real.modified().is_ok_and(|time| time > opened);
            record.real_files_changed |= real.as_ref().is_some_and(is_newer);
            let was_only_opened =
                |real: &Metadata| (real.len(), real.modified().ok()) == (copy.len(), copy.modified().ok());
            // A folder is copied up for a change in it. If it is empty, a file came and went.
            let is_touched =
                !has_entries(entry.path()) && real.as_ref().is_none_or(|real| copy.is_dir() || !was_only_opened(real));
            record.was_written |= is_touched && !is_a_runtimes(&path.join("")) && !is_ours(&path);
            let is_new_there = real.is_none() && path.parent() == Some(&temporary_folder);
            if is_new_there && !is_a_runtimes(&path.join("")) && !is_ours(&path) {
                record.temporary.push(path.clone());
            }
            if is_whiteout(&copy) {
                record.changes.push(Change::Removed(path));
            } else if real.is_none_or(|real| !copy.is_dir() && !was_only_opened(&real)) && !has_entries(entry.path()) {
                record.changes.push(Change::Wrote(path));
            }
        }
    }
    // The files near the top of a folder say most.
    record.changes.sort_by_cached_key(|change| (change.path().components().count(), change.clone()));
    record.changes.truncate(Change::MOST_KEPT);
    record.temporary.truncate(Change::MOST_KEPT);
    record
}

/// Whether it is in one of a trial's own folders.
fn is_ours(path: &std::path::Path) -> bool {
    const RANDOM_LETTERS: usize = 6;
    let random_parts = path.iter().filter_map(|name| name.to_str()?.strip_prefix(crate::sys::files::TEMPORARY_PREFIX));
    random_parts.map(str::len).any(|length| length == RANDOM_LETTERS)
}

/// An overlay marks a removed file with a character device of number 0.
fn is_whiteout(file: &Metadata) -> bool {
    file.file_type().is_char_device() && file.rdev() == 0
}

/// A new folder is listed only if nothing in it is.
fn has_entries(path: &std::path::Path) -> bool {
    !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
}

//! Counts a server's changes to files, and holds it just before the one that a scenario names.
//!
//! The run that lists the changes and the trial that holds one count alike, so a number from the first finds its change in
//! the second. Only one thread is ever held. The others go on, as they would beside a slow disk.

use crate::driver::spec::Spec;
use crate::model::{Operation, Stage, Write, is_a_runtimes};
use crate::sys::Pid;
use crate::sys::write_filter::{Stopped, WriteFilter};
use itertools::Itertools;
use std::path::{Path, PathBuf};

/// A stage with more kinds of change than this is unpacking something.
const MOST_KINDS: usize = 1000;
/// After this many calls, the session gets a turn to read and to reap.
const CALLS_AT_ONCE: usize = 100;

#[derive(Default)]
pub struct FileWatch {
    /// Changes outside this folder are not counted. It keeps a trial on the real files from tearing one of those.
    only_inside: Option<PathBuf>,
    wanted: Option<(Stage, Write)>,
    stages: Vec<Kinds>,
    held: Option<(u64, Pid)>,
    /// The file that the held change was to write to, if the server had emptied it.
    pub torn: Option<PathBuf>,
    truncated: Option<PathBuf>,
}

/// Each kind of change in one stage, in order, and how often it came.
struct Kinds(Stage, Vec<((Operation, String), u16)>);

impl FileWatch {
    pub fn new(spec: &Spec, scratch: Option<&Path>) -> Self {
        // No path lies inside that of the null device.
        let own_folder = || scratch.map_or("/dev/null".into(), crate::sys::files::resolved);
        Self {
            only_inside: spec.copy.is_none().then(own_folder),
            wanted: spec.scenario.held_stage().map(|stage| (stage, spec.scenario.writing.unwrap_or_default())),
            stages: vec![Kinds(Stage::Start, Vec::new())],
            ..Self::default()
        }
    }

    /// Stages only move forwards.
    pub fn enter(&mut self, stage: Stage) {
        if self.stages.last().is_some_and(|Kinds(last, _)| *last < stage) {
            self.stages.push(Kinds(stage, Vec::new()));
        }
    }

    pub fn held_thread(&self) -> Option<Pid> {
        self.held.map(|(_, thread)| thread)
    }

    /// Lets the waiting calls go on, but for the one that is wanted. Returns the change if it has just come.
    pub fn serve(&mut self, filter: &WriteFilter) -> Option<(Operation, PathBuf)> {
        for Stopped { id, thread, change } in std::iter::from_fn(|| filter.next()).take(CALLS_AT_ONCE) {
            match change.filter(|(operation, path)| self.is_the_wanted(*operation, path)) {
                Some(change) => {
                    self.held = Some((id, thread));
                    return Some(change);
                }
                None => filter.release(id),
            }
        }
        None
    }

    /// Lets a held change go on, and holds no other.
    pub fn release(&mut self, filter: &WriteFilter) {
        self.wanted = None;
        self.held.take().inspect(|(id, _)| filter.release(*id));
    }

    /// Counts a change.
    fn is_the_wanted(&mut self, operation: Operation, path: &Path) -> bool {
        let is_counted =
            !is_a_runtimes(path) && self.only_inside.as_ref().is_none_or(|folder| path.starts_with(folder));
        let Some(Kinds(stage, kinds)) = self.stages.last_mut().filter(|_| is_counted) else { return false };
        let kind = (operation, without_numbers(path));
        if kinds.len() < MOST_KINDS && kinds.iter().all(|(known, _)| *known != kind) {
            kinds.push((kind.clone(), 0));
        }
        let Some((place, (_, times))) = kinds.iter_mut().find_position(|(known, _)| *known == kind) else {
            return false;
        };
        *times = times.saturating_add(1);
        let is_wanted =
            self.wanted.take_if(|it| *it == (*stage, Write { kind: place as u16 + 1, time: *times })).is_some();
        if is_wanted {
            self.torn = self.truncated.take().filter(|emptied| emptied == path && operation == Operation::Write);
        } else if operation == Operation::Truncate {
            self.truncated = Some(path.into());
        }
        is_wanted
    }

    /// The first change of each kind, and the second where a file is written in pieces.
    pub fn list(&self) -> Vec<(Stage, Write)> {
        let mut list = Vec::new();
        for Kinds(stage, kinds) in &self.stages {
            for (kind, ((operation, _), times)) in (1..).zip(kinds) {
                let most = if *operation == Operation::Write { 2 } else { 1 };
                list.extend((1..=most.min(*times)).map(|time| (*stage, Write { kind, time })));
            }
        }
        list
    }
}

/// A path with `*` for each generated word in the file's name, so that a finding reads the same in every trial.
pub fn with_wildcards(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let words = name.chars().chunk_by(|c| c.is_alphanumeric());
    let words = words.into_iter().map(|(_, word)| String::from_iter(word));
    let is_generated = |word: &str| word.len() > 2 && word.matches(|c: char| c.is_ascii_digit()).count() > 1;
    let name: String = words.map(|word| if is_generated(&word) { "*".into() } else { word }).collect();
    path.with_file_name(name).to_string_lossy().into()
}

/// Files whose names differ only in words with a digit, such as a pid or a date, are of one kind.
fn without_numbers(path: &Path) -> String {
    let path = path.to_string_lossy();
    path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.contains(|c: char| c.is_ascii_digit())).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use Operation::{Create, Rename, Truncate};

    fn watch(wanted: Option<(Stage, Write)>) -> FileWatch {
        FileWatch { wanted, stages: vec![Kinds(Stage::Start, Vec::new())], ..FileWatch::default() }
    }

    #[test]
    fn kinds_are_numbered_in_each_stage_and_temporary_names_are_one_kind() {
        let mut watch = watch(None);
        watch.is_the_wanted(Create, Path::new("/d/lock"));
        watch.is_the_wanted(Create, Path::new("/d/__pycache__/a.pyc"));
        watch.enter(Stage::Call);
        for (operation, path) in
            [(Operation::Write, "/d/t.1"), (Rename, "/d/a"), (Operation::Write, "/d/t.2"), (Rename, "/d/a")]
        {
            watch.is_the_wanted(operation, Path::new(path));
        }
        let listed = Vec::from_iter(watch.list().into_iter().map(|(stage, it)| (stage, it.kind, it.time)));
        assert_eq!(listed, [(Stage::Start, 1, 1), (Stage::Call, 1, 1), (Stage::Call, 1, 2), (Stage::Call, 2, 1)]);
    }

    #[test]
    fn generated_words_of_a_name_are_shown_as_wildcards() {
        let shown = ["/d1234/notes.v2.json.48213.3fa9c1.tmp", "/d/db.sqlite3"].map(|it| with_wildcards(Path::new(it)));
        assert_eq!(shown.map(PathBuf::from), ["/d1234/notes.v2.json.*.*.tmp", "/d/db.sqlite3"].map(PathBuf::from));
    }

    #[test]
    fn a_write_is_held_once_and_known_to_tear_a_file_that_was_emptied() {
        let (mut watch, file) = (watch(Some((Stage::Start, Write { kind: 2, time: 1 }))), Path::new("/d/a"));
        let held = [Truncate, Operation::Write, Operation::Write].map(|it| watch.is_the_wanted(it, file));
        assert_eq!((held, watch.torn.as_deref()), ([false, true, false], Some(file)));
    }

    #[test]
    fn without_a_private_copy_only_the_scratch_folder_counts() {
        let mut watch =
            FileWatch { only_inside: Some("/scratch".into()), ..watch(Some((Stage::Start, Write::default()))) };
        let held = ["/home/a/notes", "/scratch/notes"].map(|path| watch.is_the_wanted(Truncate, Path::new(path)));
        assert_eq!(held, [false, true]);
    }
}

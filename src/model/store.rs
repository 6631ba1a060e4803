//! What a server stores: the results of the user's calls, its changes to files, and what orderly lives show of both.

use super::{Step, Stream, When};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

/// Stands for a new value in a call's arguments, which a read can then be searched for.
pub const UNIQUE: &str = "{unique}";

/// What became of one of the user's calls, or of the read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    /// Its place among the calls. `None` for the read.
    pub call: Option<usize>,
    /// The method, with the tool's name for a tool call.
    pub label: String,
    pub sent_at: Duration,
    pub answered_at: Duration,
    /// The error that it was answered with, or why it could not be sent.
    pub failure: Option<String>,
    /// What stood for [`UNIQUE`] in it.
    pub value: Option<String>,
}

/// What orderly lives of a server have shown of its stored data. It is the measure for every other ending.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Store {
    /// The orderly ending that keeps most: EOF, or else the stop signal.
    pub ending: Step,
    /// No ending saves, but a timer does. So a life that is to leave data waits before it ends.
    pub saves_on_a_timer: bool,
    /// The calls that succeed after an orderly restart. `None` stands for the read.
    pub work_after_a_restart: BTreeSet<Option<usize>>,
    /// The calls that also succeed each time that one copy repeats them.
    pub work_again: BTreeSet<usize>,
    /// How many of our values the read has shown at once after a restart. Zero if it cannot be relied on.
    pub readable: usize,
    /// `--verify` passes when its count includes the calls of another life.
    pub verifies_other_lives: bool,
    /// Each check that the user gave can see what an earlier life stored.
    pub shows_earlier_lives: bool,
    /// The changes of a start that finds no earlier life's files, where the other trials have such a life.
    pub first_start: Vec<Write>,
    /// The changes of each stage of a life, after an earlier life if those are shown.
    pub writes: Vec<(Stage, Write)>,
}

impl Store {
    /// How a case writes the orderly ending, which [`Self::ending`] takes the place of.
    pub const EOF: Step = Step::Close { stream: Stream::Stdin, when: When::Idle };

    /// A store of which only the ending is known.
    pub fn ended_by(ending: Step) -> Self {
        let (work_after_a_restart, work_again, first_start, writes) = Default::default();
        let (readable, verifies_other_lives, shows_earlier_lives) = Default::default();
        Self {
            ending,
            saves_on_a_timer: false,
            work_after_a_restart,
            work_again,
            readable,
            verifies_other_lives,
            shows_earlier_lives,
            first_start,
            writes,
        }
    }
}

/// The part of a life in which a change to a file is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Start,
    /// From the first of the user's calls.
    Call,
    /// From the first fault that ends the server.
    Exit,
}

/// Names one change to a file by counting, because the names of temporary files differ from life to life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Write {
    /// A kind is one operation on one file. A stage's kinds are numbered from 1, in the order in which they first come.
    pub kind: u16,
    /// Which change of that kind, from 1.
    #[serde(skip_serializing_if = "is_first")]
    pub time: u16,
}

fn is_first(time: &u16) -> bool {
    *time == 1
}

impl Default for Write {
    fn default() -> Self {
        Self { kind: 1, time: 1 }
    }
}

/// What a change does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Create,
    Truncate,
    Write,
    /// The file is the one that gets the new name.
    Rename,
    Remove,
}

/// A change to a file that the server was about to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldChange {
    pub operation: Operation,
    pub file: String,
}

impl HeldChange {
    /// Completes "just before it would".
    pub fn in_words(&self) -> String {
        match self.operation {
            Operation::Write => format!("write to {}", self.file),
            Operation::Rename => format!("rename a file to {}", self.file),
            operation => format!("{operation} {}", self.file),
        }
    }
}

/// The folders in which launchers and runtimes keep files of their own. A name stands for all that begin with it.
const RUNTIME_FOLDERS: [&str; 7] = [
    "/__pycache__",
    "/.npm/",
    "/.cache/uv/",
    "/.cache/go-build/",
    "/node-compile-cache",
    "/hsperfdata_",
    "/.bun/install/",
];

/// Whether a file is a launcher's or a runtime's, and so none of the server's data. Packages installed there are not.
pub fn is_a_runtimes(path: &Path) -> bool {
    let path = path.to_string_lossy();
    let after_the_packages = path.rsplit("/node_modules").next().and_then(|it| it.rsplit("/site-packages").next());
    RUNTIME_FOLDERS.iter().any(|folder| after_the_packages.is_some_and(|rest| rest.contains(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_inside_a_launchers_package_is_the_servers() {
        let is_theirs = |path: &str| is_a_runtimes(Path::new(path));
        assert!(is_theirs("/home/a/.npm/_logs/debug.log") && is_theirs("/v/site-packages/__pycache__/y.pyc"));
        assert!(!is_theirs("/home/a/.npm/_npx/1/node_modules/memory/dist/memory.jsonl") && !is_theirs("/a/notes.json"));
    }
}

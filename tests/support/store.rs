//! A server with real data that a rough check would destroy, in each of the ways that `store.sh` knows.

use super::{Desk, SAMPLES};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

pub const MODES: [&str; 5] = ["at-start", "at-exit", "per-call", "backups", "lazy-lock"];
const NOTES: usize = 200;
const BACKUPS: usize = 10;
/// What a run without a copy or consent may use up.
const MOST_STARTS: usize = 7;

pub struct Store {
    pub desk: Desk,
}

impl Store {
    pub fn new() -> Self {
        let desk = Desk::on_the_full_back_end();
        desk.write("store.sh", fs::read(format!("{SAMPLES}/store.sh")).unwrap());
        desk.write("data/notes", "a note\n".repeat(NOTES));
        (0..BACKUPS).for_each(|number| desk.write(&format!("data/backups/0{number}"), "real"));
        Self { desk }
    }

    pub fn command(&self, mode: &str) -> String {
        format!("env XDG_DATA_HOME=$PWD/data sh store.sh {mode}")
    }

    /// Each file of its data, with its text and the time of its last change.
    pub fn files(&self) -> BTreeMap<PathBuf, (String, SystemTime)> {
        let entries = walkdir::WalkDir::new(self.desk.path("data")).into_iter().map(Result::unwrap);
        let read = |entry: walkdir::DirEntry| {
            let (text, facts) = (fs::read_to_string(entry.path()).unwrap_or_default(), entry.metadata().unwrap());
            (entry.into_path(), (text, facts.modified().unwrap()))
        };
        entries.map(read).collect()
    }

    /// No note is lost, no lock is left, and only a few starts have pushed out a backup.
    pub fn assert_whole(&self, mode: &str) {
        let notes = self.desk.read("data/notes").lines().filter(|line| *line == "a note").count();
        let backups = self.files().into_values().filter(|(text, _)| text == "real").count();
        assert!(notes == NOTES && backups >= BACKUPS - MOST_STARTS, "{mode}: {notes} notes, {backups} backups");
        assert!(!self.desk.path("data/lock").exists(), "{mode}");
    }
}

/// Checks each kind of store with the endings that would destroy it. `switch` is a prefix that changes the user.
pub fn assert_untouched_by(switch: &str) {
    let cases = "--only 'restart-after-*' --only '*-in-call' --only '*-mid-handshake' --only as-zed --idle 1ms";
    for mode in MODES {
        let store = Store::new();
        if !switch.is_empty() {
            store.desk.sh(&format!("chown -R $({switch} id -u):$({switch} id -g) .")).success();
        }
        let (before, command) = (store.files(), store.command(mode));
        store.desk.sh(&format!("{switch} halfclose check -j 4 --call add {cases} --json r.json -- {command}"));
        let report = store.desk.server_in("r.json");
        assert!(report["isolation"] == "private" && report["trials_run"].as_u64() > Some(15), "{mode}: {report}");
        assert_eq!(store.files(), before, "{mode}");
    }
}

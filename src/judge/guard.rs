//! Whether the guard is worth offering for a server that leaks: it has to stop the leak, and to cost the server nothing.
//!
//! The guard does nothing for a whole grace, so all that it can cost is a *late save*: a file that the server, left
//! alone, changes only after that. Three checks of the same endings show one. It is missing from the first, which waits
//! a moment, is there in the second, which waits as long as a guard may, and is missing from the third, behind the guard.

use super::impact::{Answer, leaks_when};
use crate::model::{Change, HostOutcome, HostReport, ServerReport};
use std::mem::discriminant;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub enum GuardEffect {
    Mends,
    StillLeaks,
    /// The file of a late save.
    Loses(PathBuf),
    /// A trial was not judged, or changed more files than a trial's record keeps.
    Unknown,
}

/// `quick` and `alone` are the hosts' rows of the first two checks.
pub fn guard_effect(quick: &[HostReport], alone: &[HostReport], guarded: &ServerReport) -> GuardEffect {
    let answers = Vec::from_iter(alone.iter().map(|row| leaks_when(guarded, &row.host)));
    let changes_in = |rows: &[HostReport], way: &str| {
        Vec::from_iter(rows.iter().filter(|row| row.host == way).flat_map(|row| row.aftermath.changes.clone()))
    };
    let mut leaked = alone.iter().filter(|row| row.outcome == HostOutcome::Leaked);
    let is_cut_short = leaked.clone().any(|row| row.aftermath.changes.len() >= Change::MOST_KEPT);
    if answers.contains(&Answer::Yes) {
        return GuardEffect::StillLeaks;
    }
    if guarded.error.is_some() || is_cut_short || answers.iter().any(|answer| *answer != Answer::NotSeen) {
        return GuardEffect::Unknown;
    }
    let lost = leaked.find_map(|row| {
        let others = [changes_in(quick, &row.host), changes_in(&guarded.hosts, &row.host)];
        first_missing(&row.aftermath.changes, &others)
    });
    lost.map_or(GuardEffect::Mends, |change| GuardEffect::Loses(change.path().into()))
}

/// A change that no other run made. Alike ones are counted, since `v1.db` does not make up for `v2.db`.
fn first_missing<'a>(changes: &'a [Change], other_runs: &[Vec<Change>]) -> Option<&'a Change> {
    let is_missing = |change: &&Change| {
        let count = |run: &[Change]| run.iter().filter(|other| is_alike(change, other)).count();
        other_runs.iter().all(|run| !run.contains(change) && count(run) < count(changes))
    };
    changes.iter().find(is_missing)
}

/// A time or a pid in a file's name differs from one start to the next.
fn is_alike(one: &Change, other: &Change) -> bool {
    let words = |change: &Change| {
        let path = change.path().to_string_lossy();
        let words = path.split(|c: char| !c.is_alphanumeric());
        Vec::from_iter(words.map(|word| (!word.contains(|c: char| c.is_ascii_digit())).then(|| word.to_owned())))
    };
    discriminant(one) == discriminant(other) && words(one) == words(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_in_a_time_are_one_file() {
        let wrote = |path: &str| Change::Wrote(path.into());
        assert!(is_alike(&wrote("/logs/2026-12-31T10_00Z-debug.log"), &wrote("/logs/2027-01-01T09_07Z-debug.log")));
        assert!(!is_alike(&wrote("/data/notes.json"), &wrote("/data/notes.lock")));
        assert!(!is_alike(&wrote("/data/lock"), &Change::Removed("/data/lock".into())));
    }

    #[test]
    fn a_second_file_with_an_alike_name_is_a_save_of_its_own() {
        let [first, second] = ["/data/v1.db", "/data/v2.db"].map(|path| Change::Wrote(path.into()));
        assert_eq!(first_missing(&[first.clone(), second.clone()], &[vec![first.clone()]]), Some(&second));
        assert_eq!(first_missing(&[second], &[vec![], vec![first]]), None);
    }
}

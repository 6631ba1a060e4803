//! Tells the errors that a private copy or another trial has caused from those that are the server's own.
//!
//! The kernel does not say which call of a server failed, so this looks for the system's names and texts of those errors
//! in what the server printed and answered. A trial that met one is void: it is neither a finding nor evidence.

use super::subject::Run;
use crate::model::{EventKind, History, Scenario, select, shorten};
use crate::rules::{self, Topic};
use strum::{EnumIter, IntoEnumIterator};

/// What an overlay refuses, and the real files allow.
#[derive(Clone, Copy, Debug, PartialEq, EnumIter)]
pub enum CopyError {
    /// A write outside the folders that the copy covers.
    ReadOnly,
    /// The renaming of a folder that was there before, or a move from one covered folder to another.
    CrossDevice,
    /// A write to a file of another user or group.
    ForeignOwner,
}

/// The names and texts of one error, in lower case.
type Spellings = &'static [&'static str];

const NO_SPACE: Spellings = &["enospc", "no space left on device", "database or disk is full"];
const ADDRESS_IN_USE: Spellings = &["eaddrinuse", "address already in use"];
const REFUSED: Spellings = &["econnrefused", "connection refused"];

impl CopyError {
    /// The first line in which a trial shows this error.
    pub fn line_in(self, history: &History) -> Option<String> {
        let spellings: Spellings = match self {
            // SQLite, which many servers keep their data in, has words of its own for it.
            Self::ReadOnly => &["erofs", "read-only file system", "readonly database", "unable to open database file"],
            Self::CrossDevice => &["exdev", "cross-device link"],
            Self::ForeignOwner => &["eoverflow", "value too large for defined data type"],
        };
        line_with(spellings, history)
    }

    pub fn all_in(history: &History) -> Vec<Self> {
        Self::iter().filter(|error| error.line_in(history).is_some()).collect()
    }
}

/// The first line that shows an error of the copy, other than those that are `usual` outside it too.
pub fn copy_error(history: &History, usual: &[CopyError]) -> Option<String> {
    CopyError::iter().filter(|error| !usual.contains(error)).find_map(|error| error.line_in(history))
}

/// Whether a connection was refused, as one to a socket that the copy has cut off is.
pub fn was_refused_a_connection(history: &History) -> bool {
    line_with(REFUSED, history).is_some()
}

/// Why a trial in a private copy is void, if it is.
pub fn by_the_copy(Run { history, judgement }: &Run, usual: &[CopyError]) -> Option<String> {
    let full_store = || line_with(NO_SPACE, history).filter(|_| !judgement.violations.is_empty());
    if let Some(line) = copy_error(history, usual).or_else(full_store) {
        return Some(format!("the server met an error that its private copy causes: {}", shorten(&line, 200)));
    }
    // An overlay is no snapshot, so a file can be torn between what the trial wrote and what was written outside.
    let shows_damage = judgement.violations.iter().any(|it| rules::topic(it.rule) == Topic::State || !history.spoke());
    (history.copy.real_files_changed && shows_damage)
        .then(|| "another program changed the server's real files during the trial".into())
}

/// Why a skipped day says nothing of the server, if it went badly and only that trial's own conditions may be to blame.
pub fn by_skipping_a_day(Run { history, judgement }: &Run) -> Option<&'static str> {
    let skipped = select!(history.events, (_, EventKind::Skipped(skipped)) => skipped).next();
    let mut meanwhile = history.events.iter().map(|event| &event.kind).skip_while(|it| **it != EventKind::Skipping);
    match skipped {
        _ if history.abandoned().is_some_and(|why| !why.is_the_servers_doing()) => None,
        None => Some("needs a server that works without a network"),
        _ if judgement.violations.is_empty() => None,
        _ if history.copy.used_the_network || was_refused_a_connection(history) => {
            Some("needs timers that work without a network")
        }
        Some(skipped) if skipped.looked_outside || meanwhile.any(|it| matches!(it, EventKind::Asked { .. })) => {
            Some("needs timers that do not depend on the host, a socket or a file's time")
        }
        _ => None,
    }
}

/// Why a trial that ran beside others is void, if it is.
pub fn by_other_trials(scenario: &Scenario, Run { history, judgement }: &Run) -> Option<String> {
    let taken_port = || line_with(ADDRESS_IN_USE, history).filter(|_| !scenario.starts_a_second_copy());
    let line = (!judgement.violations.is_empty()).then(|| line_with(NO_SPACE, history).or_else(taken_port))??;
    Some(format!("other trials may have caused this error: {}", shorten(&line, 200)))
}

fn line_with(spellings: Spellings, history: &History) -> Option<String> {
    let has_it = |line: &&str| {
        let line = line.to_ascii_lowercase();
        let has_the_word = |name: &str| line.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == name);
        spellings.iter().any(|it| if it.contains(' ') { line.contains(it) } else { has_the_word(it) })
    };
    history.lives().flat_map(complaints).flat_map(str::lines).find(has_it).map(|line| line.trim().into())
}

/// The texts in which a server may tell of an error. Its results are left out: they can quote the user's data.
fn complaints(life: &History) -> impl Iterator<Item = &str> {
    let errors = life.responses().filter_map(|(_, response)| Some(response.error.as_ref()?.message.as_str()));
    let failures = errors.chain(life.results.iter().filter_map(|result| result.failure.as_deref()));
    let strays = select!(life.events, (_, EventKind::Stray { text, .. }) => text.as_str());
    let verified = life.verified.iter().map(|verified| verified.output.as_str());
    [life.stderr.as_str()].into_iter().chain(failures).chain(strays).chain(verified)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_known_by_its_name_or_its_text_and_not_by_part_of_a_word() {
        let errors = |stderr: &str| CopyError::all_in(&History { stderr: stderr.into(), ..History::default() });
        assert_eq!(errors("Error: EROFS, open '/srv/a'"), [CopyError::ReadOnly]);
        assert_eq!(errors("starting\nOSError: [Errno 18] Invalid cross-device link"), [CopyError::CrossDevice]);
        assert_eq!(errors("mounting zerofs for indexdev: treeOverflow"), []);
    }
}

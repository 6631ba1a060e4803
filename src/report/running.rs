//! The output of `halfclose ps`.

use super::page::{BAD, FAINT, PLAIN, Page, STRONG};
use crate::guard::journal::Note;
use crate::model::{counted, shorten};
use crate::running::{Outcome, RunningCopy, RunningServer, State};
use crate::wire::inert;
use itertools::Itertools;
use serde_json::json;

const JSON_VERSION: u32 = 1;
const TITLES: [&str; 7] = ["Host", "Server", "Copies", "In use", "Abandoned", "Memory", "Oldest"];
const LONGEST_NAME: usize = 40;
const LATEST_NOTES: usize = 5;

pub fn json(servers: &[RunningServer], log: &[Note]) -> String {
    inert::json(&format!("{:#}\n", json!({ "version": JSON_VERSION, "servers": servers, "guard_log": log })))
}

pub fn table(servers: &[RunningServer], log: &[Note]) -> String {
    let mut page = Page::default();
    if servers.is_empty() {
        page.paragraph(0, "No server of your hosts is running.");
    } else {
        let titles = TITLES.map(|title| (STRONG, title.into())).into();
        page.table(0, 2, [titles].into_iter().chain(servers.iter().map(row)).map(|cells| (cells, String::new())));
        page.gap();
    }
    for (state, label, text) in [
        (State::Abandoned, (BAD, "abandoned: "), "that no host can reach. `halfclose ps --end` ends them."),
        (State::Guarded, (FAINT, "guarded: "), "that no host can reach, and that a guard is about to end."),
        (
            State::Unknown,
            (FAINT, "unknown: "),
            "with no config entry, or whose stdin tells nothing. None is ever ended.",
        ),
    ] {
        let count = copies(servers).filter(|(_, copy)| copy.state == state).count();
        if count > 0 {
            page.wrapped(&[label], &format!("{} {text}", counted(count, "running server")));
        }
    }
    if !log.is_empty() {
        page.gap();
        page.line(&[(STRONG, "What guards have had to end lately")]);
    }
    for note in &log[log.len().saturating_sub(LATEST_NOTES)..] {
        page.wrapped(&[(FAINT, &format!("  {}  ", note.time))], &format!("{}: {}", note.program, note.sentence()));
    }
    page.finish()
}

/// What `--end` is about to end.
pub fn abandoned(servers: &[RunningServer]) -> String {
    let mut page = Page::default();
    for server in servers.iter().filter(|server| server.copies.iter().any(|copy| copy.state == State::Abandoned)) {
        page.line(&[(STRONG, &name(server)), (PLAIN, &format!(", of {}", hosts(server)))]);
        page.command("  ", &server.command);
        for copy in server.copies.iter().filter(|copy| copy.state == State::Abandoned) {
            let (memory, age) = (memory(copy.memory_bytes), age(copy.age_seconds));
            page.paragraph(4, &format!("pid {}: {memory}, started {age} ago", copy.pids.iter().join(", ")));
        }
    }
    page.finish()
}

pub fn outcomes(servers: &[RunningServer]) -> String {
    let mut page = Page::default();
    let gone = copies(servers).filter(|(_, copy)| copy.outcome == Some(Outcome::Gone)).count();
    page.paragraph(0, &format!("{} gone.", counted(gone, "abandoned server")));
    for (server, copy) in copies(servers) {
        let what = match copy.outcome {
            None | Some(Outcome::Gone) => continue,
            Some(Outcome::Changed) => "it changed after it was listed, so it was not touched",
            Some(Outcome::StillAnswering) => "it is still writing to a reader of its stdout, so it was not touched",
            Some(Outcome::StillRunning) => "it could not be ended",
            Some(Outcome::ContainerStillRunning) => {
                "its container could not be stopped. Find it with the engine's `ps`, and use `stop`"
            }
        };
        page.wrapped(&[(BAD, &format!("{}, pid {}: ", name(server), copy.pids[0]))], &format!("{what}."));
    }
    page.finish()
}

fn copies(servers: &[RunningServer]) -> impl Iterator<Item = (&RunningServer, &RunningCopy)> {
    servers.iter().flat_map(|server| server.copies.iter().map(move |copy| (server, copy)))
}

fn row(server: &RunningServer) -> Vec<(anstyle::Style, String)> {
    let count = |state| server.copies.iter().filter(|copy| copy.state == state).count();
    vec![
        (PLAIN, hosts(server)),
        (PLAIN, name(server)),
        (PLAIN, server.copies.len().to_string()),
        (PLAIN, count(State::InUse).to_string()),
        (if count(State::Abandoned) > 0 { BAD } else { PLAIN }, count(State::Abandoned).to_string()),
        (PLAIN, memory(server.copies.iter().map(|copy| copy.memory_bytes).sum())),
        (PLAIN, age(server.copies.iter().map(|copy| copy.age_seconds).max().unwrap_or_default())),
    ]
}

fn hosts(server: &RunningServer) -> String {
    if server.entries.is_empty() {
        "no entry".into()
    } else {
        server.entries.iter().map(|it| it.host).unique().join(", ")
    }
}

fn name(server: &RunningServer) -> String {
    let names = server.entries.iter().map(|entry| &entry.name).unique().join(", ");
    shorten(if server.entries.is_empty() { &server.command } else { &names }, LONGEST_NAME)
}

fn memory(bytes: u64) -> String {
    format!("{} MiB", bytes.div_ceil(1 << 20))
}

/// In the largest unit that it has two of.
fn age(seconds: u64) -> String {
    let (size, unit) =
        [(86_400, "d"), (3600, "h"), (60, "min")].into_iter().find(|it| seconds >= 2 * it.0).unwrap_or((1, "s"));
    format!("{} {unit}", seconds / size)
}

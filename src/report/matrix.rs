//! A client's cells as a grid: a row for each spawn shape and server, a column for each ending. Below it is a line
//! for each way in which the server failed.

use super::page::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, Page, STRONG, plain};
use crate::model::{CellOutcome, CellReport, Ending, RuleId, ServerReport};
use crate::rules::client;

/// Each rule's word in the grid, and what it means there.
const WORDS: [(RuleId, &str, &str); 11] = [
    (client::CLOSES_STDIN_FIRST, "early", "signalled too early"),
    (client::ESCALATES, "stays", "never killed what it spawned"),
    (client::CLIENT_EXITS, "hang", "the client or its output never ended"),
    (client::NO_ORPHANS, "orphan", "left a process running"),
    (client::NO_CRASH, "crash", "an unhandled error"),
    (client::SETTLES, "waits", "waited for a server that had gone"),
    (client::NO_PILE_UP, "pile", "kept a server that it had given up on"),
    (client::DRAINS_STDERR, "blocks", "did not read the server's stderr"),
    (client::NEGOTIATES, "version", "chose the revision wrongly"),
    (client::CANCELS, "cancel", "a missing cancellation or a forbidden message"),
    (client::RESTARTS, "restart", "no new server, or no new subscription"),
];

pub fn grid(page: &mut Page, cells: &[CellReport]) {
    let (matrix, failures) = cells.split_at(cells.partition_point(|cell| cell.failure.is_none()));
    endings(page, matrix);
    if !failures.is_empty() {
        page.gap();
        let row = |cell: &CellReport| {
            (
                vec![(PLAIN, format!("  {}", cell.id)), (style(cell.outcome), in_words(cell))],
                cell.reason.clone().unwrap_or_default(),
            )
        };
        page.table(0, 2, failures.iter().map(row));
    }
    let used = WORDS.iter().filter(|(rule, ..)| cells.iter().any(|cell| cell.rules.contains(rule)));
    let legend: Vec<String> = used.map(|(_, word, meaning)| format!("{word}: {meaning}")).collect();
    if !legend.is_empty() {
        page.gap();
        page.paragraph(2, &format!("Capitals fail. {}.", legend.join("; ")));
    }
}

fn endings(page: &mut Page, cells: &[CellReport]) {
    if cells.is_empty() {
        return;
    }
    let endings = Vec::from_iter(Ending::ALL.into_iter().filter(|end| cells.iter().any(|cell| cell.ending == *end)));
    let titles = ["  shape/server".into()].into_iter().chain(endings.iter().map(Ending::to_string));
    let rows = cells.chunk_by(|one, next| (one.shape, one.server) == (next.shape, next.server)).map(|row| {
        let shown = endings.iter().map(|ending| match row.iter().find(|cell| cell.ending == *ending) {
            Some(cell) => (style(cell.outcome), in_words(cell)),
            None => (PLAIN, String::new()),
        });
        [(PLAIN, format!("  {}/{}", row[0].shape, row[0].server))].into_iter().chain(shown).collect()
    });
    let rows = [titles.map(|title| (STRONG, title)).collect()].into_iter().chain(rows);
    page.gap();
    page.table("sigterm".len(), 2, rows.map(|cells| (cells, String::new())));
}

/// The cell in a word or two, which say without colour whether it fails.
fn in_words(cell: &CellReport) -> String {
    let broken = WORDS.iter().filter(|(rule, ..)| cell.rules.contains(rule));
    let broken = broken.map(|(_, word, _)| *word).collect::<Vec<_>>().join("+");
    match cell.outcome {
        CellOutcome::Clean => "ok".into(),
        CellOutcome::Noted => broken,
        CellOutcome::Fail => broken.to_uppercase(),
        CellOutcome::Skip => "skip".into(),
        CellOutcome::Inconclusive => "????".into(),
    }
}

fn style(outcome: CellOutcome) -> anstyle::Style {
    match outcome {
        CellOutcome::Clean => GOOD,
        CellOutcome::Fail => BAD,
        CellOutcome::Skip => FAINT,
        CellOutcome::Noted | CellOutcome::Inconclusive => DOUBTFUL,
    }
}

/// A client's grid of cells, as the terminal shows it.
pub fn grid_text(client: &ServerReport) -> Option<String> {
    Some(plain(|page| grid(page, &client.matrix))).filter(|text| !text.is_empty())
}

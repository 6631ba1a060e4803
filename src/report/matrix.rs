//! A client's cells as a grid: a row for each spawn shape and server, a column for each ending.

use super::page::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, Page, STRONG, plain};
use crate::model::{CellOutcome, CellReport, Ending, RuleId, ServerReport};
use crate::rules::client;

const LABEL_WIDTH: usize = "direct/ignores-eof  ".len();

/// Each rule's word in the grid, and what it means there.
const WORDS: [(RuleId, &str, &str); 5] = [
    (client::CLOSES_STDIN_FIRST, "early", "signalled too early"),
    (client::ESCALATES, "stays", "never killed what it spawned"),
    (client::CLIENT_EXITS, "hang", "the client or its output never ended"),
    (client::NO_ORPHANS, "orphan", "left a process running"),
    (client::NO_CRASH, "crash", "an unhandled error"),
];

pub fn grid(page: &mut Page, cells: &[CellReport]) {
    if cells.is_empty() {
        return;
    }
    let width = |ending: Ending| {
        let column = cells.iter().filter(|cell| cell.ending == ending);
        column.map(|cell| in_words(cell).len().max("sigterm".len()) + 2).max()
    };
    let columns: Vec<(Ending, usize)> = Ending::ALL.into_iter().filter_map(|end| Some((end, width(end)?))).collect();
    let titles: String = columns.iter().map(|(ending, width)| format!("{ending:<width$}")).collect();
    page.gap();
    page.line(&[(STRONG, &format!("  {:<LABEL_WIDTH$}{}", "shape/server", titles.trim_end()))]);
    for row in cells.chunk_by(|one, next| (one.shape, one.server) == (next.shape, next.server)) {
        let mut spans = vec![(PLAIN, format!("  {:<LABEL_WIDTH$}", format!("{}/{}", row[0].shape, row[0].server)))];
        for (ending, width) in &columns {
            let cell = row.iter().find(|cell| cell.ending == *ending);
            let (style, text) = cell.map_or((PLAIN, String::new()), |cell| (style(cell.outcome), in_words(cell)));
            let padding = " ".repeat(width - text.len());
            spans.extend([(style, text), (PLAIN, padding)]);
        }
        page.line(&spans.iter().map(|(style, text)| (*style, text.as_str())).collect::<Vec<_>>());
    }
    let used = WORDS.iter().filter(|(rule, ..)| cells.iter().any(|cell| cell.rules.contains(rule)));
    let legend: Vec<String> = used.map(|(_, word, meaning)| format!("{word}: {meaning}")).collect();
    if !legend.is_empty() {
        page.gap();
        page.paragraph(2, &format!("Capitals fail. {}.", legend.join("; ")));
    }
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

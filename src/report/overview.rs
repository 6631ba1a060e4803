//! The tables that end a terminal report of several servers.

use super::certificate::Certificate;
use super::entry::{self, Entry, Tone};
use super::page::{FAINT, PLAIN, Page, STRONG, Span};
use super::{inert, story};
use crate::model::{Report, RuleId, RuleVerdict, shorten};

const LONGEST_NAME: usize = 24;
const ANSWER: usize = "not seen".len();
const COLUMN: usize = "FAIL ".len();

/// The names of the rows, padded to one width. `None` for a report of one.
fn names(report: &Report, entries: &[Entry]) -> Option<Vec<String>> {
    let names = entries.iter().map(|entry| &entry.key).chain(report.skipped_servers.iter().map(|server| &server.id));
    let names: Vec<String> = names.map(|name| shorten(&inert::text(name), LONGEST_NAME)).collect();
    let width = names.iter().map(|name| name.chars().count() + 2).max()?;
    let are_several = entries.len() > 1 || !report.skipped_servers.is_empty();
    are_several.then(|| names.iter().map(|name| format!("{name:<width$}")).collect())
}

/// Which of them leak, lose, stop or are noisy.
pub fn costs(page: &mut Page, report: &Report) {
    let entries = entry::entries(report);
    let Some(names) = names(report, &entries) else { return };
    let padded = |impact, text: &str| format!("{text:<width$}  ", width = story::column(impact).len().max(ANSWER));
    let titles: String = story::IMPACTS.map(|impact| padded(impact, story::column(impact))).concat();
    page.gap();
    page.line(&[(PLAIN, &" ".repeat(names[0].chars().count())), (STRONG, &titles), (STRONG, "verdict")]);
    for (entry, name) in entries.iter().zip(&names) {
        let answers = story::IMPACTS.map(|impact| (story::answer(entry.server, impact), impact));
        let answers = answers.map(|((tone, word), impact)| (tone.style(), padded(impact, word)));
        let (tone, verdict) = Certificate::of(entry).word();
        let cells = answers.iter().map(|(style, text)| (*style, text.as_str()));
        page.line(&Vec::from_iter([(STRONG, name.as_str())].into_iter().chain(cells).chain([(tone.style(), verdict)])));
    }
    for (server, name) in report.skipped_servers.iter().zip(&names[entries.len()..]) {
        page.wrapped(&[(STRONG, name), (FAINT, "skipped: ")], &server.reason);
    }
}

pub fn rules(page: &mut Page, report: &Report) {
    let entries = entry::entries(report);
    let Some(names) = names(report, &entries) else { return };
    let (rules, width) = (entry::rules_of(&entries), names[0].chars().count());
    page.gap();
    // Rule ids are far wider than their columns, so each has a line of its own.
    for (column, rule) in rules.iter().enumerate() {
        let leaders = format!("{}{}┌ ", " ".repeat(width), format!("{:<COLUMN$}", "│").repeat(column));
        page.line(&[(FAINT, &leaders), (PLAIN, &rule.to_string())]);
    }
    for (entry, name) in entries.iter().zip(&names) {
        let (tone, verdict) = Certificate::of(entry).word();
        let cells = rules.iter().map(|rule| cell(entry, *rule));
        let row = [(STRONG, name.as_str())].into_iter().chain(cells).chain([(PLAIN, " "), (tone.style(), verdict)]);
        page.line(&row.collect::<Vec<_>>());
    }
}

fn cell(entry: &Entry, rule: RuleId) -> Span<'static> {
    let Some(rule) = entry.rule(rule) else { return (FAINT, "-    ") };
    let tone = entry.rule_word(rule).0;
    let text = match rule.verdict {
        RuleVerdict::Pass if tone == Tone::Good => "pass ",
        RuleVerdict::Pass if tone == Tone::Faint => "note ",
        RuleVerdict::Pass => "exc. ",
        RuleVerdict::Fail => "FAIL ",
        RuleVerdict::Skip => "skip ",
        RuleVerdict::Inconclusive => "???? ",
    };
    (tone.style(), text)
}

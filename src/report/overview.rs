//! The table of servers and rules that ends a terminal report of several.

use super::certificate::Certificate;
use super::entry::{self, Entry, Tone};
use super::inert;
use super::page::{FAINT, PLAIN, Page, STRONG, Span};
use crate::model::{Report, RuleId, RuleVerdict, shorten};

const LONGEST_NAME: usize = 24;
const COLUMN: usize = "FAIL ".len();

pub fn show(page: &mut Page, report: &Report) {
    let entries = entry::entries(report);
    if entries.len() < 2 && report.skipped_servers.is_empty() {
        return;
    }
    let rules = entry::rules_of(&entries);
    let names = entries.iter().map(|entry| &entry.key).chain(report.skipped_servers.iter().map(|server| &server.id));
    let names: Vec<String> = names.map(|name| shorten(&inert::text(name), LONGEST_NAME)).collect();
    let width = names.iter().map(|name| name.chars().count() + 2).max().unwrap_or_default();
    let mut names = names.iter().map(|name| format!("{name:<width$}"));

    page.gap();
    // Rule ids are far wider than their columns, so each has a line of its own.
    for (column, rule) in rules.iter().enumerate() {
        let leaders = format!("{}{}┌ ", " ".repeat(width), format!("{:<COLUMN$}", "│").repeat(column));
        page.line(&[(FAINT, &leaders), (PLAIN, &rule.to_string())]);
    }
    for (entry, name) in entries.iter().zip(&mut names) {
        let (tone, verdict) = Certificate::of(entry).word();
        let cells = rules.iter().map(|rule| cell(entry, *rule));
        let row = [(STRONG, name.as_str())].into_iter().chain(cells).chain([(PLAIN, " "), (tone.style(), verdict)]);
        page.line(&row.collect::<Vec<_>>());
    }
    for (server, name) in report.skipped_servers.iter().zip(names) {
        page.wrapped(&[(STRONG, &name), (FAINT, "skipped: ")], &server.reason);
    }
}

fn cell(entry: &Entry, rule: RuleId) -> Span<'static> {
    let Some(rule) = entry.rule(rule) else { return (FAINT, "-    ") };
    let tone = entry.rule_word(rule).0;
    let text = match rule.verdict {
        RuleVerdict::Pass if tone == Tone::Good => "pass ",
        RuleVerdict::Pass => "exc. ",
        RuleVerdict::Fail => "FAIL ",
        RuleVerdict::Skip => "skip ",
        RuleVerdict::Inconclusive => "???? ",
    };
    (tone.style(), text)
}

//! The tables that end a terminal report of several servers.

use super::certificate::Certificate;
use super::page::{FAINT, Page, STRONG, Span, Tone};
use super::section::{self, Section};
use super::story;
use crate::model::{Report, RuleId, RuleVerdict, shorten};
use crate::wire::inert;

const LONGEST_NAME: usize = 24;

fn has_several(report: &Report) -> bool {
    report.servers.len() + report.clients.len() > 1 || !report.skipped_servers.is_empty()
}

fn name(name: &str) -> String {
    shorten(&inert::text(name), LONGEST_NAME)
}

/// A row for each server, and a column for each impact.
pub fn costs(page: &mut Page, report: &Report) {
    if !has_several(report) {
        return;
    }
    let titles = [""].into_iter().chain(story::IMPACTS.map(story::column)).chain(["verdict"]);
    let mut rows = vec![(titles.map(|title| (STRONG, title.into())).collect(), String::new())];
    for section in section::sections(report) {
        let answers = story::IMPACTS.map(|impact| story::answer(section.server, impact));
        let words = answers.into_iter().chain([Certificate::of(&section).word()]);
        let cells = words.map(|(tone, word)| (tone.style(), word.into()));
        rows.push(([(STRONG, name(&section.key))].into_iter().chain(cells).collect(), String::new()));
    }
    let skipped = report.skipped_servers.iter();
    rows.extend(skipped.map(|server| (vec![(STRONG, name(&server.id))], format!("skipped: {}", server.reason))));
    page.gap();
    page.table("not seen".len(), 2, rows);
}

/// A row for each server, and a column for each rule.
pub fn rules(page: &mut Page, report: &Report) {
    if !has_several(report) {
        return;
    }
    let sections = section::sections(report);
    let rules = section::rules_of(&sections);
    // Rule ids are far wider than their columns, so each has a line of its own.
    let titles = rules.iter().enumerate().map(|(column, rule)| {
        let leaders = [""].into_iter().chain(std::iter::repeat_n("│", column));
        (leaders.map(|leader| (FAINT, leader.into())).collect(), format!("┌ {rule}"))
    });
    let rows = sections.iter().map(|section| {
        let (tone, verdict) = Certificate::of(section).word();
        let cells = rules.iter().map(|rule| cell(section, *rule)).map(|(style, word)| (style, word.into()));
        let cells = [(STRONG, name(&section.key) + " ")].into_iter().chain(cells);
        (cells.chain([(tone.style(), format!(" {verdict}"))]).collect(), String::new())
    });
    page.gap();
    page.table(0, 1, titles.chain(rows));
}

fn cell(section: &Section, rule: RuleId) -> Span<'static> {
    let Some(rule) = section.rule(rule) else { return (FAINT, "-") };
    let tone = section.rule_word(rule).0;
    let text = match rule.verdict {
        RuleVerdict::Pass if tone == Tone::Good => "pass",
        RuleVerdict::Pass if tone == Tone::Faint => "note",
        RuleVerdict::Pass => "exc.",
        RuleVerdict::Fail => "FAIL",
        RuleVerdict::Skip => "skip",
        RuleVerdict::Inconclusive => "????",
    };
    (tone.style(), text)
}

//! The tables that end a terminal report of several servers.

use super::certificate::Certificate;
use super::page::{FAINT, PLAIN, Page, STRONG, Span, Tone};
use super::section::{self, Section};
use super::story;
use crate::model::{Report, RuleId, RuleVerdict, shorten};
use crate::wire::inert;

const LONGEST_NAME: usize = 24;
const ANSWER: usize = "not seen".len();
const COLUMN: usize = "FAIL ".len();

/// The names of the rows, padded to one width. `None` for a report of one.
fn names(report: &Report, sections: &[Section]) -> Option<Vec<String>> {
    let names =
        sections.iter().map(|section| &section.key).chain(report.skipped_servers.iter().map(|server| &server.id));
    let names: Vec<String> = names.map(|name| shorten(&inert::text(name), LONGEST_NAME)).collect();
    let width = names.iter().map(|name| name.chars().count() + 2).max()?;
    let are_several = sections.len() > 1 || !report.skipped_servers.is_empty();
    are_several.then(|| names.iter().map(|name| format!("{name:<width$}")).collect())
}

/// Which of them leak, lose, stop or are noisy.
pub fn costs(page: &mut Page, report: &Report) {
    let sections = section::sections(report);
    let Some(names) = names(report, &sections) else { return };
    let padded = |impact, text: &str| format!("{text:<width$}  ", width = story::column(impact).len().max(ANSWER));
    let titles: String = story::IMPACTS.map(|impact| padded(impact, story::column(impact))).concat();
    page.gap();
    page.line(&[(PLAIN, &" ".repeat(names[0].chars().count())), (STRONG, &titles), (STRONG, "verdict")]);
    for (section, name) in sections.iter().zip(&names) {
        let answers = story::IMPACTS.map(|impact| (story::answer(section.server, impact), impact));
        let answers = answers.map(|((tone, word), impact)| (tone.style(), padded(impact, word)));
        let (tone, verdict) = Certificate::of(section).word();
        let cells = answers.iter().map(|(style, text)| (*style, text.as_str()));
        page.line(&Vec::from_iter([(STRONG, name.as_str())].into_iter().chain(cells).chain([(tone.style(), verdict)])));
    }
    for (server, name) in report.skipped_servers.iter().zip(&names[sections.len()..]) {
        page.wrapped(&[(STRONG, name), (FAINT, "skipped: ")], &server.reason);
    }
}

pub fn rules(page: &mut Page, report: &Report) {
    let sections = section::sections(report);
    let Some(names) = names(report, &sections) else { return };
    let (rules, width) = (section::rules_of(&sections), names[0].chars().count());
    page.gap();
    // Rule ids are far wider than their columns, so each has a line of its own.
    for (column, rule) in rules.iter().enumerate() {
        let leaders = format!("{}{}┌ ", " ".repeat(width), format!("{:<COLUMN$}", "│").repeat(column));
        page.line(&[(FAINT, &leaders), (PLAIN, &rule.to_string())]);
    }
    for (section, name) in sections.iter().zip(&names) {
        let (tone, verdict) = Certificate::of(section).word();
        let cells = rules.iter().map(|rule| cell(section, *rule));
        let row = [(STRONG, name.as_str())].into_iter().chain(cells).chain([(PLAIN, " "), (tone.style(), verdict)]);
        page.line(&row.collect::<Vec<_>>());
    }
}

fn cell(section: &Section, rule: RuleId) -> Span<'static> {
    let Some(rule) = section.rule(rule) else { return (FAINT, "-    ") };
    let tone = section.rule_word(rule).0;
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

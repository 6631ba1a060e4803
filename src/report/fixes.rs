//! Shows the tested code that fixes findings on an MCP SDK.

use super::page::{PLAIN, Page, STRONG, plain};
use crate::model::{Language, RuleId, ServerReport};
use crate::rules::snippets::{self, Snippet};
use itertools::Itertools;

/// Each piece of code once, under the failing findings that it is for.
pub fn for_findings(page: &mut Page, server: &ServerReport) {
    let software = server.software.as_ref().filter(|_| server.protocol.facts().has_sdk_fixes);
    let Some(sdk) = software.and_then(|software| software.sdk.as_ref()) else { return };
    let failing = server.findings.iter().filter(|found| found.failing);
    let pieces = failing
        .flat_map(|found| snippets::for_finding(found, &server.findings, sdk).into_iter().map(|it| (it, &found.id)));
    let pieces = pieces.collect_vec();
    for (snippet, _) in pieces.iter().unique_by(|(it, _)| it.title) {
        let ids = pieces.iter().filter(|(it, _)| it.title == snippet.title).map(|(_, id)| id).unique().join(", ");
        page.gap();
        show(page, snippet, &format!(", for {ids}"));
    }
}

/// The same as plain text, or `None` if there is no code.
pub fn fixes_text(server: &ServerReport) -> Option<String> {
    Some(plain(|page| for_findings(page, server))).filter(|text| !text.is_empty())
}

pub fn for_rule(rule: RuleId, language: Language) -> String {
    let mut page = Page::default();
    for snippet in snippets::for_rule(rule, language) {
        show(&mut page, snippet, &format!(", on {}", snippet.tested_on()));
        page.gap();
    }
    if snippets::for_rule(rule, language).next().is_none() {
        page.paragraph(0, "There is no tested code for this rule in this language. Each finding has a fix in words.");
    }
    page.finish()
}

fn show(page: &mut Page, snippet: &Snippet, remark: &str) {
    page.wrapped(&[(STRONG, "Tested fix: ")], &format!("{}{remark}", snippet.title));
    snippet.code.lines().for_each(|line| page.line(&[(PLAIN, "    "), (PLAIN, &line.replace('\t', "    "))]));
}

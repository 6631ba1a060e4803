//! Shows the tested lines that fix findings on an official MCP SDK.

use super::page::{PLAIN, Page, STRONG};
use crate::model::{Language, RuleId, ServerReport};
use crate::rules::snippets;

/// Each piece of code once, under the failing findings that it is for.
pub fn for_findings(page: &mut Page, server: &ServerReport) {
    let mut pieces: Vec<(String, Language, Vec<&str>)> = Vec::new();
    for finding in server.findings.iter().filter(|finding| finding.failing) {
        let Some(language) = finding.language.filter(|_| server.protocol.facts().has_sdk_fixes) else { continue };
        // An older report does not say which SDK was used.
        if server.software.as_ref().is_some_and(|software| !snippets::sdk(language).is_used_by(software)) {
            continue;
        }
        for code in snippets::sdk(language).fixes_after(&finding.faults, finding.rule) {
            match pieces.iter_mut().find(|(known, ..)| *known == code) {
                Some((.., ids)) => ids.push(&finding.id),
                None => pieces.push((code, language, vec![&finding.id])),
            }
        }
    }
    for (code, language, mut ids) in pieces {
        ids.dedup();
        page.gap();
        let sdk = snippets::sdk(language).name;
        page.wrapped(&[(STRONG, "Tested fix")], &format!(" on the official {sdk} SDK, for {}", ids.join(", ")));
        show(page, &code);
    }
}

pub fn for_rule(rule: RuleId, language: Language) -> String {
    let (mut page, sdk) = (Page::default(), snippets::sdk(language));
    page.line(&[
        (STRONG, &format!("On the official {} SDK for MCP", sdk.name)),
        (PLAIN, &format!(" ({})", sdk.tested_on())),
    ]);
    let fixes = sdk.fixes(rule);
    if fixes.is_empty() {
        page.paragraph(
            2,
            "There are no tested lines for this rule: the SDK's own code needs none, or it is only advice.",
        );
    }
    for code in fixes {
        show(&mut page, &code);
        page.gap();
    }
    page.finish()
}

fn show(page: &mut Page, code: &str) {
    code.lines().for_each(|line| page.line(&[(PLAIN, "    "), (PLAIN, line)]));
}

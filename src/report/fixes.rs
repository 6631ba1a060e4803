//! Shows the tested code that fixes findings on an MCP SDK.

use super::page::{PLAIN, Page, STRONG, plain};
use crate::model::{Language, RuleId, ServerReport};
use crate::rules::snippets;

/// Each piece of code once, under the failing findings that it is for.
pub fn for_findings(page: &mut Page, server: &ServerReport) {
    let Some(software) = server.software.as_ref().filter(|_| server.protocol.facts().has_sdk_fixes) else { return };
    let Some(used) = &software.sdk else { return };
    let mut pieces: Vec<(String, Vec<&str>)> = Vec::new();
    for finding in server.findings.iter().filter(|finding| finding.failing) {
        let Some(sdk) = finding.language.and_then(|language| snippets::sdk_used_by(software, language)) else {
            continue;
        };
        for code in sdk.pieces_for(finding).into_iter().map(|piece| sdk.code(piece)) {
            match pieces.iter_mut().find(|(known, _)| *known == code) {
                Some((_, ids)) => ids.push(finding.id.as_str()),
                None => pieces.push((code, vec![finding.id.as_str()])),
            }
        }
    }
    for (code, mut ids) in pieces {
        ids.dedup();
        page.gap();
        let major = used.major().unwrap_or_default();
        page.wrapped(&[(STRONG, "Tested fix")], &format!(" on {} {major}.x, for {}", used.name, ids.join(", ")));
        show(page, &code);
    }
}

pub fn for_rule(rule: RuleId, language: Language) -> String {
    let mut page = Page::default();
    for sdk in snippets::sdks_of(language) {
        page.line(&[(STRONG, &format!("On {}", sdk.tested_on()))]);
        let pieces = sdk.pieces_for_rule(rule);
        if pieces.is_empty() {
            page.paragraph(2, "There is no tested code for this rule: the cause is in the server's own code.");
            page.gap();
        }
        for piece in pieces {
            show(&mut page, &sdk.code(*piece));
            page.gap();
        }
    }
    page.finish()
}

fn show(page: &mut Page, code: &str) {
    code.lines().for_each(|line| page.line(&[(PLAIN, "    "), (PLAIN, line)]));
}

/// The tested lines that mend the failing findings, if there are any.
pub fn fixes_text(server: &ServerReport) -> Option<String> {
    Some(plain(|page| for_findings(page, server))).filter(|text| !text.is_empty())
}

//! What `halfclose explain` says about a rule, a case or a finding's id. `docs/rules.md` has the same text.

use super::glossary;
use super::page::{PLAIN, Page, STRONG};
use crate::config;
use crate::model::{Case, Protocol, RuleId};
use crate::rules::Rule;

/// The two halves of an id. The rule's own text follows it.
pub fn finding_id(trigger: &str, rule: RuleId) -> String {
    let mut page = Page::default();
    page.line(&[
        (STRONG, &format!("{trigger}:{rule}")),
        (PLAIN, " names what happened, and then the rule that was broken."),
    ]);
    let row = |fault: &str| Some((vec![(STRONG, format!("  {fault}"))], glossary::meaning(fault)?));
    page.table(0, 2, trigger.split('+').filter_map(row));
    page.finish()
}

pub fn case(case: &Case) -> String {
    let mut page = Page::default();
    page.wrapped(&[(STRONG, &case.name), (PLAIN, " is a case. ")], &format!("{}.", case.scenario.about));
    heading(&mut page, "Its file, in the format of docs/cases.md");
    let file = config::case_to_toml(case);
    file.lines()
        .filter(|line| !line.starts_with("about = "))
        .for_each(|line| page.line(&[(PLAIN, "  "), (PLAIN, line)]));
    heading(&mut page, "To run it alone");
    let protocol = case.protocols.first().filter(|first| **first != Protocol::Mcp);
    let protocol = protocol.map(|protocol| format!(" --protocol {protocol}")).unwrap_or_default();
    page.paragraph(2, &format!("halfclose check{protocol} --only {} -- COMMAND", case.name));
    if case.scenario.needs_calls() {
        page.paragraph(2, "It needs work, so add --call or --request.");
    }
    page.finish()
}

pub fn explain(rule: &Rule) -> String {
    let mut page = Page::default();
    page.wrapped(&[(STRONG, &rule.id.to_string()), (PLAIN, " ")], &format!("holds when {}.", rule.holds_when));
    let sections = [
        ("Level", rule.levels),
        ("Why it matters", rule.why),
        ("Who asks for it", rule.clause),
        ("Tested by", rule.exercised_by),
    ];
    for (title, text) in sections {
        heading(&mut page, title);
        page.paragraph(2, text);
    }
    if !rule.exceptions.is_empty() {
        heading(&mut page, "Details and exceptions");
        rule.exceptions.iter().for_each(|exception| page.wrapped(&[(PLAIN, "  - ")], exception));
    }
    heading(&mut page, "Fix");
    page.paragraph(2, rule.fix);
    page.finish()
}

/// Sets a client's rule apart, since a server's can have the same id.
pub fn client_heading() -> String {
    let mut page = Page::default();
    page.line(&[(STRONG, "── For a client, in `halfclose client` ──")]);
    page.finish()
}

fn heading(page: &mut Page, title: &str) {
    page.gap();
    page.line(&[(STRONG, title)]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::page::{WIDTH, uncoloured};
    use crate::{report, rules};

    fn markdown() -> String {
        let rows = rules::all()
            .into_iter()
            .map(|rule| format!("| [`{id}`](#{id}) | {} | {} |\n", rule.holds_when, rule.levels, id = rule.id));
        include_str!("rules.template.md")
            .replace("{table}\n", &rows.collect::<String>())
            .replace("{client rules}\n", &rules::client::all().into_iter().map(section).collect::<Vec<_>>().join("\n"))
            .replace("{rules}\n", &rules::all().into_iter().map(section).collect::<Vec<_>>().join("\n"))
    }

    fn section(rule: &Rule) -> String {
        let Rule { id, holds_when, levels, why, clause, exceptions, fix, exercised_by, .. } = rule;
        let exceptions: String = exceptions.iter().map(|exception| format!("- {exception}\n")).collect();
        format!(
            "### {id}\n\nHolds when {holds_when}. Level: {levels}.\n\n{why}\n\n**Who asks for it.** {clause}\n\n\
             **Tested by** {exercised_by}.\n\n{exceptions}\n**Fix.** {fix}\n"
        )
    }

    #[test]
    fn the_rules_page_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, markdown()).unwrap();
        }
        let is_current = std::fs::read_to_string(path).is_ok_and(|page| page == markdown());
        assert!(is_current, "docs/rules.md is stale; run `UPDATE_DOCS=1 cargo test --lib the_rules_page`");
    }

    #[test]
    fn the_manual_fits_the_page() {
        let lists = [report::list(&config::built_in_cases(), &rules::all()), glossary::all()];
        let pages = rules::all().into_iter().map(explain).chain(lists);
        for line in uncoloured(&pages.collect::<String>()).lines() {
            assert!(line.chars().count() <= WIDTH, "{line}");
        }
    }
}

//! What halfclose says about itself: `list`, `explain` and `docs/rules.md`.

use super::page::{PLAIN, Page, STRONG};
use crate::model::{Case, Protocol};
use crate::rules::Rule;

pub fn list(cases: &[Case], rules: &[&Rule]) -> String {
    let mut page = Page::default();
    page.line(&[(STRONG, "Cases"), (PLAIN, " (choose among them with `halfclose check --only PATTERN`)")]);
    let row = |name: &str, text: String| (vec![(PLAIN, format!("  {name}"))], text);
    let of_case = |case: &Case| {
        let protocols: Vec<String> = case.protocols.iter().map(Protocol::to_string).collect();
        let only = if protocols.is_empty() { String::new() } else { format!(" [{}]", protocols.join(", ")) };
        let host = String::from_iter(case.hosts().map(|host| format!(" (--host {host})")));
        row(&case.name, format!("{}{only}{host}", case.scenario.about))
    };
    let of_rule = |rule: &&Rule| row(rule.id.as_str(), rule.holds_when.into());
    page.table(0, 2, cases.iter().map(of_case));
    page.gap();
    page.line(&[(STRONG, "Rules"), (PLAIN, " (read about one with `halfclose explain RULE`)")]);
    page.table(0, 3, rules.iter().map(of_rule));
    page.gap();
    page.line(&[(STRONG, "Client rules"), (PLAIN, " (for `halfclose client`)")]);
    page.table(0, 3, crate::rules::client::all().iter().map(of_rule));
    page.finish()
}

pub fn explain(rule: &Rule) -> String {
    let mut page = Page::default();
    page.wrapped(&[(STRONG, &rule.id.to_string()), (PLAIN, " ")], &format!("holds when {}.", rule.holds_when));
    let sections = [
        ("Level", rule.levels),
        ("Why it matters", rule.why),
        ("Who asks for it", rule.clause),
        ("Exercised by", rule.exercised_by),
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
    use crate::{config, rules};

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
             **Exercised by** {exercised_by}.\n\n{exceptions}\n**Fix.** {fix}\n"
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
        let pages = rules::all().into_iter().map(explain).chain([list(&config::built_in_cases(), &rules::all())]);
        for line in uncoloured(&pages.collect::<String>()).lines() {
            assert!(line.chars().count() <= WIDTH, "{line}");
        }
    }
}

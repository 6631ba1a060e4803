//! Writes `docs/requirements.md`, and checks that its data names only what exists.

use crate::model::{Cell, Dialect, Level, Protocol};
use crate::report::requirements::{Requirement, Side, of};
use crate::{config, rules, specimen};
use itertools::Itertools;

const MCP_REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];
const PROTOCOLS: [(Protocol, &str); 3] =
    [(Protocol::Mcp, "MCP"), (Protocol::Lsp, "LSP 3.17"), (Protocol::Acp, "ACP 1")];
const SIDES: [(Side, &str); 3] = [(Side::Server, "servers"), (Side::Client, "clients"), (Side::Both, "both sides")];

fn every(side: Side) -> impl Iterator<Item = (Protocol, &'static Requirement)> {
    PROTOCOLS.into_iter().flat_map(move |(protocol, _)| of(protocol, side).iter().map(move |line| (protocol, line)))
}

fn revisions(line: &Requirement) -> String {
    match (&line.since, &line.until) {
        (None, None) => "all".into(),
        (None, Some(last)) => format!("up to {last}"),
        (Some(first), last) if last.as_deref().unwrap_or(MCP_REVISIONS[4]) == first => first.clone(),
        (Some(first), None) => format!("from {first}"),
        (Some(first), Some(last)) => format!("{first} to {last}"),
    }
}

fn judged_by(line: &Requirement) -> String {
    if let Some(reason) = &line.reason {
        return format!("**Not judged.** {reason}");
    }
    let rules = line.rules.iter().map(|rule| format!("`{rule}`")).join(", ");
    let cases = line.cases.iter().map(|case| format!("`{case}`")).join(", ");
    let specimen = line.specimen.iter().map(|name| format!("Specimen: `{name}`."));
    [format!("{rules} in {cases}.")].into_iter().chain(line.note.clone()).chain(specimen).join(" ")
}

fn markdown() -> String {
    let (mut counts, mut tables, mut official) = (Vec::new(), Vec::new(), Vec::new());
    for ((protocol, name), (side, who)) in PROTOCOLS.into_iter().cartesian_product(SIDES) {
        let (lines, has_revisions) = (of(protocol, side), protocol == Protocol::Mcp);
        let judged = lines.iter().filter(|line| line.reason.is_none()).count();
        counts.push(format!("| {name} | {who} | {judged} | {} |", lines.len() - judged));
        let (title, rule) = if has_revisions { (" Revisions |", "---|") } else { ("", "") };
        let mut table = format!(
            "## {name}: {who}\n\n| Level | Requirement |{title} Section | Judged by |\n|---|---|---|---|{rule}"
        );
        for line in lines {
            let Requirement { level, text, section, .. } = line;
            let revisions = if has_revisions { format!(" {} |", revisions(line)) } else { String::new() };
            table += &format!("\n| {level} | {text} |{revisions} {section} | {} |", judged_by(line));
            official
                .extend(line.official.iter().flat_map(|it| &it.ids).map(|id| format!("| `{id}` | {who} | {text} |")));
        }
        tables.push(table);
    }
    include_str!("../requirements.template.md")
        .replace("{counts}", &counts.join("\n"))
        .replace("{revisions}", &MCP_REVISIONS.join(", "))
        .replace("{tables}", &tables.join("\n\n"))
        .replace("{official}", &official.join("\n"))
}

#[test]
fn the_requirements_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/requirements.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, markdown()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|page| page == markdown());
    assert!(is_current, "docs/requirements.md is stale; run `UPDATE_DOCS=1 cargo test --lib the_requirements_page`");
}

#[test]
fn each_requirement_has_rules_and_cases_or_else_a_reason() {
    for (side, _) in SIDES {
        for (protocol, line) in every(side) {
            let has_a_reason = line.reason.as_ref().is_some_and(|reason| !reason.is_empty());
            assert!(line.rules.is_empty() == has_a_reason && line.cases.is_empty() == has_a_reason, "{line:?}");
            assert!(has_a_reason || side != Side::Both, "each side has rules of its own: {line:?}");
            assert!(line.level >= Level::Should && !(has_a_reason && line.official.is_some()), "{line:?}");
            let is_known = |revision: &String| protocol == Protocol::Mcp && MCP_REVISIONS.contains(&revision.as_str());
            assert!(line.since.iter().chain(&line.until).all(is_known), "{line:?}");
        }
    }
}

#[test]
fn a_servers_requirement_names_rules_and_cases_of_its_protocol() {
    let cases = config::built_in_cases();
    for (protocol, line) in every(Side::Server) {
        let revision = line.since.clone().unwrap_or_default();
        let is_of_the_second_era =
            Dialect { protocol, revision, ..Dialect::default() }.facts().revisions != protocol.facts().revisions;
        for id in &line.rules {
            assert!(rules::for_protocol(protocol).iter().any(|rule| rule.id == *id), "no rule {id}: {line:?}");
        }
        for name in &line.cases {
            let case = cases.iter().find(|case| case.name == *name && case.applies_to(protocol));
            assert!(case.is_some_and(|case| !(case.one_era && is_of_the_second_era)), "no case {name}: {line:?}");
        }
    }
}

/// `tests/dynamic` runs each specimen's cases, and expects its first finding.
#[test]
fn a_requirements_specimen_breaks_its_rule_in_one_of_its_cases() {
    for (line, name) in every(Side::Server).filter_map(|(_, line)| Some((line, line.specimen.as_ref()?))) {
        let specimen = specimen::catalogue().iter().find(|it| it.name == name).expect(name);
        assert!(specimen.findings[0].ends_with(&format!(":{}", line.rules[0])), "{line:?}");
        assert!(specimen.cases.iter().all(|case| line.cases.iter().any(|named| named == case)), "{line:?}");
    }
}

#[test]
fn a_clients_requirement_names_cells_that_its_rules_judge() {
    for (protocol, line) in every(Side::Client) {
        for (id, name) in line.rules.iter().cartesian_product(&line.cases) {
            assert!(rules::client::for_protocol(protocol).iter().any(|rule| rule.id == *id), "no rule {id}: {line:?}");
            let cell = Cell::all(protocol).into_iter().find(|cell| cell.to_string() == *name);
            assert!(cell.is_some_and(|cell| rules::client::concerns(*id, cell)), "no cell {name}: {line:?}");
        }
    }
}

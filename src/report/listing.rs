//! `halfclose list`: the cases in groups, and then the rules.

use super::page::{PLAIN, Page, Row, STRONG};
use crate::model::{Case, Fault, Protocol, Step};
use crate::rules::{self, Rule};
use itertools::Itertools;

/// What a case is about. It follows from the case itself, so a new case needs no entry here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Eof,
    Signals,
    Streams,
    HostDeath,
    Life,
    Data,
    Lsp,
    Hosts,
}

impl Group {
    fn of(case: &Case) -> Self {
        let scenario = &case.scenario;
        let faults = scenario.steps.iter().filter_map(Step::fault).collect_vec();
        let stalls = scenario.steps.iter().any(|step| matches!(step, Step::Stall { .. }));
        let lets_time_pass = |step: &Step| matches!(step, Step::Wait { .. } | Step::Rest {} | Step::SkipADay {});
        match () {
            () if case.host.is_some() => Self::Hosts,
            () if case.with_store || scenario.restarts() || scenario.starts_a_second_copy() => Self::Data,
            () if case.protocols == [Protocol::Lsp] => Self::Lsp,
            () if faults.contains(&Fault::HostDeath) => Self::HostDeath,
            () if stalls || faults.iter().any(|it| it.breaks_an_output() || *it == Fault::BadFrame) => Self::Streams,
            () if scenario.steps.iter().any(|step| matches!(step, Step::Signal { .. })) => Self::Signals,
            () if scenario.steps.iter().any(lets_time_pass) && !case.name.starts_with("eof-") => Self::Life,
            () => Self::Eof,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Eof => "Cases in which stdin ends",
            Self::Signals => "Cases with a signal",
            Self::Streams => "Cases in which a stream breaks, stalls or carries nonsense",
            Self::HostDeath => "Cases in which the host dies",
            Self::Life => "Cases about a long life",
            Self::Data => "Cases about stored data, restarts and second copies",
            Self::Lsp => "Cases about LSP's shutdown and exit",
            Self::Hosts => "Cases that stop the server as a real host does",
        }
    }
}

pub fn list(cases: &[Case], rules: &[&Rule]) -> String {
    let mut page = Page::default();
    let mut table = |title: &str, rows: Vec<Row>| {
        page.gap();
        page.line(&[(STRONG, title)]);
        page.table(0, 2, rows);
    };
    let sorted = cases.iter().sorted_by_key(|case| (Group::of(case), &case.name));
    for (group, cases) in &sorted.chunk_by(|case| Group::of(case)) {
        table(group.title(), cases.map(case_row).collect());
    }
    let rule_row = |rule: &&Rule| row(rule.id.as_str(), rule.holds_when.into());
    table("Rules, which judge every case", rules.iter().map(rule_row).collect());
    table("Client rules, for `halfclose client`", rules::client::all().iter().map(rule_row).collect());
    page.gap();
    page.paragraph(0, "`halfclose explain NAME` tells more of each. `halfclose check --only PATTERN` runs some cases.");
    page.finish()
}

fn case_row(case: &Case) -> Row {
    let only =
        if case.protocols.is_empty() { String::new() } else { format!(" [{}]", case.protocols.iter().join(", ")) };
    let hosts = String::from_iter(case.hosts().map(|host| format!(" (--host {host})")));
    row(&case.name, format!("{}{only}{hosts}", case.scenario.about))
}

fn row(name: &str, text: String) -> Row {
    (vec![(PLAIN, format!("  {name}"))], text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_grouped_by_what_it_is_about() {
        let cases = crate::config::built_in_cases();
        for (name, group) in [
            ("stdin-null", Group::Eof),
            ("sigterm-after-eof", Group::Signals),
            ("stalled-stderr", Group::Streams),
            ("parent-watch", Group::HostDeath),
            ("helper-death", Group::Life),
            ("restart-after-sigint", Group::Data),
            ("lsp-exit-alone", Group::Lsp),
            ("lsp-as-helix", Group::Hosts),
        ] {
            assert_eq!(cases.iter().find(|case| case.name == name).map(Group::of), Some(group), "{name}");
        }
    }
}

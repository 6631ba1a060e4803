use super::{clean, sample};
use crate::model::{Cell, Fault, FindingId, HostOutcome, Level, Protocol, Report};
use crate::report::page::uncoloured;
use crate::report::words::Standing;
use crate::report::{brief, diff, glossary, json, story, terminal};
use crate::{config, judge};

fn assert_explained(word: &str) {
    assert!(glossary::explain(word).is_some(), "add `{word}` to glossary.txt");
}

/// A report sets its own words in bold or in colour. Sentences, ids and servers' names are left out.
fn highlighted(text: &str, report: &Report) -> Vec<String> {
    let spans = text.split("\x1b[0m").filter_map(|span| Some(uncoloured(&span[span.find('\x1b')?..])));
    let is_a_word = |span: &String| {
        let mut names = report.servers.iter().map(|it| &it.name).chain(report.skipped_servers.iter().map(|it| &it.id));
        let is_a_name = names.any(|name| span.starts_with(name));
        let is_a_sentence = span.starts_with("It ") || span.ends_with(" ms");
        span.contains(char::is_alphabetic) && span.parse::<FindingId>().is_err() && !is_a_name && !is_a_sentence
    };
    spans.map(|span| span.trim().replace(" (no work done)", "")).filter(is_a_word).collect()
}

#[test]
fn every_label_and_verdict_of_a_report_is_explained() {
    let saved = [
        include_str!("../../../tests/samples/0.1.0/check.json"),
        include_str!("../../../tests/samples/0.1.0/fuzz.json"),
        include_str!("../../../tests/samples/0.1.0/servers.json"),
    ];
    let mut words = Vec::new();
    for report in saved.map(|text| json::read(text).unwrap()).into_iter().chain([sample(), clean()]) {
        let changes = diff(&judge::Comparison::of(&sample(), &report));
        let changes = changes.lines().filter(|line| line.starts_with("  ")).collect();
        for text in [brief(&report, &[]), terminal(&report, &[]), changes] {
            words.extend(highlighted(&text, &report));
        }
    }
    assert!(["Fix:", "No work:", "Certified:", "leaked"].iter().all(|word| words.iter().any(|it| it == word)));
    words.iter().for_each(|word| assert_explained(word));
}

#[test]
fn every_standing_level_cost_and_outcome_is_explained() {
    use {HostOutcome::*, Standing::*};
    for standing in [Failing, NewlyChecked, Expected, Unconfirmed, Allowed, Advice, Warning] {
        assert_explained(standing.word().1);
    }
    for outcome in [Left, KilledOutright, NeededSigterm, NeededSigkill, Leaked] {
        assert_explained(outcome.in_words());
    }
    [Level::Must, Level::Should, Level::Convention].iter().for_each(|level| assert_explained(&level.to_string()));
    story::IMPACTS.map(story::column).into_iter().for_each(assert_explained);
}

#[test]
fn every_fault_of_a_built_in_case_is_explained() {
    let faults: Vec<Fault> = config::built_in_cases().iter().flat_map(|case| case.scenario.faults()).collect();
    assert!(faults.contains(&Fault::HelperDeath));
    faults.iter().for_each(|fault| assert_explained(&fault.to_string()));
}

#[test]
fn every_trigger_of_a_clients_finding_is_explained() {
    Cell::all(Protocol::Mcp).iter().for_each(|cell| assert_explained(&cell.trigger()));
}

#[test]
fn a_word_is_found_in_any_spelling_and_by_its_name_in_json() {
    for (word, other) in [("trial", "Trials"), ("No work:", "thin"), ("needed SIGTERM", "needed-sigterm")] {
        assert!(glossary::meaning(word).is_some() && glossary::meaning(word) == glossary::meaning(other), "{other}");
    }
    assert_eq!(glossary::meaning("tria"), None);
}

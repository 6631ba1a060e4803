mod brief;
mod certificate;
mod diff;
mod fixes;
mod formats;
mod glossary;
mod merge;
mod requirements;
mod schema;
mod terminal;

use super::json;
use crate::model::{FixKind, Report, RuleVerdict, Verdict};

const SAMPLE: &str = include_str!("../../../tests/samples/report-v1.json");

fn sample() -> Report {
    json::read(SAMPLE).unwrap()
}

/// The sample, had it passed everything.
fn clean() -> Report {
    let mut report = sample();
    let server = &mut report.servers[0];
    (server.verdict, server.thin, server.findings, server.skipped) = (Verdict::Pass, None, Vec::new(), Vec::new());
    server.rules.iter_mut().for_each(|rule| rule.verdict = RuleVerdict::Pass);
    report
}

#[test]
fn a_report_survives_json() {
    assert_eq!(json::read(&json::write(&sample())).unwrap(), sample());
}

#[test]
fn fields_from_a_later_release_are_ignored() {
    let extended = SAMPLE.replace("\"seed\"", "\"clients\": [], \"seed\"").replace("\"fix\"", "\"more\": 1, \"fix\"");
    assert_eq!(json::read(&extended).unwrap(), sample());
}

#[test]
fn an_old_report_gets_the_typed_fields_that_its_sentences_stood_for() {
    let mut old: serde_json::Value = serde_json::from_str(SAMPLE).unwrap();
    let server = &mut old["servers"][0];
    server["hosts"] = serde_json::json!([
        { "host": "a", "outcome": "left", "detail": "but it crashed" },
        { "host": "b", "outcome": "left", "detail": "" },
    ]);
    server["findings"][0]["signature"] = "spinning".into();
    server["findings"][1]["fix"] = "close that process's copy of the server's stdin when the host's input ends".into();
    let server = json::read(&old.to_string()).unwrap().servers.remove(0);
    let kinds = Vec::from_iter(server.findings.iter().map(|found| found.fix.kind));
    assert_eq!(kinds, [FixKind::StopSpinning, FixKind::ReleaseStdin, FixKind::Usual]);
    assert_eq!((server.hosts[0].crashed, server.hosts[1].crashed), (true, false));
    assert_eq!(server.rules[0].tally.as_ref().unwrap().slowest_ms, server.rules[0].slowest_ms);
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let newer = r#"{"schema_version": 2, "tool_version": "9.0.0", "servers": {"a": 1}}"#;
    let causes = [(newer, "schema_version 2"), (r#"{"name": "x"}"#, "not a halfclose"), ("[]", "not a halfclose")];
    for (text, cause) in causes.into_iter().chain([("{\n!", "line 2"), ("", "not valid JSON")]) {
        let error = json::read(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

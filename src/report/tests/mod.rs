mod brief;
mod certificate;
mod diff;
mod fixes;
mod formats;
mod merge;
mod schema;
mod terminal;

use super::json;
use crate::model::{Report, RuleVerdict, Verdict};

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
fn other_files_are_refused_with_the_cause() {
    let newer = r#"{"schema_version": 2, "tool_version": "9.0.0", "servers": {"a": 1}}"#;
    let causes = [(newer, "schema_version 2"), (r#"{"name": "x"}"#, "not a halfclose"), ("[]", "not a halfclose")];
    for (text, cause) in causes.into_iter().chain([("{\n!", "line 2"), ("", "not valid JSON")]) {
        let error = json::read(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

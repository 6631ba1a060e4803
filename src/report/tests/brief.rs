use super::{clean, sample};
use crate::model::{
    Fault, Finding, FindingId, HostOutcome, HostReport, Level, Reason, Report, RuleId, RuleVerdict, Verdict,
};
use crate::report::page::uncoloured;
use crate::report::{brief, html, issues};
use crate::rules;

fn found(fault: Fault, rule: &'static str, signature: &str) -> Finding {
    let (faults, rule) = ([fault].into(), RuleId::new(rule));
    let (id, impact, signature) = (FindingId::new(&faults, rule), Some(rules::of(rule).impact), signature.into());
    Finding { id, faults, rule, impact, signature, replays: None, ..sample().servers.remove(0).findings.remove(0) }
}

fn held_at(line: usize, finding: Finding) -> Finding {
    let reason = |line| Reason { what: "a repeating timer keeps it alive".into(), at: Some(format!("a.js:{line}")) };
    Finding { why: (line..line + 9).map(reason).collect(), ..finding }
}

fn report_of(mut findings: Vec<Finding>) -> Report {
    rules::name_causes(&mut findings);
    let mut report = sample();
    report.servers[0].findings = findings;
    report
}

fn headings(findings: Vec<Finding>) -> Vec<String> {
    let text = uncoloured(&brief(&report_of(findings), &[]));
    text.lines().filter(|line| line.contains(": FAIL ")).map(String::from).collect()
}

#[test]
fn one_root_is_told_once_and_the_worst_comes_first() {
    let findings = vec![
        found(Fault::Eof, "exit-code", "exit 1"),
        found(Fault::Eof, "no-orphans", "sleep"),
        found(Fault::Sigint, "no-orphans", "sleep"),
        found(Fault::Sigint, "no-orphans", "chrome"),
        found(Fault::Sigterm, "keeps-state", "verify fails"),
    ];
    let expected = [
        "It loses data: FAIL sigterm:keeps-state",
        "It leaks a process: FAIL eof:no-orphans, sigint:no-orphans",
        "It leaks a process: FAIL sigint:no-orphans",
        "It exits with a misleading status: FAIL eof:exit-code",
    ];
    assert_eq!(headings(findings), expected);
}

#[test]
fn hangs_have_one_root_only_if_the_same_thing_holds_them() {
    let eof = || found(Fault::Eof, "exit-on-eof", "asleep");
    let host = || found(Fault::HostDeath, "exit-on-host-death", "asleep");
    let signal = || found(Fault::Sigterm, "exit-on-signal", "asleep");
    assert_eq!(headings(vec![eof(), host()]).len(), 1);
    assert_eq!(headings(vec![eof(), signal()]).len(), 2);
    assert_eq!(headings(vec![held_at(1, eof()), held_at(1, signal())]).len(), 1);
    assert_eq!(headings(vec![held_at(1, eof()), held_at(2, host())]).len(), 2);
    let aborts = [Fault::Eof, Fault::Sigint].map(|fault| found(fault, "no-crash", "SIGABRT"));
    assert_eq!(headings(aborts.into()).len(), 2);
}

#[test]
fn four_long_causes_fit_70_lines_and_end_with_what_to_do() {
    let long = |line| Finding {
        message: "It was still there. ".repeat(8),
        fix: "stop the timer. ".repeat(10).as_str().into(),
        excerpt: vec!["a line of a trace".into(); 8],
        repro: Some("a.py".into()),
        ..held_at(line, found(Fault::Eof, "exit-on-eof", &format!("asleep {line}")))
    };
    let advice = Finding { level: Level::Advice, failing: false, ..found(Fault::Sighup, "no-orphans", "sleep") };
    let mut report = report_of((1..=4).map(long).chain([advice]).collect());
    let host = |number| HostReport {
        host: format!("host-{number}"),
        outcome: HostOutcome::Leaked,
        detail: number,
        crashed: false,
        gives_up_after_ms: None,
        aftermath: Default::default(),
    };
    report.servers[0].hosts = (0..15).map(|number| host(number.to_string())).collect();
    let text = uncoloured(&brief(&report, &[]));
    assert!(text.lines().count() <= 70 && text.matches("  Why:   a.js:").count() == 4, "{text}");
    assert_eq!(text.lines().nth(2), Some("It leaks a process."));
    assert!(text.split("\n\n").last().unwrap().contains("First: Fix eof:exit-on-eof"), "{text}");
}

#[test]
fn the_table_of_servers_says_no_more_than_was_seen() {
    let mut report =
        report_of(vec![Finding { failing: false, expected: true, ..found(Fault::Eof, "no-orphans", "a") }]);
    let mut unsure = clean().servers.remove(0);
    (unsure.verdict, unsure.rules[0].verdict) = (Verdict::Inconclusive, RuleVerdict::Inconclusive);
    report.servers.extend([clean().servers.remove(0), unsure]);
    let text = uncoloured(&brief(&report, &[]));
    let table: Vec<&str> = text.split("\n\n").last().unwrap().lines().collect();
    let column = table[0].find("leaks").unwrap();
    let leaks: Vec<&str> = table[1..].iter().map(|row| row[column..column + 8].trim()).collect();
    assert_eq!(leaks, ["yes", "not seen", "unknown"], "{text}");
}

#[test]
fn the_page_puts_new_findings_before_stale_entries() {
    let mut report = report_of(vec![found(Fault::Eof, "no-orphans", "sleep")]);
    report.servers[0].stale = vec!["sigint:no-crash".parse().unwrap()];
    let page = html(&report);
    assert!(page.find("It leaks a process:").unwrap() < page.find("Stale:").unwrap());
}

#[test]
fn an_issue_has_the_diagnosis_steps_clause_and_versions() {
    let hang = held_at(7, found(Fault::Eof, "exit-on-eof", "asleep"));
    let report = report_of(vec![Finding { repro: Some("out/a.py".into()), excerpt: vec!["```\n# a".into()], ..hang }]);
    let issue = issues(&report).remove(0).remove(0);
    for part in [
        "- `a.js:7: a repeating",
        "python3 a.py -- ",
        "`--in-place`",
        "stdin closed",
        "SHOULD exit",
        "probe 1.0",
        "````text",
    ] {
        assert!(issue.contains(part), "{part}: {issue}");
    }
}

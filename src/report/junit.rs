//! JUnit XML: a suite for each server, with a test for each rule, so that test names never change.
//!
//! This is a template because `quick-junit` always writes `skipped` on `<testsuites>`, which the xUnit schema of
//! Jenkins refuses, and cannot escape the `::` that makes a line of a printed file a command to GitHub Actions.

use super::certificate::Certificate;
use super::finding;
use super::section::{self, Section};
use crate::model::{Finding, Report, RuleReport, RuleVerdict, SkippedCase, shorten};
use askama::Template;
use std::borrow::Borrow;

/// GitLab cannot read a text node of 10 MB.
const LONGEST_BODY: usize = 100_000;

/// Displays as the name of its element.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Outcome {
    Passed,
    Failure,
    Error,
    Skipped,
}

struct Test {
    name: String,
    outcome: Outcome,
    message: String,
    body: String,
    output: String,
    /// Rules are judged from the same trials, so `run` has all the time. GitLab adds up the times of a suite's tests.
    millis: u64,
}

struct Suite {
    name: String,
    properties: Vec<(&'static str, String)>,
    tests: Vec<Test>,
}

#[derive(Template)]
#[template(path = "junit.xml")]
struct Document {
    suites: Vec<Suite>,
}

struct Totals {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
    millis: u64,
}

pub fn junit(report: &Report) -> String {
    let mut suites: Vec<Suite> = section::sections(report).iter().map(Suite::of).collect();
    if suites.is_empty() {
        suites.push(Suite::alone("halfclose", Test::new("run", Outcome::Error, "nothing was checked")));
    }
    let skipped = |server: &SkippedCase| Suite::alone(&server.id, Test::new("run", Outcome::Skipped, &server.reason));
    suites.extend(report.skipped_servers.iter().map(skipped));
    Document { suites }.to_string()
}

fn seconds(millis: impl Borrow<u64>) -> String {
    format!("{:.3}", *millis.borrow() as f64 / 1000.0)
}

fn capped(text: &str) -> String {
    shorten(text, LONGEST_BODY)
}

impl Totals {
    fn of(suites: &[Suite]) -> Self {
        let tests = || suites.iter().flat_map(|suite| &suite.tests);
        let [failures, errors, skipped] = [Outcome::Failure, Outcome::Error, Outcome::Skipped]
            .map(|outcome| tests().filter(|test| test.outcome == outcome).count());
        let millis = tests().map(|test| test.millis).fold(0, u64::saturating_add);
        Self { tests: tests().count(), failures, errors, skipped, millis }
    }
}

impl Suite {
    fn alone(name: &str, test: Test) -> Self {
        Self { name: name.into(), properties: Vec::new(), tests: vec![test] }
    }

    fn of(section: &Section) -> Self {
        let (server, certificate) = (section.server, Certificate::of(section));
        let mut tests =
            vec![Test { output: certificate.in_one_line(), millis: server.duration_ms, ..Test::of_the_run(section) }];
        tests.extend(server.rules.iter().map(|rule| Test::of_a_rule(section, rule)));
        tests.extend(section.staleness().map(|why| Test::new("expected-failures", Outcome::Failure, &why)));
        let skipped = |case: &SkippedCase| Test::new(&format!("case {}", case.id), Outcome::Skipped, &case.reason);
        tests.extend(server.skipped.iter().map(skipped));
        let properties = [("verdict", certificate.word().1.into())].into_iter().chain(certificate.fields()).collect();
        Self { name: section.key.clone(), properties, tests }
    }

    /// The name without dots, because Jenkins takes what stands before one for a package.
    fn class(&self) -> String {
        self.name.replace('.', "_")
    }
}

impl Test {
    /// GitLab shows only the body, so it starts as the message.
    fn new(name: &str, outcome: Outcome, message: &str) -> Self {
        Self {
            name: name.into(),
            outcome,
            message: message.into(),
            body: message.into(),
            output: String::new(),
            millis: 0,
        }
    }

    fn of_the_run(section: &Section) -> Self {
        let Some(why) = section.obstacle() else { return Self::new("run", Outcome::Passed, "") };
        let printed = section.server.error.iter().flat_map(|error| error.stdout.iter().chain(&error.stderr));
        let printed: String = printed.map(|line| format!("\n| {line}")).collect();
        Self { body: format!("{why}{printed}"), ..Self::new("run", Outcome::Error, &why) }
    }

    fn of_a_rule(section: &Section, rule: &RuleReport) -> Self {
        let (failing, others): (Vec<_>, Vec<_>) =
            section.findings_of(rule.rule).into_iter().partition(|finding| finding.failing);
        let in_full =
            |findings: Vec<&Finding>| findings.into_iter().map(finding::as_text).collect::<Vec<_>>().join("\n");
        let test = |outcome, message: &str| Self::new(&rule.rule.to_string(), outcome, message);
        let test = match rule.verdict {
            RuleVerdict::Pass => test(Outcome::Passed, ""),
            RuleVerdict::Skip => test(Outcome::Skipped, &rule.detail),
            RuleVerdict::Inconclusive => test(Outcome::Error, &format!("inconclusive: {}", rule.detail)),
            RuleVerdict::Fail if failing.is_empty() => test(Outcome::Failure, &rule.detail),
            RuleVerdict::Fail => {
                let headlines: Vec<_> =
                    failing.iter().map(|found| format!("{}: {}", found.id, finding::headline(found))).collect();
                Self { body: in_full(failing), ..test(Outcome::Failure, &shorten(&headlines.join(" "), 1000)) }
            }
        };
        Self { output: in_full(others), ..test }
    }
}

//! JUnit XML: a suite for each server, with a test for each rule, so that test names never change.

use super::certificate::Certificate;
use super::entry::{self, Entry, finding_text};
use super::inert::{markup, markup_lines};
use crate::model::{Finding, Report, RuleReport, RuleVerdict, SkippedCase, shorten};

/// GitLab cannot read a text node of 10 MB.
const LONGEST_BODY: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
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
}

struct Suite {
    name: String,
    millis: u64,
    properties: Vec<(&'static str, String)>,
    tests: Vec<Test>,
}

pub fn junit(report: &Report) -> String {
    let mut suites: Vec<Suite> = entry::entries(report).iter().map(Suite::of).collect();
    if suites.is_empty() {
        suites.push(Suite::alone("halfclose", Test::new("run", Outcome::Error, "nothing was checked")));
    }
    let skipped = |server: &SkippedCase| Suite::alone(&server.id, Test::new("run", Outcome::Skipped, &server.reason));
    suites.extend(report.skipped_servers.iter().map(skipped));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"halfclose\" {}>\n{}</testsuites>\n",
        totals(&suites),
        suites.iter().map(Suite::xml).collect::<String>()
    )
}

fn totals(suites: &[Suite]) -> String {
    let tests = || suites.iter().flat_map(|suite| &suite.tests);
    let [failures, errors, skipped] = [Outcome::Failure, Outcome::Error, Outcome::Skipped]
        .map(|outcome| tests().filter(|test| test.outcome == outcome).count());
    let (count, time) = (tests().count(), suites.iter().map(|suite| suite.millis as f64).sum::<f64>() / 1000.0);
    format!(r#"tests="{count}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{time:.3}""#)
}

impl Suite {
    fn alone(name: &str, test: Test) -> Self {
        Self { name: name.into(), millis: 0, properties: Vec::new(), tests: vec![test] }
    }

    fn of(entry: &Entry) -> Self {
        let (server, certificate) = (entry.server, Certificate::of(entry));
        let mut tests = vec![Test { output: certificate.in_one_line(), ..Test::of_the_run(entry) }];
        tests.extend(server.rules.iter().map(|rule| Test::of_a_rule(entry, rule)));
        tests.extend(entry.staleness().map(|why| Test::new("expected-failures", Outcome::Failure, &why)));
        let skipped = |case: &SkippedCase| Test::new(&format!("case {}", case.id), Outcome::Skipped, &case.reason);
        tests.extend(server.skipped.iter().map(skipped));
        let properties = [("verdict", certificate.word().1.into())].into_iter().chain(certificate.fields()).collect();
        Self { name: entry.key.clone(), millis: server.duration_ms, properties, tests }
    }

    fn xml(&self) -> String {
        let name = markup(&self.name);
        let mut xml = format!("  <testsuite name=\"{name}\" {}>\n", totals(std::slice::from_ref(self)));
        if !self.properties.is_empty() {
            xml += "    <properties>\n";
            for (name, value) in &self.properties {
                xml += &format!("      <property name=\"{name}\" value=\"{}\"/>\n", markup(value));
            }
            xml += "    </properties>\n";
        }
        // Jenkins takes what stands before a dot for a package.
        let class = name.replace('.', "_");
        xml.extend(self.tests.iter().map(|test| test.xml(&class)));
        xml + "  </testsuite>\n"
    }
}

impl Test {
    /// GitLab shows only the body, so it starts as the message.
    fn new(name: &str, outcome: Outcome, message: &str) -> Self {
        Self { name: name.into(), outcome, message: message.into(), body: message.into(), output: String::new() }
    }

    fn of_the_run(entry: &Entry) -> Self {
        let Some(why) = entry.obstacle() else { return Self::new("run", Outcome::Passed, "") };
        let printed = entry.server.error.iter().flat_map(|error| error.stdout.iter().chain(&error.stderr));
        let printed: String = printed.map(|line| format!("\n| {line}")).collect();
        Self { body: format!("{why}{printed}"), ..Self::new("run", Outcome::Error, &why) }
    }

    fn of_a_rule(entry: &Entry, rule: &RuleReport) -> Self {
        let (failing, others): (Vec<_>, Vec<_>) =
            entry.findings_of(rule.rule).into_iter().partition(|finding| finding.failing);
        let in_full = |findings: Vec<&Finding>| findings.into_iter().map(finding_text).collect::<Vec<_>>().join("\n");
        let test = |outcome, message: &str| Self::new(&rule.rule.to_string(), outcome, message);
        let test = match rule.verdict {
            RuleVerdict::Pass => test(Outcome::Passed, ""),
            RuleVerdict::Skip => test(Outcome::Skipped, &rule.detail),
            RuleVerdict::Inconclusive => test(Outcome::Error, &format!("inconclusive: {}", rule.detail)),
            RuleVerdict::Fail if failing.is_empty() => test(Outcome::Failure, &rule.detail),
            RuleVerdict::Fail => {
                let headlines: Vec<_> =
                    failing.iter().map(|found| format!("{}: {}", found.id, found.message)).collect();
                Self { body: in_full(failing), ..test(Outcome::Failure, &shorten(&headlines.join(" "), 1000)) }
            }
        };
        Self { output: in_full(others), ..test }
    }

    fn xml(&self, class: &str) -> String {
        let text = |text: &str| markup_lines(&shorten(text, LONGEST_BODY));
        let element =
            |tag| format!("      <{tag} message=\"{}\">{}</{tag}>\n", markup(&self.message), text(&self.body));
        let mut inside = match self.outcome {
            Outcome::Passed => String::new(),
            Outcome::Failure => element("failure"),
            Outcome::Error => element("error"),
            Outcome::Skipped => element("skipped"),
        };
        if !self.output.is_empty() {
            inside += &format!("      <system-out>{}</system-out>\n", text(&self.output));
        }
        let opening = format!("    <testcase classname=\"{class}\" name=\"{}\"", markup(&self.name));
        if inside.is_empty() { format!("{opening}/>\n") } else { format!("{opening}>\n{inside}    </testcase>\n") }
    }
}

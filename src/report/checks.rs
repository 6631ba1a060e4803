//! The `checks.json` of the official MCP conformance suite.
//!
//! It has a check for the run, one for each rule, and one for each requirement that has an id in that suite.

use super::certificate::Certificate;
use super::finding;
use super::requirements::{self, Requirement, Side};
use super::section::{self, Section};
use super::words::Standing;
use crate::model::{Finding, Level, Report, RuleReport, RuleVerdict, Verdict};
use crate::rules;
use crate::wire::inert;
use serde::Serialize;
use serde_json::{Map, Value, json};

const RUN: &str = "halfclose-run";
const RUN_DESCRIPTION: &str = "halfclose judged the whole run, and it passed";
/// For a report that does not say when it was made.
const NO_TIME: &str = "1970-01-01T00:00:00.000Z";

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Success,
    Failure,
    Warning,
    Skipped,
    Info,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: String,
    name: String,
    description: String,
    status: Status,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_message: Option<String>,
    details: Map<String, Value>,
}

pub fn checks(report: &Report) -> String {
    let mut checks: Vec<Check> = section::sections(report).iter().flat_map(of_a_section).collect();
    if checks.is_empty() {
        checks.push(Check::new(RUN, RUN_DESCRIPTION, Status::Failure).untestable("nothing was checked"));
    }
    for server in &report.skipped_servers {
        let check = Check::new(RUN, RUN_DESCRIPTION, Status::Skipped);
        checks.push(check.with("server", &server.id).with("reason", &server.reason));
    }
    let time = if report.time.is_empty() { NO_TIME } else { &report.time };
    checks.iter_mut().for_each(|check| check.timestamp = time.into());
    inert::json(&serde_json::to_string_pretty(&checks).expect("a check has only text keys")) + "\n"
}

fn of_a_section(section: &Section) -> Vec<Check> {
    let rules = section.server.rules.iter().flat_map(|rule| of_a_rule(section, rule));
    let side = if section.is_client { Side::Client } else { Side::Server };
    let official =
        requirements::of(section.server.protocol, side).iter().filter_map(|it| of_a_requirement(section, it));
    let checks = [of_the_run(section)].into_iter().chain(rules).chain(official.flatten());
    checks.map(|check| check.with(section.role(), &section.key)).collect()
}

/// The suite fails a run only on `FAILURE`, which a broken convention is not. This check carries the verdict.
fn of_the_run(section: &Section) -> Check {
    let certificate = Certificate::of(section);
    let check = |status| Check::new(RUN, RUN_DESCRIPTION, status).with("verdict", certificate.word().1);
    let check = match section.verdict() {
        Verdict::Pass => check(Status::Success),
        Verdict::Fail => {
            let failing = section.findings().into_iter().filter(|finding| finding.failing);
            let causes: Vec<String> =
                failing.map(|finding| finding.id.to_string()).chain(section.staleness()).collect();
            Check { error_message: Some(causes.join(", ")), ..check(Status::Failure) }
        }
        Verdict::Inconclusive | Verdict::Error => {
            check(Status::Failure).untestable(section.obstacle().as_deref().unwrap_or("a rule stayed inconclusive"))
        }
    };
    let fields: Map<_, _> = certificate.fields().into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    check.with(&certificate.heading().to_lowercase(), fields)
}

fn of_a_rule(section: &Section, rule: &RuleReport) -> Vec<Check> {
    let id = rule.rule.to_string();
    let known = if section.is_client { rules::client::all() } else { rules::all() };
    let description = known.iter().find(|known| known.id == rule.rule).map_or(id.as_str(), |known| known.holds_when);
    let check = |status| Check::new(&id, description, status);
    let findings = section.findings_of(rule.rule);
    let is_broken = findings.iter().any(|finding| finding.level > Level::Advice || finding.failing);
    let own = match rule.verdict {
        RuleVerdict::Inconclusive => Some(check(Status::Failure).untestable(&rule.detail)),
        _ if is_broken => None,
        RuleVerdict::Fail => Some(Check { error_message: Some(rule.detail.clone()), ..check(Status::Warning) }),
        RuleVerdict::Pass => Some(check(Status::Success).with("trials", rule.exercised)),
        RuleVerdict::Skip => Some(check(Status::Skipped).with("reason", &rule.detail)),
    };
    own.into_iter().chain(findings.into_iter().map(|finding| of_a_finding(&id, description, finding))).collect()
}

/// A rule can pass in another revision, or by another of its parts. So a success takes evidence for this very part.
/// `None` if the suite has no id for it, or if its revision was not spoken.
fn of_a_requirement(section: &Section, requirement: &Requirement) -> Option<Vec<Check>> {
    let (official, revision, text) = (requirement.official.as_ref()?, requirement.since.as_ref()?, &requirement.text);
    let rule = section.rule(requirement.rules[0]);
    let was_tested = rule.and_then(|rule| rule.tally.as_ref()).is_some_and(|it| it.parts.contains(&official.part));
    let mut findings = section.findings_of(requirement.rules[0]);
    // A client's finding names the revision that its cell ended in, which may be the one that it fell back to.
    let is_of_the_revision =
        |it: &Finding| if section.is_client { was_tested } else { it.revisions.contains(revision) };
    findings.retain(|finding| official.signatures.contains(&finding.signature) && is_of_the_revision(finding));
    let checks = official.ids.iter().flat_map(|id| {
        let check = |status| Check::new(id, text, status);
        let own = match rule {
            Some(rule) if rule.verdict == RuleVerdict::Inconclusive => {
                Some(check(Status::Failure).untestable(&rule.detail))
            }
            _ if !findings.is_empty() => None,
            _ if was_tested => Some(check(Status::Success)),
            _ => Some(check(Status::Skipped).with("reason", "no trial put it to the test")),
        };
        own.into_iter().chain(findings.iter().map(|finding| of_a_finding(id, text, finding)))
    });
    let checks = checks.map(|check| check.with("rule", requirement.rules[0]));
    (was_tested || section.server.revisions.contains(revision)).then(|| checks.collect())
}

fn of_a_finding(id: &str, description: &str, finding: &Finding) -> Check {
    let check =
        Check { error_message: Some(finding::headline(finding)), ..Check::new(id, description, status(finding)) };
    let check = if finding.why.is_empty() { check } else { check.with("why", &finding.why) };
    check
        .with("finding", finding.id.as_str())
        .with("level", finding.level)
        .with("standing", Standing::of(finding).word().1.to_lowercase())
        .with("fix", &finding.fix.text)
        .with("again", &finding.again)
}

/// As in the suite, a baseline does not change a check's status.
fn status(finding: &Finding) -> Status {
    match finding.level {
        _ if !(finding.failing || finding.expected) => Status::Info,
        Level::Must => Status::Failure,
        _ => Status::Warning,
    }
}

impl Check {
    fn new(id: &str, description: &str, status: Status) -> Self {
        let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
        Self {
            id: id.into(),
            name: id.split('-').map(capitalised).collect(),
            description: description.into(),
            status,
            timestamp: String::new(),
            error_message: None,
            details: Map::new(),
        }
    }

    fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.details.insert(name.into(), json!(value));
        self
    }

    /// The suite has no status for "unknown", and counts `SKIPPED` as green.
    fn untestable(self, why: &str) -> Self {
        Self { error_message: Some(why.into()), ..self }.with("untestable", true)
    }
}

//! Sets the verdicts of a finished report anew, once some findings are expected.

use crate::model::{Finding, Level, RuleReport, RuleVerdict, ServerReport, TrialReport, counted};

/// `listed` says of each finding whether it is expected.
pub fn revise(report: &mut ServerReport, listed: &[bool], stale: Vec<String>) {
    let unjudged = report.trials.iter().find_map(TrialReport::doubt);
    let mut excused = Vec::new();
    for (found, _) in report.findings.iter_mut().zip(listed).filter(|(_, listed)| **listed) {
        if found.failing || found.unconfirmed.is_some() {
            excused.push(found.rule);
        }
        (found.expected, found.failing) = (true, false);
    }
    for rule in report.rules.iter_mut().filter(|rule| excused.contains(&rule.rule)) {
        let findings: Vec<&Finding> = report.findings.iter().filter(|found| found.rule == rule.rule).collect();
        revise_rule(rule, &findings, unjudged.clone());
    }
    report.stale = stale;
    if !(excused.is_empty() && report.stale.is_empty()) {
        report.verdict = report.verdict_by_its_parts();
    }
}

fn revise_rule(rule: &mut RuleReport, findings: &[&Finding], unjudged: Option<String>) {
    let count = |wanted: fn(&Finding) -> bool| findings.iter().filter(|found| wanted(found)).count();
    (rule.verdict, rule.detail) = RuleVerdict::unless_met(findings, unjudged).unwrap_or_else(|| {
        let expected = counted(count(|found| found.expected), "expected finding");
        match count(|found| !found.expected && found.level > Level::Advice) {
            0 => (RuleVerdict::Pass, format!("but for {expected}")),
            others => (RuleVerdict::Pass, format!("but for {expected} and {others} more not counted")),
        }
    });
}

//! Sets the verdicts of a finished report anew, once some findings are expected.

use crate::model::{Finding, Level, RuleReport, RuleVerdict, ServerReport, Verdict, counted};

/// `listed` says of each finding whether it is expected.
pub fn revise(report: &mut ServerReport, listed: &[bool], stale: Vec<String>) {
    let unjudged =
        report.trials.iter().find_map(|trial| Some(format!("{}: {}", trial.id, trial.inconclusive.as_ref()?)));
    let mut excused = Vec::new();
    for (found, _) in report.findings.iter_mut().zip(listed).filter(|(_, listed)| **listed) {
        if found.failing || found.unconfirmed.is_some() {
            excused.push(found.rule);
        }
        (found.expected, found.failing) = (true, false);
    }
    for rule in report.rules.iter_mut().filter(|rule| excused.contains(&rule.rule)) {
        let findings: Vec<&Finding> = report.findings.iter().filter(|found| found.rule == rule.rule).collect();
        revise_rule(rule, &findings, unjudged.as_deref());
    }
    let any = |verdict| report.rules.iter().any(|rule| rule.verdict == verdict);
    report.verdict = match report.verdict {
        _ if !stale.is_empty() || any(RuleVerdict::Fail) => Verdict::Fail,
        unchanged if excused.is_empty() => unchanged,
        _ if report.error.is_some() => Verdict::Error,
        _ if !report.missing_shards.is_empty() => Verdict::Inconclusive,
        _ if report.interrupted || any(RuleVerdict::Inconclusive) => Verdict::Inconclusive,
        _ => Verdict::Pass,
    };
    report.stale = stale;
}

fn revise_rule(rule: &mut RuleReport, findings: &[&Finding], unjudged: Option<&str>) {
    let count = |wanted: fn(&Finding) -> bool| findings.iter().filter(|found| wanted(found)).count();
    let mut unexpected = findings.iter().filter(|found| !found.expected);
    let doubt = unexpected.find_map(|found| Some(format!("{}: {}", found.id, found.unconfirmed.as_ref()?)));
    (rule.verdict, rule.detail) = match (count(|found| found.failing), doubt.or(unjudged.map(String::from))) {
        (failing @ 1.., _) => (RuleVerdict::Fail, counted(failing, "finding")),
        (_, Some(why)) => (RuleVerdict::Inconclusive, why),
        _ => {
            let expected = counted(count(|found| found.expected), "expected finding");
            match count(|found| !found.expected && found.level > Level::Advice) {
                0 => (RuleVerdict::Pass, format!("but for {expected}")),
                others => (RuleVerdict::Pass, format!("but for {expected} and {others} more not counted")),
            }
        }
    };
}

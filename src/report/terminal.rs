//! The whole report for a terminal, which `--verbose` shows.

use super::certificate::Certificate;
use super::page::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, Page, STRONG};
use super::words::{self, Standing, name, time};
use super::{finding, fixes, hosts, matrix, overview, section};
use crate::model::{
    Finding, HostOutcome, Mode, Moment, Report, RuleVerdict, ServerReport, Software, Unjudged, Verdict, counted,
};
use std::collections::BTreeMap;

const CASES_NAMED_PER_REASON: usize = 3;

/// `replayed` is the timeline of a replay's last trial, shown where no finding brings its own.
pub fn terminal(report: &Report, replayed: &[Moment]) -> String {
    let mut page = Page::default();
    for section in section::sections(report) {
        server_report(&mut page, section.server, &section.origin.seed, replayed);
        Certificate::of(&section).show(&mut page);
    }
    overview::rules(&mut page, report);
    overview::costs(&mut page, report);
    page.finish()
}

pub fn server_report(page: &mut Page, server: &ServerReport, seed: &str, replayed: &[Moment]) {
    page.gap();
    header(page, server, seed);
    if server.trials_run > 0 {
        // One scenario leaves most rules untouched, and saying so of each would bury the rest.
        rules(page, server, |verdict| server.mode != Mode::Replay || verdict != RuleVerdict::Skip);
    }
    hosts::hosts(page, server, Some(HostOutcome::Left));
    matrix::grid(page, &server.matrix);
    let is_shown_in_full = |finding: &&Finding| finding.failing || finding.allowed || finding.unconfirmed.is_some();
    let (mut full, brief): (Vec<_>, Vec<_>) = server.findings.iter().partition(is_shown_in_full);
    if full.is_empty() {
        page.gap();
        finding::timeline(page, replayed);
    }
    full.sort_by_key(|finding| (!finding.failing, finding.fix.kind.is_from_sdk()));
    full.into_iter().for_each(|found| finding::in_full(page, found));
    brief.into_iter().for_each(|found| finding::in_brief(page, found));
    finding::stale(page, server);
    fixes::for_findings(page, server);
    remarks(page, server);
    if let Some(unjudged) = &server.error {
        error(page, unjudged);
    }
    summary(page, server);
}

pub(super) fn header(page: &mut Page, server: &ServerReport, seed: &str) {
    let facts = [
        Some(words::protocol(server)),
        server.startup_ms.map(|ms| format!("starts in {}", time(ms.max(1)))),
        (server.trials_run > 0)
            .then(|| format!("{} in {}", counted(server.trials_run, "trial"), time(server.duration_ms))),
        (server.starts.warm > 0).then(|| "warm starts".into()),
        matches!(server.mode, Mode::Check | Mode::Fuzz).then(|| format!("seed {seed}")),
    ];
    let facts: String = facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect();
    page.line(&[(STRONG, &name(server)), (PLAIN, &facts)]);
}

pub(super) fn rules(page: &mut Page, server: &ServerReport, is_shown: impl Fn(RuleVerdict) -> bool) {
    page.gap();
    for rule in server.rules.iter().filter(|rule| is_shown(rule.verdict)) {
        let mark = match rule.verdict {
            RuleVerdict::Pass if words::is_only_advice(server, rule) => (FAINT, "note"),
            RuleVerdict::Pass => (GOOD, "pass"),
            RuleVerdict::Fail => (BAD, "FAIL"),
            RuleVerdict::Skip => (FAINT, "skip"),
            RuleVerdict::Inconclusive => (DOUBTFUL, "????"),
        };
        let detail = match rule.verdict {
            RuleVerdict::Inconclusive => {
                format!("inconclusive: {}", rule.detail)
            }
            _ => rule.detail.clone(),
        };
        page.wrapped(&[(PLAIN, "  "), mark, (PLAIN, &format!("  {:<21}", rule.rule))], &detail);
    }
}

pub(super) fn remarks(page: &mut Page, server: &ServerReport) {
    page.gap();
    if let Some(thin) = &server.thin {
        page.wrapped(&[(DOUBTFUL, "No work:  ")], &thin.reason);
        if let Some(command) = &thin.suggestion {
            page.paragraph(10, "If this request is safe to repeat, try:");
            page.command("            ", command);
        }
    }
    // A pass has them in its certificate.
    if let Some(versions) =
        server.software.as_ref().and_then(Software::in_words).filter(|_| server.verdict != Verdict::Pass)
    {
        page.wrapped(&[(STRONG, "Versions: ")], &versions);
    }
    if !server.skipped.is_empty() {
        page.wrapped(&[(STRONG, "Skipped:  ")], &skipped(server));
    }
    for note in &server.notes {
        page.wrapped(&[(STRONG, "Note:     ")], note);
    }
    if let Some(covered) = server.coverage {
        let text = format!(
            "the generated runs tried {} of {} ways to pair a fault, a moment and a kind of request",
            covered.pairs, covered.possible
        );
        page.wrapped(&[(STRONG, "Covered:  ")], &text);
    }
}

fn skipped(server: &ServerReport) -> String {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for case in &server.skipped {
        by_reason.entry(&case.reason).or_default().push(&case.id);
    }
    let groups = by_reason.into_iter().map(|(reason, ids)| match ids.len() {
        ..=CASES_NAMED_PER_REASON => format!("{} ({reason})", ids.join(", ")),
        count => format!("{count} cases ({reason})"),
    });
    groups.collect::<Vec<_>>().join("; ")
}

pub(super) fn error(page: &mut Page, unjudged: &Unjudged) {
    page.gap();
    page.wrapped(&[(BAD, "ERROR ")], &unjudged.message);
    for (stream, lines) in [("stdout", &unjudged.stdout), ("stderr", &unjudged.stderr)] {
        if !lines.is_empty() {
            page.paragraph(2, &format!("The end of its {stream}:"));
            page.quote(4, lines);
        }
    }
}

pub(super) fn summary(page: &mut Page, server: &ServerReport) {
    let findings = |standing| server.findings.iter().filter(|finding| Standing::of(finding) == standing).count();
    let rules = |verdict| server.rules.iter().filter(|rule| rule.verdict == verdict).count();
    let counts = [
        (findings(Standing::Failing), "failing finding", ""),
        (server.stale.len(), "stale expected failure", ""),
        (findings(Standing::Expected) + findings(Standing::NewlyChecked), "expected finding", ""),
        (findings(Standing::Unconfirmed), "unconfirmed finding", ""),
        (findings(Standing::Allowed), "allowed finding", ""),
        (findings(Standing::Warning), "warning", ""),
        (findings(Standing::Advice), "piece", " of advice"),
        (rules(RuleVerdict::Pass), "rule", " passed"),
        (rules(RuleVerdict::Inconclusive), "rule", " inconclusive"),
        (rules(RuleVerdict::Skip), "rule", " not tested"),
    ];
    let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
    let counts: Vec<String> = counts.map(|(count, noun, rest)| counted(count, noun) + rest).collect();
    let mark = match server.verdict {
        _ if server.interrupted => (DOUBTFUL, "INTERRUPTED "),
        Verdict::Pass if server.thin.is_some() => (GOOD.bold(), "PASSED (no work done) "),
        Verdict::Pass => (GOOD.bold(), "PASSED "),
        Verdict::Fail => (BAD, "FAILED "),
        Verdict::Inconclusive => (DOUBTFUL, "INCONCLUSIVE "),
        Verdict::Error => (BAD, "NOT JUDGED "),
    };
    let leaks = server.hosts.iter().filter(|row| row.outcome == HostOutcome::Leaked);
    let leaky_hosts = Vec::from_iter(leaks.map(|row| row.host.as_str()));
    let text = match server.trials_run {
        0 => "no trial was judged".into(),
        _ if server.interrupted => format!("so far: {}", counts.join(", ")),
        _ if server.verdict == Verdict::Pass && !leaky_hosts.is_empty() => {
            format!("{}, but it leaks a process under {}", counts.join(", "), leaky_hosts.join(", "))
        }
        _ => counts.join(", "),
    };
    page.gap();
    page.wrapped(&[mark], &text);
}

//! A comparison of two reports, for a person to read.

use super::page::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, Page, STRONG};
use super::words::{name, time};
use crate::judge::{Change, Comparison, Pair};
use crate::model::{Finding, Verdict, counted};

const MARK_WIDTH: usize = "  not compared  ".len();

pub fn diff(comparison: &Comparison) -> String {
    let mut page = Page::default();
    for pair in &comparison.pairs {
        servers(&mut page, pair);
    }
    page.gap();
    for (side, servers) in [("OLD", &comparison.only_old), ("NEW", &comparison.only_new)] {
        for server in servers {
            let error = server.error.as_ref().map(|error| format!(", and could not be judged: {}", error.message));
            let text = format!("{} is only in {side}{}", name(server), error.unwrap_or_default());
            page.wrapped(&[(DOUBTFUL, "not compared  ")], &text);
        }
    }
    summary(&mut page, comparison);
    page.finish()
}

fn servers(page: &mut Page, pair: &Pair) {
    let common = format!(" · {} in common", counted(pair.shared_trials, "trial"));
    page.gap();
    page.line(&[(STRONG, &format!("{} → {}", name(pair.old), name(pair.new))), (PLAIN, &common)]);
    page.gap();
    for (change, found) in &pair.findings {
        finding(page, *change, found);
    }
    for moved in &pair.moved {
        let (style, word) = if moved.new_ms > moved.old_ms { (DOUBTFUL, "slower") } else { (GOOD, "faster") };
        let text = format!("{}: slowest {} → {}", moved.rule, time(moved.old_ms), time(moved.new_ms));
        page.wrapped(&[(style, &mark(word))], &text);
    }
    page.gap();
    for note in notes(pair) {
        page.wrapped(&[(STRONG, "Note: ")], &note);
    }
}

fn mark(word: &str) -> String {
    format!("{:<MARK_WIDTH$}", format!("  {word}"))
}

fn finding(page: &mut Page, change: Change, finding: &Finding) {
    let (style, word) = match change {
        Change::New if finding.failing => (BAD, "NEW"),
        Change::New => (DOUBTFUL, "new"),
        Change::Spread if finding.failing => (BAD, "SPREAD"),
        Change::Spread => (DOUBTFUL, "spread"),
        Change::Hidden => (DOUBTFUL, "hidden"),
        Change::Fixed => (GOOD, "fixed"),
        Change::MayHaveSpread | Change::OnlyNewLooked | Change::OnlyOldLooked => (DOUBTFUL, "not compared"),
        Change::Unchanged => (FAINT, "unchanged"),
    };
    let standing = match finding.unconfirmed {
        Some(_) => ", unconfirmed",
        None if finding.allowed => ", allowed",
        None => "",
    };
    let title = format!("{} ({}{standing}) {}", finding.id, finding.level, finding.signature);
    page.wrapped(&[(style, &mark(word))], &title);
    match change {
        Change::Hidden => page.paragraph(MARK_WIDTH, "Something worse now happens in the trials that showed it."),
        Change::MayHaveSpread => page.paragraph(
            MARK_WIDTH,
            "Both have it, and a few more trials show it in NEW. To tell that from a race, record OLD's findings \
             with --update-expected-failures, and check NEW with that file.",
        ),
        Change::New | Change::Spread => {
            if change == Change::Spread {
                let text = format!("It now shows in {}, some of which passed in OLD.", counted(finding.hits, "trial"));
                page.paragraph(MARK_WIDTH, &text);
            }
            page.paragraph(MARK_WIDTH, &finding.message);
            if !finding.again.is_empty() {
                page.command(&format!("{:MARK_WIDTH$}Again: ", ""), &finding.again);
            }
        }
        Change::OnlyOldLooked if finding.unconfirmed.is_some() => page.paragraph(MARK_WIDTH, "OLD did not confirm it."),
        Change::OnlyNewLooked | Change::OnlyOldLooked if finding.race().is_some() => {
            page.paragraph(MARK_WIDTH, "It is a race, and the other side could have missed it by chance.");
        }
        Change::OnlyNewLooked => page.paragraph(MARK_WIDTH, "NEW has it, and OLD judged no trial that shows it."),
        Change::OnlyOldLooked => page.paragraph(MARK_WIDTH, "OLD has it, and NEW judged no trial that shows it."),
        Change::Fixed | Change::Unchanged => {}
    }
}

fn notes(pair: &Pair) -> Vec<String> {
    let (old, new) = (pair.old, pair.new);
    let mut notes = Vec::new();
    for (side, server) in [("OLD", old), ("NEW", new)] {
        notes.extend(server.error.iter().map(|error| format!("{side} could not be judged: {}", error.message)));
        notes.extend(server.interrupted.then(|| format!("{side} was interrupted.")));
    }
    if old.grace_ms != new.grace_ms {
        notes.push(format!("The grace was {} in OLD and {} in NEW.", time(old.grace_ms), time(new.grace_ms)));
    }
    if !pair.has_same_calls {
        notes.push("The two runs allowed different requests, so their slow trials are not compared.".into());
    }
    if pair.findings.iter().any(|(change, finding)| *change == Change::OnlyNewLooked && finding.failing) {
        let hint = "NEW has a failing finding that may be new. To tell, replay its file against the old server, or run \
                    both with the same flags and seed.";
        notes.push(hint.into());
    }
    notes
}

fn summary(page: &mut Page, comparison: &Comparison) {
    let count = |changes: &[Change]| comparison.findings().filter(|(change, _)| changes.contains(change)).count();
    let text = format!(
        "{} new, {} fixed, {} unchanged, {} not compared",
        count(&[Change::New, Change::Spread]),
        count(&[Change::Fixed]),
        count(&[Change::Unchanged]),
        count(&[Change::Hidden, Change::MayHaveSpread, Change::OnlyNewLooked, Change::OnlyOldLooked]),
    );
    let verdict = match comparison.verdict() {
        Verdict::Fail => (BAD, "NEW FAILURE "),
        Verdict::Inconclusive | Verdict::Error => (DOUBTFUL, "NOT JUDGED "),
        Verdict::Pass if comparison.pairs.iter().all(|pair| pair.shared_trials == 0) => {
            (DOUBTFUL, "NO TRIAL IN COMMON ")
        }
        Verdict::Pass => (GOOD.bold(), "NO NEW FAILURE "),
    };
    page.gap();
    page.wrapped(&[verdict], &text);
}

//! One finding, with its evidence and its fix.

use super::page::{BAD, FAINT, PLAIN, Page, STRONG, WIDTH, plain};
use super::words::{self, Standing};
use crate::model::{Finding, Lane, Moment, Novelty, ServerReport, counted};

pub fn in_full(page: &mut Page, finding: &Finding) {
    heading(page, finding);
    timeline(page, &finding.timeline);
    page.quote(4, &finding.excerpt);
    changed_files(page, finding, usize::MAX);
    fix(page, finding);
    again(page, finding);
    measurements(page, finding);
    if let Some(pipeline) = &finding.pipeline {
        page.command("  Shell: ", pipeline);
    }
    attachments(page, finding);
    if !finding.log.is_empty() {
        page.line(&[(STRONG, "  Log:   "), (PLAIN, &finding.log)]);
    }
}

/// What the example did to files, up to a number of them.
pub fn changed_files(page: &mut Page, finding: &Finding, most: usize) {
    let mut listed = Vec::from_iter(finding.changed_files.iter().take(most).map(ToString::to_string));
    listed.extend((finding.changed_files.len() > most).then(|| "and more, which --verbose shows".into()));
    if !listed.is_empty() {
        page.wrapped(&[(STRONG, "  Files: ")], &listed.join(", "));
    }
}

pub fn measurements(page: &mut Page, finding: &Finding) {
    let shrunk = finding
        .shrunk
        .map(|shrunk| format!("shrunk from {} to {}", counted(shrunk.from_steps, "step"), shrunk.to_steps));
    let race = if finding.race().is_some() { "a race: it " } else { "" };
    let replays =
        finding.replays.map(|rate| format!("{race}shows in {} of {}", rate.hits, counted(rate.tries, "replay")));
    let measured: Vec<String> = [shrunk, replays].into_iter().flatten().collect();
    if !measured.is_empty() {
        page.paragraph(LABEL_WIDTH, &measured.join("; "));
    }
}

/// The files that show it to someone without halfclose. Their names differ only in the extension.
pub fn attachments(page: &mut Page, finding: &Finding) {
    let text = match (&finding.repro, &finding.issue) {
        (Some(script), Some(_)) => format!("{script}, with a bug report beside it in .md"),
        (Some(file), None) | (None, Some(file)) => file.clone(),
        (None, None) => return,
    };
    page.line(&[(STRONG, "  Repro: "), (PLAIN, &text)]);
}

pub fn in_brief(page: &mut Page, finding: &Finding) {
    heading(page, finding);
    fix(page, finding);
    again(page, finding);
}

/// The expected failures that are gone.
pub fn stale(page: &mut Page, server: &ServerReport) {
    let entries = words::stale_entries(server);
    if entries.is_empty() {
        return;
    }
    page.gap();
    entries.iter().for_each(|entry| page.wrapped(&[(BAD, "STALE ")], entry));
    page.paragraph(2, "It is listed as an expected failure, but the cases that would show it now pass.");
    let fix = "remove the entry, or run with --update-expected-failures. \
               If it comes and goes, or needs --call, move it under `intermittent:` or `needs-call:`";
    page.wrapped(&[(STRONG, "  Fix:   ")], fix);
}

pub fn timeline(page: &mut Page, moments: &[Moment]) {
    for moment in moments {
        let arrow = match moment.lane {
            Lane::Stdin => "→ ",
            Lane::Stdout => "← ",
            Lane::Stderr => "! ",
            Lane::Host => "· ",
            Lane::Process => "  ",
        };
        page.wrapped(&[(FAINT, &format!("{:>7} ms ", moment.at_ms)), (PLAIN, arrow)], &moment.text);
    }
}

const LABEL_WIDTH: usize = "  Again: ".len();

fn heading(page: &mut Page, finding: &Finding) {
    let standing = Standing::of(finding);
    let (tone, word) = standing.word();
    let level = if standing == Standing::Advice { String::new() } else { format!(" ({})", finding.level) };
    let shown = finding.hits;
    let share = format!("{level} in {shown} of {}", counted(finding.chances.max(shown), "trial"));
    page.gap();
    page.line(&[(tone.style(), &format!("{word} ")), (STRONG, finding.id.as_str()), (PLAIN, &share)]);
    account(page, finding, usize::MAX);
}

/// What holds the process, up to a number of reasons, and then what happened.
pub fn account(page: &mut Page, finding: &Finding, most_reasons: usize) {
    for (index, reason) in finding.why.iter().take(most_reasons).enumerate() {
        page.wrapped(&[(STRONG, if index == 0 { "  Why:   " } else { "         " })], &reason.to_string());
    }
    if finding.why.len() > most_reasons {
        page.paragraph(LABEL_WIDTH, &format!("and {} more, which --verbose shows", finding.why.len() - most_reasons));
    }
    page.paragraph(2, &finding.message);
    if let Some(trigger) = &finding.trigger {
        page.wrapped(&[(STRONG, "  When:  ")], trigger);
    }
    if let Some(why) = &finding.unconfirmed {
        page.paragraph(2, &format!("It counts neither way: {why}."));
    }
    if let Some(text) = novelty(finding) {
        page.wrapped(&[(STRONG, "  New:   ")], &text);
    }
}

/// How a finding differs from the expected failures.
pub fn novelty(finding: &Finding) -> Option<String> {
    Some(match finding.novelty.as_ref()? {
        Novelty::Signature => {
            format!("the expected failures list {}, but not with the signature `{}`.", finding.id, finding.signature)
        }
        Novelty::Cases { cases } => {
            let more = (cases.len() > 1).then(|| format!(" and {}", counted(cases.len() - 1, "other case")));
            format!("it is an expected failure, but not in {}{}.", cases.first()?, more.unwrap_or_default())
        }
        Novelty::Check { recorded_by } => format!(
            "halfclose {recorded_by} did not look for this, so it is excused until the expected failures are updated."
        ),
    })
}

/// All that a report says about mending a finding, whatever the server's language.
fn fix(page: &mut Page, finding: &Finding) {
    let label = [(STRONG, "  Fix:   ")];
    let pointer = format!("(halfclose explain {})", finding.rule);
    let together = format!("{} {pointer}", finding.fix);
    if LABEL_WIDTH + together.chars().count() <= WIDTH {
        page.wrapped(&label, &together);
    } else {
        page.wrapped(&label, &finding.fix.text);
        page.paragraph(LABEL_WIDTH, &pointer);
    }
}

pub fn again(page: &mut Page, finding: &Finding) {
    if !finding.again.is_empty() {
        page.command("  Again: ", &finding.again);
    }
}

/// For a format that shows one line of a finding: the first reason, then the message.
pub fn headline(finding: &Finding) -> String {
    let reason = finding.why.first().map(|reason| format!("{reason}. ")).unwrap_or_default();
    let novelty = novelty(finding).map(|text| format!(" New: {text}")).unwrap_or_default();
    format!("{reason}{}{novelty}", finding.message)
}

/// A finding as the terminal shows it, without colour.
pub fn as_text(finding: &Finding) -> String {
    plain(|page| in_full(page, finding))
}

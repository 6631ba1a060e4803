//! One self-contained page, with no script. Its markup is in `templates/`, which escape every value.

mod picture;

use super::certificate::{self, Certificate};
use super::page::Tone;
use super::section::{self, Section};
use super::words::Standing;
use super::{fixes, matrix, story};
use crate::model::{Finding, HostOutcome, HostReport, Level, Report, ServerReport, counted};
use crate::wire::inert;
use askama::Template;
use picture::Shape;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    report: &'a Report,
    sections: Vec<Section<'a>>,
    verdict: (Tone, &'static str),
}

pub fn html(report: &Report) -> String {
    // The reader should meet a failing finding without scrolling past the servers that have none.
    let mut sections = section::sections(report);
    sections.sort_by_key(|section| !section.server.findings.iter().any(|finding| finding.failing));
    Page { report, sections, verdict: certificate::overall(report) }.to_string()
}

/// The rows that follow those of the certificate.
fn remarks(server: &ServerReport) -> Vec<(&'static str, String)> {
    let chain: Vec<&str> = server.processes.iter().map(|process| process.name.as_str()).collect();
    let skipped: Vec<String> = server.skipped.iter().map(|case| format!("{} ({})", case.id, case.reason)).collect();
    let remarks =
        [("command", server.command.join(" ")), ("processes", chain.join(" → ")), ("skipped", skipped.join(", "))];
    let notes = server.notes.iter().map(|note| ("note", note.clone()));
    remarks.into_iter().chain(notes).filter(|(_, text)| !text.is_empty()).collect()
}

fn host_word(host: &HostReport) -> (Tone, &'static str) {
    let tone = match host.outcome {
        HostOutcome::Left => Tone::Good,
        HostOutcome::Leaked => Tone::Bad,
        HostOutcome::NeededSigterm | HostOutcome::NeededSigkill => Tone::Doubtful,
        HostOutcome::KilledOutright => Tone::Faint,
    };
    (tone, host.outcome.in_words())
}

/// `2 of 12 trials`.
fn share(finding: &Finding) -> String {
    format!("{} of {}", finding.hits, counted(finding.chances.max(finding.hits), "trial"))
}

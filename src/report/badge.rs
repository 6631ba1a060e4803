//! An SVG badge. It is green only for a full run with nothing excused.

use super::certificate::{self, Certificate};
use super::page::Tone;
use super::section;
use crate::model::Report;
use crate::wire::inert::markup;

const LABEL: &str = "halfclose";
const PADDING: usize = 6;

pub fn badge(report: &Report) -> String {
    let (tone, word) = certificate::overall(report);
    let colour = match tone {
        Tone::Good => "#1a7f37",
        Tone::Bad => "#cf222e",
        Tone::Doubtful | Tone::Faint => "#9a6700",
    };
    let mut details: Vec<_> =
        section::sections(report).iter().map(|section| Certificate::of(section).in_one_line()).collect();
    details.extend(report.skipped_servers.iter().map(|server| format!("Skipped {}: {}", server.id, server.reason)));
    let details = markup(&details.join(". "));
    let [left, right] = [LABEL, word].map(|text| width(text) + 2 * PADDING);
    let total = left + right;
    // `textLength` keeps the words inside their boxes in any font.
    let text =
        |text, start| format!(r#"<text x="{}" y="14" textLength="{}">{text}</text>"#, start + PADDING, width(text));
    let (label, verdict) = (text(LABEL, 0), text(word, left));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{total}" height="20" role="img" aria-label="{LABEL}: {word}">
  <title>{LABEL}: {word}</title>
  <desc>{details}</desc>
  <rect width="{total}" height="20" rx="3" fill="{colour}"/>
  <path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3z" fill="#555"/>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">{label}{verdict}</g>
</svg>
"##
    )
}

/// In pixels, near enough for 11 px Verdana.
fn width(text: &str) -> usize {
    text.chars().map(|c| if "fijlrt, ".contains(c) { 38 } else { 65 }).sum::<usize>().div_ceil(10)
}

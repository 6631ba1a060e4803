//! A finding as a bug report in Markdown, for a maintainer who has no halfclose.

use super::markdown::{code, fenced, text};
use super::section::{self, Section};
use super::{finding, page, words};
use crate::model::{Finding, Platform, Report, Software};
use crate::rules;
use crate::wire::inert;
use std::path::Path;

/// For each server, the text of each of its findings.
pub fn issues(report: &Report) -> Vec<Vec<String>> {
    let of_a_section =
        |section: &Section| section.server.findings.iter().map(|finding| issue(section, finding)).collect();
    section::sections(report).iter().map(of_a_section).collect()
}

fn issue(section: &Section, finding: &Finding) -> String {
    let (server, rule) = (section.server, rules::of_finding(finding));
    let consequence = rules::consequence(finding, rules::impact(finding));
    let quoted = |lines: &[String]| fenced(&lines.iter().map(|line| inert::lines(line) + "\n").collect::<String>());
    let part = |title: &str, body: String| (!body.is_empty()).then(|| format!("## {title}\n\n{body}"));
    let versions = [
        ("Server", Some(section.title.clone())),
        ("Built with", server.software.as_ref().and_then(Software::in_words)),
        ("Protocol", Some(section.protocol())),
        ("Command", Some(server.command.join(" "))),
        ("Platform", Some(section.origin.platform.clone())),
        ("Found by", Some(format!("halfclose {}, as {}", section.origin.tool_version, finding.id))),
    ];
    let versions = versions.into_iter().filter_map(|(name, value)| Some(format!("- {name}: {}\n", text(&value?))));
    let python = Platform::of_report(&section.origin.platform).unwrap_or(Platform::Linux).python();
    let script = finding.repro.as_ref().and_then(|path| Path::new(path).file_name()).map(|name| {
        format!(
            "The attached script takes these steps, and exits 1 if the defect shows. It needs only Python.\n\n{}\n\
             It may kill the server, which can damage the server's files. So unless those are in `{{scratch}}`, which \
             stands for a new and empty folder, it runs only with `--in-place` before the `--`.\n\n",
            fenced(&format!("{python} {} -- SERVER-COMMAND\n", name.display()))
        )
    });
    let race =
        finding.race().map(|rate| format!("\nIt is a race, and showed in {} of {} tries.\n", rate.hits, rate.tries));
    let steps = fenced(&page::plain(|page| finding::timeline(page, &finding.timeline)));
    let output = if finding.excerpt.is_empty() { String::new() } else { quoted(&finding.excerpt) };
    let parts = [
        Some(format!("# {} {consequence} ({})\n", code(&section.title), code(finding.id.as_str()))),
        part(
            "Expected",
            format!("A host expects that {}. Its grace here is {}.\n", rule.holds_when, words::time(server.grace_ms)),
        ),
        part("Actual", format!("{}\n", code(&finding.message))),
        part("Diagnosis", finding.why.iter().map(|reason| format!("- {}\n", code(&reason.to_string()))).collect()),
        part("The server's output", output),
        part("Steps", script.unwrap_or_default() + &steps + &race.unwrap_or_default()),
        part("Why it matters", format!("{}\n\n{}\n", rule.why, rule.clause)),
        part("Suggested fix", format!("{}\n", text(&finding.fix.text))),
        part("Versions", versions.collect()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

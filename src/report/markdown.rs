//! GitHub's Markdown. Text from a server stands in code spans and fences, where it cannot link or mention.

use super::certificate::{self, Certificate};
use super::matrix::grid_text;
use super::page::Tone;
use super::section::{self, Section};
use super::words::Standing;
use super::{finding, fixes, story};
use crate::model::{Report, counted, shorten};
use crate::wire::inert;

const CUT: &str = "_The rest did not fit. The JSON and HTML reports hold everything._\n";
const LONGEST_CELL: usize = 600;

/// At most `room` bytes. Summaries come before findings, so that a cut costs the least.
pub fn markdown(report: &Report, room: usize) -> String {
    let sections = section::sections(report);
    let mut blocks = vec![format!("## halfclose: {}\n", marked(certificate::overall(report)))];
    if sections.len() > 1 {
        blocks.extend([costs(&sections), matrix(&sections)]);
    }
    let skipped = report.skipped_servers.iter();
    blocks.extend(skipped.map(|server| format!("Skipped {}: {}\n", code(&server.id), text(&server.reason))));
    blocks.extend(sections.iter().flat_map(summary));
    blocks.extend(sections.iter().flat_map(|section| findings(section, sections.len() > 1)));
    fitted(&blocks, room)
}

fn fitted(blocks: &[String], room: usize) -> String {
    let whole = blocks.join("\n");
    if whole.len() <= room {
        return whole;
    }
    let Some(room) = room.checked_sub(CUT.len()) else { return String::new() };
    let mut kept = String::new();
    for block in blocks {
        if kept.len() + block.len() >= room {
            break;
        }
        kept += block;
        kept.push('\n');
    }
    kept + CUT
}

fn costs(sections: &[Section]) -> String {
    let header = [""].into_iter().chain(story::IMPACTS.map(story::column)).map(String::from);
    let row = |section: &Section| {
        let answers = story::IMPACTS.map(|impact| marked(story::answer(section.server, impact)));
        [code(&section.title)].into_iter().chain(answers).collect()
    };
    table(header.collect(), sections.iter().map(row))
}

fn matrix(sections: &[Section]) -> String {
    let rules = section::rules_of(sections);
    let header = ["".into(), "verdict".into()].into_iter().chain(rules.iter().map(ToString::to_string));
    let rows = sections.iter().map(|section| {
        let cell = |rule| section.rule(rule).map(|rule| marked(section.rule_word(rule))).unwrap_or_default();
        let start = [code(&section.title), marked(Certificate::of(section).word())];
        start.into_iter().chain(rules.iter().copied().map(cell)).collect()
    });
    table(header.collect(), rows)
}

fn summary(section: &Section) -> Vec<String> {
    let (server, certificate) = (section.server, Certificate::of(section));
    let header = |names: [&str; 3]| names.map(String::from).to_vec();
    let mut blocks = vec![format!("### {}: {}\n", code(&section.title), marked(certificate.word()))];
    let causes =
        story::failing(server).into_iter().map(|it| format!("- **It {}:** {}\n", it.consequence(), code(&it.ids())));
    blocks.extend(Some(causes.collect::<String>()).filter(|list| !list.is_empty()));
    blocks.extend(section.obstacle().map(|why| format!("**No verdict:** {}\n", text(&why))));
    blocks.extend(section.staleness().map(|why| format!("**Stale:** {}\n", text(&why))));
    let printed = server.error.iter().flat_map(|error| error.stdout.iter().chain(&error.stderr));
    let printed: String = printed.map(|line| format!("| {}\n", inert::text(line))).collect();
    blocks.extend((!printed.is_empty()).then(|| fenced(&printed)));
    if !server.rules.is_empty() {
        let rows = server.rules.iter();
        let rows = rows.map(|rule| vec![rule.rule.to_string(), marked(section.rule_word(rule)), text(&rule.detail)]);
        blocks.push(table(header(["rule", "verdict", "detail"]), rows));
    }
    blocks.extend(grid_text(server).as_deref().map(fenced));
    if !server.hosts.is_empty() {
        let rows = server.hosts.iter();
        let rows = rows.map(|host| vec![text(&host.host), host.outcome.in_words().into(), text(&host.remarks())]);
        blocks.push(table(header(["host", "when it stops the server", "detail"]), rows));
    }
    let item = |name: &str, value: &str| format!("- {name}: {}\n", text(value));
    let mut facts: String = certificate.fields().iter().map(|(name, value)| item(name, value)).collect();
    facts.extend(server.skipped.iter().map(|case| item("skipped", &format!("{} ({})", case.id, case.reason))));
    facts.extend(server.notes.iter().map(|note| item("note", note)));
    blocks.push(format!("**{}**\n\n{facts}", certificate.heading()));
    blocks
}

fn findings(section: &Section, is_one_of_many: bool) -> Vec<String> {
    let findings = section.findings();
    let owner = if is_one_of_many { format!(" in {}", code(&section.title)) } else { String::new() };
    let heading = (!findings.is_empty()).then(|| format!("### {}{owner}\n", counted(findings.len(), "finding")));
    let each = findings.into_iter().map(|finding| {
        format!(
            "#### {} {}\n\n{}",
            marked(Standing::of(finding).word()),
            code(finding.id.as_str()),
            fenced(&finding::as_text(finding))
        )
    });
    heading.into_iter().chain(each).chain(fixes::fixes_text(section.server).as_deref().map(fenced)).collect()
}

fn table(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let ruler = vec!["---".to_owned(); header.len()];
    // Parsers disagree on how a bar is escaped after a backslash, so none stays in a cell.
    let line = |row: Vec<String>| row.iter().map(|cell| format!("| {} ", cell.replace('|', r"\x7c"))).collect();
    [header, ruler].into_iter().chain(rows).map(line).map(|line: String| line + "|\n").collect()
}

fn marked((tone, word): (Tone, &str)) -> String {
    match tone {
        Tone::Good => format!("✅ {word}"),
        Tone::Bad => format!("❌ {word}"),
        Tone::Doubtful => format!("⚠️ {word}"),
        Tone::Faint => word.into(),
    }
}

/// Never at the start of a line. It is left as it is where nothing in it can be markup or become a link.
pub(super) fn text(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || " ,.;()'-".contains(c));
    if is_plain && !text.to_lowercase().contains("www.") { shorten(text, LONGEST_CELL) } else { code(text) }
}

pub(super) fn code(text: &str) -> String {
    let text = inert::text(&shorten(text, LONGEST_CELL));
    let ticks = "`".repeat(longest_run_of_backticks(&text) + 1);
    let padding = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

pub(super) fn fenced(lines: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(lines).max(2) + 1);
    format!("{fence}text\n{lines}{fence}\n")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

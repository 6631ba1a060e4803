//! One self-contained page, with no script. Every text goes through `markup` on its way in.

mod picture;

use super::certificate::{self, Certificate};
use super::entry::{self, Entry, Tone, finding_word};
use super::inert::{self, markup};
use crate::model::{Finding, HostOutcome, Level, Moment, Report, ServerReport, counted};

const STYLE: &str = include_str!("page.css");
/// Holds even if some text were to escape.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

pub fn html(report: &Report) -> String {
    let entries = entry::entries(report);
    let verdict = certificate::overall(report);
    let subject = match entries.as_slice() {
        [only] => markup(&only.title),
        _ => format!("{} checked", entries.len()),
    };
    let matrix = if entries.len() == 1 && report.skipped_servers.is_empty() { String::new() } else { matrix(report) };
    let sections: String = entries.iter().enumerate().map(|(index, entry)| section(index, entry)).collect();
    let (word, pill) = (verdict.1, pill(verdict));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>halfclose: {word}, {subject}</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>halfclose {pill}</h1>
{matrix}{sections}</body>
</html>
"#
    )
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Doubtful => "doubtful",
        Tone::Faint => "faint",
    }
}

fn pill((tone, word): (Tone, &str)) -> String {
    format!(r#"<span class="pill {}">{word}</span>"#, class(tone))
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) -> String {
    let cells: String = cells.into_iter().map(|cell| format!("<td>{cell}</td>")).collect();
    format!("<tr><th scope=\"row\">{name}</th>{cells}</tr>\n")
}

fn table(caption: &str, rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { format!("<table>\n<caption>{caption}</caption>\n{rows}</table>\n") }
}

fn matrix(report: &Report) -> String {
    let entries = entry::entries(report);
    let rules = entry::rules_of(&entries);
    let header: String = rules.iter().map(|rule| format!(r#"<th scope="col">{rule}</th>"#)).collect();
    let mut rows = String::new();
    for (index, entry) in entries.iter().enumerate() {
        let word = |(tone, word)| format!(r#"<span class="{}">{word}</span>"#, class(tone));
        let cells = rules.iter().map(|id| entry.rule(*id).map(|rule| word(entry.rule_word(rule))).unwrap_or_default());
        let link = format!(r##"<a href="#s{index}">{}</a>"##, markup(&entry.title));
        rows += &row(&link, [pill(Certificate::of(entry).word())].into_iter().chain(cells));
    }
    for server in &report.skipped_servers {
        let (name, reason, span) = (markup(&server.id), markup(&server.reason), rules.len().max(1));
        let pill = pill((Tone::Faint, "skipped"));
        rows += &format!("<tr><th scope=\"row\">{name}</th><td>{pill}</td><td colspan=\"{span}\">{reason}</td></tr>\n");
    }
    format!("<div class=\"wide\"><table class=\"matrix\">\n<tr><td></td><td></td>{header}</tr>\n{rows}</table></div>\n")
}

fn section(index: usize, entry: &Entry) -> String {
    let (server, certificate) = (entry.server, Certificate::of(entry));
    let findings = entry.findings();
    let anchor = |place| format!("s{index}f{place}");
    let mut html =
        format!("<section id=\"s{index}\">\n<h2>{} {}</h2>\n", markup(&entry.title), pill(certificate.word()));
    for (label, why) in [("No verdict", entry.obstacle()), ("Stale", entry.staleness())] {
        html.extend(why.map(|why| format!("<p><b class=\"bad\">{label}:</b> {}</p>\n", markup(&why))));
    }
    html.extend(server.error.iter().flat_map(|error| [quote(&error.stdout), quote(&error.stderr)]));
    let rules = server.rules.iter().map(|rule| {
        let own = findings.iter().enumerate().filter(|(_, finding)| finding.rule == rule.rule);
        let links = own.map(|(place, found)| format!(r##" <a href="#{}">{}</a>"##, anchor(place), markup(&found.id)));
        row(&rule.rule.to_string(), [pill(entry.rule_word(rule)), markup(&rule.detail) + &links.collect::<String>()])
    });
    let facts =
        certificate.fields().into_iter().chain(remarks(server)).map(|(name, value)| row(name, [markup(&value)]));
    let (rules, facts) = (table("Rules", rules), table(certificate.heading(), facts));
    html += &format!("<div class=\"columns\">\n{rules}{facts}</div>\n{}", hosts(server));
    html.extend(entry::grid_text(server).map(|text| quote(&[text])));
    html.extend(findings.iter().enumerate().map(|(place, finding)| article(&anchor(place), entry, finding)));
    html.extend(entry::fixes_text(server).map(|text| quote(&[text])));
    html + "</section>\n"
}

fn remarks(server: &ServerReport) -> Vec<(&'static str, String)> {
    let chain: Vec<&str> = server.processes.iter().map(|process| process.name.as_str()).collect();
    let skipped: Vec<String> = server.skipped.iter().map(|case| format!("{} ({})", case.id, case.reason)).collect();
    let remarks =
        [("command", server.command.join(" ")), ("processes", chain.join(" → ")), ("skipped", skipped.join(", "))];
    let notes = server.notes.iter().map(|note| ("note", note.clone()));
    remarks.into_iter().chain(notes).filter(|(_, text)| !text.is_empty()).collect()
}

fn hosts(server: &ServerReport) -> String {
    let rows = server.hosts.iter().map(|host| {
        let tone = match host.outcome {
            HostOutcome::Left => Tone::Good,
            HostOutcome::Leaked => Tone::Bad,
            HostOutcome::NeededSigterm | HostOutcome::NeededSigkill => Tone::Doubtful,
            HostOutcome::KilledOutright => Tone::Faint,
        };
        row(&markup(&host.host), [pill((tone, host.outcome.in_words())), markup(&host.detail)])
    });
    table("When a real host stops it", rows)
}

fn article(anchor: &str, entry: &Entry, finding: &Finding) -> String {
    let share = format!("{} of {}", finding.hits, counted(finding.chances.max(finding.hits), "trial"));
    let (pill, id, level) = (pill(finding_word(finding)), markup(&finding.id), finding.level);
    let doubt = finding.unconfirmed.as_ref().map(|why| format!(" It counts neither way: {why}.")).unwrap_or_default();
    let message = markup(&format!("{}{doubt}", finding.message));
    let picture = picture::draw(entry, finding);
    let steps: String = finding.timeline.iter().map(|moment| step(finding, moment)).collect();
    let command = |text: &str| (!text.is_empty()).then(|| format!("<code>{}</code>", markup(&inert::command(text))));
    let ways = [
        ("Fix", Some(markup(&finding.fix))),
        ("Why", command(&format!("halfclose explain {}", finding.rule))),
        ("Again", command(&finding.again)),
        ("Shell", finding.pipeline.as_deref().and_then(command)),
        ("Log", (!finding.log.is_empty()).then(|| markup(&finding.log))),
    ];
    let ways = ways.into_iter().filter_map(|(name, html)| Some(format!("<dt>{name}</dt><dd>{}</dd>\n", html?)));
    let (ways, excerpt) = (ways.collect::<String>(), quote(&finding.excerpt));
    let open = if finding.failing || finding.level > Level::Advice { " open" } else { "" };
    format!(
        r#"<details id="{anchor}"{open}>
<summary>{pill} <b>{id}</b> <span class="faint">{level}, in {share}</span><p>{message}</p></summary>
{picture}<ol>
{steps}</ol>
{excerpt}<dl>
{ways}</dl>
</details>
"#
    )
}

fn step(finding: &Finding, moment: &Moment) -> String {
    let tone = if picture::is_to_blame(finding, moment) { " class=\"bad\"" } else { "" };
    let unanswered =
        if moment.unanswered == 0 { String::new() } else { format!(" ({} unanswered)", moment.unanswered) };
    format!("<li{tone}><span class=\"at\">{} ms</span> {}{unanswered}</li>\n", moment.at_ms, markup(&moment.text))
}

/// Lines that a server printed.
fn quote(lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("<pre>{}</pre>\n", inert::markup_lines(&lines.join("\n"))) }
}

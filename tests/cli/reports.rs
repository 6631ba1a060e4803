//! Report files, and `halfclose report`.

use crate::{Desk, list};
use predicates::str::contains;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;
use std::fs;

const EVERY_FORMAT: &str = "--json r.json --junit r.xml --checks r.checks --markdown r.md --html r.html --badge r.svg";
const FILES: [&str; 6] = ["r.json", "r.xml", "r.checks", "r.md", "r.html", "r.svg"];
const SAMPLE: &str = "\"$SAMPLES/report-v1.json\"";

fn read(desk: &Desk, name: &str) -> String {
    fs::read_to_string(desk.path(name)).unwrap()
}

#[test]
fn saved_json_renders_as_the_run_did() {
    let desk = Desk::new();
    let run = desk.sh(&format!("halfclose check --only eof-idle {EVERY_FORMAT} -- halfclose specimen fails-on-eof"));
    let shown = crate::stdout(&run.code(1));
    let written = FILES.map(|name| read(&desk, name));
    desk.sh(&format!("mv r.json saved; rm r.*; halfclose report saved {EVERY_FORMAT}")).code(1).stdout(shown);
    assert_eq!(FILES.map(|name| read(&desk, name).replace(",\n  \"derived\": true", "")), written);
}

#[test]
fn a_saved_run_is_judged_by_the_expected_failures_given() {
    let desk = Desk::new();
    desk.sh("halfclose check --only eof-idle --json r.json -- halfclose specimen fails-on-eof").code(1);
    desk.write("known.yml", "server:\n  - eof:exit-code\n");
    desk.write("empty.yml", "");
    let excused = desk.sh("halfclose report r.json --expected-failures known.yml --json excused.json");
    excused.success().stdout(contains("Excused:   expected eof:exit-code"));
    desk.sh("halfclose report excused.json").success();
    desk.sh("halfclose report excused.json --expected-failures empty.yml").code(1);
}

#[test]
fn a_client_has_every_format_too() {
    let desk = Desk::on_the_full_back_end();
    let client = "halfclose specimen-client {server}";
    desk.sh(&format!("halfclose client --only direct/stubborn/sigkill --grace 300ms {EVERY_FORMAT} -- {client}"))
        .success();
    for (name, text) in [
        ("r.html", "stayed: server (pid"),
        ("r.html", "direct/stubborn "),
        ("r.md", "direct/stubborn "),
        ("r.xml", "name=\"no-orphans\""),
        ("r.checks", "\"client\": "),
        ("r.svg", "partial pass"),
    ] {
        assert!(read(&desk, name).contains(text), "{text} is not in {}", read(&desk, name));
    }
}

#[test]
fn bad_places_are_refused_before_the_server_starts() {
    let desk = Desk::new();
    desk.sh("mkdir folder && ln -s a link").success();
    for (flags, cause) in [
        ("--junit missing/a", "--junit: cannot write missing/a"),
        ("--html folder", "--html: cannot write folder"),
        ("--json a --badge folder/../a", "--json and --badge cannot both write to"),
        ("--checks a --html link", "--checks and --html cannot both write to"),
        ("--junit - --markdown /dev/stdout", "--junit and --markdown cannot both write to stdout"),
    ] {
        desk.sh(&format!("halfclose check {flags} -- touch started")).code(2).stderr(contains(cause));
    }
    assert!(!desk.path("started").exists() && !desk.path("a").exists());
}

#[test]
fn any_format_can_take_stdout() {
    let run = Desk::new().sh(&format!("halfclose report {SAMPLE} --junit - --color always")).code(1);
    roxmltree::Document::parse(&crate::stdout(&run.stderr(contains("FAILED")))).unwrap();
}

#[test]
fn the_step_summary_is_appended_to_and_kept_within_its_limit() {
    let desk = Desk::new();
    let render = |earlier: &str, variable: &str| {
        desk.write("summary", earlier);
        desk.sh(&format!("GITHUB_STEP_SUMMARY={variable} halfclose report {SAMPLE} --markdown summary")).code(1);
        read(&desk, "summary")
    };
    let alone = render("earlier", "elsewhere");
    assert!(alone.starts_with("## halfclose"), "{alone}");
    assert_eq!(render("earlier", "$PWD/summary"), format!("earlier\n{alone}"));
    let earlier = "x".repeat(899 * 1024);
    let added = render(&earlier, "summary").replacen(&earlier, "", 1);
    assert!(added.len() <= 1025 && added.contains("failed") && added.contains("did not fit"), "{added}");
}

#[test]
fn an_unruly_server_stays_text_and_its_secret_stays_out() {
    let desk = Desk::new();
    let secret = "hunter2-hunter2";
    let run = desk.sh(&format!(
        "API_TOKEN={secret} halfclose check --only eof-idle --mcp-version 2025-06-18 --grace 500ms {EVERY_FORMAT} \
         -- sh \"$SAMPLES/unruly-server.sh\" 2>&1"
    ));
    let terminal = crate::stdout(&run.code(1));
    let findings = desk.server_in("r.json")["findings"].take();
    let rules: Vec<&Value> = list(&findings).iter().map(|finding| &finding["rule"]).collect();
    assert!(
        ["no-crash", "no-orphans", "clean-stdout"].iter().all(|rule| rules.iter().any(|it| it == rule)),
        "{terminal}"
    );
    // Twice over, it also fills the tables of several servers.
    let twice = crate::stdout(&desk.sh("halfclose report r.json r.json --markdown 2.md --html 2.html").code(1));

    let saved = list(&findings).iter().flat_map(|finding| [&finding["log"], &finding["replay"]]);
    for name in saved.map(|path| path.as_str().unwrap()) {
        let text = read(&desk, name);
        assert!(!name.contains(secret) && !text.contains(secret) && !text.contains('\x1b'), "{name}: {text}");
    }
    let reports = FILES.iter().chain(&["2.md", "2.html"]).map(|name| read(&desk, name));
    for text in reports.chain([terminal, twice]) {
        assert!(text.contains("$API_TOKEN") && !text.contains(secret), "{text}");
        assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{fffe}'), "{text}");
        assert!(!text.contains("##[") && !text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
    }
    for name in ["r.xml", "r.svg"] {
        let text = read(&desk, name);
        let xml = roxmltree::Document::parse(&text).unwrap();
        assert!(!xml.descendants().any(|node| ["script", "img", "b"].contains(&node.tag_name().name())), "{text}");
    }
    for page in ["r.html", "2.html"].map(|name| read(&desk, name)) {
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("<img"), "{page}");
        assert_eq!(page.matches("</title>").count(), page.matches("<title>").count());
    }
    for text in ["r.md", "2.md"].map(|name| read(&desk, name)) {
        assert_markdown_is_inert(&text);
    }
}

fn assert_markdown_is_inert(markdown: &str) {
    let mut is_in_a_fence = false;
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        let is_active = match &event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => true,
            Event::Text(text) => !is_in_a_fence && text.contains(['@', '<', '`']),
            _ => false,
        };
        assert!(!is_active, "{event:?} in {markdown}");
        is_in_a_fence =
            matches!(event, Event::Start(Tag::CodeBlock(_))) || (is_in_a_fence && matches!(event, Event::Text(_)));
    }
}

#[test]
fn a_report_larger_than_any_other_input_is_read() {
    let desk = Desk::new();
    desk.sh(&format!("{{ cat {SAMPLE}; head -c 17000000 /dev/zero | tr '\\0' ' '; }} > large.json")).success();
    desk.sh(&format!("halfclose diff large.json {SAMPLE}")).success().stdout(contains("unchanged"));
}

use super::{clean, sample};
use crate::model::*;
use crate::report::{checks, html, junit, markdown};
use serde_json::Value;

/// Each test's name, with what became of it.
fn junit_outcomes(report: &Report) -> Vec<String> {
    let xml = junit(report);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag| xml.descendants().filter(|node| node.has_tag_name(tag)).count().to_string();
    for (total, tag) in [("tests", "testcase"), ("failures", "failure"), ("errors", "error")] {
        assert_eq!(xml.root_element().attribute(total).unwrap(), count(tag));
    }
    let tests = xml.descendants().filter(|node| node.has_tag_name("testcase")).map(|test| {
        let outcome = test.children().find(|child| child.has_attribute("message"));
        format!("{} {}", test.attribute("name").unwrap(), outcome.map_or("ok", |child| child.tag_name().name()))
    });
    tests.collect()
}

fn check_statuses(report: &Report) -> Vec<String> {
    let checks: Vec<Value> = serde_json::from_str(&checks(report)).unwrap();
    let status = |check: &Value| {
        let [id, status, ..] =
            ["id", "status", "name", "description", "timestamp"].map(|key| check[key].as_str().unwrap());
        format!("{id} {status}{}", if check["details"]["untestable"] == true { " untestable" } else { "" })
    };
    checks.iter().map(status).collect()
}

#[test]
fn junit_has_a_test_for_each_rule() {
    let expected = "run ok, exit-on-eof ok, answers-before-eof failure, no-crash ok, exit-on-host-death skipped, \
                    case eof-slow-request skipped";
    assert_eq!(junit_outcomes(&sample()).join(", "), expected);
    assert!(junit(&sample()).contains("Again: halfclose replay .halfclose/probe/eof-answers-before-eof.toml"));
}

/// An attribute of each element with the tag.
fn junit_attributes(report: &Report, tag: &str, attribute: &str) -> Vec<String> {
    let xml = junit(report);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let elements = xml.descendants().filter(|node| node.has_tag_name(tag));
    elements.map(|node| node.attribute(attribute).unwrap_or("absent").into()).collect()
}

#[test]
fn junit_counts_skips_only_on_a_suite() {
    let mut report = sample();
    report.skipped_servers.push(SkippedCase::new("remote", "it is remote"));
    assert_eq!(junit_attributes(&report, "testsuites", "skipped"), ["absent"]);
    assert_eq!(junit_attributes(&report, "testsuite", "skipped"), ["2", "1"]);
}

#[test]
fn junit_times_add_up_to_the_measured_ones() {
    let mut report = clean();
    report.servers[0].rules.truncate(1);
    report.servers.push(report.servers[0].clone());
    (report.servers[0].duration_ms, report.servers[1].duration_ms) = (12_345, 60);
    assert_eq!(junit_attributes(&report, "testcase", "time"), ["12.345", "0.000", "0.060", "0.000"]);
    assert_eq!(junit_attributes(&report, "testsuite", "time"), ["12.345", "0.060"]);
    assert_eq!(junit_attributes(&report, "testsuites", "time"), ["12.405"]);
}

const UNRULY: &str = "<b a=\"&\">\x1b\0\u{fffe}\u{ffff}";
const SHOWN: &str = r#"<b a="&">\x1b\x00\u{fffe}\u{ffff}"#;

/// A server that could not be judged, whose name and output would be markup, illegal XML or a log command.
fn unruly() -> Report {
    let mut report = sample();
    report.servers[0].name = format!("{UNRULY}\nv1.2");
    let stdout = vec!["::error::a".into(), UNRULY.into()];
    report.servers[0].error =
        Some(Unjudged { nothing_to_run: false, message: format!("{UNRULY}\n ::error::b"), stdout, stderr: Vec::new() });
    report
}

#[test]
fn junit_shows_what_xml_forbids_as_escapes() {
    assert_eq!(junit_attributes(&unruly(), "testsuite", "name"), [format!(r"{SHOWN}\nv1.2")]);
    assert_eq!(junit_attributes(&unruly(), "testcase", "classname")[0], format!(r"{SHOWN}\nv1_2"));
    let text = junit(&unruly());
    let xml = roxmltree::Document::parse(&text).unwrap();
    let body = xml.descendants().find(|node| node.has_tag_name("error")).unwrap().text().unwrap();
    assert_eq!(body, format!("{SHOWN}\n ::error::b\n| ::error::a\n| {SHOWN}"));
    assert!(text.contains("\n &#58;:error::b\n"), "{text}");
}

#[test]
fn html_keeps_what_a_server_wrote_as_text() {
    let page = html(&unruly());
    let escaped = r"&lt;b a=&quot;&amp;&quot;&gt;\x1b\x00\u{fffe}\u{ffff}";
    assert!(page.contains(&format!("<pre>&#58;:error::a\n{escaped}</pre>")), "{page}");
    assert!(page.contains(&format!(r"<h2>{escaped}\nv1.2")) && !page.contains("<b a="), "{page}");
}

#[test]
fn checks_call_only_a_broken_must_a_failure() {
    let expected = "halfclose-run FAILURE, exit-on-eof SUCCESS, answers-before-eof WARNING, answers-before-eof INFO, \
                    no-crash INFO, exit-on-host-death SKIPPED";
    let mut report = sample();
    assert_eq!(check_statuses(&report).join(", "), expected);
    report.servers[0].findings[0].level = Level::Must;
    assert_eq!(check_statuses(&report)[2], "answers-before-eof FAILURE");
}

#[test]
fn what_did_not_pass_is_never_green() {
    assert!(junit_outcomes(&clean()).iter().all(|test| test.ends_with(" ok")));
    assert!(check_statuses(&clean()).iter().all(|check| check.ends_with(" SUCCESS")));
    type Change = fn(&mut Report);
    let changes: [(Change, &str, &str); 6] = [
        (
            |it| it.servers[0].rules[0].verdict = RuleVerdict::Inconclusive,
            "exit-on-eof error",
            "exit-on-eof FAILURE untestable",
        ),
        (|it| it.servers[0].verdict = Verdict::Inconclusive, "run error", "halfclose-run FAILURE untestable"),
        (
            |it| {
                it.servers[0].interrupted = true;
                crate::judge::conclude(&mut it.servers[0]);
            },
            "run error",
            "halfclose-run FAILURE untestable",
        ),
        (|it| it.clients.push(ServerReport::default()), "run error", "halfclose-run FAILURE untestable"),
        (|it| it.servers.clear(), "run error", "halfclose-run FAILURE untestable"),
        (
            |it| {
                it.servers[0].stale.push("eof:no-crash".parse().unwrap());
                crate::judge::conclude(&mut it.servers[0]);
            },
            "expected-failures failure",
            "halfclose-run FAILURE",
        ),
    ];
    for (change, test, check) in changes {
        let mut report = clean();
        change(&mut report);
        assert!(junit_outcomes(&report).contains(&test.into()), "{test}");
        assert!(check_statuses(&report).contains(&check.into()), "{check}");
    }
}

#[test]
fn markdown_is_cut_between_blocks() {
    let whole = markdown(&sample(), usize::MAX);
    assert_eq!(markdown(&sample(), whole.len()), whole);
    for room in (0..whole.len()).step_by(37) {
        let cut = markdown(&sample(), room);
        assert!(cut.len() <= room && cut.matches("```").count().is_multiple_of(2), "{room}: {cut}");
        assert!(room < 100 || cut.contains("did not fit"), "{room}: {cut}");
    }
}

#[test]
fn the_picture_shows_a_missing_reply_and_a_lane_for_each_process_that_stayed() {
    let mut report = sample();
    assert!(!html(&report).contains("never came") && !html(&report).contains("stayed"));
    let timeline = &mut report.servers[0].findings[0].timeline;
    timeline[0].unanswered = 9;
    let processes =
        [(1, "cron"), (2, "sleep")].map(|(pid, name)| Process { pid, name: name.into(), command: name.into() });
    timeline.push(Moment {
        at_ms: 900,
        mark: Some(Mark::LeftBehind),
        processes: processes.into(),
        ..Moment::default()
    });
    let page = html(&report);
    for text in ["9 responses never came", ">cron<", "stayed: cron", ">sleep<", "stayed: sleep"] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn the_page_labels_the_fault_that_the_id_names_and_shows_it_before_the_tables() {
    let mut report = sample();
    let fault = |text: &str, lane| Moment {
        text: text.into(),
        mark: Some(Mark::Fault),
        closes: vec![lane],
        ..Moment::default()
    };
    let finding = &mut report.servers[0].findings[0];
    assert!(finding.failing && finding.id.as_str().starts_with("eof:"));
    finding.timeline = vec![fault("stderr closed", Lane::Stderr), fault("stdin closed", Lane::Stdin)];
    report.servers.insert(0, clean().servers.remove(0));
    let page = html(&report);
    let label = page.find(">trigger: stdin closed (step 2)<").expect("the trigger has a label");
    assert!(label < page.find("<caption>Rules").unwrap());
    assert!(page.contains(r#"stdin closed <b class="fault">(trigger)"#) && !page.contains("stderr closed <b"));
}

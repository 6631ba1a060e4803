use super::{clean, sample};
use crate::model::*;
use crate::report::{checks, html, junit, markdown};
use serde_json::Value;

/// Each test's name, with what became of it.
fn junit_outcomes(report: &Report) -> Vec<String> {
    let xml = junit(report);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag| xml.descendants().filter(|node| node.has_tag_name(tag)).count().to_string();
    for (total, tag) in [("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")] {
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
            |it| crate::judge::expect(&mut it.servers[0], |_| false, vec!["eof:no-crash".into()]),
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

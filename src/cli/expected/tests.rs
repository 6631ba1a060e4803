use super::*;
use crate::model::{
    Finding, HitRate, Mode, Novelty, RuleVerdict, Selection, ServerReport, Shard, Thin, TrialId, TrialReport, Verdict,
};

const FOUND: &str = "eof:answers-before-eof";
const DETAIL: &str = "| unanswered | in eof-burst";
const GONE: &str = "sigint:no-crash";

/// One server, `a`, that showed `FOUND` every time and put `GONE` to the test.
fn report() -> Report {
    let mut report = crate::report::json::read(include_str!("../../../tests/samples/report-v1.json")).unwrap();
    let server = &mut report.servers[0];
    server.findings.truncate(1);
    server.findings[0].replays = Some(HitRate { hits: 9, tries: 9 });
    let found = server.findings[0].rule;
    server.rules.iter_mut().filter(|rule| rule.rule != found).for_each(|rule| rule.verdict = RuleVerdict::Pass);
    (server.name, server.tested) = ("a".into(), [FOUND.parse().unwrap(), GONE.parse().unwrap()].into());
    (server.thin, server.skipped) = (None, Vec::new());
    report
}

/// The file afterwards.
fn apply(report: &mut Report, yaml: &str, update: bool, users: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("halfclose-version: 1\n{yaml}")).unwrap();
    Known::load(file.path(), update, users.iter().map(|name| name.to_string()).collect())
        .unwrap()
        .apply(report)
        .unwrap();
    std::fs::read_to_string(&file).unwrap().split_once('\n').unwrap().1.into()
}

fn judged(yaml: &str, change: fn(&mut Report)) -> ServerReport {
    let mut report = report();
    change(&mut report);
    apply(&mut report, yaml, false, &[]);
    report.servers.into_iter().chain(report.clients).next().unwrap()
}

#[test]
fn an_entry_excuses_only_its_own_side_and_server() {
    let as_client = |report: &mut Report| report.clients = std::mem::take(&mut report.servers);
    for (yaml, server, client) in [
        (format!("server: [{FOUND}]"), Verdict::Pass, Verdict::Fail),
        (format!("client: [{FOUND}]"), Verdict::Fail, Verdict::Pass),
        (format!("intermittent: [{FOUND}@a]"), Verdict::Pass, Verdict::Pass),
        (format!("intermittent: [{FOUND}@b]"), Verdict::Fail, Verdict::Fail),
    ] {
        assert_eq!((judged(&yaml, |_| ()).verdict, judged(&yaml, as_client).verdict), (server, client), "{yaml}");
    }
}

#[test]
fn an_entry_for_one_platform_means_nothing_on_another() {
    let on = |platform: &str, yaml: &str, update| {
        let mut report = Report { platform: format!("{platform}-x86_64"), ..report() };
        let file = apply(&mut report, yaml, update, &[]);
        (report.servers[0].verdict, file)
    };
    let yaml = format!("server:\n  - {FOUND}@a on windows\n  - {GONE} on macos\n");
    let verdicts = ["windows", "linux"].map(|platform| on(platform, &yaml, false).0);
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Fail]);
    assert_eq!(on("linux", &yaml, true).1, format!("{yaml}  - {FOUND} on linux {DETAIL}\n"));
    assert!(!on("macos", &yaml, true).1.contains(GONE));
    let mistyped = ExpectedFailures::parse(Path::new("a"), &format!("intermittent: [{FOUND} on win32]"));
    assert!(mistyped.is_err_and(|error| error.to_string().contains("has to follow `on`")));
}

#[test]
fn an_excuse_does_not_hide_a_trial_that_was_not_judged() {
    let server = judged(&format!("server: [{FOUND}]"), |it| {
        it.servers[0].rules[1].tally.as_mut().unwrap().unjudged = Some("why".into())
    });
    assert_eq!(server.verdict, Verdict::Inconclusive);
}

#[test]
fn an_entry_is_stale_only_where_it_was_put_to_the_test() {
    let yaml = format!("server: [{FOUND}]\nneeds-call: [{GONE}]\n");
    let server = judged(&yaml, |report| report.servers[0].selection = vec![Selection::Runs(0)]);
    assert_eq!((server.verdict, server.stale), (Verdict::Fail, vec![GONE.parse().unwrap()]));
    let narrowings: [fn(&mut Report); 8] = [
        |report| report.shard = Some(Shard { index: 1, of: 2 }),
        |report| report.servers[0].selection = vec![Selection::Only("eof-*".into())],
        |report| report.servers[0].mode = Mode::Fuzz,
        |report| report.servers[0].interrupted = true,
        |report| report.servers[0].tested.clear(),
        |report| report.servers[0].trials[0].inconclusive = Some("why".into()),
        |report| report.servers[0].thin = Some(Thin { reason: "no call".into(), suggestion: None }),
        |report| {
            let advice = Finding { id: GONE.parse().unwrap(), failing: false, ..report.servers[0].findings[0].clone() };
            report.servers[0].findings.push(advice);
        },
    ];
    for (index, narrow) in narrowings.into_iter().enumerate() {
        assert!(judged(&yaml, narrow).stale.is_empty(), "{index}");
        let mut report = report();
        narrow(&mut report);
        assert!(apply(&mut report, &yaml, true, &[]).contains(GONE), "{index}");
    }
    assert!(judged(&format!("{yaml}intermittent: [{GONE}]"), |_| ()).stale.is_empty());
}

#[test]
fn an_update_keeps_an_entry_that_a_server_which_did_not_run_may_need() {
    let yaml = format!("server:\n- {GONE}\n- {GONE}@a\n- {GONE}@b\n");
    let updated = apply(&mut report(), &yaml, true, &["a", "b"]);
    assert_eq!(updated, format!("server:\n- {GONE}\n- {GONE}@b\n- {FOUND}@a {DETAIL}\n"));
}

#[test]
fn an_update_notes_a_finding_that_needs_a_call() {
    let mut report = report();
    let slow = crate::model::Step::request(crate::model::RequestKind::Slow);
    report.servers[0].trials.iter_mut().for_each(|trial| trial.scenario.steps.push(slow));
    assert_eq!(apply(&mut report, "", true, &[]), format!("needs-call:\n  - {FOUND} {DETAIL}\n"));
}

#[test]
fn an_update_files_a_race_as_intermittent() {
    let races: [fn(&mut Finding); 3] = [
        |found| found.replays = Some(HitRate { hits: 8, tries: 9 }),
        |found| found.trials = vec!["run-3@2025-06-18".to_owned().into()],
        |found| (found.failing, found.unconfirmed) = (false, Some("it did not come back".into())),
    ];
    for race in races {
        let mut report = report();
        race(&mut report.servers[0].findings[0]);
        let updated = apply(&mut report, &format!("server:\n  - {FOUND}\n"), true, &[]);
        assert!(
            updated.starts_with(&format!("server: []\nintermittent:\n  - {FOUND} | unanswered | in ")),
            "{updated}"
        );
        assert_eq!(report.servers[0].verdict, Verdict::Pass);
    }
}

/// Adds cases like `eof-burst`, which show the finding or pass.
fn add_cases(report: &mut Report, names: impl IntoIterator<Item = impl Into<String>>, show_it: bool) {
    let server = &mut report.servers[0];
    for id in names.into_iter().map(TrialId::case) {
        server.findings[0].trials.extend(show_it.then(|| id.clone()));
        server.findings[0].hits += usize::from(show_it);
        server.findings[0].chances += 1;
        server.trials.push(TrialReport { id, ..server.trials[0].clone() });
    }
}

fn numbered(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("case-{number}"))
}

#[test]
fn only_an_entry_without_detail_excuses_another_signature() {
    assert_eq!(judged(&format!("server: [{FOUND}]"), |_| ()).verdict, Verdict::Pass);
    let server = judged(&format!("intermittent: [{FOUND} | other]"), |_| ());
    assert_eq!((server.verdict, &server.findings[0].novelty), (Verdict::Fail, &Some(Novelty::Signature)));
    let server = judged(&format!("server: [{FOUND} | other, {FOUND} | unanswered]"), |_| ());
    assert_eq!(server.stale_entries, [format!("{FOUND} | other")]);
}

#[test]
fn a_case_outside_the_record_fails_only_if_it_is_no_race() {
    let verdict = |more, hits: Option<usize>| {
        let mut report = report();
        add_cases(&mut report, numbered(more), true);
        let rate = hits.map(|hits| (TrialId::case("case-0"), HitRate { hits, tries: 13 }));
        report.servers[0].findings[0].case_rates.extend(rate);
        apply(&mut report, &format!("server: [{FOUND} {DETAIL}]"), false, &[]);
        report.servers[0].verdict
    };
    assert_eq!([verdict(1, Some(13)), verdict(8, None)], [Verdict::Fail; 2]);
    assert_eq!([verdict(1, Some(12)), verdict(7, None), verdict(9, Some(12))], [Verdict::Pass; 3]);
}

#[test]
fn an_update_widens_an_entry_at_once_and_narrows_it_when_most_is_mended() {
    for (before, shown, passed, after) in [
        ("| in eof-burst", 1, 0, "| in case-0, eof-burst"),
        ("| in eof-burst", 9, 0, "| not in eof-unterminated"),
        ("| in case-0, eof-burst", 0, 1, "| in case-0, eof-burst"),
        ("| not in eof-unterminated", 0, 2, "| in eof-burst"),
    ] {
        let mut report = report();
        add_cases(&mut report, numbered(shown + passed), shown > 0);
        report.servers[0].findings[0].chances += 1;
        let file = |cases| format!("server:\n  - {FOUND} | unanswered {cases}\n");
        assert_eq!(apply(&mut report, &file(before), true, &[]), file(after));
    }
}

#[test]
fn only_a_whole_run_adds_detail_and_its_release() {
    let yaml = format!("server:\n  - {FOUND}\n");
    let update = |yaml: &str, selection| {
        let mut report = Report { tool_version: "0.3.0".into(), ..report() };
        report.servers[0].selection = selection;
        apply(&mut report, yaml, true, &[])
    };
    assert_eq!(update(&yaml, Vec::new()), format!("server:\n  - {FOUND} {DETAIL}\nhalfclose-release: 0.3.0\n"));
    assert_eq!(update(&yaml, vec![Selection::Only("eof-*".into())]), yaml);
    assert!(update("halfclose-release: 0.10.0\n", Vec::new()).contains("0.10.0"));
}

#[test]
fn a_case_that_came_later_than_the_file_does_not_fail_it() {
    let only_a_new_case: fn(&mut Report) = |report| {
        report.servers[0].findings[0].trials.clear();
        add_cases(report, ["as-codex"], true);
    };
    let server = judged("", only_a_new_case);
    let recorded_by = "0.2.0".parse().unwrap();
    assert_eq!((server.verdict, &server.findings[0].novelty), (Verdict::Pass, &Some(Novelty::Check { recorded_by })));
    assert_eq!(judged("halfclose-release: 0.3.0", only_a_new_case).verdict, Verdict::Fail);
    assert_eq!(judged("", |report| add_cases(report, ["as-codex"], true)).verdict, Verdict::Fail);
}

#[test]
fn an_entry_that_a_hang_hides_is_not_stale() {
    for entry in [FOUND.to_owned(), format!("{FOUND} {DETAIL}")] {
        for (instead, is_stale) in [("eof:exit-on-eof", false), ("eof:exit-code", true)] {
            let mut report = report();
            let found = &mut report.servers[0].findings[0];
            found.id = instead.parse().unwrap();
            found.rule = found.id.rule();
            let updated = apply(&mut report, &format!("server:\n  - {entry}\n"), true, &[]);
            assert_eq!(updated.contains(&entry), !is_stale, "{updated}");
        }
    }
}

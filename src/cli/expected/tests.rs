use super::*;
use crate::model::{HitRate, Mode, RuleVerdict, Selection, ServerReport, Shard, Thin, Verdict};

const FOUND: &str = "eof:answers-before-eof";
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
    std::fs::read_to_string(&file).unwrap().replace("halfclose-version: 1\n", "")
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
    assert_eq!(on("linux", &yaml, true).1, format!("{yaml}  - {FOUND} on linux\n"));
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
            let advice = crate::model::Finding {
                id: GONE.parse().unwrap(),
                failing: false,
                ..report.servers[0].findings[0].clone()
            };
            report.servers[0].findings.push(advice);
        },
    ];
    for (index, narrow) in narrowings.into_iter().enumerate() {
        assert!(judged(&yaml, narrow).stale.is_empty(), "{index}");
        let mut report = report();
        narrow(&mut report);
        assert_eq!(apply(&mut report, &yaml, true, &[]), yaml, "{index}");
    }
    assert!(judged(&format!("{yaml}intermittent: [{GONE}]"), |_| ()).stale.is_empty());
}

#[test]
fn an_update_keeps_an_entry_that_a_server_which_did_not_run_may_need() {
    let yaml = format!("server:\n- {GONE}\n- {GONE}@a\n- {GONE}@b\n");
    let updated = apply(&mut report(), &yaml, true, &["a", "b"]);
    assert_eq!(updated, format!("server:\n- {GONE}\n- {GONE}@b\n- {FOUND}@a\n"));
}

#[test]
fn an_update_notes_a_finding_that_needs_a_call() {
    let mut report = report();
    let slow = crate::model::Step::request(crate::model::RequestKind::Slow);
    report.servers[0].trials.iter_mut().for_each(|trial| trial.scenario.steps.push(slow));
    assert_eq!(apply(&mut report, "", true, &[]), format!("needs-call:\n  - {FOUND}\n"));
}

#[test]
fn an_update_files_a_race_as_intermittent() {
    let races: [fn(&mut crate::model::Finding); 3] = [
        |found| found.replays = Some(HitRate { hits: 8, tries: 9 }),
        |found| found.trials = vec!["run-3@2025-06-18".to_owned().into()],
        |found| (found.failing, found.unconfirmed) = (false, Some("it did not come back".into())),
    ];
    for race in races {
        let mut report = report();
        race(&mut report.servers[0].findings[0]);
        let updated = apply(&mut report, &format!("server:\n  - {FOUND}\n"), true, &[]);
        assert_eq!(updated, format!("server: []\nintermittent:\n  - {FOUND}\n"));
        assert_eq!(report.servers[0].verdict, Verdict::Pass);
    }
}

use super::*;
use crate::judge;

fn correct() -> Fake {
    Fake::new(|_| Behaviour::Exits)
}

fn locking() -> Fake {
    let mut fake = correct();
    fake.holds_a_lock = true;
    fake
}

#[test]
fn trials_on_shared_files_overlap_and_one_that_kills_comes_last() {
    let fake = correct();
    assert_eq!(check(&fake, 4, &["as-zed", "sigint", "sigterm"]).verdict, Verdict::Pass);
    let log = fake.log.borrow();
    let cases: Vec<_> = log.iter().filter(|(scenario, _)| !scenario.about.is_empty()).collect();
    let [.., (_, overlapped), (last, _)] = cases[..] else { panic!("{cases:?}") };
    assert!(*overlapped && last.about.starts_with("Zed"), "{cases:?}");
}

#[test]
fn a_signal_is_tried_alone_before_trials_with_it_overlap() {
    let fake = misbehaving(&[Fault::Sigterm], || Behaviour::StrandsItsLock);
    let report = check(&fake, 4, &["sigint", "sigterm", "restart-after-sigterm", "eof-idle"]);
    assert_eq!((failing(&report), ran(&report)), (vec!["sigterm:restarts"], vec!["restart-after-sigterm"]));
}

#[test]
fn one_job_is_one_server_at_a_time() {
    let fake = correct();
    assert_eq!(check(&fake, 1, &["as-zed", "eof-idle", "sigterm"]).trials_run, 3);
    assert!(fake.log.borrow().iter().all(|(_, overlapped)| !overlapped));
}

#[test]
fn a_server_that_holds_a_lock_gets_every_ending_one_at_a_time() {
    let fake = locking();
    let report = check(&fake, 4, &["as-zed", "eof-idle", "sigterm"]);
    assert_eq!((report.verdict, ran(&report)), (Verdict::Pass, vec!["as-zed", "eof-idle", "sigterm"]));
    assert!(fake.log.borrow().iter().all(|(scenario, overlapped)| scenario.about.is_empty() || !overlapped));
}

#[test]
fn shards_that_skip_different_cases_still_cover_each_once() {
    let names = ["eof-idle", "sigterm", "second-copy", "sigint", "eof-burst"];
    let shard = |first, jobs| check_a_share(&locking(), jobs, built_in(&names), Share { first, step: 2 });
    let whole = judge::add_up(vec![shard(0, 1), shard(1, 2)], Vec::new());
    assert_eq!((ran(&whole), whole.skipped.len()), (vec!["eof-burst", "eof-idle", "sigint", "sigterm"], 1));
    assert_eq!((whole.verdict, whole.trials_run), (Verdict::Pass, 4));
}

#[test]
fn dead_starts_count_for_nothing_and_stop_the_run() {
    let mut silent_ending = built_in(&["eof-before-start"]).remove(0);
    silent_ending.scenario.steps = vec![Step::Close { stream: Stream::Stdin, when: When::Now }, Step::Start {}];
    silent_ending.scenario.steps.push(Step::Signal { signal: Signal::Hup, to: Target::Pid, when: When::Now });
    for after in [vec![silent_ending], built_in(&["sigterm-mid-handshake"])] {
        let mut fake = misbehaving(&[Fault::Sighup], || Behaviour::StrandsItsLock);
        fake.holds_a_lock = true;
        let report = check_a_share(&fake, 1, [built_in(&["eof-idle", "sighup"]), after].concat(), Share::default());
        assert_eq!((ran(&report), report.hosts.len()), (vec!["eof-idle", "sighup"], 0));
        let error = report.error.unwrap();
        assert!(error.message.contains("no longer starts") && error.stderr == ["the lock is taken"], "{error:?}");
        assert_ne!(report.verdict, Verdict::Pass);
    }
}

#[test]
fn a_silent_trial_counts_once_the_server_is_known_to_start() {
    let report = check(&correct(), 1, &["eof-before-start"]);
    assert_eq!((report.verdict, report.rules[0].exercised), (Verdict::Pass, 1));
}

#[test]
fn a_case_named_like_a_generated_run_stays_a_case() {
    let case = Case { name: "run-1".into(), ..built_in(&["eof-idle"]).remove(0) };
    let report = check_a_share(&correct(), 1, vec![case], Share::default());
    assert_eq!(report.trials[0].id.to_string(), "case:run-1@2025-06-18");
}

#[test]
fn a_case_is_answered_only_by_a_trial_that_did_the_same() {
    let names = ["as-go-sdk", "as-python-sdk", "as-vscode", "restart-after-sigterm", "sigterm", "sigint"];
    let answered = |report: &ServerReport| {
        let pairs =
            report.trials.iter().filter_map(|it| Some((it.id.case_name()?, it.answered_by.as_ref()?.case_name()?)));
        Vec::from_iter(pairs.map(|(case, by)| format!("{case} by {by}")))
    };
    let fake = correct();
    let report = check(&fake, 4, &names);
    assert_eq!(answered(&report), ["as-python-sdk by as-go-sdk", "sigterm by restart-after-sigterm"]);
    assert_eq!((report.verdict, report.hosts.len(), report.starts.cold), (Verdict::Pass, 3, fake.log.borrow().len()));
    let on_eof = report.rules.iter().find(|rule| rule.rule.as_str() == "exit-on-eof").unwrap();
    assert_eq!(on_eof.exercised, 2, "an answered case is no further evidence");

    let crashing = misbehaving(&[Fault::Sigterm], || Behaviour::Aborts);
    assert_eq!(answered(&check(&crashing, 4, &names)), ["as-python-sdk by as-go-sdk"]);
}

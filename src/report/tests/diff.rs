use super::sample;
use crate::judge::{Change, Comparison};
use crate::model::{
    HitRate, Level, Report, RequestKind, RuleVerdict, ServerReport, Step, TrialId, TrialReport, Verdict,
};
use crate::report::diff;
use crate::report::page::uncoloured;

/// The sample with its one failing finding only, then changed.
fn failing(change: impl FnOnce(&mut ServerReport)) -> Report {
    let mut report = sample();
    report.servers[0].findings.truncate(1);
    change(&mut report.servers[0]);
    report
}

fn passing(change: impl FnOnce(&mut ServerReport)) -> Report {
    failing(|server| {
        server.findings.clear();
        change(server);
    })
}

fn changes(old: &Report, new: &Report) -> Vec<Change> {
    Comparison::of(old, new).findings().map(|(change, _)| *change).collect()
}

#[test]
fn findings_pair_by_id_and_signature() {
    let (bad, good) = (failing(|_| ()), passing(|_| ()));
    assert_eq!(changes(&bad, &bad), [Change::Unchanged]);
    assert_eq!(changes(&bad, &good), [Change::Fixed]);
    assert_eq!(changes(&good, &bad), [Change::New]);
    let other_cause = failing(|server| server.findings[0].signature = "cut".into());
    assert_eq!(changes(&bad, &other_cause), [Change::New, Change::Fixed]);
}

#[test]
fn only_a_new_failing_finding_fails() {
    let fails = |old: &Report, new: &Report| Comparison::of(old, new).verdict() == Verdict::Fail;
    let (bad, good) = (failing(|_| ()), passing(|_| ()));
    let allowed = failing(|server| (server.findings[0].failing, server.findings[0].allowed) = (false, true));
    let advice = failing(|server| (server.findings[0].failing, server.findings[0].level) = (false, Level::Advice));
    assert!(fails(&good, &bad) && fails(&advice, &bad));
    assert!(!fails(&bad, &bad) && !fails(&good, &advice) && !fails(&allowed, &bad));
}

#[test]
fn what_one_side_did_not_judge_is_not_compared() {
    let bad = failing(|_| ());
    let blind = [
        passing(|server| server.trials.clear()),
        passing(|server| server.trials[0].inconclusive = Some("starved".into())),
        passing(|server| server.trials[0].revision = "2026-07-28".into()),
        passing(|server| server.trials[0].scenario.steps.truncate(1)),
    ];
    for other in &blind {
        assert_eq!(changes(&bad, other), [Change::OnlyOldLooked]);
        assert_eq!(changes(other, &bad), [Change::OnlyNewLooked]);
        assert!(Comparison::of(other, &bad).verdict() != Verdict::Fail);
    }
    let unexercised = passing(|server| server.rules[1].verdict = RuleVerdict::Skip);
    assert_eq!(changes(&bad, &unexercised), [Change::OnlyOldLooked]);
    let unconfirmed = failing(|server| server.findings[0].unconfirmed = Some("it did not repeat".into()));
    assert_eq!(changes(&unconfirmed, &passing(|_| ())), [Change::OnlyOldLooked]);
    let renamed =
        passing(|server| (server.trials[0].id, server.trials[0].scenario.about) = (TrialId::case("a"), "b".into()));
    assert_eq!(changes(&bad, &renamed), [Change::Fixed]);
}

#[test]
fn a_side_that_was_not_judged_may_hide_a_failure() {
    let hides = |old: &Report, new: &Report| Comparison::of(old, new).verdict() == Verdict::Inconclusive;
    let (bad, good) = (failing(|_| ()), passing(|_| ()));
    let dead = passing(|server| (server.error, server.trials) = (Some(Default::default()), Vec::new()));
    assert!(hides(&good, &dead) && hides(&dead, &bad) && hides(&good, &passing(|server| server.interrupted = true)));
    assert!(!hides(&dead, &good) && !hides(&good, &bad));
}

#[test]
fn slow_trials_compare_only_with_the_same_calls() {
    let slow = |call: &'static str| {
        move |server: &mut ServerReport| {
            server.trials[0].scenario.steps[1] = Step::request(RequestKind::Slow);
            server.calls = vec![call.into()];
        }
    };
    assert_eq!(changes(&failing(slow("a")), &passing(slow("a"))), [Change::Fixed]);
    assert_eq!(changes(&failing(slow("a")), &passing(slow("b"))), [Change::OnlyOldLooked]);
    assert_eq!(changes(&failing(|_| ()), &passing(|server| server.calls = vec!["b".into()])), [Change::Fixed]);
}

#[test]
fn several_servers_pair_by_name() {
    let named = |names: [&str; 2]| {
        Report::new(0, names.map(|name| ServerReport { name: name.into(), ..ServerReport::default() }).into())
    };
    let (old, new) = (named(["a", "b"]), named(["b", "c"]));
    let Comparison { pairs, only_old, only_new } = Comparison::of(&old, &new);
    assert_eq!([&pairs[0].old.name, &pairs[0].new.name, &only_old[0].name, &only_new[0].name], ["b", "b", "a", "c"]);
}

#[test]
fn small_changes_in_exit_time_are_noise() {
    let taking = |ms| passing(|server| server.rules[0].slowest_ms = Some(ms));
    let moves = |old, new| !Comparison::of(&taking(old), &taking(new)).pairs[0].moved.is_empty();
    assert!(!moves(5, 60) && !moves(1000, 1300));
    assert!(moves(20, 400) && moves(1500, 300));
}

#[test]
fn a_comparison_as_text() {
    let (mut old, mut new) = (sample(), sample());
    old.servers[0].findings.remove(0);
    let server = &mut new.servers[0];
    server.findings.pop();
    (server.name, server.version, server.rules[0].slowest_ms) = ("renamed".into(), Some("2.0".into()), Some(1200));
    let expected = "\
probe 1.0 → renamed 2.0 · 3 trials in common

  NEW           eof:answers-before-eof (convention) unanswered
                9 of 20 requests written before EOF were never answered.
                Again: halfclose replay .halfclose/probe/eof-answers-before-eof.toml -- python server.py
  fixed         sigint:no-crash (convention, allowed) KeyboardInterrupt in run
  unchanged     eof:answers-before-eof (advice) unterminated
  slower        exit-on-eof: slowest 0.31 s → 1.2 s

NEW FAILURE 1 new, 1 fixed, 1 unchanged, 0 not compared
";
    assert_eq!(uncoloured(&diff(&Comparison::of(&old, &new))), expected);
}

#[test]
fn a_finding_has_spread_if_reruns_or_the_number_of_trials_rule_out_a_race() {
    let with_cases = |count: u16, show_it: bool, hits: Option<usize>| {
        failing(|server| {
            server.findings[0].replays = None;
            for number in 0..count {
                let mut trial = TrialReport { id: TrialId::case(format!("case-{number}")), ..server.trials[0].clone() };
                trial.scenario.steps.extend((0..=number).map(|_| Step::Notify {}));
                server.findings[0].trials.extend(show_it.then(|| trial.id.clone()));
                server.findings[0].case_rates.extend(hits.map(|hits| (trial.id.clone(), HitRate { hits, tries: 13 })));
                server.trials.push(trial);
            }
        })
    };
    for (count, hits, change, verdict) in [
        (8, None, Change::Spread, Verdict::Fail),
        (1, Some(13), Change::Spread, Verdict::Fail),
        (1, None, Change::MayHaveSpread, Verdict::Pass),
        (8, Some(12), Change::Unchanged, Verdict::Pass),
    ] {
        let (old, new) = (with_cases(count, false, None), with_cases(count, true, hits));
        assert_eq!((changes(&old, &new), Comparison::of(&old, &new).verdict()), (vec![change], verdict));
        assert_eq!(changes(&new, &old), [Change::Unchanged]);
    }
}

#[test]
fn what_a_new_hang_hides_is_not_fixed() {
    let hang = failing(|server| {
        server.findings[0].id = "eof:exit-on-eof".parse().unwrap();
        server.findings[0].rule = server.findings[0].id.rule();
    });
    assert_eq!(changes(&failing(|_| ()), &hang), [Change::New, Change::Hidden]);
    let mut both = failing(|_| ());
    both.servers[0].findings.push(hang.servers[0].findings[0].clone());
    assert_eq!(changes(&both, &hang), [Change::Fixed, Change::Unchanged]);
}

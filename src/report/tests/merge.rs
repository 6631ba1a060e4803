use super::{clean, sample};
use crate::model::{Fault::*, *};
use crate::report::merge::{Source, merge};

fn found(faults: &[Fault], signature: &str) -> Finding {
    let (faults, rule) = (faults.iter().copied().collect(), crate::rules::NO_CRASH);
    let (id, signature) = (FindingId::new(&faults, rule), signature.into());
    Finding { id, signature, faults, rule, ..sample().servers.remove(0).findings.remove(0) }
}

fn shard(index: usize, of: usize, findings: Vec<Finding>) -> Report {
    let mut report = Report { shard: Some(Shard { index, of }), ..clean() };
    let server = &mut report.servers[0];
    server.trials.iter_mut().for_each(|trial| trial.id = TrialId::case(format!("{index}-{}", trial.id)));
    server.chances = vec![Chances { rule: crate::rules::NO_CRASH, faults: [Eof, Sigint].into(), trials: 3 }];
    server.findings = findings;
    report
}

fn merged(reports: impl IntoIterator<Item = Report>) -> Result<Report, String> {
    let sources = reports.into_iter().enumerate().map(|(index, report)| Source { name: index.to_string(), report });
    merge(&sources.collect::<Vec<_>>())
}

fn of_two(one: Vec<Finding>, other: Vec<Finding>) -> ServerReport {
    merged([shard(1, 2, one), shard(2, 2, other)]).unwrap().servers.remove(0)
}

#[test]
fn tallies_add_up_and_chances_come_from_every_shard() {
    let (whole, one) = (of_two(vec![found(&[Sigint], "a")], vec![]), clean().servers.remove(0));
    assert_eq!((whole.trials_run, whole.trials.len()), (2 * one.trials_run, 2 * one.trials.len()));
    assert_eq!(whole.rules[0].exercised, 2 * one.rules[0].exercised);
    assert_eq!(whole.rules[0].detail, one.rules[0].detail);
    assert_eq!((whole.findings[0].hits, whole.findings[0].chances), (1, 6));
    assert_eq!((whole.rules[2].verdict, whole.verdict), (RuleVerdict::Fail, Verdict::Fail));
}

#[test]
fn findings_fold_as_in_one_run() {
    let advice = Finding { level: Level::Advice, failing: false, ..found(&[Eof], "a") };
    let pairs = [
        (found(&[Sigint], "a"), found(&[Sigint], "a"), "sigint×2"),
        (found(&[Sigint], "a"), found(&[Sigint], "b"), "sigint×1 sigint×1"),
        (found(&[Sigint], "a"), found(&[BrokenStdout, Sigint], "a"), "sigint×2"),
        (found(&[Eof], "a"), found(&[Eof, Sigint], "a"), "eof×2"),
        (found(&[Eof], "a"), found(&[Sigint], "a"), "eof×1 sigint×1"),
        (found(&[], "a"), found(&[Sigint], "a"), "none×2"),
        (found(&[BrokenStdout, Eof], "a"), found(&[HostDeath], "a"), "broken-stdout×2"),
        (advice.clone(), found(&[Eof, Sigint], "a"), "eof×1 sigint×1"),
        (advice, found(&[Eof], "a"), "eof×2"),
    ];
    for (one, other, expected) in pairs {
        for whole in [of_two(vec![one.clone()], vec![other.clone()]), of_two(vec![other], vec![one])] {
            let short = |found: &Finding| format!("{}×{}", found.id.as_str().replace(":no-crash", ""), found.hits);
            assert_eq!(whole.findings.iter().map(short).collect::<Vec<_>>().join(" "), expected);
            assert_eq!(whole.verdict, Verdict::Fail, "{expected}");
        }
    }
}

#[test]
fn a_doubt_stands_unless_another_shard_confirmed_the_finding() {
    let doubtful = || vec![Finding { failing: false, unconfirmed: Some("once".into()), ..found(&[Eof], "a") }];
    assert_eq!(of_two(doubtful(), vec![]).verdict, Verdict::Inconclusive);
    assert_eq!(of_two(doubtful(), vec![found(&[Eof], "a")]).verdict, Verdict::Fail);
}

#[test]
fn a_missing_or_unjudged_shard_is_no_pass() {
    assert_eq!(of_two(vec![], vec![]).verdict, Verdict::Pass);
    let part = merged([shard(2, 3, vec![])]).unwrap();
    assert_eq!(part.servers[0].verdict, Verdict::Inconclusive);
    assert!(part.servers[0].notes.concat().contains("2 shards missing: 1/3, 3/3"));
    assert_eq!(merged([part.clone()]).unwrap(), part);
    assert_eq!(merged([shard(2, 3, vec![found(&[Eof], "a")])]).unwrap().servers[0].verdict, Verdict::Fail);

    let mut dead = shard(1, 2, vec![]);
    let ServerReport { command, grace_ms, .. } = dead.servers.remove(0);
    let error = Some(Unjudged::default());
    dead.servers.push(ServerReport { name: command.join(" "), command, grace_ms, error, ..ServerReport::default() });
    let whole = merged([dead, shard(2, 2, vec![])]).unwrap().servers;
    assert_eq!((whole.len(), whole[0].name.as_str(), whole[0].verdict), (1, "probe", Verdict::Error));
}

#[test]
fn a_planned_trial_that_no_shard_ran_is_no_pass() {
    let with_plan = |skipped: Vec<SkippedCase>| {
        let mut first = shard(1, 2, vec![]);
        let server = &mut first.servers[0];
        server.planned = vec![server.trials[0].id.clone(), TrialId::case("lost")];
        server.skipped = skipped;
        merged([first, shard(2, 2, vec![])]).unwrap().servers.remove(0)
    };
    let whole = with_plan(Vec::new());
    assert_eq!(whole.verdict, Verdict::Inconclusive);
    assert!(whole.notes.concat().contains("1 trial missing: lost"), "{:?}", whole.notes);
    assert_eq!(with_plan(vec![SkippedCase::new("lost", "why")]).verdict, Verdict::Pass);
}

#[test]
fn shards_of_different_runs_are_refused() {
    type Change = fn(&mut Report);
    let changes: [(Change, &str); 8] = [
        (|it| it.shard = Some(Shard { index: 1, of: 2 }), "both are shard 1/2"),
        (|it| it.shard = Some(Shard { index: 2, of: 3 }), "number of shards"),
        (|it| it.shard = Some(Shard { index: 0, of: 2 }), "from 1 to N"),
        (|it| it.seed = "1".into(), "seed"),
        (|it| it.tool_version = "9".into(), "halfclose version"),
        (|it| it.servers[0].version = None, "server version"),
        (|it| it.servers[0].grace_ms = 1, "grace"),
        (|it| it.servers[0].trials = shard(1, 2, vec![]).servers.remove(0).trials, "also ran"),
    ];
    for (change, cause) in changes {
        let mut second = shard(2, 2, vec![]);
        change(&mut second);
        let error = merged([shard(1, 2, vec![]), second]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn other_servers_sit_side_by_side_and_keep_their_seed() {
    let mut namesake = Report { seed: "5".into(), ..shard(2, 2, vec![]) };
    namesake.servers[0].command = vec!["node".into()];
    let whole = merged([shard(1, 2, vec![]), namesake, sample()]).unwrap().servers;
    let seed = |server: &ServerReport| server.origin.clone().map(|origin| origin.seed);
    let seen: Vec<_> = whole.iter().map(|server| (server.verdict, seed(server))).collect();
    assert_eq!(seen, [(Verdict::Inconclusive, None), (Verdict::Inconclusive, Some("5".into())), (Verdict::Fail, None)]);
}

#[test]
fn a_forgotten_expectation_fails_again() {
    let mut whole = of_two(vec![Finding { failing: false, expected: true, ..found(&[Eof], "a") }], vec![]);
    assert_eq!(whole.verdict, Verdict::Pass);
    crate::judge::expect_nothing(&mut whole);
    assert!(whole.findings[0].failing && whole.verdict == Verdict::Fail);
}

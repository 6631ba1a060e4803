use super::*;
use std::cell::{Cell, RefCell};

#[test]
fn a_finding_names_only_the_faults_that_it_needs() {
    let one = misbehaving(&[Fault::BrokenStderr], || Behaviour::Aborts);
    assert_eq!(failing(&check(&one, 2, &["broken-both"])), ["broken-stderr:no-crash"]);
    let both = misbehaving(&[Fault::BrokenStderr, Fault::BrokenStdout], || Behaviour::Aborts);
    assert_eq!(failing(&check(&both, 2, &["broken-both"])), ["broken-stderr+broken-stdout:no-crash"]);
}

#[test]
fn only_the_very_finding_that_failed_before_is_not_attributed_again() {
    let rerun = |failed_before| {
        let fake = misbehaving(&[Fault::BrokenStdout], || Behaviour::Aborts);
        let work = Work::Check { cases: built_in(&["broken-stdout"]), runs: 0 };
        let report = carry_out(&fake, 2, &work, Server { failed_before, ..Server::default() }, &|_| ());
        assert_eq!(failing(&report), ["broken-stdout:no-crash"]);
        let lacks_the_fault = |it: &Scenario| !it.about.is_empty() && !it.faults().contains(&Fault::BrokenStdout);
        let was_attributed = fake.log.borrow().iter().any(|(scenario, _)| lacks_the_fault(scenario));
        (report.findings[0].signature.clone(), was_attributed)
    };
    let (signature, was_attributed) = rerun(vec![("broken-stdout:no-crash".parse().unwrap(), "another crash".into())]);
    assert!(was_attributed && !rerun(vec![("broken-stdout:no-crash".parse().unwrap(), signature)]).1);
}

#[test]
fn a_hang_fails_only_once_it_has_come_back_alone() {
    let steady = misbehaving(&[Fault::Sigterm], || Behaviour::Hangs);
    assert_eq!(failing(&check(&steady, 2, &["sigterm", "sigint"])), ["sigterm:exit-on-signal"]);
    assert_eq!(steady.log.borrow().last().map(|(_, overlapped)| *overlapped), Some(false));

    let under_load = Fake::new(|it| {
        if it.is_crowded && it.faults.contains(&Fault::Sigterm) { Behaviour::Hangs } else { Behaviour::Exits }
    });
    let report = check(&under_load, 2, &["sigterm", "sigint"]);
    assert_eq!((report.verdict, failing(&report)), (Verdict::Inconclusive, vec![]));
    let doubts: Vec<_> = report.findings.iter().filter_map(Finding::doubt).collect();
    assert!(doubts.len() == 1 && doubts[0].starts_with("sigterm:exit-on-signal: it did not come back"), "{doubts:?}");
}

#[test]
fn findings_are_confirmed_before_a_later_trial_can_strand_the_lock() {
    let hangs = Cell::new(0);
    let fake = Fake::new(move |it| match it.faults.first() {
        Some(Fault::Sigterm) if hangs.replace(hangs.get() + 1) < 2 => Behaviour::Hangs,
        Some(Fault::Sighup) => Behaviour::StrandsItsLock,
        _ => Behaviour::Exits,
    });
    let report = check(&fake, 1, &["sighup", "sigterm"]);
    assert!(failing(&report).contains(&"sigterm:exit-on-signal") && report.error.is_some(), "{report:?}");
}

#[test]
fn a_finding_is_told_once_and_before_the_other_trials_have_run() {
    let fake = misbehaving(&[Fault::Sigterm], || Behaviour::Aborts);
    let work = Work::Check { cases: built_in(&["eof-idle", "restart-after-sigterm", "sigterm", "sigint"]), runs: 0 };
    let told = RefCell::new(Vec::new());
    let listen = |progress| match progress {
        Progress::Finding { id, .. } => told.borrow_mut().push(id.to_string()),
        Progress::Trial { done, .. } => told.borrow_mut().push(done.to_string()),
        Progress::Stage(_) => {}
    };
    carry_out(&fake, 2, &work, Server::default(), &listen);
    assert_eq!(told.into_inner(), ["1", "sigterm:no-crash", "2", "3", "4"]);
}

#[test]
fn a_hang_that_showed_alone_needs_a_second_sighting_but_no_rerun() {
    let sigterms =
        |fake: &Fake| fake.log.borrow().iter().filter(|(it, _)| it.faults().contains(&Fault::Sigterm)).count();
    let steady = misbehaving(&[Fault::Sigterm], || Behaviour::Hangs);
    assert_eq!(failing(&check(&steady, 2, &["restart-after-sigterm", "sigterm"])), ["sigterm:exit-on-signal"]);
    assert_eq!(sigterms(&steady), 2);

    let has_hung = Cell::new(false);
    let once = Fake::new(move |it| match it.faults.contains(&Fault::Sigterm) && !has_hung.replace(true) {
        true => Behaviour::Hangs,
        false => Behaviour::Exits,
    });
    assert_eq!(check(&once, 2, &["restart-after-sigterm", "sigterm"]).verdict, Verdict::Inconclusive);
}

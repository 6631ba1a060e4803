//! What does not wait, and what still does.

use super::*;
use std::cell::Cell;

fn in_copies(fake: &Fake, names: &[&str]) -> ServerReport {
    let work = Work::Check { cases: built_in(names), runs: 0 };
    run_with(fake, 4, &work, Server::default(), Ok(vec![Layout::default()]), &())
}

fn sealed(mut fake: Fake) -> Fake {
    fake.is_self_contained = true;
    fake
}

#[test]
fn sealed_trials_need_no_probe_and_their_rounds_overlap() {
    let names = ["eof-idle", "eof-before-start", "sigterm", "sigterm-socket"];
    let [open, sealed] = [|it| it, sealed].map(|seal| seal(Fake::new(|_| Behaviour::Exits)));
    let starts = |fake| Some(in_copies(fake, &names)).filter(|it| it.verdict == Verdict::Pass).unwrap().starts.cold;
    // Beside two control runs, the other server needs two copies side by side and a last start.
    assert_eq!([&sealed, &open].map(starts), [2 + names.len(), 5 + names.len()]);
    let waits = |fake: &Fake| fake.log.borrow().iter().filter(|(_, overlapped)| !overlapped).count();
    assert_eq!(waits(&sealed), 2, "only the first control run and the first trial begin with nothing running");
}

#[test]
fn a_sealed_hang_has_to_show_twice_but_not_alone() {
    let steady = sealed(misbehaving(&[Fault::Sigterm], || Behaviour::Hangs));
    let report = in_copies(&steady, &["sigterm", "sigterm-socket"]);
    assert_eq!((failing(&report), report.starts.cold), (vec!["sigterm:exit-on-signal"], 4));

    let has_hung = Cell::new(false);
    let once = sealed(Fake::new(move |it| match it.faults.contains(&Fault::Sigterm) && !has_hung.replace(true) {
        true => Behaviour::Hangs,
        false => Behaviour::Exits,
    }));
    let report = in_copies(&once, &["sigterm", "sigterm-socket"]);
    assert_eq!((report.verdict, failing(&report)), (Verdict::Inconclusive, vec![]));
}

const AT_EOF: [&str; 6] = ["eof-idle", "eof-idle-socket", "eof-burst", "full-capabilities", "idle-second", "as-go-sdk"];

#[test]
fn each_case_sits_out_a_hang() {
    let fake = Fake::new(|_| Behaviour::Hangs);
    let report = check(&fake, 1, &AT_EOF);
    assert_eq!((failing(&report), report.findings[0].hits), (vec!["eof:exit-on-eof"], AT_EOF.len()));
    assert_eq!(fake.short_waits.get(), 0);
}

#[test]
fn generated_runs_wait_briefly_unless_a_trial_with_those_faults_has_exited() {
    let short_waits = |exiting_start| {
        let starts = Cell::new(0);
        let fake = Fake::new(move |it| {
            let exits = starts.replace(starts.get() + 1) == exiting_start || it.faults != [Fault::Eof].into();
            if exits { Behaviour::Exits } else { Behaviour::Hangs }
        });
        let work = Work::Check { cases: built_in(&AT_EOF[..5]), runs: 100 };
        run_with(&fake, 1, &work, Server::default(), Ok(vec![Layout::default()]), &());
        fake.short_waits.get()
    };
    // The first two starts are the control runs.
    assert_eq!([usize::MAX, 2].map(|start| short_waits(start) > 0), [true, false]);
}

//! A trial with `signals_after`, here 30 s.

use super::fake::{Fake, Script, World};
use super::harness::*;
use crate::driver::daemons;
use crate::driver::process_tree::ProcessTree;
use crate::driver::server::{folders::Folders, interpreter};
use crate::driver::spec::{Notice, Spec};
use crate::model::*;
use crate::sys::tree::TreeControl;

const DETACHED: Script = Script { name: "detached", has_left_the_group: true, ignores_sigterm: true, ..CHILD };

fn patient(steps: &[Step]) -> Spec {
    Spec { signals_after: Some(secs(30)), ..spec(steps) }
}

#[test]
fn a_server_is_overdue_at_the_usual_time_and_signalled_much_later() {
    let run = run(&patient(&[EOF]), &[IGNORES_ALL]);
    assert_eq!(run.story(), "0 Closed(Stdin), 2 Overdue, 30 Escalated(Terminate), 60 Escalated(Kill), 60 Exited");
    assert_eq!(run.signals(), "30 server Term, 60 server Kill");
}

#[test]
fn a_slow_save_ends_undisturbed_and_is_no_exit_in_time() {
    let run = run(&patient(&[EOF]), &[Script { leaves_after_eof: Some(secs(20)), ..CORRECT }]);
    assert_eq!((&*run.story(), &*run.signals(), run.world.now.as_secs()), ("0 Closed(Stdin), 2 Overdue", "", 20));
}

#[test]
fn orphans_get_the_same_time_in_any_group_and_a_daemon_is_spared() {
    let spec = Spec { allow_process: vec!["daemon".into()], ..patient(&[EOF]) };
    let run = run(&spec, &[CORRECT, CHILD, DETACHED, Script { name: "daemon", ..CHILD }]);
    assert_eq!(run.story(), "0 Closed(Stdin), 0 Exited, 2 LeftBehind(child)");
    assert_eq!(run.signals(), "30 child Term, 30 detached Term, 60 detached Kill");
    assert_eq!(run.world.survivors(), ["daemon"]);
}

#[test]
fn a_process_outside_the_group_of_a_hung_server_gets_its_own_sigterm() {
    let run = run(&patient(&[EOF]), &[IGNORES_EOF, DETACHED]);
    assert_eq!(run.signals(), "30 server Term, 30 detached Term, 60 detached Kill");
}

#[test]
fn what_outlives_its_launcher_waits_too() {
    let run = run(&behind_a_launcher(patient(&[EOF])), &[CORRECT, CHILD]);
    assert_eq!(run.story(), "0 Closed(Stdin), 0 Exited, 2 LeftBehind(child), 30 TerminatedLeftovers(true)");
    assert_eq!(run.signals(), "30 child Term");
}

#[test]
fn the_time_counts_from_the_eof_that_an_abandoned_server_gets() {
    let run = run(&patient(&[EOF]), &[Script { answers: 0, ..IGNORES_ALL }]);
    assert_eq!((run.world.eof_at.unwrap().as_secs(), &*run.signals()), (10, "40 server Term, 70 server Kill"));
}

#[test]
fn neither_a_dead_checker_nor_a_request_to_stop_shortens_the_wait() {
    let mut world = World::of(&[IGNORES_ALL]);
    (world.interrupted_at, world.stop_request_at) = (Some(secs(1)), Some(secs(5)));
    let run = run_in(world, &patient(&[Step::Wait { pause: Pause::Fixed(secs(9)) }]));
    assert_eq!((run.world.eof_at.unwrap().as_secs(), &*run.signals()), (1, "31 server Term, 61 server Kill"));
}

#[test]
fn no_step_sends_a_signal() {
    let host = Step::Escalate { after: Pause::millis(0), signal: Force::Kill, to: Scope::Group, watch: Scope::Pid };
    assert_eq!(run(&patient(&[EOF.with_when(When::Queued), host]), &[IGNORES_EOF]).signals(), "30 server Term");
    let run = run(&patient(&[Step::Signal { signal: Signal::Int, to: Target::Pid, when: When::Now }]), &[CORRECT]);
    assert!(matches!(run.history.abandoned(), Some(Abandoned::Unsupported(_))) && run.signals().is_empty());
}

/// The second of each `Settled` notice.
fn settled(spec: &Spec, scripts: &[Script]) -> Vec<u64> {
    let notices = run(spec, scripts).world.notices.into_iter();
    notices.filter(|(_, notice)| matches!(notice, Notice::Settled)).map(|(at, _)| at.as_secs()).collect()
}

#[test]
fn a_trial_settles_once_it_has_been_judged_or_abandoned() {
    assert_eq!(settled(&patient(&[EOF]), &[IGNORES_ALL]), [2]);
    assert_eq!(settled(&patient(&[EOF]), &[CORRECT, CHILD]), [2]);
    assert_eq!(settled(&patient(&[EOF]), &[Script { answers: 0, ..IGNORES_EOF }]), [12]);
    assert!(settled(&patient(&[EOF]), &[CORRECT]).is_empty());
    assert!(settled(&spec(&[EOF]), &[IGNORES_ALL]).is_empty());
}

#[test]
fn a_trial_does_not_settle_while_any_process_may_be_writing() {
    let with_a_child = |writes_until| settled(&patient(&[EOF]), &[IGNORES_EOF, Script { writes_until, ..CHILD }]);
    assert_eq!(with_a_child(Some(secs(9))), [10]);
    assert!(with_a_child(Some(secs(99))).is_empty());
    assert!(with_a_child(None).is_empty());
}

#[test]
fn a_spared_daemon_gets_its_time_however_soon_the_run_ends() {
    let signals = |spec: Spec, run_ends_at| {
        let spec = Spec { allow_process: vec!["detached".into()], ..spec };
        let (fake, folders) = (Fake::new(World::of(&[CORRECT, DETACHED])), Folders::create(&spec, None).unwrap());
        let mut tree = ProcessTree::new(&fake);
        let history = interpreter::run(&spec, &mut tree, &folders, fake.open()).unwrap();
        let is_needed = |_: &ProcessTree<Fake>, timeout| {
            fake.wait(&[], false, timeout).is_ok() && fake.world.borrow().now < secs(run_ends_at)
        };
        daemons::keep(&mut tree, spec.signals_after, is_needed).unwrap();
        Run { history, world: fake.world.take() }.signals()
    };
    assert_eq!(signals(patient(&[EOF]), 5), "30 detached Term, 60 detached Kill");
    assert_eq!(signals(patient(&[EOF]), 40), "40 detached Term, 70 detached Kill");
    assert_eq!(signals(spec(&[EOF]), 5), "5 detached Kill");
}

//! The grace, the ladder, orphans, a host's escalation and abandoning, in a usual trial.

use super::fake::{Script, World};
use super::harness::*;
use crate::driver::spec::{Notice, Spec};
use crate::model::*;

#[cfg(unix)]
const SIGTERM: Step = Step::Signal { signal: Signal::Term, to: Target::Pid, when: When::Now };

fn escalate(after: u64, signal: Force, to: Scope) -> Step {
    Step::Escalate { after: Pause::Fixed(secs(after)), signal, to, watch: Scope::Pid }
}

#[test]
fn a_scenario_that_nothing_ends_gets_its_answers_and_then_eof() {
    let run = run(&spec(&[Step::request(RequestKind::Cheap)]), &[CORRECT]);
    assert!(run.history.served());
    assert_eq!((&*run.story(), &*run.signals()), ("0 Closed(Stdin), 0 Exited", ""));
}

#[test]
fn a_server_that_stays_climbs_the_ladder_with_a_grace_for_each_rung() {
    let overdue = "0 Closed(Stdin), 2 Overdue, 2 Escalated(Terminate)";
    assert_eq!(run(&spec(&[EOF]), &[IGNORES_EOF]).story(), format!("{overdue}, 2 Exited"));
    let run = run(&spec(&[EOF]), &[IGNORES_ALL]);
    assert_eq!(run.story(), format!("{overdue}, 4 Escalated(Kill), 4 Exited"));
    assert_eq!(run.signals(), "2 server Term, 4 server Kill");
}

#[test]
#[cfg(unix)]
fn the_ladder_begins_with_eof_if_stdin_is_open() {
    let run = run(&spec(&[SIGTERM]), &[Script { ignores_sigterm: true, ..CORRECT }]);
    assert_eq!(run.story(), "0 Signalled(Term), 2 Overdue, 2 Escalated(CloseStdin), 2 Exited");
}

#[test]
fn waiting_for_a_cpu_does_not_use_up_the_grace() {
    let starved = |seconds| {
        let spec = Spec { scenario: Scenario::of([EOF]), ..spec(&[]) };
        run(&spec, &[Script { starved_until: secs(seconds), ..CORRECT }]).history
    };
    assert!(starved(20).overdue().is_none() && starved(20).own_exit().is_some());
    assert_eq!(starved(1000).abandoned(), Some(&Abandoned::Starved));
}

#[test]
fn a_request_is_given_up_after_eight_seconds_and_then_extends_no_deadline() {
    let run = run(&spec(&[Step::request(RequestKind::Cheap)]), &[Script { answers: 1, ..IGNORES_EOF }]);
    assert_eq!(run.story(), "8 Unanswered, 8 Closed(Stdin), 10 Overdue, 10 Escalated(Terminate), 10 Exited");
}

#[test]
#[cfg(unix)]
fn a_queued_fault_comes_while_the_server_is_frozen() {
    let run = run(&spec(&[Step::request(RequestKind::Cheap), EOF.with_when(When::Queued)]), &[CORRECT]);
    assert_eq!(run.signals(), "0 server Stop, 0 server Cont");
    assert!(run.history.events.iter().any(|it| it.kind == EventKind::Ordering { when: When::Queued, reached: true }));
}

#[test]
fn an_orphan_is_recorded_after_the_grace_and_swept() {
    let run = run(&spec(&[EOF]), &[CORRECT, CHILD]);
    assert_eq!((&*run.story(), &*run.signals()), ("0 Closed(Stdin), 0 Exited, 2 LeftBehind(child)", "2 child Kill"));
}

#[test]
fn a_known_orphan_gets_a_tenth_of_the_grace_and_an_excused_one_is_spared() {
    let known = run(&Spec { known_orphans: ["child".into()].into(), ..spec(&[EOF]) }, &[CORRECT, CHILD]);
    assert_eq!(known.story(), "0 Closed(Stdin), 0 Exited, 0 LeftBehind(child)");
    let excused = run(&Spec { allow_process: vec!["ch*".into()], ..spec(&[EOF]) }, &[CORRECT, CHILD]);
    assert_eq!((&*excused.story(), excused.world.survivors()), ("0 Closed(Stdin), 0 Exited", vec!["child"]));
}

#[test]
#[cfg(unix)]
fn what_outlives_a_signalled_launcher_gets_eof_and_then_sigterm() {
    let run = run(&behind_a_launcher(spec(&[SIGTERM])), &[CORRECT, CHILD]);
    let orphaned = "0 Signalled(Term), 0 Exited, 2 LeftBehind(child), 2 Escalated(CloseStdin), 4 LeftBehind(child)";
    assert_eq!(run.story(), format!("{orphaned}, 4 TerminatedLeftovers(true)"));
}

#[test]
fn a_host_signals_only_a_server_that_is_still_there() {
    let host = spec(&[EOF, escalate(1, Force::Term, Scope::Pid), escalate(1, Force::Kill, Scope::Tree)]);
    assert_eq!(run(&host, &[CORRECT]).signals(), "");
    assert_eq!(run(&host, &[IGNORES_EOF]).signals(), "1 server Term");
    let run = run(&host, &[IGNORES_ALL, CHILD]);
    assert_eq!(run.signals(), "1 server Term, 2 server Kill, 2 child Kill");
    assert!(run.history.overdue().is_none());
}

#[test]
fn a_host_that_waits_for_longer_than_the_grace_finds_the_server_overdue_first() {
    let run = run(&spec(&[EOF, escalate(5, Force::Term, Scope::Group)]), &[IGNORES_EOF]);
    assert_eq!(run.story(), "0 Closed(Stdin), 2 Overdue, 5 Escalated(Terminate), 5 Exited");
}

#[test]
fn an_abandoned_server_gets_eof_and_the_grace_before_any_signal() {
    let run = run(&spec(&[EOF]), &[Script { answers: 0, ..IGNORES_ALL }]);
    assert_eq!(run.story(), "10 Abandoned(HandshakeUnanswered), 10 Escalated(CloseStdin)");
    assert_eq!(run.signals(), "12 server Term, 12 server Kill");
}

#[test]
fn an_interrupted_trial_ends_at_once() {
    let mut world = World::of(&[IGNORES_ALL, CHILD]);
    world.interrupted_at = Some(secs(1));
    let run = run_in(world, &spec(&[Step::Wait { pause: Pause::Fixed(secs(9)) }]));
    assert_eq!(run.story(), "1 Abandoned(Interrupted)");
    assert_eq!(run.signals(), "1 server Term, 1 child Term, 1 server Kill");
}

#[test]
fn the_start_is_charged_without_its_wait_for_a_cpu() {
    let start = |script| run(&spec(&[EOF]), &[script]).history.charged_start.as_secs_f64().round();
    assert_eq!(start(Script { starts_at: secs(3), ..CORRECT }), 3.0);
    assert_eq!(start(Script { starts_at: secs(7), starved_until: secs(5), ..CORRECT }), 2.0);
    assert!(run(&spec(&[EOF]), &[Script { answers: 0, ..CORRECT }]).history.charged_start.is_zero());
}

#[test]
fn a_server_that_is_known_never_to_rest_is_not_waited_for_and_gives_up_its_slot() {
    let run_with = |never_rests| {
        let spec = spec(&[Step::Close { stream: Stream::Stdin, when: When::Idle }]);
        let run = run(
            &Spec { baseline: Baseline { never_rests, startup: secs(1), ..Baseline::default() }, ..spec },
            &[Script { polls: true, ..CORRECT }],
        );
        assert!(
            run.history.events.iter().any(|it| it.kind == EventKind::Ordering { when: When::Idle, reached: false })
        );
        (run.story(), run.world.notices.iter().any(|(_, notice)| matches!(notice, Notice::Idle)))
    };
    assert_eq!(run_with(false), ("2 Closed(Stdin), 2 Exited".into(), false));
    assert_eq!(run_with(true), ("0 Closed(Stdin), 0 Exited".into(), true));
}

#[test]
fn a_server_that_is_known_to_hang_has_its_whole_time_only_while_it_owes_an_answer() {
    let known = |steps| Spec { baseline: Baseline { is_known_to_hang: true, ..Baseline::default() }, ..spec(steps) };
    assert!(run(&known(&[EOF]), &[IGNORES_EOF]).story().starts_with("0 Closed(Stdin), 0 Overdue"));
    let owing = run(&known(&[Step::request(RequestKind::Cheap), EOF]), &[Script { answers: 1, ..IGNORES_EOF }]);
    assert!(owing.story().starts_with("0 Closed(Stdin), 10 Overdue"), "{}", owing.story());
}

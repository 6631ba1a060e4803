use super::Action::*;
use super::Cause::*;
use super::*;
use SignalName::{Int, Term};

const IDLE: Situation = Situation {
    now: Duration::ZERO,
    progress: Duration::ZERO,
    owes_answers: false,
    has_fresh_work: false,
    awaits_the_host: false,
    is_heard: true,
    has_no_server: false,
};
const BUSY: Situation = Situation { owes_answers: true, has_fresh_work: true, ..IDLE };

/// Runs 40 s in steps of 10 ms, and returns each action with its time in milliseconds.
fn play(causes: &[(u64, Cause)], situation: impl Fn(u64) -> Situation) -> Vec<(u64, Action)> {
    let (mut ending, mut actions) = (Ending::new(Limits::USUAL, Duration::ZERO), Vec::new());
    for time in (0..40_000).step_by(10) {
        let now = Duration::from_millis(time);
        causes.iter().filter(|(at, _)| *at == time).for_each(|(_, cause)| ending.add(*cause, now));
        actions.extend(std::iter::from_fn(|| Some((time, ending.next(Situation { now, ..situation(time) })?))));
    }
    actions
}

fn answered_at(at: u64) -> impl Fn(u64) -> Situation {
    move |time| if time < at { BUSY } else { Situation { progress: Duration::from_millis(at), ..IDLE } }
}

#[test]
fn an_idle_server_gets_eof_at_once_and_then_each_signal() {
    let ladder = [(0, CloseStdin), (1500, TerminateTheServer), (3000, TerminateAll), (4500, KillAll)];
    for cause in [Eof, HostDeath, GuardKilled] {
        assert_eq!(play(&[(0, cause)], |_| IDLE), ladder);
    }
}

#[test]
fn eof_waits_for_the_answers_within_a_limit() {
    assert_eq!(play(&[(0, Eof)], answered_at(5000))[..2], [(5000, CloseStdin), (6500, TerminateTheServer)]);
    assert_eq!(play(&[(0, Eof)], answered_at(20_000))[..2], [(7000, CloseStdin), (21_500, TerminateTheServer)]);
    assert_eq!(play(&[(0, Eof)], |_| BUSY)[..2], [(7000, CloseStdin), (28_000, TerminateTheServer)]);
}

#[test]
fn each_answer_renews_the_hold() {
    let one_each_second = |time: u64| Situation { progress: Duration::from_secs(time.min(20_000) / 1000), ..BUSY };
    assert_eq!(play(&[(0, Eof)], one_each_second)[0], (27_000, CloseStdin));
}

#[test]
fn answers_that_nobody_hears_or_that_cannot_come_are_waited_for_less() {
    let first_two = |cause, situation| play(&[(0, cause)], |_| situation)[..2].to_vec();
    let unheard = Situation { is_heard: false, ..BUSY };
    assert_eq!(first_two(HostDeath, unheard), [(3500, CloseStdin), (5000, TerminateTheServer)]);
    assert_eq!(first_two(GuardKilled, unheard), [(0, CloseStdin), (1500, TerminateTheServer)]);
    let asking = Situation { awaits_the_host: true, ..BUSY };
    assert_eq!(first_two(Eof, asking), [(1000, CloseStdin), (2500, TerminateTheServer)]);
}

#[test]
fn a_signal_gets_a_head_start_on_eof_unless_the_host_sends_both() {
    let alone = play(&[(0, Signal(Int))], |_| BUSY);
    assert_eq!(alone[..3], [(0, Forward(Int)), (1000, CloseStdin), (2500, TerminateTheServer)]);
    assert_eq!(play(&[(0, Signal(Term)), (0, Eof)], |_| BUSY)[..2], [(0, Forward(Term)), (0, CloseStdin)]);
    assert_eq!(play(&[(0, Broadcast(Term))], |_| BUSY)[0], (1000, CloseStdin));
}

#[test]
fn a_signal_never_overtakes_an_eof_that_was_held_back() {
    let impatient = [(0, Eof), (2000, Signal(Term))];
    assert_eq!(play(&impatient, |_| BUSY)[..2], [(2000, CloseStdin), (3000, Forward(Term))]);
    assert_eq!(play(&impatient, answered_at(1900))[..2], [(1900, CloseStdin), (2900, Forward(Term))]);
    assert_eq!(play(&[(0, Eof), (300, Signal(Term))], |_| IDLE)[..2], [(0, CloseStdin), (300, Forward(Term))]);
}

#[test]
fn the_hosts_first_sigterm_is_dropped_if_the_guard_has_sent_one() {
    let actions = play(&[(0, Eof), (2000, Signal(Term)), (2500, Signal(Term))], |_| IDLE);
    assert_eq!(actions[1..3], [(1500, TerminateTheServer), (2500, Forward(Term))]);
}

#[test]
fn the_grace_after_an_exit_request_includes_the_wait_for_eof() {
    assert_eq!(play(&[(0, ExitRequest)], |_| IDLE)[..2], [(1000, CloseStdin), (1500, TerminateTheServer)]);
}

#[test]
fn descendants_get_time_to_follow_and_no_signal_of_the_servers() {
    let actions = play(&[(0, Eof), (500, Signal(Int))], |time| Situation { has_no_server: time >= 200, ..IDLE });
    assert_eq!(actions[1..], [(200, CloseStdin), (1200, TerminateAll), (4200, KillAll)]);
}

use super::Action::*;
use super::Cause::*;
use super::*;

const IDLE: Situation =
    Situation { now: Duration::ZERO, traffic: 0, progress: 0, owes_answers: false, awaits_the_host: false };
const BUSY: Situation = Situation { owes_answers: true, ..IDLE };
const HOLDING: Limits = Limits { hold: Duration::from_secs(7), ..Limits::USUAL };

/// Runs ten minutes in steps of a second, and returns each action with its time.
fn play(limits: Limits, causes: &[(u64, Cause)], situation: impl Fn(u64) -> Situation) -> Vec<(u64, Action)> {
    let (mut ending, mut actions) = (Ending::new(limits), Vec::new());
    for time in 0..600 {
        let situation = Situation { now: Duration::from_secs(time), ..situation(time) };
        causes.iter().filter(|(at, _)| *at == time).for_each(|(_, cause)| ending.add(*cause, situation));
        actions.extend(std::iter::from_fn(|| Some((time, ending.next(situation)?))));
    }
    actions
}

fn ladder(eof: u64) -> [(u64, Action); 4] {
    [(eof, CloseStdin), (eof + 30, TerminateTheServer), (eof + 45, TerminateAll), (eof + 60, KillAll)]
}

fn answered_at(at: u64) -> impl Fn(u64) -> Situation {
    move |time| if time < at { BUSY } else { Situation { traffic: 1, progress: 1, ..IDLE } }
}

#[test]
fn nothing_happens_without_a_cause() {
    assert_eq!(play(Limits::USUAL, &[], |_| IDLE), []);
}

#[test]
fn by_default_eof_passes_at_once_and_each_signal_waits_30_seconds() {
    for situation in [IDLE, BUSY] {
        assert_eq!(play(Limits::USUAL, &[(5, Eof), (6, StarterGone), (20, LeaderGone)], |_| situation), ladder(5));
    }
}

#[test]
fn an_answer_after_eof_renews_the_grace_and_other_output_does_not() {
    assert_eq!(play(Limits::USUAL, &[(0, Eof)], answered_at(20))[..2], [(0, CloseStdin), (50, TerminateTheServer)]);
    assert_eq!(play(Limits::USUAL, &[(0, Eof)], |traffic| Situation { traffic, ..IDLE }), ladder(0));
}

#[test]
fn a_death_with_stdin_open_brings_eof_after_one_silent_grace() {
    for cause in [StarterGone, LeaderGone] {
        assert_eq!(play(Limits::USUAL, &[(0, cause)], |_| IDLE), ladder(30));
        assert_eq!(play(Limits::USUAL, &[(0, cause), (3, Eof)], |_| IDLE), ladder(3));
    }
}

#[test]
fn any_message_ends_that_watch_until_the_next_cause() {
    assert_eq!(play(Limits::USUAL, &[(0, StarterGone)], answered_at(29)), []);
    assert_eq!(play(Limits::USUAL, &[(0, StarterGone), (100, LeaderGone)], answered_at(29)), ladder(130));
}

#[test]
fn a_hold_lasts_until_the_answers_have_come_and_each_renews_it() {
    assert_eq!(play(HOLDING, &[(0, Eof)], |_| IDLE), ladder(0));
    assert_eq!(play(HOLDING, &[(0, Eof)], answered_at(5)), ladder(5));
    assert_eq!(play(HOLDING, &[(0, Eof)], |_| BUSY), ladder(7));
    assert_eq!(play(HOLDING, &[(0, Eof)], |time| Situation { progress: time.min(20), ..BUSY }), ladder(27));
    assert_eq!(play(HOLDING, &[(0, Eof)], |_| Situation { awaits_the_host: true, ..BUSY }), ladder(1));
}

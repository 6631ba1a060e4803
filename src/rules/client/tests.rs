use super::*;
use crate::model::Action::{Leaving, SawEof, Signalled};
use crate::model::Manner::{IgnoresEof, Polite, Slow, Stubborn};
use crate::model::SignalName::{Int as SIGINT, Kill as SIGKILL, Segv as SIGSEGV, Term as SIGTERM};
use crate::model::*;
use std::time::Duration;

const SERVER: Played = Played { pid: 10, part: Part::Server, spawn: 10 };
const CHILD: Played = Played { pid: 11, part: Part::Child, spawn: 10 };
const SHIM: Played = Played { pid: 20, part: Part::Shim, spawn: 20 };
const SHIMMED: Played = Played { pid: 21, part: Part::Server, spawn: 20 };
const OK: Observation = exited(Status::SUCCESS);
const HELD: Observation = Observation::Overdue { output_open: true };

const fn exited(status: Status) -> Observation {
    Observation::Exited { status, after: Duration::ZERO }
}

fn did(who: Played, action: Action) -> Observation {
    Observation::Played(who, action)
}

fn gone(who: Played) -> Observation {
    Observation::Gone { pid: who.pid }
}

fn traced(shape: TraceShape) -> Observation {
    let (signature, headline) = ("Error in close".into(), "Error: x".into());
    Observation::Traced(Trace { runtime: Runtime::Node, shape, signature, headline, excerpt: Vec::new() })
}

/// The cast starts, the first server among it gets a request, and the rest follows.
fn judged(server: Manner, ending: Ending, cast: &[Played], rest: &[Observation]) -> Judgement {
    let started = cast.iter().map(|who| did(*who, Action::Started { client: None }));
    let in_use = *cast.iter().find(|who| who.part == Part::Server).unwrap();
    let asked = did(in_use, Action::Asked { method: "tools/list".into(), reply: Reply::Result });
    let events = started.chain([asked]).chain(rest.iter().cloned());
    let events = (0..).map(Duration::from_millis).zip(events).collect();
    let history = ClientHistory { events, ..ClientHistory::default() };
    apply(Evidence {
        cell: Cell { server, ending, ..Cell::PLAIN },
        history: &history,
        deadline: Duration::from_secs(30),
    })
}

fn found(server: Manner, ending: Ending, cast: &[Played], rest: &[Observation]) -> Vec<String> {
    let judgement = judged(server, ending, cast, rest);
    assert!(!judgement.exercised.is_empty());
    judgement.breaches.iter().map(|breach| format!("{} {} {}", breach.rule, breach.level, breach.signature)).collect()
}

fn on_close(server: Manner, cast: &[Played], rest: &[Observation]) -> Vec<String> {
    found(server, Ending::Close, cast, rest)
}

#[test]
fn a_signal_has_to_follow_eof_and_the_time_that_the_server_needs() {
    let (eof, term, left) = (did(SERVER, SawEof), did(SERVER, Signalled(SIGTERM)), did(SERVER, Leaving));
    let hasty = [eof.clone(), term.clone(), gone(SERVER), OK];
    assert_eq!(on_close(Polite, &[SERVER], &hasty[1..]), ["closes-stdin-first should SIGTERM"]);
    assert_eq!(on_close(Polite, &[SERVER], &hasty[2..]), ["closes-stdin-first should SIGKILL"]);
    assert_eq!(on_close(Slow, &[SERVER], &hasty), ["closes-stdin-first should SIGTERM"]);
    assert!(on_close(IgnoresEof, &[SERVER], &hasty).is_empty());
    assert!(on_close(Slow, &[SERVER], &[eof, left, term, gone(SERVER), OK]).is_empty());
}

#[test]
fn a_probe_may_be_killed_at_once_but_not_leaked() {
    let closed = [gone(SHIM), did(SERVER, SawEof), did(SERVER, Leaving), gone(SERVER), OK];
    let cast = [SERVER, SHIM, SHIMMED];
    assert!(on_close(Slow, &cast, &[&[gone(SHIMMED)], &closed[..]].concat()).is_empty());
    assert_eq!(
        on_close(Slow, &cast, &[&closed[..], &[Observation::GraceOver]].concat()),
        ["no-orphans convention descendant"]
    );
}

#[test]
fn a_process_that_is_never_killed_is_charged_to_one_rule() {
    let (eof, term) = (did(SERVER, SawEof), did(SERVER, Signalled(SIGTERM)));
    assert_eq!(on_close(Stubborn, &[SERVER], &[eof.clone(), term, HELD]), ["escalates should no SIGKILL"]);
    assert_eq!(
        on_close(IgnoresEof, &[SERVER], &[eof, OK, Observation::GraceOver, HELD]),
        ["escalates should no signal"]
    );
}

#[test]
fn killing_only_the_shim_and_waiting_for_its_pipes_is_a_hang_and_an_orphan() {
    let events = [did(SHIMMED, SawEof), did(SHIM, Signalled(SIGTERM)), gone(SHIM), HELD];
    assert_eq!(
        on_close(IgnoresEof, &[SHIM, SHIMMED], &events),
        ["client-exits convention hangs on the server", "no-orphans convention descendant"]
    );
}

#[test]
fn a_client_that_ignores_ctrl_c_has_orphaned_nothing() {
    let events = [Observation::SignalledClient(SIGINT), HELD];
    assert_eq!(found(Polite, Ending::Sigint, &[SERVER], &events), ["client-exits convention hangs on the server"]);
}

#[test]
fn an_orphan_after_ctrl_c_is_advice_only_if_it_ignores_sigint() {
    let events = [Observation::SignalledClient(SIGINT), exited(Status::Signal(SIGINT)), Observation::GraceOver, HELD];
    assert_eq!(
        found(IgnoresEof, Ending::Sigint, &[SERVER], &events),
        ["client-exits convention output held", "no-orphans convention server"]
    );
    assert_eq!(
        found(Stubborn, Ending::Sigint, &[SERVER], &events),
        ["client-exits advice output held by an excused orphan", "no-orphans advice server that ignores SIGINT"]
    );
}

#[test]
fn an_orphan_after_a_sudden_end_is_advice() {
    for ending in [Ending::Sigterm, Ending::Sigkill, Ending::Crash] {
        let events = [Observation::SignalledClient(SIGKILL), exited(Status::Code(1)), Observation::GraceOver];
        assert_eq!(found(IgnoresEof, ending, &[SERVER], &events), ["no-orphans advice server"]);
    }
}

#[test]
fn a_child_is_advice_only_if_its_server_left_by_itself() {
    let ended_by = |action| [did(SERVER, SawEof), did(SERVER, action), gone(SERVER), OK, Observation::GraceOver];
    let cast = [SERVER, CHILD];
    assert_eq!(on_close(Polite, &cast, &ended_by(Leaving)), ["no-orphans advice child of a server that exited"]);
    assert_eq!(on_close(IgnoresEof, &cast, &ended_by(Signalled(SIGTERM))), ["no-orphans convention descendant"]);
}

#[test]
fn a_logged_trace_is_a_crash_only_with_an_error_status() {
    let closed = [did(SERVER, SawEof), did(SERVER, Leaving), gone(SERVER)];
    let after_close = |last: &[Observation]| on_close(Polite, &[SERVER], &[&closed, last].concat());
    let (crash, failed) = (["no-crash convention Error in close"], exited(Status::Code(1)));
    assert_eq!(after_close(&[traced(TraceShape::Unhandled), OK]), crash);
    assert_eq!(after_close(&[traced(TraceShape::Handled), failed.clone()]), crash);
    assert_eq!(after_close(&[exited(Status::Signal(SIGSEGV))]), ["no-crash convention SIGSEGV"]);
    assert!(after_close(&[traced(TraceShape::Handled), OK]).is_empty());
    assert!(after_close(&[failed]).is_empty());
}

#[test]
fn an_ending_that_did_not_come_about_exercises_nothing() {
    let cases = [
        (Ending::Crash, vec![OK]),
        (Ending::Crash, vec![HELD]),
        (Ending::Sigint, vec![OK]),
        (Ending::Sigterm, vec![Observation::SignalledClient(SIGTERM), HELD]),
    ];
    for (ending, events) in cases {
        let judgement = judged(Polite, ending, &[SERVER], &events);
        assert!(judgement.skipped.is_some() && judgement.exercised.is_empty(), "{ending} {events:?}");
    }
    assert_eq!(
        judged(Polite, Ending::Close, &[SERVER], &[OK, Observation::Abandoned("why".into())]),
        Judgement::default()
    );
}

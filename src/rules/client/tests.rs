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
    apply(evidence(Cell::of(SpawnShape::Direct, server, ending), &history, &Habits::default()))
}

fn evidence<'a>(cell: Cell, history: &'a ClientHistory, habits: &'a Habits) -> Evidence<'a> {
    let (grace, deadline) = (Duration::from_secs(2), Duration::from_secs(30));
    Evidence { protocol: Protocol::Mcp, cell, history, habits, grace, deadline }
}

fn in_words(judgement: &Judgement) -> Vec<String> {
    judgement.violations.iter().map(|it| format!("{} {} {}", it.rule, it.level, it.signature)).collect()
}

fn found(server: Manner, ending: Ending, cast: &[Played], rest: &[Observation]) -> Vec<String> {
    let judgement = judged(server, ending, cast, rest);
    assert!(!judgement.exercised.is_empty());
    in_words(&judgement)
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
        assert!(judgement.exercised.is_empty(), "{ending} {events:?}");
    }
    assert_eq!(
        judged(Polite, Ending::Close, &[SERVER], &[OK, Observation::Abandoned("why".into())]),
        Judgement::default()
    );
}

const NEWER: Played = Played { pid: 30, part: Part::Server, spawn: 30 };
const OVERDUE: Observation = Observation::Overdue { output_open: false };

fn started(who: Played) -> Observation {
    did(who, Action::Started { client: None })
}

/// Events at so many milliseconds.
fn history_of(events: &[(u64, Observation)]) -> ClientHistory {
    let events = events.iter().map(|(ms, seen)| (Duration::from_millis(*ms), seen.clone())).collect();
    ClientHistory { events, ..ClientHistory::default() }
}

/// What one rule makes of a server that starts and fails at once. `None` if it is not exercised.
fn after(failure: ServerFailure, rule: RuleId, habits: &Habits, rest: &[(u64, Observation)]) -> Option<Vec<String>> {
    let failing = did(SERVER, Action::Failing { method: Some("tools/list".into()) });
    let history = history_of(&[&[(0, started(SERVER)), (1, failing)], rest].concat());
    let judgement = apply(evidence(Cell::failing(failure), &history, habits));
    let own = in_words(&judgement).into_iter().filter_map(|it| Some(it.strip_prefix(rule.as_str())?.trim().to_owned()));
    judgement.exercised.contains_key(&rule).then(|| own.collect())
}

#[test]
fn a_failed_copy_may_go_late_if_the_client_lives_on_after_that() {
    let pile = |rest: &[(u64, Observation)]| {
        let replaced = [(3000, started(NEWER)), (3500, did(NEWER, Action::Released))];
        after(ServerFailure::NoHandshake, NO_PILE_UP, &Habits::default(), &[&replaced, rest].concat()).unwrap()
    };
    assert_eq!(pile(&[(9000, gone(SERVER)), (9010, OK)]), ["convention forgotten"]);
    assert_eq!(pile(&[(40_000, OVERDUE)]), ["convention forgotten"]);
    assert!(pile(&[(9000, gone(SERVER)), (40_000, OVERDUE)]).is_empty());
}

#[test]
fn a_failed_copy_that_stays_after_eof_counts_unless_the_client_has_crashed() {
    let pile = |status| {
        let rest = [(3000, did(SERVER, SawEof)), (3001, exited(status)), (5001, Observation::GraceOver)];
        after(ServerFailure::NoHandshake, NO_PILE_UP, &Habits::default(), &rest)
    };
    assert_eq!(pile(Status::SUCCESS).unwrap(), ["convention not ended"]);
    assert_eq!(pile(Status::Code(1)), None);
}

#[test]
fn a_copy_for_another_session_replaces_nothing() {
    let plain = history_of(&[(0, started(SERVER)), (5, started(NEWER)), (9, gone(SERVER)), (9, gone(NEWER)), (9, OK)]);
    let waits = [(5, started(NEWER)), (40_000, OVERDUE)];
    let pile = |habits| after(ServerFailure::NoHandshake, NO_PILE_UP, &habits, &waits);
    assert_eq!(pile(Habits::of(&plain, std::iter::empty())), None);
    assert_eq!(pile(Habits::default()).unwrap(), ["convention forgotten"]);
}

#[test]
fn a_client_that_always_stays_has_not_hung_on_its_request() {
    let dead = [(2, gone(SERVER)), (30_002, OVERDUE)];
    let hang = |stays| after(ServerFailure::DiesInRequest, SETTLES, &Habits { stays, ..Habits::default() }, &dead);
    assert_eq!([hang(false), hang(true)], [Some(vec!["convention hangs".into()]), None]);
}

#[test]
fn a_request_that_ends_with_the_usual_timeout_is_advice() {
    let habits =
        Habits { waits: vec![(Cell::failing(ServerFailure::NoAnswer), Duration::from_secs(3))], ..Habits::default() };
    let ending_at = |ms| after(ServerFailure::DiesInRequest, SETTLES, &habits, &[(2, gone(SERVER)), (ms, OK)]).unwrap();
    assert_eq!(ending_at(3100), ["advice by its timeout"]);
    assert!(ending_at(1000).is_empty());
}

#[test]
fn only_a_client_that_has_finished_with_a_request_has_failed_to_cancel_it() {
    let again = (3000, did(SERVER, Action::Requested { method: "tools/list".into(), is_modern: false }));
    let cancels = |rest: &[_]| after(ServerFailure::NoAnswer, CANCELS, &Habits::default(), rest);
    assert_eq!(cancels(&[(40_000, OVERDUE)]), None);
    assert_eq!(cancels(&[again.clone(), (40_000, OVERDUE)]).unwrap(), ["advice stays open"]);
    assert_eq!(cancels(&[again, (3010, OK)]).unwrap(), ["should goes on"]);
    assert_eq!(cancels(&[(3000, did(SERVER, SawEof)), (3010, OK)]).unwrap(), ["advice closes"]);
    assert_eq!(cancels(&[(3000, gone(SERVER)), (3010, OK)]), None);
}

#[test]
fn a_copy_that_still_gets_work_is_not_forgotten() {
    let pile = |method: &str| {
        let used = did(SERVER, Action::Requested { method: method.into(), is_modern: false });
        let rest = [(3000, started(NEWER)), (3500, did(NEWER, Action::Released)), (3600, used), (4000, OK)];
        after(ServerFailure::NoAnswer, NO_PILE_UP, &Habits::default(), &rest)
    };
    assert_eq!([pile("tools/call"), pile("ping")], [None, Some(vec!["convention forgotten".into()])]);
}

#[test]
fn a_hosts_three_copies_are_a_pile_only_if_they_are_idle() {
    let pile = |last_work| {
        let work = |who| (last_work, did(who, Action::Requested { method: "tools/call".into(), is_modern: false }));
        let cast = [SERVER, NEWER, SHIMMED];
        let history =
            history_of(&[&cast.map(|who| (0, started(who)))[..], &cast.map(work), &[(30_000, OVERDUE)]].concat());
        in_words(&apply(evidence(Cell::PLAIN, &history, &Habits::of(&history, std::iter::empty()))))
    };
    assert_eq!([pile(10), pile(29_000)], [vec!["no-pile-up convention sessions"], vec![]]);
}

#[test]
fn a_scripts_next_session_is_no_restart() {
    let next = [(2, gone(SERVER)), (9, started(NEWER)), (900, OK)];
    let restarts =
        |copies| after(ServerFailure::DiesInRequest, RESTARTS, &Habits { copies, ..Habits::default() }, &next);
    assert_eq!([restarts(1), restarts(2)], [Some(Vec::new()), None]);
}

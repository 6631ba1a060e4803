mod answers;
mod crashes;
mod deadlines;
mod fixes;
mod lifecycle;
mod orphans;
mod script;
mod serving;
mod state;
mod statuses;
mod stdout;
mod stores;

use super::*;
use crate::model::SignalName::{
    Abrt as SIGABRT, Hup as SIGHUP, Int as SIGINT, Kill as SIGKILL, Pipe as SIGPIPE, Segv as SIGSEGV, Term as SIGTERM,
};
use crate::model::*;
use script::*;
use std::collections::BTreeMap;

const EXIT_ON_EOF: RuleId = exit_on_eof::RULE.id;
const ANSWERS_BEFORE_EOF: RuleId = answers_before_eof::RULE.id;
const EXIT_CODE: RuleId = exit_code::RULE.id;
const EXIT_ON_SIGNAL: RuleId = exit_on_signal::RULE.id;
const EXIT_ON_HOST_DEATH: RuleId = exit_on_host_death::RULE.id;
const EXIT_ON_REQUEST: RuleId = exit_on_request::RULE.id;
const STAYS_ALIVE: RuleId = stays_alive::RULE.id;
const CLEAN_STDOUT: RuleId = clean_stdout::RULE.id;
const VALID_RESPONSES: RuleId = valid_responses::RULE.id;

#[test]
fn each_protocol_lacks_only_the_rules_that_cannot_apply_to_it() {
    assert!(all().iter().map(|rule| rule.id).all_unique());
    let lacked = |protocol| {
        let own = for_protocol(protocol).iter().map(|rule| rule.id).collect_vec();
        all().iter().filter(|rule| !own.contains(&rule.id)).map(|rule| rule.id.as_str()).collect_vec()
    };
    assert_eq!(
        (lacked(Protocol::Mcp), lacked(Protocol::Lsp)),
        (vec!["exit-on-request", "follows-lifecycle"], vec!["stops-on-cancel"])
    );
    for protocol in [Protocol::Acp, Protocol::Jsonrpc] {
        assert_eq!(lacked(protocol), ["exit-on-request", "starts-in-time", "stops-on-cancel", "follows-lifecycle"]);
    }
}

#[test]
fn every_rule_is_explained() {
    for rule in all().into_iter().chain(client::all()) {
        let texts = [rule.holds_when, rule.levels, rule.why, rule.clause, rule.fix];
        assert!(!texts.contains(&""), "{} lacks part of its text", rule.id);
    }
}

#[test]
fn an_orderly_conversation_exercises_only_what_it_tested() {
    let judgement = mcp().request(1).answer(1).eof().exit(0).then(EventKind::Emptied).judged();
    let untimed = [
        ANSWERS_BEFORE_EOF,
        NO_CRASH,
        EXIT_CODE,
        NO_ORPHANS,
        STAYS_ALIVE,
        keeps_serving::RULE.id,
        CLEAN_STDOUT,
        VALID_RESPONSES,
    ];
    let exercised = untimed.into_iter().map(|rule| (rule, None)).chain([(EXIT_ON_EOF, Some(millis(EXIT_TIME)))]);
    let times: BTreeMap<_, _> = judgement.exercised.iter().map(|(rule, tally)| (*rule, tally.slowest_ms)).collect();
    assert_eq!((times, judgement.violations), (exercised.collect(), Vec::new()));
}

#[test]
fn a_signal_before_the_first_response_leaves_only_stdout_failing() {
    let early = started(Protocol::Mcp).stray(StrayKind::Text, "hello").signal(Signal::Int).answer(9);
    let found = early.trace(TraceShape::Unhandled, "KeyboardInterrupt").die(SIGINT).leave(&["sleep"]).shows(&[
        "advice sigint:no-crash KeyboardInterrupt",
        "advice sigint:no-orphans sleep",
        "must none:clean-stdout text",
        "must sigint:valid-responses unknown id",
    ]);
    assert!(found[0].message.ends_with("because the signal came before the first response."));
}

#[test]
fn sighup_and_files_as_stdio_give_advice_under_the_same_signature() {
    mcp().signal(Signal::Hup).hang().terminated().shows_only("advice sighup:exit-on-signal asleep");
    let wirings =
        [(Endpoint::File, Endpoint::Host), (Endpoint::Null, Endpoint::Host), (Endpoint::Host, Endpoint::File)];
    for (stdin, stdout) in wirings {
        let wired = mcp().with(|script| script.scenario = Scenario { stdin, stdout, ..Scenario::default() });
        wired.eof().hang().terminated().shows_only("advice eof:exit-on-eof asleep");
    }
}

#[test]
fn what_a_second_copy_that_found_a_lock_would_show_needs_confirming() {
    let refused = started(Protocol::Mcp).request(1).eof().exit(1);
    let found = refused.shows(&["convention eof:answers-before-eof lost replies", "convention eof:exit-code exit 1"]);
    assert!(found.iter().all(|violation| violation.needs_confirming));
    let crashed = mcp().trace(TraceShape::Unhandled, "AddrInUse").exit(1);
    assert!(crashed.shows_only("convention none:no-crash AddrInUse").needs_confirming);
    assert!(!mcp().eof().exit(1).shows_only("convention eof:exit-code exit 1").needs_confirming);
}

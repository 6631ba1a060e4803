//! The four `exit-on-…` rules and `stays-alive`.

use super::*;

#[test]
fn a_hang_says_how_long_it_lasted_and_what_ended_it() {
    let hang = mcp().eof().hang().terminated().shows_only("convention eof:exit-on-eof asleep");
    assert_eq!(
        hang.message,
        "The server was still there, asleep, 2 s after EOF (2.5 s on the clock); halfclose then ended it with SIGTERM."
    );
    assert!(hang.needs_confirming);
    let killed = mcp().eof().spin().rung(EscalationStep::Terminate).rung(EscalationStep::Kill).die(SIGKILL);
    let spin = killed.shows_only("convention eof:exit-on-eof spinning");
    assert!(spin.message.ends_with("it took SIGKILL."));
    assert_ne!(spin.fix, hang.fix);
}

#[test]
fn only_modern_mcp_asks_for_an_exit_on_eof() {
    let modern = mcp().with(|script| script.dialect.revision = "2026-07-28".into());
    modern.eof().hang().terminated().shows_only("should eof:exit-on-eof asleep");
    for protocol in [Protocol::Lsp, Protocol::Acp, Protocol::Jsonrpc] {
        ready(protocol).eof().hang().terminated().shows_only("convention eof:exit-on-eof asleep");
    }
}

#[test]
fn a_hang_and_a_met_deadline_go_to_the_same_single_rule() {
    let table = [
        (mcp().signal(Signal::Term), EXIT_ON_SIGNAL, "convention sigterm:exit-on-signal asleep"),
        (mcp().signal(Signal::Term).eof(), EXIT_ON_EOF, "convention sigterm:exit-on-eof asleep"),
        (mcp().eof().kill_host(), EXIT_ON_HOST_DEATH, "convention host-death:exit-on-host-death asleep"),
        (lsp().shutdown(1).answer(1).ask_to_exit(), EXIT_ON_REQUEST, "should exit-request:exit-on-request asleep"),
        (lsp().ask_to_exit().signal(Signal::Int), EXIT_ON_REQUEST, "should exit-request+sigint:exit-on-request asleep"),
        (lsp().ask_to_exit().eof(), EXIT_ON_EOF, "convention exit-request:exit-on-eof asleep"),
    ];
    for (script, rule, hang) in table {
        script.clone().hang().terminated().shows_only(hang);
        let timed: Vec<_> = script
            .exit(0)
            .judged()
            .exercised
            .into_iter()
            .filter_map(|(rule, it)| Some((rule, it.slowest_ms?)))
            .collect();
        assert_eq!(timed, [(rule, millis(EXIT_TIME))]);
    }
}

#[test]
fn a_broken_output_is_named_in_a_hang_but_proves_no_deadline() {
    let broken = mcp().close(Stream::Stdout).eof();
    broken.clone().hang().terminated().shows_only("convention broken-stdout:exit-on-eof asleep");
    broken.exit(0).skips(EXIT_ON_EOF);
}

#[test]
fn a_fault_after_the_exit_proves_nothing() {
    let script = mcp().signal(Signal::Term).die(SIGTERM).eof();
    script.passes(EXIT_ON_SIGNAL);
    script.skips(EXIT_ON_EOF);
}

#[test]
fn status_and_descendants_after_a_missed_deadline_are_not_judged() {
    let script = mcp().signal(Signal::Term).hang().rung(EscalationStep::CloseStdin).exit(3).leave(&["sleep"]);
    let hang = script.shows_only("convention sigterm:exit-on-signal asleep");
    assert_eq!(hang.faults, Faults::from([Fault::Sigterm]));
    assert!(hang.message.ends_with("only once stdin closed."));
    assert!(!script.exercises(EXIT_CODE) && !script.exercises(NO_ORPHANS));
    mcp().eof().hang().exit(3).shows_only("convention eof:exit-on-eof asleep");
}

#[test]
fn a_launcher_excuses_a_hang_only_if_it_alone_had_the_signal_and_eof_helped() {
    let npm = || mcp().behind("npm");
    let excused = npm().signal(Signal::Term).hang().rung(EscalationStep::CloseStdin).exit(0);
    assert!(excused.shows_only("advice sigterm:exit-on-signal launcher npm").message.contains("launcher npm"));
    let failing = "convention sigterm:exit-on-signal asleep";
    npm().signal_group(Signal::Term).hang().rung(EscalationStep::CloseStdin).exit(0).shows_only(failing);
    npm().signal(Signal::Term).hang().rung(EscalationStep::CloseStdin).terminated().shows_only(failing);
}

#[test]
fn leaving_unprovoked_breaks_stays_alive_alone() {
    let idle = mcp().with(|script| script.history.stderr = "idle, bye\n".into()).exit(3);
    let found = idle.shows_only("convention none:stays-alive exit 3");
    assert!(found.needs_confirming);
    assert_eq!(found.excerpt, ["idle, bye"]);
    mcp().request(1).exit(0).eof().shows_only("convention none:stays-alive exit 0");
    lsp().shutdown(1).answer(1).exit(0).shows_only("convention none:stays-alive exit 0 after shutdown");
}

#[test]
fn stays_alive_excuses_a_broken_output_and_leaves_a_crash_to_no_crash() {
    mcp().close(Stream::Stdout).request(1).exit(0).passes(STAYS_ALIVE);
    mcp().die(SIGSEGV).shows_only("convention none:no-crash SIGSEGV");
    started(Protocol::Mcp).eof().exit(0).skips(STAYS_ALIVE);
}

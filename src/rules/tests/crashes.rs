use super::*;
use TraceShape::{Ambiguous, Handled, Unhandled};

fn usually_logging(error: &str) -> Script {
    mcp().with(|script| script.baseline.usual_traces = [error.into()].into())
}

#[test]
fn an_unhandled_trace_is_a_crash_whenever_it_comes() {
    mcp().trace(Unhandled, "Oops").eof().exit(0).shows_only("convention none:no-crash Oops");
    usually_logging("Oops").eof().trace(Unhandled, "Oops").exit(0).shows_only("convention eof:no-crash Oops");
}

#[test]
fn a_crash_is_not_also_a_bad_status_a_lost_reply_or_a_cut_line() {
    let script = mcp().request(1).eof().trace(Ambiguous, "Closed").stray(StrayKind::Cut, "{").exit(1);
    let crash = script.shows_only("convention eof:no-crash Closed");
    assert_eq!(crash.message, "The server hit an unhandled error after EOF (Closed) and ended with exit 1.");
    assert_eq!(crash.excerpt, ["Traceback", "Closed"]);
    assert!(!script.exercises(EXIT_CODE) && !script.exercises(ANSWERS_BEFORE_EOF));
}

#[test]
fn each_signature_is_one_violation_at_its_worst() {
    let script = mcp().trace(Handled, "A").eof().trace(Unhandled, "A").trace(Unhandled, "B").trace(Unhandled, "B");
    script.exit(0).shows(&["convention eof:no-crash A", "convention eof:no-crash B"]);
}

#[test]
fn python_both_hangs_and_crashes_on_sigint() {
    let script =
        mcp().signal(Signal::Int).hang().rung(EscalationStep::CloseStdin).trace(Ambiguous, "KeyboardInterrupt");
    let found = script
        .die(SIGINT)
        .shows(&["convention sigint:no-crash KeyboardInterrupt", "convention sigint:exit-on-signal asleep"]);
    assert_eq!(found[0].faults, Faults::from([Fault::Eof, Fault::Sigint]));
}

#[test]
fn a_trace_that_the_server_may_have_survived_is_no_crash_where_the_host_did_not_wait() {
    let logged = || mcp().signal(Signal::Int).trace(Ambiguous, "KeyboardInterrupt");
    logged().terminated().shows_only("advice sigint:no-crash KeyboardInterrupt");
    let hung = logged().hang().terminated();
    hung.shows(&["convention sigint:no-crash KeyboardInterrupt", "convention sigint:exit-on-signal asleep"]);
}

#[test]
fn only_the_closing_of_stdin_on_the_ladder_can_show_a_crash() {
    let hung = || mcp().signal(Signal::Term).hang().rung(EscalationStep::CloseStdin);
    let hang = "convention sigterm:exit-on-signal asleep";
    hung().die(SIGABRT).shows(&["convention sigterm:no-crash SIGABRT", hang]);
    hung().trace(Handled, "Logged").exit(1).shows(&["advice sigterm:no-crash Logged", hang]);
    hung().rung(EscalationStep::Terminate).die(SIGABRT).shows_only(hang);
}

#[test]
fn an_ambiguous_trace_is_handled_if_the_server_survived_it() {
    mcp().eof().trace(Ambiguous, "E").exit(0).shows_only("advice eof:no-crash E");
    let answered_later = mcp().request(1).trace(Ambiguous, "E").answer(1).signal(Signal::Term).die(SIGTERM);
    answered_later.shows_only("advice none:no-crash E");
    usually_logging("E").trace(Ambiguous, "E").signal(Signal::Term).die(SIGTERM).passes(NO_CRASH);
    lsp().eof().trace(Ambiguous, "E").exit(1).shows_only("convention eof:no-crash E");
}

#[test]
fn a_trace_before_the_first_answer_explains_no_later_loss() {
    let greeted = started(Protocol::Mcp).request(0).trace(Unhandled, "E").answer(0);
    let lost = ["convention eof:answers-before-eof lost replies", "convention none:no-crash E"];
    greeted.request(1).eof().exit(0).shows(&lost);
    mcp().request(1).request(2).trace(Unhandled, "E").answer(1).eof().exit(0).shows_only(lost[1]);
}

#[test]
fn a_handled_trace_is_a_crash_only_before_an_error_exit() {
    let level = |script: Script, status| {
        let found = script.trace(Handled, "E").then(EventKind::Exited { status, after: EXIT_TIME }).judged().violations;
        assert_eq!(found.iter().map(|violation| violation.rule).collect::<Vec<_>>(), [NO_CRASH]);
        found[0].level
    };
    assert_eq!(level(mcp().eof(), Status::Code(0)), Level::Advice);
    assert_eq!(level(mcp().signal(Signal::Term), Status::Code(143)), Level::Advice);
    assert_eq!(level(mcp().close(Stream::Stdout), Status::Signal(SIGPIPE)), Level::Advice);
    assert_eq!(level(lsp().eof(), Status::Code(1)), Level::Advice);
    assert_eq!(level(lsp().ask_to_exit(), Status::Code(1)), Level::Advice);
    assert_eq!(level(mcp().eof(), Status::Code(1)), Level::Convention);
    assert_eq!(level(mcp().close(Stream::Stdout), Status::Code(1)), Level::Convention);
    assert_eq!(level(lsp().eof(), Status::Code(2)), Level::Convention);
    assert_eq!(level(lsp().shutdown(1).answer(1).ask_to_exit(), Status::Code(1)), Level::Convention);
}

#[test]
fn a_usual_trace_is_nothing_and_explains_nothing() {
    let logged = || usually_logging("E").eof().trace(Handled, "E");
    logged().exit(0).passes(NO_CRASH);
    logged().exit(1).shows_only("convention eof:exit-code exit 1");
    logged().die(SIGSEGV).shows_only("convention eof:no-crash SIGSEGV");
}

#[test]
fn usual_traces_are_those_logged_before_the_first_fault() {
    let control = mcp().trace(Handled, "A").trace(Ambiguous, "B").trace(Unhandled, "C").eof().trace(Handled, "D");
    assert_eq!(usual_traces(&control.history), ["A".into(), "B".into()].into());
}

#[test]
fn a_fatal_signal_and_its_trace_are_one_crash() {
    mcp().eof().exit(134).shows_only("convention eof:no-crash SIGABRT");
    mcp().kill_host().die(SIGSEGV).shows_only("convention host-death:no-crash SIGSEGV");
    for shape in [Unhandled, Handled] {
        mcp().eof().trace(shape, "E").die(SIGABRT).shows_only("convention eof:no-crash E");
    }
}

#[test]
fn with_stderr_closed_only_the_status_can_tell() {
    mcp().close(Stream::Stderr).eof().exit(120).shows_only("advice broken-stderr:no-crash exit 120");
    mcp().kill_host().exit(101).shows_only("advice host-death:no-crash exit 101");
    mcp().kill_host().exit(1).passes(NO_CRASH);
    mcp().then(EventKind::HostKilled { stderr_closed: false }).exit(101).passes(NO_CRASH);
    assert!(!mcp().kill_host().hang().terminated().exercises(NO_CRASH));
}

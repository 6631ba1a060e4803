use super::*;
use Status::{Code, Signal as Death};

#[test]
fn each_way_of_stopping_has_its_statuses() {
    let table: [(Script, &[Status], &[Status]); 12] = [
        (mcp().eof(), &[Code(0)], &[Code(1), Code(120), Death(SIGPIPE), Death(SIGTERM)]),
        (started(Protocol::Acp).eof(), &[Code(0)], &[Code(1)]),
        (lsp().eof(), &[Code(0), Code(1), Code(125)], &[Code(126), Code(255), Death(SIGKILL)]),
        (mcp().then(EventKind::SentPartOfAFrame).eof(), &[Code(0), Code(2)], &[Code(255)]),
        (mcp().unterminated_request(1).eof().answer(1), &[Code(0), Code(1)], &[Code(255)]),
        (mcp().close(Stream::Stdout), &[Code(0), Code(120), Code(141), Death(SIGPIPE)], &[Code(255), Death(SIGKILL)]),
        (mcp().close(Stream::Stderr), &[Code(1), Death(SIGPIPE)], &[Code(255)]),
        (mcp().signal(Signal::Term), &[Code(0), Code(143), Death(SIGTERM)], &[Code(1), Code(130), Death(SIGKILL)]),
        (mcp().signal(Signal::Hup), &[Code(0), Death(SIGHUP)], &[Code(1)]),
        (mcp().kill_host(), &[Code(0), Code(255), Death(SIGKILL)], &[]),
        (lsp().shutdown(1).answer(1).ask_to_exit(), &[Code(0)], &[Code(1)]),
        (lsp().ask_to_exit(), &[Code(1)], &[Code(0), Code(2)]),
    ];
    for (script, fitting, unfitting) in table {
        let ended = |status: &Status| script.clone().then(EventKind::Exited { status: *status, after: EXIT_TIME });
        fitting.iter().for_each(|status| ended(status).passes(EXIT_CODE));
        for status in unfitting {
            let found: Vec<_> =
                ended(status).judged().violations.into_iter().map(|it| (it.rule, it.signature)).collect();
            assert_eq!(found, [(EXIT_CODE, status.to_string())]);
        }
    }
}

#[test]
fn a_bad_status_comes_with_the_end_of_stderr() {
    let script = mcp().with(|script| script.history.stderr = "1\n2\n3\n4\n5\n\nconnection closed\n".into());
    let found = script.eof().exit(1).shows_only("convention eof:exit-code exit 1");
    assert_eq!(found.message, "The server ended with exit 1 after EOF; the status that fits is 0.");
    assert_eq!(found.excerpt, ["2", "3", "4", "5", "connection closed"]);
}

#[test]
fn lsp_sets_the_status_after_exit() {
    lsp().ask_to_exit().exit(0).shows_only("should exit-request:exit-code exit 0");
    lsp().shutdown(1).answer(1).ask_to_exit().exit(1).shows_only("should exit-request:exit-code exit 1");
}

#[test]
fn a_shutdown_that_was_not_yet_accepted_allows_both_statuses() {
    for code in [0, 1] {
        lsp().shutdown(1).ask_to_exit().answer(1).exit(code).passes(EXIT_CODE);
        lsp().shutdown(1).refuse(1, -32002, "not initialized").ask_to_exit().exit(code).passes(EXIT_CODE);
    }
}

#[test]
fn any_fault_before_the_exit_can_allow_a_status() {
    mcp().eof().signal(Signal::Term).die(SIGTERM).passes(EXIT_CODE);
    mcp().close(Stream::Stdout).signal(Signal::Term).exit(1).passes(EXIT_CODE);
    lsp().ask_to_exit().eof().exit(0).passes(EXIT_CODE);
    mcp().eof().exit(1).close(Stream::Stdout).shows_only("convention eof:exit-code exit 1");
}

#[test]
fn exit_0_after_sigint_is_advice_unless_another_fault_allows_it() {
    mcp().signal(Signal::Int).exit(0).shows_only("advice sigint:exit-code exit 0");
    mcp().signal(Signal::Int).exit(130).passes(EXIT_CODE);
    mcp().signal(Signal::Int).eof().exit(0).passes(EXIT_CODE);
    mcp().close(Stream::Stdout).signal(Signal::Int).exit(0).passes(EXIT_CODE);
}

#[test]
fn a_signalled_launcher_hides_the_status() {
    let found = mcp().behind("go").signal_group(Signal::Int).exit(1).shows_only("advice sigint:exit-code exit 1");
    assert!(found.message.contains("launcher go"));
    mcp().behind("go").eof().exit(1).shows_only("convention eof:exit-code exit 1");
}

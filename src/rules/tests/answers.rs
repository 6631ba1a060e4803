//! `answers-before-eof` and `valid-responses`.

use super::*;

const LOST: &str = "convention eof:answers-before-eof lost replies";

#[test]
fn lost_and_cut_replies_are_one_finding() {
    let burst = || mcp().request(1).request(2).request(3).eof().answer(2);
    assert_eq!(burst().exit(0).shows_only(LOST).message, "2 of 4 requests written before EOF were never answered.");
    assert!(burst().stray(StrayKind::Cut, "{").exit(0).shows_only(LOST).message.contains("middle of a message"));
}

#[test]
fn an_error_is_an_answer_and_so_is_a_reply_read_after_the_exit() {
    mcp().request(1).eof().refuse(1, -32603, "Internal error").exit(0).passes(ANSWERS_BEFORE_EOF);
    mcp().request(1).eof().exit(0).answer(1).passes(ANSWERS_BEFORE_EOF);
}

#[test]
fn nothing_is_owed_without_a_request_or_with_another_fault() {
    started(Protocol::Mcp).then(EventKind::SentPartOfAFrame).eof().exit(0).skips(ANSWERS_BEFORE_EOF);
    let waiting = || mcp().request(1).eof();
    waiting().signal(Signal::Term).exit(0).skips(ANSWERS_BEFORE_EOF);
    waiting().kill_host().exit(0).skips(ANSWERS_BEFORE_EOF);
    waiting().close(Stream::Stderr).exit(0).skips(ANSWERS_BEFORE_EOF);
    waiting().exit(0).close(Stream::Stdout).skips(ANSWERS_BEFORE_EOF);
    waiting().hang().terminated().shows_only("convention eof:exit-on-eof asleep");
}

#[test]
fn only_mcp_excuses_a_cancelled_request() {
    let cancelled = |protocol| ready(protocol).request(1).cancel(1).eof().exit(0);
    cancelled(Protocol::Mcp).passes(ANSWERS_BEFORE_EOF);
    cancelled(Protocol::Acp).shows_only(LOST);
    cancelled(Protocol::Lsp).shows_only("advice eof:answers-before-eof lost replies");
}

#[test]
fn lsp_owes_nothing_after_shutdown_or_once_told_to_exit() {
    lsp().shutdown(1).answer(1).request(2).eof().exit(0).passes(ANSWERS_BEFORE_EOF);
    lsp().request(1).ask_to_exit().eof().exit(1).skips(ANSWERS_BEFORE_EOF);
    lsp().shutdown(1).eof().exit(0).shows_only("advice eof:answers-before-eof lost replies");
}

#[test]
fn a_lost_reply_to_an_unterminated_request_is_advice() {
    let unterminated = || mcp().unterminated_request(1).eof();
    unterminated().exit(0).shows_only("advice eof:answers-before-eof unterminated request");
    unterminated().answer(1).exit(0).passes(ANSWERS_BEFORE_EOF);
    unterminated().refuse(None, -32700, "Parse error").exit(0).passes(ANSWERS_BEFORE_EOF);
    mcp().request(1).unterminated_request(2).eof().exit(0).shows_only(LOST);
}

#[test]
fn an_abort_is_advice_only_if_eof_caused_it() {
    let abort = |script: Script| script.refuse(1, -32000, "Connection closed");
    abort(mcp().request(1).eof()).exit(0).shows_only("advice eof:answers-before-eof aborted");
    abort(mcp().request(1)).eof().exit(0).passes(ANSWERS_BEFORE_EOF);
    abort(ready(Protocol::Acp).request(1).cancel(1).eof()).exit(0).passes(ANSWERS_BEFORE_EOF);
    let usual = mcp().with(|script| script.baseline.usual_errors = [-32000].into());
    abort(usual.request(1).eof()).exit(0).passes(ANSWERS_BEFORE_EOF);
}

#[test]
fn repeated_and_unasked_responses_are_invalid() {
    let twice = mcp().request(1).answer(1).eof().refuse(1, -1, "Bye").exit(0);
    assert_eq!(
        twice.shows_only("must eof:valid-responses answered twice").message,
        "The server sent 1 response to a request that it had already answered, starting with id 1 (ping), error -1 (Bye)."
    );
    mcp().answer(7).answer(8).eof().exit(0).shows_only("must none:valid-responses unknown id");
    mcp().respond(Some(Id::Text("0".into())), None).eof().exit(0).shows_only("must none:valid-responses unknown id");
    started(Protocol::Mcp).eof().exit(0).skips(VALID_RESPONSES);
}

#[test]
fn a_response_may_be_early_or_late() {
    mcp().answer(1).request(1).eof().exit(0).passes(VALID_RESPONSES);
    mcp().request(1).cancel(1).answer(1).eof().exit(0).passes(VALID_RESPONSES);
}

#[test]
fn an_error_without_an_id_needs_a_cause() {
    let puzzled = |script: Script| script.refuse(None, -32700, "Parse error").eof().exit(0);
    puzzled(mcp().then(EventKind::SentPartOfAFrame)).passes(VALID_RESPONSES);
    puzzled(mcp().notify("notifications/roots/list_changed")).passes(VALID_RESPONSES);
    puzzled(mcp().request(1).cancel(1)).passes(VALID_RESPONSES);
    let no_id = "must none:valid-responses no id";
    puzzled(mcp()).shows_only(no_id);
    puzzled(mcp().notify("notifications/initialized")).shows_only(no_id);
    mcp().then(EventKind::SentPartOfAFrame).respond(None, None).eof().exit(0).shows_only(no_id);
}

#[test]
fn a_partial_frame_may_be_refused_but_not_served() {
    let partial = || mcp().then(EventKind::SentPartOfAFrame).eof();
    partial().refuse(1, -32700, "Parse error").exit(0).passes(VALID_RESPONSES);
    partial().answer(1).exit(0).shows_only("must eof:valid-responses unknown id");
}

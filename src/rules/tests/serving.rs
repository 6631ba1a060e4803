use super::*;

const KEEPS_SERVING: RuleId = keeps_serving::RULE.id;

#[test]
fn silence_is_one_finding_and_no_lost_reply() {
    mcp().request(1).answer(1).eof().exit(0).passes(KEEPS_SERVING);
    mcp().request(1).eof().answer(1).exit(0).skips(KEEPS_SERVING);
    let silent = mcp().request(1).give_up(1).eof().exit(0).shows_only("convention none:keeps-serving ping");
    assert!(silent.needs_confirming && silent.message.contains("no answer to `ping` in 8 s"), "{}", silent.message);
    let deaf = mcp().request(1).cancel(1).request(2).give_up(2).eof().exit(0);
    deaf.shows_only("convention none:keeps-serving silent after a cancellation");
}

#[test]
fn only_what_explains_a_silence_takes_its_place() {
    let asked = || mcp().request(1);
    asked().trace(TraceShape::Unhandled, "KeyError").give_up(1).shows_only("convention none:no-crash KeyError");
    asked().refuse(None, -32600, "no").give_up(1).shows_only("must none:valid-responses no id");
    asked().stray(StrayKind::NotJsonRpc, r#"{"id":1}"#).give_up(1).shows_only("must none:clean-stdout not JSON-RPC");
    let logging = asked().stray(StrayKind::Text, "working").give_up(1);
    logging.shows(&["convention none:keeps-serving ping", "must none:clean-stdout text"]);
}

#[test]
fn a_traceback_that_the_server_survives_explains_nothing() {
    let survivor =
        |shape| started(Protocol::Mcp).trace(shape, "KeyError").request(1).answer(1).request(2).eof().exit(7);
    let (lost, status) = ("convention eof:answers-before-eof lost replies", "convention eof:exit-code exit 7");
    survivor(TraceShape::Unhandled).shows(&[lost, "convention none:no-crash KeyError", status]);
    survivor(TraceShape::Handled).shows(&[lost, "advice none:no-crash KeyError", status]);
}

#[test]
fn a_response_has_to_be_well_formed() {
    let with = |script: Script, change: fn(&mut Response)| {
        let mut response = Response { id: Some(Id::Number(1)), ..Response::default() };
        change(&mut response);
        script.request(1).then(EventKind::Answered(response))
    };
    with(mcp(), |it| it.malformed = Some(Malformed::IdType)).shows_only("must none:valid-responses id type");
    with(mcp(), |it| it.malformed = Some(Malformed::ErrorShape)).shows_only("must none:valid-responses error shape");
    with(mcp(), |it| it.result_is_object = false).shows_only("must none:valid-responses result shape");
    with(lsp(), |it| it.result_is_object = false).passes(VALID_RESPONSES);
}

#[test]
fn a_notification_excuses_one_null_id_and_no_more() {
    let puzzled = mcp().notify("notifications/new").refuse(None, -32601, "no");
    puzzled.passes(VALID_RESPONSES);
    puzzled.request(1).refuse(None, -32601, "no").shows_only("must none:valid-responses no id");
}

#[test]
fn only_the_modern_era_forbids_a_request_from_the_server() {
    let asking = mcp().then(EventKind::Asked { method: "ping".into(), answered: false });
    asking.passes(CLEAN_STDOUT);
    asking.with(|script| script.dialect.revision = "2026-07-28".into()).shows_only("must none:clean-stdout request");
}

#[test]
fn a_cancelled_request_is_still_owed_an_answer_in_lsp_and_acp() {
    for protocol in [Protocol::Lsp, Protocol::Acp] {
        let cancelled = ready(protocol).request(1).cancel(1);
        cancelled.clone().refuse(1, -32800, "cancelled").passes(KEEPS_SERVING);
        cancelled.give_up(1).shows_only("must none:keeps-serving a cancelled request");
    }
}

#[test]
fn an_mcp_server_cancels_only_its_own_request_or_a_subscription() {
    let cancels = |script: Script, id| {
        script.then(EventKind::Told { method: "notifications/cancelled".into(), about: Some(Id::Number(id)) })
    };
    cancels(mcp().request(1), 1).shows_only("must none:clean-stdout cancellation");
    cancels(mcp().then(EventKind::Asked { method: "ping".into(), answered: true }), 1).passes(CLEAN_STDOUT);
    let modern = mcp().with(|script| script.dialect.revision = "2026-07-28".into());
    let listening = modern.request(1).send(2, Some(RequestKind::Subscription), "subscriptions/listen", true);
    cancels(listening.clone(), 1).shows_only("must none:clean-stdout cancellation");
    cancels(listening, 2).passes(CLEAN_STDOUT);
}

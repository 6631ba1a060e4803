use super::*;
use StrayKind::*;

#[test]
fn each_kind_of_stray_is_one_violation_whatever_it_says() {
    let script = mcp().stray(Text, "pid 17 ready").eof().stray(NotJsonRpc, "{}").stray(Text, "bye").exit(0);
    let found = script.shows(&["must none:clean-stdout text", "must eof:clean-stdout not JSON-RPC"]);
    assert_eq!(found[0].message, "The server's stdout held 2 lines of plain text.");
    assert_eq!(found[0].excerpt, ["pid 17 ready", "bye"]);
    started(Protocol::Mcp).eof().exit(0).skips(CLEAN_STDOUT);
}

#[test]
fn only_mcp_and_acp_make_it_a_must() {
    let banner = |protocol| ready(protocol).stray(Text, "hello").eof().exit(0);
    banner(Protocol::Acp).shows_only("must none:clean-stdout text");
    banner(Protocol::Lsp).shows_only("convention none:clean-stdout text");
    banner(Protocol::Jsonrpc).shows_only("convention none:clean-stdout text");
}

#[test]
fn a_limit_is_named_and_is_neither_a_must_nor_a_lost_reply() {
    let large = mcp().request(1).stray(TooLarge, "{").eof().exit(0);
    large.shows_only("convention none:clean-stdout frame over 64 MiB");
    mcp().stray(TooDeep, "{").eof().exit(0).shows_only("convention none:clean-stdout frame nested over 128 deep");
}

#[test]
fn a_cut_message_counts_only_if_nothing_explains_it() {
    mcp().eof().stray(Cut, "{").exit(0).shows_only("must eof:clean-stdout cut message");
    mcp().signal(Signal::Term).stray(Cut, "{").die(SIGTERM).passes(CLEAN_STDOUT);
    mcp().request(1).cancel(1).eof().stray(Cut, "{").exit(0).passes(CLEAN_STDOUT);
}

#[test]
fn a_missing_last_newline_is_advice() {
    mcp().eof().stray(Unterminated, "{}").exit(0).shows_only("advice eof:clean-stdout no final newline");
    mcp().signal(Signal::Term).stray(Unterminated, "{}").die(SIGTERM).passes(CLEAN_STDOUT);
}

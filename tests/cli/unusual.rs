//! Small hand-written servers, right or wrong in ways that the SDKs are not.

use crate::Desk;
use assert_cmd::assert::Assert;
use predicates::prelude::*;
use predicates::str::contains;

const MCP: &str = r#"'{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh"}}'"#;

/// Fifty of these replies overfill a stalled pipe.
const LONG_LIST: &str = r#"*tools/list*) answer result "{\"tools\":[],\"padding\":\"$(seq -s, 100)\"}" ;;"#;

/// A server that answers one line at a time. `cases` are arms of a `case` on the line, and come first.
pub fn server(before: &str, cases: &str, after: &str) -> Desk {
    let desk = Desk::new();
    let script = format!(
        r#"answer() {{ echo "{{\"jsonrpc\":\"2.0\",\"id\":$id,\"$1\":$2}}"; }}
{before}
set -f
while read -r line; do
  set -- $line; line=$* # without its padding
  id=${{line#*\"id\":}}; id=${{id%%,*}}
  case $line in
    {cases}
    *'"initialize"'*) answer result {MCP} ;;
    *tools/list*) answer result '{{"tools":[{{"name":"t"}}]}}' ;;
    *'"id":'*) answer error '{{"code":-32601,"message":"no"}}' ;;
  esac
done
{after}
"#
    );
    desk.write("server.sh", script);
    desk
}

/// In place, because many of these servers remember their earlier starts in a file.
fn check(desk: &Desk, flags: &str) -> Assert {
    desk.sh(&format!("halfclose check --in-place {flags} -- sh server.sh"))
}

#[test]
fn a_server_that_dies_on_its_own_tool_list_is_no_pass() {
    let desk = server("", "*tools/list*) exit 1 ;;", "");
    let run = check(&desk, "--only eof-idle --json r.json").code(1);
    run.stdout(contains("FAIL none:stays-alive").and(contains("on `tools/list`")));
    desk.sh(desk.server_in("r.json")["findings"][0]["again"].as_str().unwrap()).code(1);
}

#[test]
fn a_child_that_swallows_requests_is_named_long_before_the_call_times_out() {
    let desk = server("", "*tools/call*) timeout 30 cat >/dev/null ;;", "");
    let script = "unset HALFCLOSE_BACKEND; halfclose check --only eof-idle --call t --json r.json -- sh server.sh";
    desk.sh(script)
        .code(1)
        .stdout(contains("FAIL none:keeps-serving").and(contains("child `cat` read the server's stdin")));
    assert_eq!(desk.server_in("r.json")["findings"][0]["signature"], "a child reads stdin");
}

#[test]
fn a_child_that_reads_stdin_for_the_server_is_no_finding() {
    let relay = r#"*tools/call*) call=$id; line=$(timeout 30 head -n 1); id=${line#*\"id\":}; id=${id%%,*}
        answer result '{}'; id=$call; answer result '{}' ;;"#;
    let script = "unset HALFCLOSE_BACKEND; halfclose check --only eof-idle --call t -- sh server.sh";
    server("", relay, "").sh(script).success();
}

#[test]
fn a_revision_that_the_two_do_not_share_is_not_certified() {
    let replying = |request: &str, result: &str| server("", &format!("*{request}*) answer result '{result}' ;;"), "");
    let future = replying("initialize", r#"{"protocolVersion":"2031-01-01","capabilities":{}}"#);
    check(&future, "--only eof-idle").code(3).stdout(contains("offers MCP 2031-01-01"));
    let acp = replying("initialize", r#"{"protocolVersion":2,"agentCapabilities":{}}"#);
    check(&acp, "--protocol acp --only eof-idle").code(3).stdout(contains("offers ACP 2"));
    let modern = replying("server/discover", r#"{"supportedVersions":["2031-01-01"],"capabilities":{}}"#);
    check(&modern, "--only eof-idle --json r.json").success().stdout(contains("was not checked"));
    assert_eq!(modern.server_in("r.json")["revisions"], serde_json::json!(["2025-06-18"]));
}

#[test]
fn expected_failures_are_not_updated_once_the_server_stops_starting() {
    let desk = server("mkdir lock || exit 1", "", "rmdir lock; exit 7");
    desk.write("known.yml", "# mine\n");
    let flags = "--only eof-idle --only 'sig*' --expected-failures known.yml --update-expected-failures";
    check(&desk, flags).failure().stdout(contains("no longer starts"));
    assert_eq!(desk.read("known.yml"), "# mine\n");
}

#[test]
fn a_death_that_no_request_caused_is_a_finding_and_blames_none() {
    let run = check(&server("", "*notifications/initialized*) exit 1 ;;", ""), "--only idle-second");
    run.code(1).stdout(contains("none:stays-alive").and(contains("trial sends it").not()));
}

#[test]
fn on_shared_files_the_hosts_that_kill_come_last() {
    let desk = server("mkdir lock || exit 1", "", "rmdir lock");
    let run = check(&desk, "-j 1 --only eof-idle --only as-zed");
    run.code(3).stdout(contains("2 trials").and(contains("no longer starts")));
}

#[test]
fn no_two_trials_share_a_parent() {
    let desk = server("mkdir seen-$PPID || exit 1", "", "");
    check(&desk, "-j 1 --only 'eof-idle*' --only sigterm").success();
}

#[test]
fn a_chance_sighting_does_not_lend_its_id_to_a_steady_one() {
    // The second start, which is the trial with EOF alone, hangs too.
    let hangs = "if [ -e broke ] || [ $(wc -l < starts) = 2 ]; then rm -f broke; exec sleep 20; fi";
    let desk = server("echo >> starts; trap ': > broke' PIPE", "", hangs);
    let run = check(&desk, "-j 1 --grace 1s --mcp-version 2025-06-18 --only eof-idle --only broken-stdout");
    run.code(1).stdout(contains("FAIL broken-stdout:exit-on-eof").and(contains("FAIL eof:").not()));
}

#[test]
fn a_link_among_the_logs_is_not_written_through() {
    let desk = server("", "", "exit 7");
    desk.sh("echo mine > mine; mkdir -p .halfclose/sh; ln -s ../../mine .halfclose/sh/eof-exit-code.log").success();
    check(&desk, "--only eof-idle --verbose").code(1).stdout(contains(".halfclose/sh/eof-exit-code.log"));
    desk.sh("cat mine").stdout("mine\n");
}

#[test]
fn a_secret_that_is_part_of_the_handshake_does_not_break_it() {
    let reply = r#"'{"protocolVersion":"2025-06-18","capabilities":{"limit":10485760},"serverInfo":{"name":"sh"}}'"#;
    let desk = server("", &format!("*'\"initialize\"'*) answer result {reply} ;;"), "");
    let run = check(&desk, "--only eof-idle --env SIZE_KEY=10485760 --env REVISION_KEY=2025-06-18");
    run.success().stdout(contains("MCP 2025-06-18"));
}

#[test]
fn a_crash_on_the_way_out_shows_beside_the_host() {
    let desk = server("", "", "kill -ABRT $$");
    check(&desk, "--host go-sdk").code(1).stdout(contains("go-sdk: but it crashed"));
}

#[test]
fn a_language_server_that_fails_on_the_widest_query_still_gets_the_narrow_one() {
    let desk = Desk::new();
    let script = r#"while read -r _ length && read -r _; do
  body=$(head -c "${length%?}" | tr -d ' ') # without its padding
  case $body in
    *'"query":""'*) exit 9 ;;
    *'"method":"exit"'*) exit 0 ;;
    *workspace/symbol*) trap 'touch asked; exit 0' TERM ;;
  esac
  case $body in *'"id":'*)
    id=${body#*\"id\":}; result='{"capabilities":{"workspaceSymbolProvider":true}}'
    reply="{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":$result}"
    printf 'Content-Length: %d\r\n\r\n%s' ${#reply} "$reply"
  esac
done"#;
    desk.write("server.sh", script);
    check(&desk, "-j 1 --protocol lsp --only sigterm").code(1).stdout(contains("with a query that matches"));
    assert!(desk.path("asked").exists(), "the trial did not send the narrow query");
}

#[test]
fn a_signal_that_is_missed_only_in_a_blocked_read_is_found() {
    let busy_after_answering =
        "*ping*) trap - INT; answer result {}; i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done";
    let desk = server("", &format!("{busy_after_answering}; trap '' INT ;;"), "");
    check(&desk, "--grace 1s --only sigint").code(1).stdout(contains("FAIL sigint:exit-on-signal"));
}

#[test]
fn trials_in_which_the_server_never_started_are_no_pass_even_if_excused() {
    let desk = server("mkdir lock || exit 1", "", "");
    check(&desk, "-j 1 --only eof-idle --fail-on must").code(3).stdout(contains("no longer starts"));
}

#[test]
fn a_slow_start_buys_no_time_once_the_handshake_is_answered() {
    let desk = server("[ -e warm ] || { : > warm; sleep 3; }", "", "exec sleep 2");
    check(&desk, "-j 1 --grace 300ms --mcp-version 2025-06-18 --only eof-mid-handshake")
        .code(1)
        .stdout(contains("FAIL eof:exit-on-eof"));
}

#[test]
fn a_slow_start_is_no_hang_if_halfclose_was_stopped_while_it_measured_it() {
    let first_time = "[ -e started ] || { : > started; ours=\"$(cut -d' ' -f4 /proc/$PPID/stat) $PPID\"; }";
    let slow_start = "[ -z \"$ours\" ] || kill -STOP $ours; sleep 1.2; [ -z \"$ours\" ] || kill -CONT $ours";
    let desk = server(&format!("{first_time}; {slow_start}"), "", "");
    check(&desk, "-j 1 --grace 500ms --mcp-version 2025-06-18 --only eof-before-start").success();
}

#[test]
fn a_tool_that_is_slower_than_in_the_control_run_is_no_hang() {
    let desk = server("", "*tools/call*) [ -e called ] && sleep 2; : > called; answer result {} ;;", "");
    check(&desk, "--grace 500ms --only eof-slow-request --call t").success();
}

#[test]
fn a_plain_server_and_an_echoing_one_are_told_their_flag() {
    let plain = server("", r#"*'"id":'*) answer error '{"code":-32601,"message":"no"}' ;;"#, "");
    check(&plain, "").code(3).stdout(contains("--protocol jsonrpc --framing lines"));
    let echoing =
        server("", r#"*'"protocolVersion":1'*) answer result '{"protocolVersion":1,"serverInfo":{}}' ;;"#, "");
    check(&echoing, "--protocol acp").code(3).stdout(contains("--protocol mcp"));
}

fn assert_is_told_its_framing(jobs: usize) {
    let server = "halfclose specimen --protocol jsonrpc --framing headers";
    let run = Desk::new().sh(&format!("halfclose check -j {jobs} --protocol jsonrpc -- {server}"));
    run.code(3).stdout(contains("--framing headers"));
}

#[test]
fn a_server_with_another_framing_is_told_its_flag() {
    assert_is_told_its_framing(2);
}

#[test]
fn a_server_with_another_framing_is_told_its_flag_with_one_job() {
    assert_is_told_its_framing(1);
}

#[test]
fn a_server_that_ignores_its_groups_signal_behind_a_launcher_is_no_orphan() {
    let run = Desk::new()
        .sh("halfclose check --only sigterm-socket -- sh -c 'halfclose specimen ignores-sigterm no-watchdog; :'");
    run.code(1).stdout(contains("FAIL sigterm:exit-on-signal").and(contains("sigterm:no-orphans").not()));
}

#[test]
fn perls_die_is_a_crash_and_its_warn_is_nothing() {
    let ending_in = |code: &str| check(&server("", "", &format!("exec perl -e '{code}'")), "--only eof-idle");
    ending_in(r#"$! = 0; die "no notes""#)
        .code(1)
        .stdout(contains("FAIL eof:no-crash").and(contains("no notes at -e")));
    ending_in(r#"warn "no notes""#).success().stdout(contains("eof:no-crash").not());
    ending_in(r#"warn "no notes"; exit 1"#).code(1).stdout(contains("eof:no-crash").not());
}

#[test]
fn a_server_that_leaves_late_is_slow_and_one_that_never_does_leaks() {
    let flags = "--grace 300ms --only eof-idle --host typescript-sdk-old --json r.json";
    let slow = server("trap 'sleep 2.5; exit 0' TERM", "", "sleep 2.5");
    let words =
        contains("It is slow to exit: FAIL eof:exit-on-eof").and(contains("python-sdk")).and(contains("leak").not());
    check(&slow, flags).code(1).stdout(words);
    assert!(slow.server_in("r.json")["findings"][0]["leaves_after_ms"].as_u64() >= Some(2500));
    check(&server("", "", "exec sleep 60"), flags).code(1).stdout(contains("It leaks a process"));
}

#[test]
fn a_start_that_is_slower_than_the_control_runs_is_no_hang() {
    let desk = server("[ -e started ] && sleep 2; : > started", "", "");
    check(&desk, "-j 1 --grace 1s --mcp-version 2025-06-18 --only eof-before-start").success();
}

#[test]
fn the_time_in_which_the_host_does_not_read_is_not_charged_to_a_server_that_never_rests() {
    let desk = server(
        "timeout 60 sh -c 'while :; do :; done' & trap \"kill $!\" EXIT; trap 'sleep 0.3; exit 0' PIPE",
        LONG_LIST,
        "",
    );
    check(&desk, "--grace 1s --only broken-stdout-after-eof").success();
}

#[test]
fn a_tool_that_is_not_listed_yet_may_be_called_if_it_answers() {
    let desk = server("", r#"*'"late"'*) answer result '{}' ;;"#, "");
    check(&desk, "--only eof-idle --call late").success().stdout(contains("did not list the tool `late`"));
    check(&desk, "--only eof-idle --call typo").code(3).stdout(contains("no tool `typo`"));
}

#[test]
fn a_pass_with_a_leak_under_a_host_says_so_in_its_verdict() {
    // The helper has to be out of the group before the handshake, since the host kills the group right after it.
    let helper = "setsid sleep 30 <&- >&- 2>&- & until read name < /proc/$!/comm && [ $name = sleep ]; do :; done";
    let desk = server(helper, "", "kill $!");
    check(&desk, "--only eof-idle --host zed").success().stdout(contains("but it leaks a process under zed"));
}

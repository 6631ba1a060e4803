//! `halfclose client`, on the specimen client.

use super::{Desk, list, stdout};
use predicates::str::contains;
use serde_json::Value;
use std::fs;

/// Longer than the specimen's close, which waits 0.9 s twice.
const QUICK: &str = "halfclose client --json r.json --jobs 4 --grace 300ms --deadline 4s";
const CLIENT: &str = "halfclose specimen-client {server}";

fn client_in(desk: &Desk) -> Value {
    serde_json::from_slice::<Value>(&fs::read(desk.path("r.json")).unwrap()).unwrap()["clients"][0].take()
}

fn checked(flags: &str, quirks: &str, status: i32) -> Value {
    let desk = Desk::on_the_full_back_end();
    desk.sh(&format!("{QUICK} {flags} -- {CLIENT} {quirks}")).code(status);
    client_in(&desk)
}

fn texts<'a>(values: &'a Value, key: &str) -> Vec<&'a str> {
    list(values).iter().map(|value| value[key].as_str().unwrap()).collect()
}

#[test]
fn a_correct_client_is_clean_wherever_it_can_run_code() {
    let client = checked("", "", 0);
    assert_eq!(texts(&client["findings"], "id"), ["sigkill:no-orphans"]);
    assert_eq!(texts(&client["rules"], "verdict"), ["pass"; 11]);
    assert_eq!(texts(&client["matrix"], "outcome").iter().filter(|outcome| **outcome == "clean").count(), 81);
}

#[test]
fn a_process_group_trades_a_leak_on_close_for_one_on_ctrl_c() {
    let cells = "--only shim/ignores-eof/close --only shim/ignores-eof/sigint";
    let (detached, attached) = (checked(cells, "only-in-close", 1), checked(cells, "attached only-in-close", 1));
    assert_eq!(texts(&detached["matrix"], "outcome"), ["clean", "fail"]);
    assert_eq!(texts(&detached["findings"], "id"), ["sigint:no-orphans", "sigint:client-exits"]);
    assert_eq!(texts(&attached["matrix"], "outcome"), ["fail", "clean"]);
    assert_eq!(texts(&attached["findings"], "id"), ["close:no-orphans", "close:client-exits"]);
}

#[test]
fn diff_compares_clients_cell_by_cell() {
    let desk = Desk::on_the_full_back_end();
    let run = |name: &str, ending: &str, quirks: &str| {
        desk.sh(&format!("halfclose client --json {name} --only direct/polite/{ending} -- {CLIENT} {quirks}"))
    };
    run("good.json", "close", "").success();
    run("other.json", "sigint", "").success();
    run("bad.json", "close", "panics-on-close").code(1);
    desk.sh("halfclose diff good.json bad.json").code(1).stdout(contains("NEW           close:no-crash"));
    desk.sh("halfclose diff bad.json good.json").success().stdout(contains("fixed         close:no-crash"));
    desk.sh("halfclose diff bad.json other.json").success().stdout(contains("not compared  close:no-crash"));
}

macro_rules! specimens {
    ($($name:ident: $quirks:literal in $cells:literal gives $ids:expr;)+) => {$(
        #[test]
        fn $name() {
            let ids: &[&str] = &$ids;
            let client = checked(concat!("--only '", $cells, "'"), $quirks, i32::from(!ids.is_empty()));
            assert_eq!(texts(&client["findings"], "id"), ids);
        }
    )+};
}

specimens! {
    signals_first: "signals-first" in "*/polite/close" gives ["close:closes-stdin-first"];
    impatient: "impatient" in "direct/slow/close" gives ["close:closes-stdin-first"];
    kills_only_its_probe_at_once: "probes" in "*/slow/close" gives [];
    never_kills: "never-kills" in "direct/*/close" gives ["close:escalates"];
    needs_no_sigkill_here: "never-kills" in "*/ignores-eof/close" gives [];
    waits_for_an_orphans_pipe: "attached drains-stdout" in "shim/stubborn/close" gives ["close:no-orphans", "close:client-exits"];
    waits_for_a_pipe_that_ends: "drains-stdout" in "shim/stubborn/close" gives [];
    signals_one_pid_behind_a_shell_that_execs: "attached" in "shell/*/close" gives [];
    panics_on_close: "panics-on-close" in "direct/polite/close" gives ["close:no-crash"];
    logs_alarming_words: "alarming-words" in "direct/polite/close" gives [];

    waits_for_a_dead_server: "waits-for-ever" in "fails/dies-in-request" gives ["dies-in-request:settles"];
    waits_for_a_server_that_never_was: "waits-for-ever" in "fails/exits-at-once" gives ["exits-at-once:settles"];
    waits_on_a_closed_stdout: "waits-for-ever" in "fails/closes-stdout" gives ["closes-stdout:settles"];
    waits_only_for_a_live_server: "patient" in "fails/dies-in-request" gives [];
    forgets_a_copy_that_timed_out: "forgets-copies" in "fails/no-handshake" gives ["no-handshake:no-pile-up"];
    ends_that_copy_in_the_background: "ends-in-background" in "fails/no-handshake" gives [];
    forgets_its_sessions: "stays forgets-copies" in "direct/polite/close" gives ["close:no-pile-up"];
    ends_its_sessions_and_stays: "stays" in "direct/*/close" gives [];
    stays_and_orphans_a_server: "stays attached" in "shim/stubborn/close" gives ["close:no-orphans"];
    never_reads_stderr: "pipes-stderr" in "fails/floods-stderr" gives ["floods-stderr:drains-stderr"];
    reads_stderr: "reads-stderr" in "fails/floods-stderr" gives [];
    never_probes: "never-probes" in "fails/other-version" gives ["other-version:negotiates"];
    falls_back_from_a_version: "always-falls-back" in "fails/other-version" gives ["other-version:negotiates"];
    falls_back_on_one_code: "falls-back-on-one-code" in "fails/probe-*" gives ["probe-refused:negotiates", "probe-ignored:negotiates"];
    speaks_only_the_new_revision: "modern-only" in "fails/*" gives [];
    never_cancels: "never-cancels" in "fails/no-answer" gives ["no-answer:cancels"];
    cancels_its_handshake: "legacy-only cancels-handshake" in "fails/no-handshake" gives ["no-handshake:cancels"];
    closes_when_its_handshake_times_out: "legacy-only" in "fails/no-*" gives [];
    logs_to_stdin: "logs-to-stdin" in "direct/polite/close" gives ["close:cancels"];
    stays_without_a_server: "stays never-restarts" in "fails/dies-in-request" gives ["dies-in-request:restarts"];
    exits_without_a_server: "never-restarts" in "fails/dies-in-request" gives [];
    forgets_its_subscription: "forgets-subscription" in "fails/dies-in-request" gives ["dies-in-request:restarts"];
}

fn verdict_on<'a>(client: &'a Value, rule: &str) -> &'a str {
    list(&client["rules"]).iter().find(|it| it["rule"] == rule).unwrap()["verdict"].as_str().unwrap()
}

#[test]
fn a_rule_that_the_script_does_not_reach_is_skipped_with_what_it_needs() {
    let client = checked("--only 'fails/*'", "legacy-only patient never-restarts", 0);
    let verdicts = ["settles", "negotiates", "cancels", "restarts"].map(|rule| verdict_on(&client, rule));
    assert_eq!(verdicts, ["pass", "skip", "skip", "skip"]);
    assert!(
        texts(&client["rules"], "detail")
            .contains(&"needs fails/no-answer, with a client that gives its request a timeout within the deadline")
    );
}

#[test]
fn an_editor_waits_for_the_answer_to_initialize() {
    let hasty = checked("--protocol lsp --only fails/no-handshake", "--protocol lsp goes-on-unanswered", 1);
    assert!(texts(&hasty["findings"], "signature").contains(&"before the answer"), "{}", hasty["findings"]);
}

#[test]
fn an_editor_and_an_agents_client_meet_their_own_protocols() {
    for protocol in ["lsp", "acp"] {
        let flags = format!("--protocol {protocol} --only 'fails/*' --only 'direct/*/close'");
        let correct = checked(&flags, &format!("--protocol {protocol}"), 0);
        assert_eq!(texts(&correct["rules"], "verdict"), ["pass"; 10], "{protocol}");
        let flags = format!("--protocol {protocol} --only fails/no-handshake");
        let leaky = checked(&flags, &format!("--protocol {protocol} forgets-copies"), 1);
        assert_eq!(texts(&leaky["findings"], "id"), ["no-handshake:no-pile-up"], "{protocol}");
        assert!(leaky["findings"][0]["again"].as_str().unwrap().contains(&format!("--protocol={protocol}")));
    }
}

#[test]
fn a_host_keeps_its_files_and_is_not_started_on_them_without_consent() {
    let desk = Desk::on_the_full_back_end();
    desk.write("host.sh", r#"echo started >> settings; exec halfclose specimen-client "$1""#);
    let run = |backend: &str, flags: &str| {
        desk.write("settings", "");
        let cells = "--only direct/polite/close --only direct/polite/sigkill";
        let assert = desk.sh(&format!("CI= {backend} {QUICK} {flags} {cells} -- sh host.sh {{server}}"));
        let starts = fs::read_to_string(desk.path("settings")).unwrap().lines().count();
        (assert.get_output().status.code().unwrap(), starts, client_in(&desk)["isolation"].take())
    };
    assert_eq!(run("", ""), (0, 0, "private".into()));
    assert_eq!(run("HALFCLOSE_BACKEND=no-namespaces", ""), (3, 0, Value::Null));
    assert_eq!(run("HALFCLOSE_BACKEND=no-namespaces", "--env 'HOME={scratch}'"), (0, 2, "in-place".into()));
    assert_eq!(run("", "--in-place"), (0, 2, "in-place".into()));
}

#[test]
fn a_client_that_needs_the_network_gets_one_only_if_it_has_no_token_to_lose() {
    let desk = Desk::on_the_full_back_end();
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let renew = format!("import socket; socket.create_connection(('127.0.0.1', {port}))");
    desk.write(
        "host.sh",
        format!(r#"python3 -c "{renew}" && echo new > token && exec halfclose specimen-client "$1""#),
    );
    let run =
        |flags: &str| desk.sh(&format!("CI= {QUICK} {flags} --only direct/polite/close -- sh host.sh {{server}}"));
    run("").code(3).stdout(contains("HOME={scratch}"));
    service.set_nonblocking(true).unwrap();
    assert!(service.accept().is_err());
    run("--env 'HOME={scratch}'").code(0);
    assert!(service.accept().is_ok() && !desk.path("token").exists());
}

#[test]
fn an_agent_fails_in_the_prompt_and_not_in_the_request_before_it() {
    let client = checked("--protocol acp --only fails/dies-in-request", "--protocol acp waits-for-ever", 1);
    assert!(texts(&client["findings"][0]["timeline"], "text").iter().any(|text| text.starts_with("session/prompt")));
}

#[test]
fn a_gate_of_an_earlier_release_excuses_the_cells_that_it_lacked() {
    let desk = Desk::on_the_full_back_end();
    for (release, status) in [("0.3.0", 0), ("0.4.0", 1)] {
        desk.write("known.yml", format!("halfclose-release: {release}\nclient: []\n"));
        let flags = "--expected-failures known.yml --only fails/dies-in-request";
        desk.sh(&format!("{QUICK} {flags} -- {CLIENT} forgets-subscription")).code(status);
    }
}

#[test]
fn a_client_that_does_not_crash_is_skipped_and_not_passed() {
    let client = checked("--only direct/polite/crash", "catches-errors", 3);
    assert_eq!(texts(&client["matrix"], "outcome"), ["skip"]);
    assert_eq!(texts(&client["skipped"], "reason"), ["the client did not crash on the error response"]);
}

#[test]
fn signals_reach_the_client_behind_a_launcher_whatever_tmpdir_is_called() {
    let desk = Desk::on_the_full_back_end();
    desk.write("a b/.keep", "");
    let launcher = "sh -c 'halfclose specimen-client $S; exit $?'";
    let run = format!("TMPDIR=\"$PWD/a b\" {QUICK} --only direct/ignores-eof/sigterm --env S={{server}} -- {launcher}");
    desk.sh(&run).code(0);
    assert_eq!(texts(&client_in(&desk)["matrix"], "outcome"), ["clean"]);
}

#[test]
fn a_finding_has_a_log_and_a_command_that_shows_it_again_and_can_be_excused() {
    let desk = Desk::on_the_full_back_end();
    let run = |flags: &str| desk.sh(&format!("{QUICK} {flags} --only 'direct/polite/*' -- {CLIENT} panics-on-close"));
    assert!(stdout(&run("").code(1)).contains("direct/polite  CRASH    ok"));
    let finding = client_in(&desk)["findings"][0].take();
    let log = fs::read_to_string(desk.path(finding["log"].as_str().unwrap())).unwrap();
    assert!(log.contains("the transport is already closed"), "{log}");
    desk.sh(finding["again"].as_str().unwrap()).code(1).stdout(contains("FAIL close:no-crash"));
    run("--allow close:no-crash").code(0);
    run("--expected-failures known.yml --update-expected-failures").code(0);
    desk.sh("cat known.yml").stdout(contains("client:")).stdout(contains("close:no-crash"));
}

#[test]
fn a_client_that_cannot_be_judged_is_told_why() {
    let desk = Desk::on_the_full_back_end();
    desk.sh("halfclose client -- true").code(2).stderr(contains("{server} is in no argument"));
    desk.sh("halfclose client --only nonsense -- true {server}").code(2).stderr(contains("matches no cell"));
    desk.sh("halfclose client -- no-such-client {server}").code(3).stdout(contains("command not found"));
    let run = desk.sh("halfclose client -- sh -c 'echo no config >&2; exit 7' {server}").code(3);
    run.stdout(contains("(exit 7) and did not spawn the server")).stdout(contains("| no config"));
    desk.sh("halfclose client -- sh -c '{server}; true'").code(3).stdout(contains("did not make a request"));
    let stays = r#"sh -c '(echo "{\"id\":1,\"jsonrpc\":\"2.0\",\"method\":\"ping\"}"; sleep 60) | {server}'"#;
    let run = desk.sh(&format!("halfclose client --only direct/polite/close --deadline 200ms -- {stays}"));
    run.code(3).stdout(contains("the host kept its server"));
}

#[test]
fn ctrl_c_leaves_no_process_and_no_folder() {
    let desk = Desk::on_the_full_back_end();
    // The second client is that of the cell. It reports its stubborn server once that has answered.
    let client = r#"
        test -e plain || { touch plain; exec halfclose specimen-client "$1"; }
        (echo '{"id":1,"method":"ping"}'; sleep 60) | "$1" | (read -r reply; echo "$1" > ready; sleep 60)"#;
    desk.write("client.sh", client);
    let script =
        "mkfifo ready; halfclose client --in-place --only child/stubborn/close -- sh client.sh {server} > report &
        read -r server < ready; echo \"$server\"; kill -INT $!; wait $!";
    let server = stdout(&desk.sh(script).code(130)).trim().to_owned();
    assert!(server.ends_with("/server") && !std::path::Path::new(&server).exists(), "{server}");
    let commands = fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
    let left: Vec<_> = commands.filter(|command| String::from_utf8_lossy(command).contains(&server)).collect();
    assert!(left.is_empty(), "{left:?}");
}

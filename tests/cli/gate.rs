//! Regressions that have the id of an expected failure. Each fails a gate that was recorded before it.

use crate::{Desk, list, stdout};
use predicates::prelude::*;
use predicates::str::contains;

const CHECK: &str = "halfclose check --runs 0 --grace 1s --expected-failures known.yml";

/// Records one server, which then passes, and checks another. Returns that check's report for the terminal.
fn assert_caught(desk: &Desk, flags: &str, [before, after]: [&str; 2], id: &str, new: &str) -> String {
    desk.sh(&format!("{CHECK} {flags} --update-expected-failures -- halfclose specimen {before}")).success();
    assert!(desk.read("known.yml").contains(&format!("{id} | ")), "{}", desk.read("known.yml"));
    desk.sh(&format!("{CHECK} {flags} --json old.json -- halfclose specimen {before}"))
        .success()
        .stderr(contains("found").not());
    let after = if after.starts_with("sh ") { after.into() } else { format!("halfclose specimen {after}") };
    let text = stdout(&desk.sh(&format!("{CHECK} {flags} --json new.json -- {after}")).code(1));
    let report = desk.server_in("new.json");
    let mut failing = list(&report["findings"]).iter().filter(|found| found["failing"] == true);
    assert!(failing.any(|found| found["id"] == id && found["novelty"]["new"] == new), "{text}");
    desk.sh("halfclose diff old.json new.json").code(1);
    desk.sh("halfclose report new.json --expected-failures known.yml").code(1);
    text
}

macro_rules! regressions {
    ($($name:ident: $flags:expr, $servers:expr, $id:expr, $new:expr;)+) => {$(
        #[test]
        fn $name() {
            assert_caught(&Desk::new(), $flags, $servers, $id, $new);
        }
    )+};
}

regressions! {
    a_second_orphan: "--only eof-idle",
        ["leaves-child", "sh -c 'tail -f /dev/null --pid $PPID & exec halfclose specimen leaves-child'"],
        "eof:no-orphans", "signature";
    a_hang_on_sockets_reaches_pipes: "--only eof-idle --only eof-idle-socket",
        ["misses-socket-eof", "ignores-eof"], "eof:exit-on-eof", "cases";
    a_busy_loop_beside_a_known_hang: "--only eof-idle-socket --only eof-mid-frame",
        ["misses-socket-eof", "misses-socket-eof spins-on-eof"], "eof:exit-on-eof", "signature";
    a_second_crash: "--only eof-idle", ["panics-in-thread", "aborts-on-eof"], "eof:no-crash", "signature";
    a_second_kind_of_bad_response: "--only eof-idle",
        ["answers-twice", "answers-twice null-result"], "none:valid-responses", "signature";
    a_hang_in_a_call_reaches_an_idle_server: "--call slow --only sigterm --only sigterm-slow-request",
        ["slow-sigterm-in-call", "ignores-sigterm"], "sigterm:exit-on-signal", "cases";
    a_leak_in_a_call_reaches_every_session: "--call slow --only eof-idle --only eof-slow-request",
        ["orphan-in-call", "orphan-in-call leaves-child"], "eof:no-orphans", "cases";
    a_crash_no_longer_needs_a_socket: "--only sigterm --only sigterm-socket",
        ["when:sigterm+socket", "when:sigterm"], "sigterm:no-crash", "cases";
    replies_are_lost_without_a_slow_reader: "--only eof-burst --only eof-slow-reader",
        ["exits-before-flush", "exits-before-flush drops-replies"], "eof:answers-before-eof", "cases";
}

#[test]
fn a_second_orphan_under_the_same_interpreter_is_another_finding() {
    let desk = Desk::new();
    for script in ["indexer.py", "browser.py"] {
        desk.write(script, "import time; time.sleep(60)");
    }
    let check = |flags: &str, scripts: &str| {
        desk.write(
            "start.sh",
            format!("for it in {scripts}; do python3 -S $it >&2 & done; exec halfclose specimen correct"),
        );
        desk.sh(&format!("{CHECK} --only eof-idle {flags} -- sh start.sh"))
    };
    check("--update-expected-failures --json old.json", "indexer.py").success();
    assert!(desk.read("known.yml").contains("running indexer.py"), "{}", desk.read("known.yml"));
    check("", "indexer.py").success();
    check("--json new.json", "indexer.py browser.py").code(1);
    assert!(desk.read("new.json").contains("running browser.py"));
    desk.sh("halfclose diff old.json new.json").code(1);

    // Release 0.2.0 stored the name alone.
    desk.write("stored.json", desk.read("old.json").replace(" running indexer.py", ""));
    desk.sh("halfclose diff stored.json old.json").success();
}

#[test]
fn a_hang_in_one_case_becomes_a_hang_after_every_eof() {
    let desk = Desk::new();
    let text = assert_caught(&desk, "", ["waits-for-subscription", "ignores-eof"], "eof:exit-on-eof", "cases");
    assert!(text.contains("it is an expected failure, but not in eof-idle and"), "{text}");
    let trigger = &desk.server_in("old.json")["findings"][0]["trigger"];
    assert_eq!(trigger, "only while a subscription is open, as in the case subscription-eof");
    assert!(text.contains("When:  in ") && !text.contains("only while"), "{text}");
    let release = env!("CARGO_PKG_VERSION");
    let entry = "eof:exit-on-eof | asleep | in subscription-eof";
    let file = desk.read("known.yml");
    assert!(
        file.starts_with(&format!("halfclose-version: 2\nhalfclose-release: {release}\nserver:\n  - {entry}\n")),
        "{file}"
    );
}

#[test]
fn a_race_that_the_record_missed_in_a_case_is_no_regression() {
    let desk = Desk::new();
    desk.write("known.yml", "halfclose-version: 2\nserver:\n  - eof:exit-code | exit 1 | in eof-burst\n");
    // Every third start is well. The first is the control run.
    desk.write(
        "server.sh",
        "echo >> starts; [ $(($(wc -l < starts) % 3)) = 1 ] || set fails-on-eof; exec halfclose specimen $1",
    );
    let flags = "--in-place --only eof-idle --mcp-version 2025-06-18 --jobs 1 --json r.json";
    desk.sh(&format!("{CHECK} {flags} -- sh server.sh")).success();
    let rate = &desk.server_in("r.json")["findings"][0]["case_rates"]["eof-idle@2025-06-18"];
    assert!(rate["hits"].as_u64().unwrap() < rate["tries"].as_u64().unwrap());
}

#[test]
fn what_an_earlier_release_spared_a_lock_holder_waits_for_the_next_update() {
    let desk = Desk::new();
    let check = |flags: &str, state: &str| {
        let cases = "--only second-copy --only restart-after-sigkill";
        desk.sh(&format!("{CHECK} {cases} {flags} --env SPECIMEN_STATE={state} -- halfclose specimen stale-lock"))
    };
    desk.write("known.yml", "halfclose-version: 1\nserver: []\n");
    check("", ".").success().stdout(contains("newly checked sigkill:restarts"));
    // With a folder of its own, that release did kill it.
    check("", "{scratch}").code(1).stdout(contains("FAIL sigkill:restarts"));
    desk.write("known.yml", "halfclose-release: 0.3.0\nserver: []\n");
    check("", ".").code(1).stdout(contains("FAIL sigkill:restarts"));
}

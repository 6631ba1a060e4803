//! The worst-behaved servers there are. Each run has the design's memory limit and has to leave nothing behind.

use crate::{Desk, list, stdout};
use assert_cmd::assert::Assert;
use predicates::str::contains;
use serde_json::Value;
use std::fs;

struct Checked {
    run: Assert,
    server: Value,
    failing: Vec<String>,
}

/// `script` is the server; in it, `$S` runs the correct specimen.
fn check(script: &str) -> Checked {
    check_with("", script)
}

fn check_with(flags: &str, script: &str) -> Checked {
    let desk = Desk::new();
    let mark = format!("HOSTILE={}", desk.path("").display());
    desk.write("server.sh", format!("S='halfclose specimen legacy-only'\n{script}\n"));
    let check = format!("halfclose check --only eof-idle -j 1 --mcp-version 2025-11-25 --json r.json {flags}");
    let run = desk.sh(&format!("ulimit -d 200000; {check} --env {mark} -- sh server.sh"));
    let environments =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("environ")).ok());
    assert_eq!(environments.filter(|variables| String::from_utf8_lossy(variables).contains(&mark)).count(), 0);
    let server = desk.server_in("r.json");
    let failing = list(&server["findings"]).iter().filter(|finding| finding["failing"] == true);
    let failing = failing.map(|finding| finding["id"].as_str().unwrap().into()).collect();
    Checked { run, server, failing }
}

impl Checked {
    fn fails_with(self, ids: &[&str]) -> Assert {
        let run = self.run.code(1);
        assert_eq!(self.failing, ids, "{run}");
        run
    }

    fn cannot_be_judged(self, cause: &str) {
        self.run.code(3).stdout(contains(cause));
        assert!(self.failing.is_empty());
    }
}

#[test]
fn endless_stderr_is_legal() {
    for flood in ["yes 'a log line'", "cat /dev/zero", "cat /dev/urandom"] {
        check(&format!("(ulimit -t 100; exec {flood}) >&2 & $S; kill $!; wait")).run.success();
    }
}

#[test]
fn endless_stdout_in_place_of_a_handshake_is_not_judged() {
    for flood in ["yes", "cat /dev/zero", "cat /dev/urandom"] {
        check_with("--startup-timeout 1s", &format!("exec timeout 100 {flood}")).cannot_be_judged("did not answer");
    }
}

#[test]
fn endless_stdout_after_eof_is_a_hang_and_pollution() {
    let checked = check_with("--grace 300ms", "$S; exec timeout 100 yes");
    checked.fails_with(&["eof:exit-on-eof", "eof:clean-stdout"]);
}

#[test]
fn a_frame_past_a_limit_names_the_limit() {
    let large = check("head -c 68000000 /dev/zero; echo; exec $S");
    large.fails_with(&["none:clean-stdout"]).stdout(contains("64 MiB"));
    let nested = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let deep = check(&format!(r#"echo '{{"jsonrpc":"2.0","method":"x","params":{nested}}}'; exec $S"#));
    deep.fails_with(&["none:clean-stdout"]).stdout(contains("128"));
}

#[test]
fn binary_noise_just_within_the_frame_limit_fits_the_memory() {
    check(r"head -c 60000000 /dev/zero | tr '\0' '\377'; echo; exec $S").fails_with(&["none:clean-stdout"]);
}

#[test]
fn a_server_that_never_reads_is_not_judged() {
    check_with("--startup-timeout 1s", "exec sleep 100").cannot_be_judged("did not answer");
}

#[test]
fn a_server_that_stops_itself_hangs() {
    let checked = check_with("--grace 300ms", "$S; (sleep 100; kill -CONT $$) & kill -STOP $$");
    checked.fails_with(&["eof:exit-on-eof"]).stdout(contains("SIGKILL"));
}

#[test]
fn two_hundred_descendants_are_legal_only_if_they_leave() {
    // Each `cat` ends when the server closes the pipe that it inherited.
    check("exec 3>&1; $S 4>&1 >&3 | { exec 5<&0; for i in $(seq 200); do cat <&5 & done; }").run.success();
    check_with("--grace 300ms", "for i in $(seq 200); do sleep 100 & done; exec $S").fails_with(&["eof:no-orphans"]);
}

#[test]
fn a_chain_that_keeps_forking_and_exiting_is_never_a_pass() {
    let link = "[ $1 -gt 0 ] && sh link.sh $(($1 - 1)) &";
    let checked = check_with("--grace 100ms", &format!("echo '{link}' > link.sh; $S; sh link.sh 100000"));
    let findings = list(&checked.server["findings"]);
    assert!(!findings.is_empty() && findings.iter().all(|found| found["id"] == "eof:no-orphans"), "{}", checked.run);
    // A link is seen by name only if it lives long enough, so the run that is to confirm it may see another finding.
    let (verdict, status) = if checked.failing.is_empty() { ("inconclusive", 3) } else { ("fail", 1) };
    let rule = list(&checked.server["rules"]).iter().find(|rule| rule["rule"] == "no-orphans").unwrap();
    assert_eq!(rule["verdict"], verdict);
    checked.run.code(status);
}

#[test]
fn a_loop_of_short_lived_children_is_a_hang() {
    let checked = check_with("--grace 700ms", "$S; for i in $(seq 100000); do env true; done");
    checked.fails_with(&["eof:exit-on-eof"]);
}

#[test]
fn a_server_that_signals_its_own_group_harms_only_itself() {
    check("sleep 100 & $S; kill 0").fails_with(&["eof:exit-code"]);
}

#[test]
fn a_server_that_signals_its_parent_leaves_nothing_behind() {
    for harmless in ["USR1", "STOP"] {
        check(&format!("kill -{harmless} $PPID; exec $S")).run.success();
    }
    for fatal in ["TERM", "KILL"] {
        check(&format!("setsid sleep 100 & kill -{fatal} $PPID; exec $S")).cannot_be_judged("its parent");
    }
}

#[test]
fn running_out_of_descriptors_is_named_and_is_no_finding() {
    let check = "halfclose check --only 'eof-idle*' --only host-death -- halfclose specimen";
    // Each limit stops the run at a later point, until one is enough.
    let enough = (8..=24).find(|limit| {
        let run = Desk::new().sh(&format!("exec 2>&1; ulimit -n {limit}; {check}"));
        let words = stdout(&run).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(!words.contains("FAIL"), "{run}");
        let Err(refused) = run.try_success() else { return true };
        assert!(words.contains("Too many open files"), "{refused}");
        refused.assert().code(3);
        false
    });
    assert!(enough > Some(8), "{enough:?}");
    Desk::new().sh(&format!("ulimit -n 24; {check}")).success();
}

#[test]
fn a_full_disk_is_named() {
    let desk = Desk::new();
    desk.sh("halfclose check --only eof-idle --json /dev/full -- halfclose specimen")
        .code(2)
        .stderr(contains("No space"));
}

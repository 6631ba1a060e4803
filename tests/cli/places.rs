//! The places where it has to run. In each, a correct server passes and a leaking one fails.

use crate::runs::processes_with;
use crate::{Desk, HALFCLOSE, list};
use predicates::str::contains;
use serde_json::Value;
use std::io::{self, Write};

/// At this level, a server that never saw SIGHUP fails too.
const PASSING: &str = "check --runs 0 --only eof-idle --only sigint --only sighup --only host-death --fail-on advice";
const FAILING: &str = "check --runs 0 --only eof-idle --grace 500ms";

fn failing_ids(server: &Value) -> Vec<&str> {
    let failing = list(&server["findings"]).iter().filter(|finding| finding["failing"] == true);
    failing.map(|finding| finding["id"].as_str().unwrap()).collect()
}

/// `place` is a script in which `CHECK` stands for the command. Returns the failing server's report.
fn assert_judges_in(desk: &Desk, place: &str) -> Value {
    let tag = desk.path("tag").display().to_string();
    let run = |flags: &str, specimen: &str| {
        let check = format!("halfclose {flags} --json {specimen}.json -- halfclose specimen --tag {tag} {specimen}");
        desk.sh(&place.replace("CHECK", &check))
    };
    run(PASSING, "correct").success();
    let correct = desk.server_in("correct.json");
    let on_signal = list(&correct["rules"]).iter().find(|rule| rule["rule"] == "exit-on-signal").unwrap();
    assert_eq!(on_signal["verdict"], "pass");

    run(FAILING, "leaks-daemon").code(1);
    let leaking = desk.server_in("leaks-daemon.json");
    assert_eq!(failing_ids(&leaking), ["eof:no-orphans"]);
    assert_eq!(processes_with(&tag), 0);
    leaking
}

/// The start of a command that runs as another user, which only root can do.
fn as_user(desk: &Desk, id: u32) -> Option<String> {
    let switch = format!("setpriv --reuid {id} --regid {id} --clear-groups");
    desk.sh(&format!("{switch} true")).try_success().ok()?;
    // The build may be in a folder that only root can enter.
    desk.sh(&format!("chmod 777 . && mkdir -m 755 bin && install -m 755 '{HALFCLOSE}' bin")).success();
    Some(format!("PATH=$PWD/bin:$PATH {switch}"))
}

fn skip(test: &str, reason: &str) {
    // Unlike `eprintln!`, this gets past the test harness.
    let _ = writeln!(io::stderr(), "SKIPPED {test}: {reason}");
}

#[test]
fn as_an_ordinary_user() {
    let desk = Desk::new();
    let switch = as_user(&desk, 65534);
    assert_judges_in(&desk, &format!("{} CHECK", switch.as_deref().unwrap_or_default()));
    if switch.is_some() {
        desk.sh("stat -c %u correct.json").stdout("65534\n");
    }
}

#[test]
fn under_a_limit_on_processes() {
    let desk = Desk::new();
    // The limit counts all that a user runs, so this one is nobody else's.
    let Some(switch) = as_user(&desk, 40_000 + std::process::id() % 20_000) else {
        return skip("under_a_limit_on_processes", "it takes root to become another user");
    };
    // The shell fails at its end if its copies have left it no room.
    desk.write("server.sh", "halfclose specimen legacy-only; for i in 1 2 3 4 5 6; do sleep 0.2 & done; wait");
    let check = |limit| {
        desk.sh(&format!("{switch} prlimit --nproc={limit} halfclose check -j 32 --only 'eof-*' -- sh server.sh"))
    };
    check(60).success();
    check(12).code(3).stdout(contains("limit on processes"));
}

/// A command that runs its arguments as PID 1, if the kernel lets us have a namespace.
fn namespace(test: &str) -> Option<&'static str> {
    let works = |unshare: &&str| Desk::new().sh(&format!("{unshare} --mount-proc true")).try_success().is_ok();
    let found = ["unshare --pid --fork", "unshare --map-root-user --pid --fork"].into_iter().find(works);
    if found.is_none() {
        skip(test, "the kernel refuses a PID namespace");
    }
    found
}

#[test]
fn as_pid_1_of_a_namespace() {
    let Some(unshare) = namespace("as_pid_1_of_a_namespace") else { return };
    assert_judges_in(&Desk::new(), &format!("{unshare} --mount-proc CHECK"));
}

#[test]
fn not_with_the_proc_of_another_namespace() {
    let Some(unshare) = namespace("not_with_the_proc_of_another_namespace") else { return };
    let run = Desk::new().sh(&format!("{unshare} halfclose {PASSING} -- halfclose specimen"));
    run.code(3).stderr(contains("another PID namespace"));
}

#[test]
fn under_nohup() {
    assert_judges_in(&Desk::new(), "nohup CHECK");
}

#[test]
fn as_a_background_job() {
    assert_judges_in(&Desk::new(), "CHECK & wait $!");
}

#[test]
fn with_no_terminal_and_stdin_closed() {
    assert_judges_in(&Desk::new(), "setsid --wait CHECK <&-");
}

#[test]
fn without_the_children_files() {
    assert_judges_in(&Desk::new(), "HALFCLOSE_BACKEND=no-children CHECK");
}

#[test]
fn without_scheduler_statistics() {
    let desk = Desk::new();
    let leaking = assert_judges_in(&desk, "HALFCLOSE_BACKEND=no-schedstat CHECK");
    assert!(leaking["notes"].to_string().contains("no scheduler statistics"));
    let check = "halfclose check --runs 0 --only eof-mid-frame --grace 700ms -- halfclose specimen spins-on-eof";
    desk.sh(&format!("HALFCLOSE_BACKEND=no-schedstat {check}")).code(1).stdout(contains("spinning"));
}

#[test]
fn without_pidfds_a_signal_still_reaches_a_client_behind_a_launcher() {
    let client = "halfclose client --only direct/ignores-eof/sigterm --grace 500ms --env S={server}";
    let run = |quirks: &str| {
        let launcher = format!("sh -c 'halfclose specimen-client $S {quirks}; exit $?'");
        Desk::new().sh(&format!("HALFCLOSE_BACKEND=no-pidfd {client} --fail-on advice -- {launcher}"))
    };
    run("").success();
    run("only-in-close").code(1).stdout(contains("sigterm:no-orphans"));
}

#[test]
fn on_the_portable_back_end() {
    assert_judges_in(&Desk::new(), "HALFCLOSE_BACKEND=portable CHECK");
}

#[test]
fn twice_at_once_in_one_folder() {
    let desk = Desk::new();
    // Both write the same report, replay file and log.
    let twice = "run() { CHECK; }; run & run; mine=$?; wait $!; [ $? = $mine ] || exit 9; exit $mine";
    let leaking = assert_judges_in(&desk, twice);
    let replay = leaking["findings"][0]["replay"].as_str().unwrap();
    desk.sh(&format!("halfclose replay {replay} -- halfclose specimen leaks-daemon")).code(1);
    desk.sh("find .halfclose -type f | sed 's/.*[.]//' | sort").stdout("gitignore\nlog\ntoml\n");
}

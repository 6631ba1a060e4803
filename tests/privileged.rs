//! The places that take a privilege to set up: another user, and a PID namespace.
//!
//! Without the privilege a test is listed as ignored, which the built-in harness cannot decide at run time.

mod support;

use libtest_mimic::Trial;
use predicates::str::contains;
use std::process::ExitCode;
use support::place::{PASSING, assert_judges_in};
use support::{Desk, HALFCLOSE, harness};

const NOBODY: u32 = 65534;

fn main() -> ExitCode {
    let works = |command: &str| Desk::new().sh(&format!("{command} true")).try_success().is_ok();
    let can_switch = works(&setpriv(NOBODY));
    let ways = ["unshare --pid --fork", "unshare --map-root-user --pid --fork"];
    let way = ways.into_iter().find(|way| works(&format!("{way} --mount-proc")));
    let (can_unshare, unshare) = (way.is_some(), way.unwrap_or(ways[0]));
    let tests = vec![
        test("as_an_ordinary_user", can_switch, as_an_ordinary_user),
        test("under_a_limit_on_processes", can_switch, under_a_limit_on_processes),
        test("as_pid_1_of_a_namespace", can_unshare, move || as_pid_1_of_a_namespace(unshare)),
        test("not_with_a_foreign_proc", can_unshare, move || not_with_a_foreign_proc(unshare)),
    ];
    harness::run(tests)
}

fn test(name: &str, can_run: bool, body: impl FnOnce() + Send + 'static) -> Trial {
    harness::test(name, body).with_ignored_flag(!can_run)
}

fn setpriv(id: u32) -> String {
    format!("setpriv --reuid {id} --regid {id} --clear-groups")
}

/// The start of a command that runs as another user.
fn as_user(desk: &Desk, id: u32) -> String {
    // The build may be in a folder that only root can enter.
    desk.sh(&format!("chmod 777 . && mkdir -m 755 bin && install -m 755 '{HALFCLOSE}' bin")).success();
    format!("PATH=$PWD/bin:$PATH {}", setpriv(id))
}

fn as_an_ordinary_user() {
    let desk = Desk::new();
    assert_judges_in(&desk, &format!("{} CHECK", as_user(&desk, NOBODY)));
    desk.sh("stat -c %u correct.json").stdout(format!("{NOBODY}\n"));
}

fn under_a_limit_on_processes() {
    let desk = Desk::new();
    // The limit counts all that a user runs, so this one is nobody else's.
    let switch = as_user(&desk, 40_000 + std::process::id() % 20_000);
    // The shell fails at its end if its copies have left it no room.
    desk.write("server.sh", "halfclose specimen legacy-only; for i in 1 2 3 4 5 6; do sleep 0.2 & done; wait");
    let check = |limit| {
        desk.sh(&format!("{switch} prlimit --nproc={limit} halfclose check -j 32 --only 'eof-*' -- sh server.sh"))
    };
    check(60).success();
    check(12).code(3).stdout(contains("limit on processes"));
}

fn as_pid_1_of_a_namespace(unshare: &str) {
    assert_judges_in(&Desk::new(), &format!("{unshare} --mount-proc CHECK"));
}

fn not_with_a_foreign_proc(unshare: &str) {
    let run = Desk::new().sh(&format!("{unshare} halfclose {PASSING} -- halfclose specimen"));
    run.code(3).stderr(contains("another PID namespace"));
}

//! The places that take a privilege to set up: another user, and a PID namespace.
//!
//! Without the privilege a test is listed as ignored.

use crate::support::place::{PASSING, assert_judges_in};
use crate::support::{self, Desk, HALFCLOSE};
use assert_cmd::assert::Assert;
use libtest_mimic::Trial;
use predicates::str::contains;

const NOBODY: u32 = 65534;

pub fn tests() -> Vec<Trial> {
    let works = |command: &str| cfg!(unix) && Desk::new().sh(&format!("{command} true")).try_success().is_ok();
    let can_switch = works(&setpriv(NOBODY));
    let ways = ["unshare --pid --fork", "unshare --map-root-user --pid --fork"];
    let way = ways.into_iter().find(|way| works(&format!("{way} --mount-proc")));
    let (can_unshare, unshare) = (way.is_some(), way.unwrap_or(ways[0]));
    let as_nobody = format!("{} {} --mount-proc", setpriv(NOBODY), ways[1]);
    vec![
        test("as_an_ordinary_user", can_switch, as_an_ordinary_user),
        test("under_a_limit_on_processes", can_switch, under_a_limit_on_processes),
        test("an_ordinary_users_files_are_not_touched", can_switch && works(&as_nobody), an_ordinary_users_files),
        test("a_mount_below_a_covered_folder_is_seen_and_not_touched", can_unshare, move || below_a_mount(unshare)),
        test("a_folder_that_a_write_fails_in_is_added", can_unshare, move || outside_every_overlay(unshare)),
        test("as_pid_1_of_a_namespace", can_unshare, move || as_pid_1_of_a_namespace(unshare)),
        test("not_with_a_foreign_proc", can_unshare, move || not_with_a_foreign_proc(unshare)),
        test("a_reused_pid_fools_only_a_watchdog_that_polls_it", can_unshare, a_reused_pid_fools_a_polling_watchdog),
        test("a_watchdog_that_waits_for_pid_1_fires", can_unshare, a_watchdog_that_waits_for_pid_1_fires),
        test(
            "an_ordinary_user_gets_a_pid_namespace",
            can_switch && works(&as_nobody),
            an_ordinary_user_gets_a_namespace,
        ),
    ]
}

fn test(name: &str, can_run: bool, body: impl FnOnce() + Send + 'static) -> Trial {
    crate::test(format!("privileged::{name}"), body).with_ignored_flag(!can_run)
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

fn an_ordinary_users_files() {
    let programs = Desk::new();
    support::store::assert_untouched_by(
        &as_user(&programs, NOBODY).replace("$PWD", &programs.path("").to_string_lossy()),
    );
}

fn below_a_mount(unshare: &str) {
    let desk = Desk::on_the_full_back_end();
    desk.write("server.sh", "grep -qx real 'a disk/notes' || exit 1; echo > 'a disk/notes'; exec halfclose specimen");
    desk.write(
        "check.sh",
        "mkdir 'a disk' && mount -t tmpfs none 'a disk' && echo real > 'a disk/notes' &&
         halfclose check --only eof-idle --only sigterm -- sh server.sh && grep -qx real 'a disk/notes'",
    );
    desk.sh(&format!("{unshare} --mount-proc sh check.sh")).success();
}

fn outside_every_overlay(unshare: &str) {
    let desk = Desk::on_the_full_back_end();
    // The search for data folders leaves /run alone.
    desk.write("server.sh", "echo start >> /run/notes/starts || exit 1; exec halfclose specimen");
    desk.write(
        "check.sh",
        "mount -t tmpfs none /run && mkdir /run/notes || exit
         halfclose check --only sigterm --json r.json -- sh server.sh && test $(wc -l < /run/notes/starts) = 1",
    );
    desk.sh(&format!("{unshare} --mount-proc sh check.sh")).success();
    assert_eq!(desk.server_in("r.json")["isolation"], "private");
}

fn as_pid_1_of_a_namespace(unshare: &str) {
    assert_judges_in(&Desk::new(), &format!("{unshare} --mount-proc CHECK"));
}

fn not_with_a_foreign_proc(unshare: &str) {
    let run = Desk::new().sh(&format!("{unshare} halfclose {PASSING} -- halfclose specimen"));
    run.code(3).stderr(contains("another PID namespace"));
}

/// Checks a server that has no watchdog but a shell loop, which ends it once `is_gone` holds.
fn with_a_watchdog(desk: &Desk, is_gone: &str, flags: &str) -> Assert {
    let watchdog = format!("until ! kill -0 $$ || {is_gone}; do sleep 0.05; done; kill $$");
    desk.write("server.sh", format!("({watchdog}) <&- >&- 2>&- &\nexec halfclose specimen no-watchdog legacy-only"));
    desk.sh(&format!("halfclose check --grace 1s --fail-on advice --json r.json {flags} -- sh server.sh"))
}

fn a_reused_pid_fools_a_polling_watchdog() {
    let desk = Desk::on_the_full_back_end();
    with_a_watchdog(&desk, "! kill -0 $PPID", "--only 'parent-watch*'").code(1).stdout(contains("took its pid"));
    let findings = desk.server_in("r.json")["findings"].take();
    let [finding] = support::list(&findings) else { panic!("{findings}") };
    assert_eq!(finding["trials"].to_string(), r#"["parent-watch-pid-reused@2025-11-25"]"#);
    let near_miss = desk.sh("halfclose check --only parent-watch-pid-reused -- halfclose specimen");
    near_miss.success().stdout(contains("pass  parent-watch"));
}

fn a_watchdog_that_waits_for_pid_1_fires() {
    let (desk, is_gone) = (Desk::on_the_full_back_end(), "grep -q '^PPid:.1$' /proc/$$/status");
    with_a_watchdog(&desk, is_gone, "--only 'parent-watch*'").code(1).stdout(contains("pid 1"));
    let findings = desk.server_in("r.json")["findings"].take();
    let [finding] = support::list(&findings) else { panic!("{findings}") };
    assert!(finding["message"].to_string().contains("It does notice if pid 1 adopts it"), "{finding}");
}

fn an_ordinary_user_gets_a_namespace() {
    let desk = Desk::on_the_full_back_end();
    let check = "halfclose check --only 'parent-watch-*' --json r.json -- sh -c '[ $(id -u) = 65534 ] && exec halfclose specimen'";
    desk.sh(&format!("{} {check}", as_user(&desk, NOBODY))).success();
    assert_eq!(desk.server_in("r.json")["trials_run"], 2);
}

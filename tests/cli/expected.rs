//! Expected failures, from recording them to fixing them.

use crate::Desk;
use predicates::prelude::*;
use predicates::str::contains;
use std::fs;

const CHECK: &str = "halfclose check --runs 0 --grace 1s --expected-failures known.yml";
const STAMP: &str = concat!("halfclose-version: 2\nhalfclose-release: ", env!("CARGO_PKG_VERSION"), "\n");

#[test]
fn recorded_failures_pass_until_one_is_added_or_fixed() {
    let desk = Desk::new();
    let theirs = "# Why these fail\nserver:\n  - tools-call-sampling # not yet\n";
    let file = || fs::read_to_string(desk.path("known.yml")).unwrap();
    desk.write("known.yml", theirs);
    desk.sh(&format!("{CHECK} --update-expected-failures -- halfclose specimen fails-on-eof")).success();
    assert!(
        file().starts_with(&format!("{theirs}  - eof:exit-code | exit 1")) && file().ends_with(STAMP),
        "{}",
        file()
    );
    desk.sh(&format!("{CHECK} -- halfclose specimen fails-on-eof"))
        .success()
        .stdout(contains("expected eof:exit-code"));

    desk.sh(&format!("{CHECK} --only eof-idle -- sh -c 'sleep 30 & exec halfclose specimen fails-on-eof'"))
        .code(1)
        .stdout(contains("FAIL eof:no-orphans").and(contains("expected eof:exit-code")));

    desk.sh(&format!("{CHECK} --only eof-idle --update-expected-failures -- halfclose specimen")).success();
    desk.sh(&format!("{CHECK} -- halfclose specimen")).code(1).stdout(contains("STALE eof:exit-code"));
    desk.sh(&format!("{CHECK} --update-expected-failures -- halfclose specimen")).success();
    assert_eq!(file(), format!("{theirs}{STAMP}"));
}

#[test]
fn a_finding_that_comes_and_goes_is_recorded_as_intermittent() {
    let desk = Desk::new();
    // The first trial is the second start, after the control run.
    desk.write(
        "server.sh",
        "echo >> starts; [ $(wc -l < starts) = 2 ] && set fails-on-eof; exec halfclose specimen $1",
    );
    let flags = "--in-place --only eof-idle --mcp-version 2025-06-18 --jobs 1 --update-expected-failures";
    desk.sh(&format!("{CHECK} {flags} -- sh server.sh")).success();
    desk.sh("cat known.yml").stdout(format!("{STAMP}intermittent:\n  - eof:exit-code | exit 1\n"));
}

#[test]
fn a_typo_is_pointed_out_and_excuses_nothing() {
    let desk = Desk::new();
    desk.write("known.yml", "server:\n  - eof:exit-cod\n");
    desk.sh(&format!("{CHECK} --only eof-idle -- halfclose specimen fails-on-eof"))
        .code(1)
        .stderr(contains("warning: known.yml:2: `eof:exit-cod` excuses nothing"));
}

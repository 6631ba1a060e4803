//! Servers that store something, checked with a write and a read.

use crate::conversations::failing;
use crate::{Desk, list, stdout};
use predicates::prelude::*;
use predicates::str::contains;

const WORK: &str = r#"--call 'add_note={"text":"{unique}"}' --read list_notes"#;
const IN_SQLITE: &str = r#"--call 'add={"text":"{unique}"}' --read notes --env 'DATA={scratch}'"#;

fn rule(desk: &Desk, name: &str) -> serde_json::Value {
    list(&desk.server_in("r.json")["rules"]).iter().find(|rule| rule["rule"] == name).unwrap().clone()
}

#[test]
fn sqlite_keeps_its_data_at_every_write() {
    let desk = Desk::on_the_full_back_end();
    assert_eq!(
        failing(&desk, &format!("{IN_SQLITE} --only sigkill-writing --only overlap --only second-copy-writing"), ""),
        [""; 0]
    );
    assert!(rule(&desk, "keeps-state")["exercised"].as_u64().unwrap() > 8);
}

#[test]
fn a_read_that_shows_only_the_newest_judges_nothing() {
    let desk = Desk::new();
    assert_eq!(failing(&desk, &format!("{IN_SQLITE} --only restart-after-sigterm --only overlap"), "page"), [""; 0]);
    assert_eq!(desk.server_in("r.json")["notes"].to_string().matches("Nothing is judged by --read").count(), 1);
    assert_eq!(rule(&desk, "keeps-state")["verdict"], "skip");
}

#[test]
fn a_torn_write_is_named_and_shown_again_and_the_real_notes_are_neither_touched_nor_quoted() {
    let desk = Desk::on_the_full_back_end();
    desk.write("data/notes", "my-diary\nend\n");
    let flags = format!("{WORK} --env SPECIMEN_STATE=$PWD/data --only sigkill-writing --json r.json");
    let check = desk.sh(&format!("halfclose check {flags} -- halfclose specimen saves-in-place")).code(1);
    assert!(stdout(&check).contains("notes was cut off in mid-write"));
    desk.sh(&crate::state::again(&desk)).code(1).stdout(contains("sigkill:keeps-state"));
    assert_eq!(desk.read("data/notes"), "my-diary\nend\n");
    desk.sh("grep -r my-diary .halfclose r.json").code(1);

    let in_place = format!("halfclose check {flags} --only eof-idle --in-place -- halfclose specimen saves-in-place");
    desk.sh(&in_place).success().stdout(contains("on purpose"));
    assert!(desk.read("data/notes").starts_with("my-diary\n"));
}

#[test]
fn verify_counts_the_calls_of_every_copy_and_tells_earlier_data_from_new() {
    let desk = Desk::on_the_full_back_end();
    let verify = r#"--verify 'test "$(cat "$HALFCLOSE_SCRATCH/notes" | grep -c halfclose)" -ge "$HALFCLOSE_ANSWERED"'"#;
    let flags =
        format!(r#"-j 2 --call 'add_note={{"text":"{{unique}}"}}' {verify} --env 'SPECIMEN_STATE={{scratch}}'"#);
    let check = |only, name| desk.sh(&format!("halfclose check {flags} --only {only} -- halfclose specimen {name}"));
    check("sigkill-writing", "saves-in-place").code(1).stdout(contains("sigkill:keeps-state").and(contains("earlier")));
    check("second-copy-leaves-last", "caches-its-store").code(1).stdout(contains("second-copy:keeps-state"));
    check("second-copy-leaves-last", "renames-under-a-lock").success();
}

#[test]
fn a_host_whose_ordinary_stop_loses_the_work_is_named() {
    let desk = Desk::new();
    let flags = format!("{WORK} --env 'SPECIMEN_STATE={{scratch}}' --host claude-code --host zed --json r.json");
    desk.sh(&format!("halfclose check {flags} -- halfclose specimen saves-too-late")).code(1);
    let message = desk.server_in("r.json")["findings"][0]["message"].to_string();
    assert!(message.contains("ordinary stop by claude-code.") && !message.contains("zed"), "{message}");
}

#[test]
fn fuzz_aims_at_the_writes() {
    let flags = format!("{WORK} --env 'SPECIMEN_STATE={{scratch}}' --runs 60 --seed 1");
    let fuzz = format!("halfclose fuzz {flags} -- halfclose specimen saves-in-place");
    Desk::on_the_full_back_end().sh(&fuzz).code(1).stdout(contains(":keeps-state").and(contains("cut off")));
}

#[test]
fn the_suggested_command_runs_and_a_read_needs_a_value_to_look_for() {
    let desk = Desk::on_the_full_back_end();
    let server = "--env 'SPECIMEN_STATE={scratch}' -- halfclose specimen saves-in-place";
    desk.sh(&format!("halfclose check --only eof-idle --json r.json {server}")).success();
    let suggestion = desk.server_in("r.json")["thin"]["suggestion"].as_str().unwrap().to_owned();
    assert!(suggestion.contains(WORK), "{suggestion}");
    desk.sh(&suggestion.replacen(" check ", " check --only sigterm-writing ", 1)).code(1);
    desk.sh(&format!("halfclose check --call add_note --read list_notes {server}"))
        .code(2)
        .stderr(contains("{unique}"));
    desk.sh(&format!(r#"halfclose check --call 'a={{"b":"{{uniqe}}"}}' {server}"#))
        .code(2)
        .stderr(contains("did you mean"));
}

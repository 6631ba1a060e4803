//! `check --failed`

use crate::{Desk, SAMPLES, list, stdout};
use serde_json::{Value, json};

const CASES: &str = "--only eof-idle --only eof-burst --only sigint --only sigterm --only host-death";

fn trials(desk: &Desk) -> Vec<String> {
    let server = desk.server_in("r.json");
    list(&server["trials"]).iter().map(|trial| trial["id"].as_str().unwrap().into()).collect()
}

#[test]
fn only_what_failed_runs_again_until_it_passes() {
    let desk = Desk::new();
    let rerun = |server: &str| desk.sh(&format!("halfclose check --failed --json r.json -- {server}"));
    rerun("halfclose specimen").code(2);
    desk.sh(&format!("halfclose check {CASES} --json r.json -- halfclose specimen when:sigint")).code(1);
    let example = desk.server_in("r.json")["findings"][0]["example"].as_str().unwrap().to_owned();
    desk.sh("halfclose check --failed --out elsewhere -- halfclose specimen").code(2);

    let claims_a_fix = |text: &str| text.contains("did not show now: sigint:no-crash.");
    assert!(!claims_a_fix(&stdout(&rerun("halfclose specimen when:sigint").code(1))));
    assert_eq!(trials(&desk), [&*example]);
    assert!(!claims_a_fix(&stdout(&rerun("false").code(3))));

    let text = stdout(&rerun("halfclose specimen").success());
    assert_eq!(trials(&desk), [example]);
    assert!(text.contains("is still due") && text.contains("narrowed by --failed"), "{text}");
    assert!(claims_a_fix(&text) && !text.contains("Certified"), "{text}");
    rerun("halfclose specimen").code(2).stderr(predicates::str::contains("records no failure"));
}

#[test]
fn a_part_of_a_check_leaves_the_other_failures_on_record() {
    let desk = Desk::new();
    desk.sh(&format!("halfclose check {CASES} -- halfclose specimen when:sigint")).code(1);
    desk.sh("halfclose check --only eof-idle -- halfclose specimen when:sigint").success();
    desk.sh("halfclose check --failed -- halfclose specimen when:sigint").code(1);
    desk.sh("halfclose check --only sigint -- halfclose specimen").success();
    desk.sh("halfclose check --failed -- halfclose specimen").code(2);
}

#[test]
fn a_generated_run_is_made_again_from_its_seed() {
    let desk = Desk::new();
    let server = "--json r.json -- halfclose specimen when:string-id+unknown";
    desk.sh(&format!("halfclose check --only eof-idle --runs 20 --seed 1 {server}")).code(1);
    let first = desk.server_in("r.json");
    desk.sh(&format!("halfclose check --failed {server}")).code(1);
    let again = desk.server_in("r.json");
    assert_eq!(desk.json("r.json")["seed"], "1");
    assert!(trials(&desk).iter().all(|id| id.starts_with("run-")));
    // Whether an ordering came about is a race with the crash, and can differ.
    let planned = |run: &Value| Vec::from_iter(list(&run["trials"]).iter().map(|it| json!([it["id"], it["scenario"]])));
    assert!(planned(&again).iter().all(|trial| planned(&first).contains(trial)), "{again:#}");
}

#[test]
fn a_configured_server_that_passed_is_left_out() {
    let desk = Desk::new();
    let table = |name, quirk| format!("[servers.{name}]\ncommand = ['halfclose', 'specimen', '{quirk}']\n");
    desk.write("halfclose.toml", format!("version = 1\n{}{}", table("good", "correct"), table("bad", "banner")));
    desk.sh("halfclose check --only sigint").code(1);
    desk.sh("halfclose check --failed --json r.json").code(1);
    let report = desk.json("r.json");
    assert_eq!((list(&report["servers"]).len(), &report["servers"][0]["name"]), (1, &"bad".into()));
    assert_eq!(report["skipped_servers"][0]["id"], "good");
}

#[test]
fn a_stored_record_opens_unless_it_is_from_a_later_release() {
    let sample: Value = serde_json::from_slice(&std::fs::read(format!("{SAMPLES}/failed-v1.json")).unwrap()).unwrap();
    let mut later = sample.clone();
    later["version"] = 2.into();
    for (record, status) in [(json!({ "servers": sample["servers"] }), 1), (sample, 1), (later, 2)] {
        let desk = Desk::new();
        desk.write(".failed.json", record.to_string());
        desk.sh("halfclose check --failed --out . --json r.json -- halfclose specimen fails-on-eof").code(status);
        if status == 1 {
            assert_eq!(
                (trials(&desk), &desk.json("r.json")["seed"]),
                (vec!["eof-burst@2025-11-25".into()], &json!("7"))
            );
            assert_eq!(desk.json(".failed.json")["version"], 1);
        }
    }
}

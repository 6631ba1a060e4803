//! The checks in `checks.json` that have the official suite's ids.

use super::{Desk, list};
use serde_json::Value;
use std::fs;

/// Each such check as `ID STATUS`, with the start that the ids share left out.
fn official_checks(mode: &str, rest: &str, status: i32) -> Vec<String> {
    let desk = Desk::on_the_full_back_end();
    desk.sh(&format!("halfclose {mode} --checks checks.json {rest}")).code(status);
    let checks: Value = serde_json::from_slice(&fs::read(desk.path("checks.json")).unwrap()).unwrap();
    let in_words = |check: &Value| {
        let id = check["id"].as_str()?.strip_prefix("sep-2575-")?;
        Some(format!("{} {}", id.trim_start_matches("stdio-").trim_start_matches("client-"), check["status"].as_str()?))
    };
    list(&checks).iter().filter_map(in_words).collect()
}

/// Those that were not skipped.
fn of_a_client(cells: &str, quirks: &str, status: i32) -> Vec<String> {
    let rest = format!("--grace 300ms --deadline 4s --only {cells} -- halfclose specimen-client {{server}} {quirks}");
    official_checks("client", &rest, status).into_iter().filter(|check| !check.ends_with("SKIPPED")).collect()
}

#[test]
fn a_server_succeeds_only_with_a_cancelled_call_in_the_stateless_revision() {
    let of_a_server = |case, specimen, status| {
        let rest = format!(r#"--only {case} --call 'slow={{"ms":1000}}' -- halfclose specimen {specimen}"#);
        official_checks("check", &rest, status)
    };
    assert_eq!(of_a_server("cancel-then-wait", "correct", 0), ["server-stops-on-cancel SUCCESS"]);
    assert_eq!(of_a_server("cancel-then-wait", "ignores-cancel", 1), ["server-stops-on-cancel FAILURE"]);
    assert_eq!(of_a_server("eof-idle", "correct", 0), ["server-stops-on-cancel SKIPPED"]);
    assert_eq!(of_a_server("cancel-then-wait", "legacy-only", 0), [""; 0]);
}

#[test]
fn two_requirements_of_one_rule_are_told_apart() {
    let (restarted, dies) = ("restarts-on-crash SUCCESS", "fails/dies-in-request");
    assert_eq!(
        of_a_client(dies, "", 0),
        [restarted, "resubscribes-after-reconnect SUCCESS", "cancels-via-notification SUCCESS"]
    );
    assert_eq!(of_a_client(dies, "forgets-subscription", 1)[..2], [restarted, "resubscribes-after-reconnect FAILURE"]);
    assert_eq!(of_a_client(dies, "stays never-restarts", 1)[0], "restarts-on-crash WARNING");
}

#[test]
fn a_client_succeeds_only_at_what_its_revisions_and_cells_reach() {
    let retries = |status| ["retries-advertised-version", "retry-supported-version"].map(|id| format!("{id} {status}"));
    assert_eq!(of_a_client("fails/probe-unknown", "", 0), ["probes-discover SUCCESS"]);
    assert_eq!(of_a_client("fails/other-version", "never-probes", 1), ["probes-discover WARNING"]);
    assert_eq!(of_a_client("fails/other-version", "modern-only", 0), retries("SUCCESS"));
    assert_eq!(of_a_client("fails/other-version", "always-falls-back", 1)[1..], retries("WARNING"));
    assert_eq!(of_a_client("fails/no-answer", "never-cancels", 1), ["cancels-via-notification WARNING"]);
    assert_eq!(of_a_client("fails/no-answer", "legacy-only", 0), [""; 0]);
}

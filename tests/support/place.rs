//! The test of a place where halfclose has to run: a correct server passes there, and a leaking one fails.

use super::{Desk, list, processes_with};
use serde_json::Value;

/// At this level, a server that never saw SIGHUP fails too.
pub const PASSING: &str =
    "check --runs 0 --only eof-idle --only sigint --only sighup --only host-death --fail-on advice";
const FAILING: &str = "check --runs 0 --only eof-idle --grace 500ms";

fn failing_ids(server: &Value) -> Vec<&str> {
    let failing = list(&server["findings"]).iter().filter(|finding| finding["failing"] == true);
    failing.map(|finding| finding["id"].as_str().unwrap()).collect()
}

/// `place` is a script in which `CHECK` stands for the command. Returns the failing server's report.
pub fn assert_judges_in(desk: &Desk, place: &str) -> Value {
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

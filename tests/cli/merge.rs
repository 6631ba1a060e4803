//! Split runs, put together again by `halfclose report`.

use crate::{Desk, list};
use predicates::prelude::*;
use predicates::str::contains;
use serde_json::Value;

fn in_three_shards(desk: &Desk, flags: &str) {
    desk.sh(&format!("for k in 1 2 3; do halfclose check --shard $k/3 --json $k.json {flags}; done"));
}

/// Some fields of each item, in an order that does not depend on the run.
fn sorted(items: &Value, fields: &[&str]) -> Vec<Vec<String>> {
    let pick = |item: &Value| fields.iter().map(|field| item[field].to_string()).collect();
    let mut picked: Vec<Vec<String>> = list(items).iter().map(pick).collect();
    picked.sort();
    picked
}

#[test]
fn three_merged_shards_give_the_trials_and_findings_of_one_run() {
    let desk = Desk::new();
    let flags = "--only 'broken-*' --only eof-idle --only 'sigterm*' --only host-death --runs 4 --mcp-version 2025-06-18 \
                 -- halfclose specimen panics-on-epipe fails-on-sigterm banner";
    desk.sh(&format!("halfclose check --json one.json {flags}")).code(1);
    in_three_shards(&desk, flags);
    desk.sh("halfclose report 3.json 1.json 2.json --json merged.json").code(1);
    let (one, merged) = (desk.server_in("one.json"), desk.server_in("merged.json"));
    assert!(
        list(&one["findings"]).len() >= 3
            && list(&one["trials"]).len() > list(&desk.server_in("1.json")["trials"]).len()
    );
    for (items, fields) in [
        ("trials", &["id", "scenario"][..]),
        ("findings", &["id", "signature", "level", "failing"]),
        ("rules", &["rule", "verdict"]),
        ("skipped", &["id"]),
    ] {
        assert_eq!(sorted(&merged[items], fields), sorted(&one[items], fields));
    }
    assert_eq!(merged["trials_run"], one["trials_run"]);
    let banner = |server: &Value| list(&server["findings"]).iter().find(|it| it["id"] == "none:clean-stdout").cloned();
    assert!(banner(&merged).unwrap()["hits"].as_u64() > banner(&desk.server_in("1.json")).unwrap()["hits"].as_u64());
    desk.sh("halfclose report 1.json 2.json 2.json").code(2).stderr(contains("both are shard 2/3"));
}

#[test]
fn only_the_whole_passes_or_shows_a_stale_entry() {
    let desk = Desk::new();
    in_three_shards(&desk, "--protocol acp -- halfclose specimen --protocol acp");
    desk.write("known.yml", "server:\n  - eof:exit-code\n");
    desk.sh("halfclose report ?.json").success().stdout(contains("Certified"));
    desk.sh("halfclose report ?.json --expected-failures known.yml").code(1).stdout(contains("STALE eof:exit-code"));
    let part = desk.sh("halfclose report 1.json 3.json --expected-failures known.yml");
    part.code(3).stdout(contains("missing: 2/3").and(contains("STALE").not()));
}

//! Splitting a run.

use crate::{Desk, list};
use predicates::str::contains;
use serde_json::Value;
use std::fs;

/// Each trial with its server and scenario.
fn trials(desk: &Desk, arguments: &str) -> Vec<String> {
    desk.sh(&format!("halfclose {arguments} --json r.json")).success();
    let report: Value = serde_json::from_slice(&fs::read(desk.path("r.json")).unwrap()).unwrap();
    let of_server = |server: &Value| {
        let described = |trial: &Value| format!("{} {} {}", server["name"], trial["id"], trial["scenario"]);
        list(&server["trials"]).iter().map(described).collect::<Vec<_>>()
    };
    list(&report["servers"]).iter().flat_map(of_server).collect()
}

#[test]
fn shards_are_even_and_add_up_to_one_run() {
    let desk = Desk::new();
    let command = "command = ['halfclose', 'specimen']";
    desk.write("halfclose.toml", format!("version = 1\n[servers.a]\n{command}\n[servers.b]\n{command}"));
    for run in ["check --only eof-idle --runs 2", "fuzz --seed 3 --runs 4"] {
        let mut whole = trials(&desk, run);
        let shards = [1, 2, 3].map(|index| trials(&desk, &format!("{run} --shard {index}/3")));
        assert!(shards.iter().all(|shard| shard.len().abs_diff(whole.len() / 3) <= 1), "{shards:?}");
        let mut parts = shards.concat();
        parts.sort();
        whole.sort();
        assert_eq!(parts, whole);
    }
}

#[test]
fn a_shard_without_a_trial_neither_fails_nor_passes() {
    let desk = Desk::new();
    desk.sh("halfclose check --only eof-idle --shard 9/9 --json r.json -- halfclose specimen")
        .success()
        .stdout(contains("No trial fell to this shard"));
    assert_eq!(desk.server_in("r.json")["verdict"], "inconclusive");
}

#[test]
fn a_bad_split_is_refused() {
    Desk::new().sh("halfclose fuzz --shard 1/2 -- true").code(2).stderr(contains("--seed"));
    for shard in ["0/2", "3/2", "2"] {
        Desk::new().sh(&format!("halfclose check --shard {shard} -- true")).code(2).stderr(contains("write K/N"));
    }
}

//! A slice of `ci/fuzz-power`. Its defects rest on what is sent and never on timing.

use crate::HALFCLOSE;
use assert_cmd::Command;
use assert_cmd::assert::Assert;
use serde_json::{Value, json};
use std::path::Path;

const RARE: &str = "when:socket+string-id+unknown";

fn halfclose(folder: &Path, arguments: &str, specimen: &str) -> Assert {
    let words = arguments.split(' ').chain(["--", HALFCLOSE, "specimen"]).chain(specimen.split(' '));
    Command::new(HALFCLOSE).current_dir(folder).args(words).assert()
}

#[test]
fn a_rare_defect_is_found_behind_an_allowed_one_then_shrunk_and_replayed() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "fuzz --seed 1 --runs 20 --allow clean-stdout --json -";
    let run = halfclose(folder.path(), arguments, &format!("banner {RARE}")).code(1);
    let report: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    let findings = report["servers"][0]["findings"].as_array().unwrap();
    assert!(findings.iter().any(|finding| finding["rule"] == "clean-stdout" && finding["allowed"] == true));
    let failing: Vec<&Value> = findings.iter().filter(|finding| finding["failing"] == true).collect();
    assert!(!failing.is_empty() && failing.iter().all(|finding| finding["rule"] == "no-crash"), "{failing:#?}");

    let file = failing[0]["replay"].as_str().unwrap();
    let saved: Value = toml::from_str(&std::fs::read_to_string(folder.path().join(file)).unwrap()).unwrap();
    let steps = saved["steps"].as_array().unwrap();
    assert_eq!(saved["stdio"], "socket");
    assert!(
        steps.len() <= 3 && steps.contains(&json!({ "do": "request", "kind": "unknown", "id": "string" })),
        "{saved}"
    );

    halfclose(folder.path(), &format!("replay {file}"), RARE).code(1);
    halfclose(folder.path(), &format!("replay {file}"), "banner").code(0);
}

//! The order of the GitHub action's steps.

use crate::list;
use serde_json::Value;

#[test]
fn the_build_is_saved_before_a_check_can_fail() {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let steps = list(&action["runs"]["steps"]).iter().map(|step| match step["uses"].as_str() {
        Some(used) => used.split('@').next().unwrap(),
        None => step["run"].as_str().unwrap().trim_end_matches('"').rsplit('/').next().unwrap(),
    });
    assert_eq!(Vec::from_iter(steps), ["describe", "actions/cache/restore", "install", "actions/cache/save", "run"]);
}

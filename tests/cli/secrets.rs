//! A secret reaches nothing that halfclose writes, and a replay file works without holding it.

use crate::{Desk, stdout};
use predicates::str::contains;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

const EVERY_FORMAT: &str =
    "--json out/json --junit out/junit --checks out/checks --markdown out/md --html out/html --badge out/svg --out out";

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

const FORMS: [fn(&str) -> String; 8] = [
    |secret| json!({ "api_key": secret }).to_string(),
    |secret| json!({ "headers": { "Authorization": format!("Bearer {secret}") } }).to_string(),
    |secret| format!("X-API-Key: {secret}"),
    |secret| format!("https://h.test/?a=1&api_key={secret}"),
    |secret| format!("https://{secret}@h.test"),
    |secret| format!("Server=db;Password={secret}"),
    |secret| format!("run --accessKey {secret}"),
    |secret| format!("MYSQL_PWD={secret}"),
];

const WRAPPERS: [fn(&str) -> String; 4] = [
    |inner| json!({ "wrapped": [inner] }).to_string(),
    |inner| format!("--option={inner}"),
    |inner| format!("sh -c {}", quote(&format!("exec run {}", quote(inner)))),
    |inner| format!("https://h.test/?next={}", String::from_iter(inner.bytes().map(percent_encoded))),
];

fn percent_encoded(byte: u8) -> String {
    if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") }
}

/// One run carries all the generated forms, since a run for each would take minutes.
#[test]
fn secrets_in_generated_forms_reach_no_file() {
    let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let form = (0..FORMS.len(), proptest::collection::vec(0..WRAPPERS.len(), 0..4));
    let forms = proptest::collection::vec(form, 48).new_tree(&mut runner).unwrap().current();
    let secrets = Vec::from_iter((0..forms.len()).map(|index| format!("Qmade{index}-up")));
    let planted = Vec::from_iter(forms.iter().zip(&secrets).map(|((form, wrappers), secret)| {
        wrappers.iter().fold(FORMS[*form](secret), |inner, wrapper| WRAPPERS[*wrapper](&inner))
    }));
    let (arguments, variables, in_a_call) = (&planted[..16], &planted[16..32], &planted[32..]);
    let arguments = Vec::from_iter(arguments.iter().map(|it| format!("--plain {}", quote(it)))).join(" ");
    let env = String::from_iter(variables.iter().enumerate().map(|(n, it)| format!("--env V{n}={} ", quote(it))));
    let call = quote(&format!("slow={}", json!({ "ms": 30, "more": in_a_call })));

    let desk = Desk::new();
    desk.write("echoed", [planted.join("\n"), secrets.join(" "), json!(planted).to_string(), String::new()].join("\n"));
    desk.write("server.sh", "cat echoed; cat echoed >&2; exec halfclose specimen drops-replies");
    let flags = format!("--only eof-slow-request --mcp-version 2025-06-18 -j1 {EVERY_FORMAT} --call {call}");
    let server = format!("{env} -- sh server.sh --port 8080 {arguments}");
    desk.sh(&format!("mkdir out; halfclose check {flags} {server} > out/printed 2>&1")).code(1);
    desk.sh(&format!("cd out; halfclose init {server}")).success();
    let written = stdout(&desk.sh("find out -type f -exec cat {} +").success());
    assert_eq!(written.lines().find(|line| line.contains("Qmade")), None);
    assert!(written.contains("server.sh --port 8080 --plain") && written.contains("Server=db;Password=$PASSWORD"));
}

#[test]
fn a_replay_file_names_the_variable_for_its_call_and_sends_its_value() {
    let desk = Desk::new();
    let call = r#"--call 'slow={"ms":60,"api_key":"made-up-0123"}' --mcp-version 2025-06-18"#;
    let server = "-- sh -c 'tee -a heard | halfclose specimen drops-replies'";
    desk.sh(&format!("halfclose check --only eof-slow-request --json r.json {call} {server}")).code(1);
    let file = desk.server_in("r.json")["findings"][0]["replay"].as_str().unwrap().to_owned();
    assert!(desk.read(&file).starts_with("# The calls take their secrets from the environment: API_KEY\n"));
    let replay = format!("halfclose replay {file} --allow-calls {server}");
    desk.sh(&replay).code(2).stderr(contains("its calls need the secret in API_KEY"));
    desk.sh(&format!("rm heard; API_KEY=made-up-4567 {replay}")).code(1);
    assert!(desk.read("heard").contains(r#""api_key":"made-up-4567""#));
}

#[test]
fn logs_and_replay_files_hold_no_ci_command() {
    let desk = Desk::new();
    let noise = "::error::a ##vso[task.complete]b \u{202e}c";
    desk.write("server.sh", format!("echo '{noise}'; exec halfclose specimen drops-replies"));
    let call = quote(&format!("slow={}", json!({ "ms": 60, "note": noise })));
    let flags = format!("--only eof-slow-request --mcp-version 2025-06-18 --call {call} --out out");
    desk.sh(&format!("mkdir out; halfclose check {flags} -- sh server.sh > out/printed 2>&1")).code(1);
    let written = stdout(&desk.sh("find out -type f -exec cat {} +").success());
    assert!(written.contains(r"\::error::a ##vso\[task.complete]b \u{202e}c"), "{written}");
    let is_active =
        |line: &&str| line.trim_start().starts_with("::") || line.contains("##vso[") || line.contains('\u{202e}');
    assert_eq!(written.lines().find(is_active), None);
}

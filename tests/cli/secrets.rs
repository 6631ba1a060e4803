//! A secret reaches nothing that halfclose writes, and a replay file works without holding it.

use crate::{Desk, stdout};
use predicates::str::contains;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

const EVERY_FORMAT: &str =
    "--json out/json --junit out/junit --checks out/checks --markdown out/md --html out/html --badge out/svg --out out";

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Places with no telling name.
const FORMS: [fn(&str) -> String; 12] = [
    |token| token.into(),
    |token| format!("-p{token}"),
    |token| format!("run -k {token}"),
    |token| format!("SEED={token}"),
    |token| format!("me/{token}@db"),
    |token| format!("X-Tenant: {token}"),
    |token| format!("/no/such/{token}/file"),
    |token| format!("Server=db;Extra={token}"),
    |token| format!("https://h.test/s/{token}/mcp"),
    |token| format!("https://{token}.h.test/"),
    |token| format!("https://h.test/?a=1&code={token}"),
    |token| json!({ "id": token }).to_string(),
];

const ALPHABETS: [&str; 5] = [
    "0123456789abcdef",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
    "abcdefghijklmnopqrstuvwxyz0123456789",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
];

fn token() -> impl Strategy<Value = String> {
    let letters = |alphabet: &str| proptest::collection::vec(select(Vec::from_iter(alphabet.chars())), 24..44);
    select(&ALPHABETS[..]).prop_flat_map(letters).prop_map(String::from_iter)
}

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
fn a_random_token_with_no_telling_name_reaches_no_file() {
    let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let form = (token(), 0..FORMS.len(), proptest::collection::vec(0..WRAPPERS.len(), 0..4));
    let forms = proptest::collection::vec(form, 100).new_tree(&mut runner).unwrap().current();
    let secrets = Vec::from_iter(forms.iter().map(|(token, ..)| token.as_str()));
    // The last ten are known only to the server.
    let planted = Vec::from_iter(forms[..90].iter().map(|(token, form, wrappers)| {
        wrappers.iter().fold(FORMS[*form](token), |inner, wrapper| WRAPPERS[*wrapper](&inner))
    }));
    let (arguments, variables, in_a_call) = (&planted[..30], &planted[30..60], &planted[60..]);
    let arguments = Vec::from_iter(arguments.iter().map(|it| quote(it))).join(" ");
    let env = String::from_iter(variables.iter().enumerate().map(|(n, it)| format!("--env V{n}={} ", quote(it))));
    let call = quote(&format!("slow={}", json!({ "ms": 30, "more": in_a_call })));

    let desk = Desk::new();
    desk.write(
        "echoed",
        [planted.join("\n"), secrets.join("\n"), json!(planted).to_string(), String::new()].join("\n"),
    );
    desk.write("server.sh", "cat echoed; cat echoed >&2; exec halfclose specimen drops-replies");
    let flags = format!("--only eof-slow-request --mcp-version 2025-06-18 -j1 {EVERY_FORMAT} --call {call}");
    let server = format!("{env} --env 'PHRASE=made up words' -- sh server.sh --port 8080 {arguments}");
    desk.sh(&format!("mkdir out; halfclose check {flags} {server} > out/printed 2>&1")).code(1);
    desk.sh(&format!("cd out; halfclose init {server}")).success();
    let written = stdout(&desk.sh("find out -type f -exec cat {} +").success());
    let parts = secrets.iter().flat_map(|token| (0..=token.len() - 12).map(|at| &token[at..at + 12]));
    for part in parts.chain(["made up words"]) {
        assert_eq!(written.lines().find(|line| line.contains(part)), None, "{part}");
    }
    assert!(written.contains("server.sh --port 8080 ") && written.contains("https://h.test/s/$ARGUMENT"));
}

#[test]
fn a_secret_of_the_verify_command_or_of_an_orphan_reaches_no_file() {
    let desk = Desk::on_the_full_back_end();
    desk.write("server.sh", "sh -c 'sleep 60; exit' --password Hq72kdLz0w >&2 & exec halfclose specimen correct");
    let verify = "--call slow --verify 'PGPASSWORD=Vx7Kp2Qw9Zt test x7Kp2Qw9 = $HALFCLOSE_ANSWERED'";
    let flags = format!("--only eof-after-slow-request --allow-process 'agent -k a1B2c3D4' {verify} {EVERY_FORMAT}");
    desk.sh(&format!("mkdir out; halfclose check {flags} -- sh server.sh > out/printed 2>&1")).code(1);
    let written = stdout(&desk.sh("find out -type f -exec cat {} +").success());
    for secret in ["Hq72kdLz0w", "Vx7Kp2Qw9Zt", "x7Kp2Qw9", "a1B2c3D4"] {
        assert_eq!(written.lines().find(|line| line.contains(secret)), None);
    }
    assert!(written.contains("--password [hidden]") && written.contains("$PGPASSWORD"), "{written}");
}

#[test]
fn a_printed_command_runs_once_its_variables_are_set() {
    let desk = Desk::new();
    desk.write("server.sh", r#"echo "$1" > heard; exec halfclose specimen fails-on-eof"#);
    let url = "https://h.test/s/x7Kp2Qw9a1/mcp";
    let printed = stdout(&desk.sh(&format!("halfclose check --only eof-idle -- sh server.sh {url}")).code(1));
    let replay = printed.lines().find_map(|line| line.find("halfclose replay").map(|at| &line[at..])).unwrap();
    assert!(!printed.contains("x7Kp2Qw9a1"));
    desk.sh(&format!("rm heard; export ARGUMENT=x7Kp2Qw9a1; {replay}")).code(1);
    assert_eq!(desk.read("heard").trim(), url);
}

#[test]
fn a_mistyped_placeholder_starts_no_server() {
    let desk = Desk::new();
    let refused = desk.sh("halfclose check --env 'HOME={SCRATCH}' -- touch started").code(2);
    refused.stderr(contains("{SCRATCH} is not a placeholder; did you mean {scratch}?"));
    assert!(!desk.path("started").exists());
}

#[test]
fn a_replay_file_names_the_variable_for_its_call_and_sends_its_value() {
    let desk = Desk::new();
    let call = r#"--call 'slow={"ms":60,"api_key":"made-up-0123"}' --mcp-version 2025-06-18"#;
    let server = "--in-place -- sh -c 'tee -a heard | halfclose specimen drops-replies'";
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

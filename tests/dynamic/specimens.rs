//! Runs the real `halfclose check` on every specimen, and every built-in case on the correct one.

use crate::support::{HALFCLOSE, leftovers, list};
use crate::test;
use libtest_mimic::Trial;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::LazyLock;

const IS_LINUX: bool = cfg!(target_os = "linux");
const PROTOCOLS: [&str; 4] = ["mcp", "lsp", "acp", "jsonrpc"];
/// The defects that burn a whole grace of CPU time in each trial that shows them.
const SPINNING: [&str; 3] = ["spins-on-eof", "loops-on-epipe", "polls-when-idle"];
const SEEN_ONLY_BY_HALFCLOSE: [&str; 2] = ["none:rests", "helper-death:keeps-serving"];
/// With this variable set, each specimen gets a whole check. Without it, only the cases that show its behaviour.
const WHOLE_CHECKS: &str = "HALFCLOSE_WHOLE_CHECKS";

/// With a drive, which the path of a cross build lacks.
static SPECIMEN: LazyLock<String> = LazyLock::new(|| std::path::absolute(HALFCLOSE).unwrap().display().to_string());

/// The interpreter itself, since a version manager's shim takes longer than a script.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let asked = std::process::Command::new(if cfg!(windows) { "python" } else { "python3" })
        .args(["-c", "import sys; print(sys.executable, end='')"])
        .output();
    String::from_utf8(asked.expect("these tests need python3").stdout).unwrap()
});

pub fn tests() -> Vec<Trial> {
    let mut tests = vec![
        test("catalogue_has_a_defect_for_each_rule_and_names_real_cases", catalogue_is_complete),
        test("cancellation_is_answered_as_each_protocol_says", cancellation_follows_the_protocol),
        test("combination_needs_every_ingredient", combination_needs_every_ingredient),
        test("unknown_name_is_bad_usage", unknown_name_is_bad_usage),
    ];
    for protocol in PROTOCOLS {
        tests.push(test(format!("correct::{protocol}"), move || correct_passes_every_rule(protocol)));
    }
    // One that spins needs seconds of a CPU before its lifetime is over, so it starts when the others are finishing.
    let mut catalogue = catalogue();
    catalogue.sort_by_key(|entry| SPINNING.contains(&text(&entry["name"])));
    for entry in catalogue {
        let group = if texts(&entry["findings"]).is_empty() { "near_miss" } else { "defect" };
        tests.push(test(format!("{group}::{}", text(&entry["name"])), move || gives_exactly_its_findings(&entry)));
    }
    if !IS_LINUX {
        tests.push(test("the_tests_in_tests_cli_need_linux", || ()).with_ignored_flag(true));
    }
    tests
}

fn gives_exactly_its_findings(entry: &Value) {
    let expected = texts(&entry["findings"]);
    let name = text(&entry["name"]);
    let mut flags = vec!["--fail-on", text(&entry["fail_on"])];
    if SPINNING.contains(&name) {
        flags.extend(["--grace", "700ms"]);
    }
    flags.extend(entry["call"].as_str().into_iter().flat_map(|tool| ["--call", tool]));
    flags.extend(entry["read"].as_str().into_iter().flat_map(|tool| ["--read", tool]));
    flags.extend(entry["verify"].as_str().into_iter().flat_map(|command| ["--verify", command]));
    if entry["has_state"] == true {
        flags.extend(["--env", "SPECIMEN_STATE={scratch}"]);
    }
    let is_whole = std::env::var_os(WHOLE_CHECKS).is_some();
    if !is_whole {
        flags.extend(texts(&entry["cases"]).into_iter().flat_map(|case| ["--only", case]));
    }
    let run = check(text(&entry["protocol"]), &flags, name);
    let failing = run.findings().iter().filter(|finding| finding["failing"] == true);
    let found: BTreeSet<&str> = failing.map(|finding| text(&finding["id"])).collect();
    // A specimen's own cases show its first finding. The others can take other cases.
    let required = list(&entry["findings"]).iter().take(if is_whole { usize::MAX } else { 1 });
    assert!(found.is_subset(&expected) && required.map(text).all(|id| found.contains(id)), "{}", run.summary());
    assert_eq!(run.status, Some(i32::from(!expected.is_empty())), "{}", run.summary());
    for finding in run.findings().iter().filter(|finding| finding["failing"] == true) {
        script_tells_it_from_the_correct_specimen(&run, finding, entry);
    }
}

fn script_tells_it_from_the_correct_specimen(run: &Run, finding: &Value, entry: &Value) {
    let (tag, protocol, name) = (run.folder.path().to_str().unwrap(), text(&entry["protocol"]), text(&entry["name"]));
    if SEEN_ONLY_BY_HALFCLOSE.contains(&text(&finding["id"])) {
        return assert_eq!(finding["repro"], Value::Null);
    }
    let script = run.folder.path().join(text(&finding["repro"]));
    // The correct specimen keeps no notes for a check to find.
    let correct = match () {
        () if entry["read"].is_string() => "renames-under-a-lock",
        () if finding["rule"] == "keeps-state" => "saves-on-the-way-out",
        () => "correct",
    };
    for (specimen, status) in [(name, 1), (correct, 0)] {
        let mut python = assert_cmd::Command::new(&*PYTHON);
        python.args(["-I", "-S"]).arg(&script).current_dir(&run.folder).env_remove("RUST_BACKTRACE");
        python.args(["--in-place", "--", &SPECIMEN, "specimen", "--protocol", protocol, "--tag", tag, specimen]);
        let output = python.output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{specimen}: {output:?}\n{}", finding["id"]);
        leftovers::assert_none(run.folder.path());
    }
}

fn correct_passes_every_rule(protocol: &str) {
    let run = check(protocol, &slow_call(protocol), "correct");
    run.assert_spotless();
    let verdicts = list(&run.server["rules"]).iter().map(|rule| (text(&rule["rule"]), text(&rule["verdict"])));
    let not_passed: Vec<_> = verdicts.filter(|(_, verdict)| *verdict != "pass").collect();
    let is_portable = cfg!(target_os = "macos")
        || std::env::var("HALFCLOSE_BACKEND").is_ok_and(|backend| backend.contains("portable"));
    assert_eq!(not_passed, Vec::from_iter(is_portable.then_some(("no-orphans", "skip"))));
    assert_eq!(run.server["thin"], Value::Null);
    let ran = list(&run.server["trials"]).iter().filter_map(|trial| text(&trial["id"]).split('@').next());
    let ran: BTreeSet<&str> = ran.collect();
    let lacked = list(&run.server["skipped"]).iter().filter(|case| case["unsupported"] == true && !IS_LINUX);
    let lacked: BTreeSet<&str> = lacked.filter_map(|case| text(&case["id"]).split('@').next()).collect();
    for path in case_files().iter().filter(|path| first_protocol(path) == protocol) {
        let name = case_name(path);
        if needs_more_than_a_specimen(&fs::read_to_string(path).unwrap()) {
            assert!(!ran.contains(name), "{name} ran on a server with no file, no helper and no clock to move");
            continue;
        }
        assert!(ran.contains(name) || lacked.contains(name), "{name} did not run: {}", run.server["skipped"]);
    }
}

/// Whether a case file is only for a server with a store, a helper or a clock that can be moved.
pub fn needs_more_than_a_specimen(case: &str) -> bool {
    ["with-store = true", "helper", "skip-a-day"].iter().any(|need| case.contains(need))
}

fn first_protocol(case_file: &Path) -> String {
    let case: Value = toml::from_str(&fs::read_to_string(case_file).unwrap()).unwrap();
    let by_name = if case_name(case_file).starts_with("lsp-") { "lsp" } else { "mcp" };
    case["protocols"][0].as_str().unwrap_or(by_name).into()
}

fn catalogue_is_complete() {
    let (catalogue, files) = (catalogue(), case_files());
    let known: BTreeSet<&str> = files.iter().map(|path| case_name(path)).collect();
    for entry in &catalogue {
        let cases = texts(&entry["cases"]);
        assert!(!cases.is_empty() && cases.is_subset(&known), "{entry}");
    }
    let ids = catalogue.iter().flat_map(|entry| texts(&entry["findings"]));
    let broken: BTreeSet<&str> = ids.map(|id| id.split_once(':').unwrap().1).collect();
    let flags = ["--only", "cancel-then-wait", "--call", r#"slow={"ms":1500}"#, "--verify", "exit 0"];
    let runs = [check("lsp", &["--only", "eof-idle"], "correct"), check("mcp", &flags, "correct")];
    let rules = runs.iter().flat_map(|run| list(&run.server["rules"])).map(|rule| text(&rule["rule"]));
    // No specimen is slower than a real host's limit. `tests/cli/life.rs` gives `slow-start` a host with a shorter one.
    let has_a_specimen = |rule: &&str| *rule != "starts-in-time" && (IS_LINUX || *rule != "no-pile-up");
    assert_eq!(broken, rules.filter(has_a_specimen).collect());
}

fn cancellation_follows_the_protocol() {
    let ends_with = |protocol, messages: &[Value]| {
        let output = converse(&["--protocol", protocol, "--framing", "lines"], messages);
        assert!(output.status.success());
        let replies = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        replies.last().map(|reply| reply.unwrap()).map(|reply| (reply["id"].clone(), reply["error"]["code"].clone()))
    };
    let open = json!({ "id": 1, "method": "initialize", "params": {} });
    let tool = json!({ "id": 2, "method": "tools/call", "params": { "name": "slow", "arguments": { "ms": 60_000 } } });
    let slow = json!({ "id": 2, "method": "specimen/slow", "params": { "ms": 60_000 } });
    let cancel = |method, key: &str| json!({ "method": method, "params": { key: 2 } });
    let mcp = [open.clone(), tool, cancel("notifications/cancelled", "requestId")];
    let lsp = [open.clone(), slow.clone(), cancel("$/cancelRequest", "id")];
    let acp = [open, slow, cancel("$/cancel_request", "requestId")];
    assert_eq!(ends_with("mcp", &mcp), Some((json!(1), Value::Null)));
    assert_eq!(ends_with("lsp", &lsp), Some((json!(2), json!(-32800))));
    assert_eq!(ends_with("acp", &acp), Some((json!(2), json!(-32800))));
}

fn combination_needs_every_ingredient() {
    let messages = [
        json!({ "id": "a", "method": "ping" }),
        json!({ "id": 2, "method": "tools/list" }),
        json!({ "id": 3, "method": "no/such" }),
    ];
    let status = |messages: &[Value]| converse(&["when:unknown+string-id+list"], messages).status;
    #[cfg(unix)]
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status(&messages)), Some(libc::SIGABRT));
    #[cfg(windows)]
    assert_eq!(status(&messages).code(), Some(0xC000_0409_u32 as i32));
    for left_out in 0..messages.len() {
        assert!(status(&[&messages[..left_out], &messages[left_out + 1..]].concat()).success());
    }
}

fn unknown_name_is_bad_usage() {
    let output = converse(&["nonsense"], &[]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("ignores-eof"));
}

struct Run {
    status: Option<i32>,
    server: Value,
    folder: tempfile::TempDir,
}

impl Run {
    fn findings(&self) -> &[Value] {
        list(&self.server["findings"])
    }

    fn summary(&self) -> String {
        let findings = self.findings().iter().map(|found| json!([found["id"], found["message"], found["example"]]));
        let unjudged = list(&self.server["trials"]).iter().filter(|trial| !trial["inconclusive"].is_null());
        let summary = json!({
            "error": self.server["error"],
            "findings": Vec::from_iter(findings),
            "inconclusive": Vec::from_iter(unjudged),
        });
        format!("{summary:#}")
    }

    fn assert_spotless(&self) {
        assert!(self.findings().is_empty() && self.status == Some(0), "status {:?}: {}", self.status, self.summary());
    }
}

fn halfclose() -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(HALFCLOSE);
    // A specimen that panics would read its debug information in every trial.
    command.env_remove("RUST_BACKTRACE");
    // Where no private copy can be made, this gives the whole check.
    command.env("CI", "true");
    command
}

/// Also asserts that the run leaves no process.
fn check(protocol: &str, flags: &[&str], name: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let tag = folder.path().to_str().unwrap();
    let output = (halfclose().current_dir(&folder).env("SPECIMEN_LOCK", folder.path().join("lock")))
        .args(["check", "--json", "-", "--out", "out", "--protocol", protocol])
        .args(flags)
        .args(["--", &SPECIMEN, "specimen", "--protocol", protocol, "--tag", tag, name])
        .output()
        .unwrap();
    leftovers::assert_none(folder.path());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"));
    Run { status: output.status.code(), server: report["servers"][0].clone(), folder }
}

/// Writes the messages to a specimen, one a line, and closes its stdin.
fn converse(args: &[&str], messages: &[Value]) -> Output {
    // An abort may dump core into the working directory.
    let folder = tempfile::tempdir().unwrap();
    let lines: String = messages.iter().map(|message| format!("{message}\n")).collect();
    halfclose().current_dir(&folder).arg("specimen").args(args).write_stdin(lines).output().unwrap()
}

fn slow_call(protocol: &str) -> [&'static str; 2] {
    if protocol == "mcp" { ["--call", "slow={}"] } else { ["--request", "specimen/slow={}"] }
}

fn catalogue() -> Vec<Value> {
    let listing: Value = serde_json::from_slice(&converse(&["--list"], &[]).stdout).unwrap();
    list(&listing["specimens"]).to_vec()
}

fn case_files() -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("toml".as_ref())).collect()
}

fn case_name(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn texts(value: &Value) -> BTreeSet<&str> {
    list(value).iter().map(text).collect()
}

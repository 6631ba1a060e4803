//! What release 0.1.0 wrote, read and offered, all of which later releases have to keep.
//!
//! Later releases add rules, cases, flags and fields, so these tests assert that something is still there, and never
//! that there is nothing more. `tests/samples/README.md` says where the samples come from.

use crate::{Desk, SAMPLES, list, stdout};
use predicates::str::contains;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

/// The folder of the release's samples, as a script names it.
const OLD: &str = "\"$SAMPLES\"/0.1.0";

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{SAMPLES}/0.1.0/{name}")).unwrap()
}

fn old_report(name: &str) -> Value {
    serde_json::from_str(&sample(&format!("{name}.json"))).unwrap()
}

/// Asserts that `new` holds every value of `old` in the same place. Its objects may have more fields.
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let path = format!("{path}.{key}");
                assert_holds(new.get(key).unwrap_or_else(|| panic!("{path} is gone")), old, &path);
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_holds(new, old, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "at {path}"),
    }
}

fn assert_keeps(new: &BTreeSet<String>, old: &BTreeSet<String>) {
    assert!(!old.is_empty());
    assert!(new.is_superset(old), "gone: {:#?}", Vec::from_iter(old.difference(new)));
}

/// The path of each field, and the path with its type unless it is null.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    let (kind, inside) = match value {
        Value::Null => return BTreeSet::from([path.into()]),
        Value::Bool(_) => ("boolean", Vec::new()),
        Value::Number(_) => ("number", Vec::new()),
        Value::String(_) => ("string", Vec::new()),
        // Which steps a seed gives may change. The case files pin the fields of each step.
        Value::Object(_) if path.ends_with(".scenario") => ("object", Vec::new()),
        Value::Object(map) => ("object", map.iter().map(|(key, it)| fields(it, &format!("{path}.{key}"))).collect()),
        Value::Array(items) => ("array", items.iter().map(|it| fields(it, &format!("{path}[]"))).collect()),
    };
    inside.into_iter().flatten().chain([path.into(), format!("{path}: {kind}")]).collect()
}

/// Each server's or client's verdict, and the identity of each of its findings.
fn results(report: &Value) -> BTreeSet<String> {
    let mut results = BTreeSet::new();
    for entry in list(&report["servers"]).iter().chain(list(&report["clients"])) {
        results.insert(json!([entry["name"], entry["verdict"]]).to_string());
        for found in list(&entry["findings"]) {
            results.insert(json!([entry["name"], found["id"], found["level"], found["failing"]]).to_string());
        }
    }
    results
}

/// Makes the run that wrote a sample again, and compares the two reports.
fn assert_run_is_unchanged(desk: &Desk, name: &str) {
    desk.sh(&format!("sh {OLD}/runs.sh {name}")).code(1);
    let (new, old) = (desk.json(&format!("{name}.json")), old_report(name));
    assert_eq!(new["schema_version"], old["schema_version"]);
    assert_keeps(&results(&new), &results(&old));
    assert_keeps(&fields(&new, ""), &fields(&old, ""));
}

#[test]
fn check_gives_the_same_findings_and_fields() {
    assert_run_is_unchanged(&Desk::on_the_full_back_end(), "check");
}

#[test]
fn fuzz_gives_the_same_findings_and_fields() {
    assert_run_is_unchanged(&Desk::on_the_full_back_end(), "fuzz");
}

#[test]
fn client_gives_the_same_findings_and_fields() {
    assert_run_is_unchanged(&Desk::on_the_full_back_end(), "client");
}

#[test]
fn a_config_of_several_servers_gives_the_same_findings_and_fields() {
    assert_run_is_unchanged(&Desk::on_the_full_back_end(), "servers");
}

#[test]
fn a_shard_says_which_part_it_is() {
    let desk = Desk::new();
    desk.sh(&format!("sh {OLD}/runs.sh shard-1")).code(1);
    assert_holds(&desk.json("shard-1.json")["shard"], &old_report("shard-1")["shard"], "shard");
}

#[test]
fn reports_are_read_whole() {
    let desk = Desk::new();
    for name in ["check", "fuzz", "client", "servers", "merged"] {
        desk.sh(&format!("halfclose report {OLD}/{name}.json --json again.json")).code(1);
        assert_holds(&desk.json("again.json"), &old_report(name), name);
    }
}

#[test]
fn shards_merge_as_they_did() {
    let desk = Desk::new();
    desk.sh(&format!("halfclose report {OLD}/shard-2.json {OLD}/shard-1.json --json merged.json")).code(1);
    // A merge writes each rule's detail anew, and these two sentences have been reworded.
    let old = sample("merged.json")
        .replace("with a kill-host step", "that kills the host")
        .replace("with a kill-parent step", "that kills the host and leaves stdin open");
    assert_holds(&desk.json("merged.json"), &serde_json::from_str(&old).unwrap(), "merged");
    desk.sh(&format!("halfclose report {OLD}/shard-1.json")).code(1).stdout(contains("missing: 2/2"));
}

#[test]
fn reports_are_compared() {
    let desk = Desk::new();
    let diff = |old: &str, new: &str| desk.sh(&format!("halfclose diff {OLD}/{old}.json {OLD}/{new}.json"));
    diff("check", "merged").code(1).stdout(contains("1 new, 2 fixed, 2 unchanged, 0 not compared"));
    for (name, findings) in [("check", 4), ("fuzz", 1), ("client", 2)] {
        diff(name, name).success().stdout(contains(format!("0 new, 0 fixed, {findings} unchanged")));
    }
    // One of these servers cannot start. Release 0.1.0 gave status 0 for that, which was wrong.
    diff("servers", "servers").code(3).stdout(contains("0 new, 0 fixed, 2 unchanged"));
}

#[test]
fn reports_render_in_every_format() {
    let desk = Desk::new();
    let formats = ["junit", "checks", "markdown", "html", "badge"];
    let flags = formats.map(|format| format!("--{format} {format}")).join(" ");
    for (title, names) in [("one", &["check"][..]), ("several", &["fuzz", "client", "servers"])] {
        let files: String = names.iter().map(|name| format!("{OLD}/{name}.json ")).collect();
        let run = desk.sh(&format!("halfclose report {files}{flags} --verbose")).code(1);
        insta::assert_snapshot!(format!("{title}-terminal"), stdout(&run));
        insta::assert_snapshot!(format!("{title}-brief"), stdout(&desk.sh(&format!("halfclose report {files}"))));
        for format in formats {
            insta::assert_snapshot!(format!("{title}-{format}"), without_style_sheet(&desk.read(format)));
        }
    }
}

fn without_style_sheet(page: &str) -> String {
    match (page.split_once("<style>"), page.split_once("</style>")) {
        (Some((before, _)), Some((_, after))) => format!("{before}<style>…</style>{after}"),
        _ => page.into(),
    }
}

#[test]
fn replay_files_show_their_findings() {
    let desk = Desk::new();
    for (file, defect, id) in [
        ("replay-case.toml", "panics-on-epipe", "broken-stdout:no-crash"),
        ("replay-shrunk.toml", "when:string-id+unknown", "none:no-crash"),
    ] {
        // With --bisect, the status is 1 only for the recorded id and signature.
        let replay = format!("halfclose replay {OLD}/{file} --bisect -- halfclose specimen");
        desk.sh(&format!("{replay} {defect}")).code(1).stdout(contains(format!("FAIL {id}")));
        desk.sh(&format!("{replay} correct")).success();
    }
}

#[test]
fn every_step_of_a_case_is_read() {
    let desk = Desk::new();
    for (file, flags, server) in [("case-v1.toml", "", "--protocol lsp"), ("replay-v1.toml", "--call slow", "")] {
        let replay = format!("halfclose replay \"$SAMPLES/{file}\" --repeat 1 --json r.json {flags}");
        desk.sh(&format!("{replay} -- halfclose specimen {server}")).success();
        let case: Value = toml::from_str(&fs::read_to_string(format!("{SAMPLES}/{file}")).unwrap()).unwrap();
        let actions = |steps: &Value| Vec::from_iter(list(steps).iter().map(|step| step["do"].clone()));
        let ran = desk.server_in("r.json")["trials"][0]["scenario"].take();
        assert_eq!(actions(&ran["steps"]), actions(&case["steps"]));
        assert_eq!((&ran["about"], &ran["stdio"]), (&case["about"], &case["stdio"]));
    }
}

#[test]
fn the_config_that_init_wrote_is_read() {
    let desk = Desk::new();
    desk.write("halfclose.toml", sample("halfclose.toml"));
    desk.sh("halfclose check --only eof-idle").code(2).stderr(contains("API_KEY"));
    desk.sh("API_KEY=x halfclose check --only eof-idle --json r.json").success();
    assert_holds(&desk.server_in("r.json"), &json!({ "name": "search", "command": ["halfclose", "specimen"] }), "");
}

#[test]
fn every_key_of_a_config_is_read() {
    let desk = Desk::new();
    // The specimen refuses the handshake of `plain`, which is therefore not judged.
    desk.sh("halfclose check --config \"$SAMPLES/halfclose-v1.toml\" --only eof-idle --json r.json").code(3);
    let expected = json!({
        "servers": [
            {
                "name": "search", "verdict": "pass", "grace_ms": 5000, "calls": ["tools/call slow"],
                "revisions": ["2025-06-18"], "allowed_processes": ["gpg-agent"],
            },
            { "name": "plain", "protocol": "jsonrpc", "grace_ms": 3000, "calls": ["specimen/slow"], "fail_on": "must" },
        ],
        "skipped_servers": [{ "id": "retired" }],
    });
    assert_holds(&desk.json("r.json"), &expected, "");
}

#[test]
fn expected_failures_excuse_their_findings() {
    let desk = Desk::new();
    for (file, case, defect, id) in [
        ("0.1.0/expected-failures.yml", "eof-idle", "fails-on-eof", "eof:exit-code"),
        ("expected-failures-v2.yml", "eof-idle-socket", "misses-socket-eof", "eof:exit-on-eof"),
        ("expected-failures-v1.yml", "eof-burst", "drops-replies", "eof:answers-before-eof"),
        ("expected-failures-v1.yml", "broken-stdout", "panics-on-epipe", "broken-stdout:no-crash"),
    ] {
        let check = format!("halfclose check --only {case} --expected-failures \"$SAMPLES/{file}\"");
        desk.sh(&format!("{check} -- halfclose specimen {defect}"))
            .success()
            .stdout(contains(format!("expected {id}")));
    }
}

#[test]
fn commands_flags_and_their_values_still_parse() {
    let desk = Desk::new();
    // `--help` ends the command only after all before it has parsed, as these two show.
    desk.sh("halfclose check --frobnicate --help").code(2);
    desk.sh("halfclose check --protocol smtp --help").code(2);
    let try_line = |line: &str| format!("halfclose {line} --help >/dev/null || exit\n");
    desk.sh(&sample("flags.txt").lines().map(try_line).collect::<String>()).success();
    desk.sh("halfclose --version").success().stdout(contains("halfclose "));
}

#[test]
fn exit_statuses_keep_their_meaning() {
    let desk = Desk::new();
    for (arguments, status, when_bisecting) in [
        ("-- halfclose specimen", 0, 0),
        ("-- halfclose specimen fails-on-eof", 1, 1),
        ("--grace soon -- halfclose specimen", 2, 128),
        ("-- false", 3, 125),
    ] {
        desk.sh(&format!("halfclose check --only eof-idle {arguments}")).code(status);
        desk.sh(&format!("halfclose check --only eof-idle --bisect {arguments}")).code(when_bisecting);
    }
}

#[test]
fn cases_rules_and_hosts_keep_their_names() {
    let listing = stdout(&Desk::new().sh("halfclose list").success());
    let names = |file: &str| sample(file).lines().map(String::from).collect();
    let listed_under = |heading: &str| {
        let lines = listing.split("\n\n").filter(|section| section.starts_with(heading)).flat_map(str::lines);
        lines.filter_map(|line| Some(line.strip_prefix("  ")?.split(' ').next()?.into())).collect()
    };
    assert_keeps(&listed_under("Cases"), &names("cases.txt"));
    assert_keeps(&listed_under("Rules"), &names("rules.txt"));
    assert_keeps(&listed_under("Client rules"), &names("client-rules.txt"));
    let hosts = listing.split("(--host").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.trim().into()));
    assert_keeps(&hosts.collect(), &names("hosts.txt"));
}

/// `tests/dynamic/specimens.rs` shows that each specimen gives the ids that its catalogue lists.
#[test]
fn defects_keep_their_finding_ids() {
    let catalogue: Value = serde_json::from_str(&stdout(&Desk::new().sh("halfclose specimen --list"))).unwrap();
    let listed = list(&catalogue["specimens"]).iter().flat_map(|entry| {
        let name = entry["name"].as_str().unwrap();
        list(&entry["findings"]).iter().map(move |id| format!("{name} {}", id.as_str().unwrap()))
    });
    assert_keeps(&listed.collect(), &sample("finding-ids.txt").lines().map(String::from).collect());
}

/// Most of this is for the compiler to check. `tests/dynamic/suite.rs` runs `test_main`.
#[test]
fn the_rust_api_takes_what_it_took() {
    use halfclose::Suite;
    fn is_plain_data<T: Clone + std::fmt::Debug + Send + Sync + 'static>(value: T) -> String {
        format!("{:?}", value.clone())
    }
    let _: fn() -> ExitCode = halfclose::run;
    let _: fn() -> ExitCode = || halfclose::test_main(|| [Suite::new("a", ["./a"])]);
    let _: fn(Vec<Suite>) -> ExitCode = |suites| halfclose::test_main(move || suites.into_iter());
    let borrowed = Suite::new("name", ["./server"]).flags(["--runs"]).flags(["2"].iter());
    let owned = Suite::new(String::from("name"), vec![PathBuf::from("./server")]);
    assert_eq!(is_plain_data(borrowed), is_plain_data(owned.flags(["--runs", "2"].map(OsString::from))));
}

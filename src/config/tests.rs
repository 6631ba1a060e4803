use super::*;
use crate::generate::{Palette, scenario};
use crate::model::*;
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

fn parse(text: &str) -> Result<Case, String> {
    parse_case(Path::new("a.toml"), text).map_err(|error| error.to_string())
}

/// The first step is on line 3.
fn with_steps(steps: &[&str]) -> String {
    format!(
        "version = 1\nsteps = [\n{}]\n",
        steps.iter().map(|step| format!("{{ do = {step} }},\n")).collect::<String>()
    )
}

fn load_bytes(bytes: &[u8]) -> Result<Case, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("replay-v1.toml");
    fs::write(&path, bytes).unwrap();
    load_case(&path).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl ToString>, expected: &str) {
    let error = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(expected), "{error:?} lacks {expected:?}");
}

#[test]
fn the_version_1_case_loads() {
    let case = load_case(&sample("case-v1.toml")).unwrap();
    assert_eq!((case.name.as_str(), case.protocols.as_slice()), ("case-v1", [Protocol::Lsp].as_slice()));
    let Scenario { stdio, capabilities, steps, .. } = case.scenario;
    assert_eq!((stdio, capabilities, steps.len()), (Stdio::Socket, Capabilities::Full, 19));
    assert_eq!(
        steps[3],
        Step::Request { kind: RequestKind::Cheap, count: 1, id: IdStyle::String, write: WriteStyle::Split }
    );
    assert_eq!(steps[13], Step::Signal { signal: Signal::Hup, to: Target::Group, when: When::Queued });
    assert_eq!(steps[17], Step::Wait { pause: Pause::PercentOfExit(40) });
    assert_eq!(steps[18], Step::KillHost { first: NoticedFirst::Parent, keep_stderr: true, when: When::Now });
}

#[test]
fn the_version_1_replay_file_loads_and_is_written_back_unchanged() {
    let path = sample("replay-v1.toml");
    let case = load_case(&path).unwrap();
    let bare = Call::new("resources/list", None);
    assert_eq!(case.calls, [Call::tool("sleep", json!({ "ms": 600, "tag": null })), bare]);
    let recorded = Recorded {
        finding: "sigterm:no-crash".parse().unwrap(),
        signature: "ValueError in flush".into(),
        revision: "2025-06-18".into(),
        grace: Duration::from_millis(1500),
        rate: HitRate { hits: 3, tries: 10 },
    };
    assert_eq!(case.replay, Some(recorded));
    assert_eq!(case_to_toml(&case), fs::read_to_string(path).unwrap());
}

#[test]
fn hostile_text_and_null_params_survive_a_round_trip() {
    let text = "'''\"\"\"\r\n[replay]\n\u{1b}[31m\0\\\u{7f}\u{fffd}";
    let case = Case {
        with_store: true,
        host: Some("editor".into()),
        other_hosts: vec!["fork".into()],
        gives_up_after: Some(Duration::from_secs(30)),
        one_era: true,
        with_calls: true,
        name: "replay-v1".into(),
        protocols: Vec::new(),
        scenario: Scenario { about: text.into(), ..Scenario::default() },
        calls: vec![
            Call { is_notification: true, ..Call::new(text, Some(json!(null))) },
            Call::tool(text, json!([text])),
        ],
        replay: Some(Recorded {
            finding: "eof:no-crash".parse().unwrap(),
            signature: text.into(),
            revision: String::new(),
            grace: Duration::from_secs(7200),
            rate: Default::default(),
        }),
    };
    assert_eq!(load_bytes(case_to_toml(&case).as_bytes()), Ok(case));
}

#[test]
fn files_are_read_as_windows_saves_them() {
    let plain = fs::read_to_string(sample("replay-v1.toml")).unwrap();
    let expected = load_bytes(plain.as_bytes()).unwrap();
    for text in [plain.replace('\n', "\r\n"), format!("\u{feff}{plain}")] {
        assert_eq!(load_bytes(text.as_bytes()).as_ref(), Ok(&expected));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            match text.starts_with('\u{feff}') {
                true => assert_eq!(load_bytes(&bytes).as_ref(), Ok(&expected)),
                false => assert_fails(load_bytes(&bytes), "as UTF-16 without a byte order mark (BOM) does; save it"),
            }
        }
    }
    assert_fails(load_bytes(b"version = 1\nabout = \"caf\xe9\"\n"), ".toml:2: this is not UTF-8");
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let replay = fs::read_to_string(sample("replay-v1.toml")).unwrap();
    for (text, expected) in [
        ("", "a.toml:1: a case file must start with `version = 1`"),
        ("\nversion = 2\nnovelty = 1", "a.toml:2: this file is version 2"),
        ("version = \"1\"", "a.toml:1: `version` must be the number 1"),
        ("version = 1", "a.toml:1: missing field `steps`"),
        ("version = 1\nsteps = []\ncommand = \"rm\"", "a.toml:3: unknown field `command`"),
        ("version = 1\n\"\\u001b[2J\" = 1", "a.toml:2: unknown field `\\u{1b}[2J`"),
        ("version = 1\n\nsteps = = []", "a.toml:3: "),
        ("version = 1\nprotocols = []\nsteps = []", "a.toml:2: `protocols` is empty"),
        ("version = 1\nstdout = \"null\"\nsteps = []", "a.toml:2: stdout cannot be \"null\""),
        (&with_steps(&["'handshake'", "'dance'"]), "a.toml:4: unknown variant `dance`"),
        (&with_steps(&["'handshake'", "'notify', twice = true"]), "a.toml:4: unknown field `twice`"),
        (&with_steps(&["'handshake'", "'wait', for = 'ages'"]), "a.toml:4: \"ages\" is no pause"),
        (&with_steps(&["'handshake'", "'request', kind = 'list', count = 1001"]), "a.toml:4: step 2: `count` must"),
        (&with_steps(&["'handshake'", "'shutdown'", "'notify'"]), "a.toml:5: step 3: only `exit` can"),
        (&(with_steps(&["'exit'"]) + "protocols = ['lsp', 'mcp']"), "a.toml:3: step 1: only LSP has `exit`"),
        (&replay.replace("null}}", "nil}}"), "a.toml:16: `params` is not JSON"),
        (&replay.replace("1s 500ms", "9 years"), "a.toml:24: `grace` must be"),
        (&replay.replace("hits = 3", "hits = 11"), "a.toml:20: `hits` cannot be more"),
    ] {
        assert_fails(parse(text), expected);
    }
}

#[test]
fn a_case_applies_to_the_protocols_in_which_it_is_legal() {
    let protocols = |steps: &[&str]| parse(&with_steps(steps)).unwrap().protocols;
    assert_eq!(protocols(&["'handshake'"]), []);
    assert_eq!(protocols(&["'handshake', mode = 'batch'"]), [Protocol::Mcp]);
    assert_eq!(protocols(&["'handshake'", "'shutdown'"]), [Protocol::Lsp]);
}

#[test]
fn a_file_that_parsing_would_blow_up_is_refused_first() {
    let (path, none) = (Path::new("big"), &Environment::default());
    let toml = format!("version = 1\nsteps = [{}]", "{},".repeat(90_000));
    let errors = [
        parse_case(path, &toml).err(),
        parse_servers(path, &toml, none).err(),
        parse_servers(path, &format!("{{\"a\": [{}]}}", "[],".repeat(210_000)), none).err(),
        ExpectedFailures::parse(path, &format!("server: [{}]", "a,".repeat(260_000))).err(),
    ];
    for error in errors.map(|error| error.unwrap().to_string()) {
        assert!(error.starts_with("big: the file holds more than the limit of"), "{error}");
    }
}

#[test]
fn limits_are_exact_and_named() {
    let waits = |count| with_steps(&vec!["'wait', for = '1ms'"; count]);
    assert_eq!(parse(&waits(10_000)).unwrap().scenario.steps.len(), 10_000);
    assert_fails(parse(&waits(10_001)), "a.toml:10003: there are more steps than the limit of 10,000");

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, vec![b'#'; 16 << 20]).unwrap();
    assert_eq!(read_text(file.path()).unwrap().len(), 16 << 20);
    file.as_file().set_len((16 << 20) + 1).unwrap();
    assert_fails(read_text(file.path()), "larger than the limit of 16 MiB");
}

#[test]
fn a_case_whose_requests_would_not_fit_the_memory_is_refused() {
    let case = |kind: &str, steps| {
        let request = format!("'request', kind = '{kind}', count = 1000");
        parse(&with_steps(&[vec!["'handshake'"], vec![&request; steps]].concat()))
    };
    assert!(case("padded", 1).is_ok() && case("cheap", 50).is_ok());
    assert_fails(case("padded", 32), "a.toml: its requests add up to 3200 MB, more than the limit of 100 MB");
    assert_fails(case("cheap", 51), "more requests than the limit of 50,000");
    let large = Call::tool("t", json!({ "text": "x".repeat(100_000) }));
    assert!(traffic_problem(&case("slow", 1).unwrap().scenario, &[large]).unwrap().contains("limit of 100 MB"));
}

#[test]
fn only_regular_files_are_opened() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo.toml");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    assert_fails(load_case(&fifo), "fifo.toml: this is a pipe, socket or device");
    assert_fails(load_case(Path::new("/dev/zero")), "/dev/zero: this is a pipe, socket or device");
    assert_fails(load_case(folder.path()), "this is a folder");
}

#[test]
fn a_folder_gives_its_cases_by_name() {
    let folder = tempfile::tempdir().unwrap();
    assert_fails(load_cases(&folder.path().join("absent")), "absent: cannot read this folder");
    for other in ["notes.md", "._a.toml"] {
        fs::write(folder.path().join(other), "no case").unwrap();
    }
    assert_fails(load_cases(folder.path()), "holds no *.toml");
    for file in ["b.toml", "a-socket.toml", "a.toml"] {
        fs::write(folder.path().join(file), with_steps(&[])).unwrap();
    }
    let names: Vec<String> = load_cases(folder.path()).unwrap().into_iter().map(|case| case.name).collect();
    assert_eq!(names, ["a", "a-socket", "b"]);
}

#[test]
fn built_in_cases_are_distinct_described_and_start_with_the_plainest() {
    let cases = built_in_cases();
    assert_eq!(cases.len(), load_cases(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap().len());
    assert_eq!(cases[0].name, "eof-idle");
    let mut seen = std::collections::HashSet::new();
    for Case { name, scenario, protocols, host, .. } in cases {
        assert_eq!(scenario.about.lines().count(), 1, "{name}");
        assert_eq!(name.starts_with("lsp-"), protocols == [Protocol::Lsp], "{name}");
        assert!(seen.insert((host, Scenario { about: String::new(), ..scenario })), "{name} repeats another case");
    }
}

#[test]
fn any_generated_scenario_survives_a_round_trip() {
    for protocol in [Protocol::Mcp, Protocol::Lsp] {
        for index in 0..300 {
            let scenario = scenario(
                3,
                index,
                Palette { protocol, slow: true, restarts: true, platform: crate::model::Platform::Linux },
            );
            let case = Case { name: "a".into(), protocols: vec![protocol], scenario, ..Case::default() };
            assert_eq!(parse(&case_to_toml(&case)), Ok(case));
        }
    }
}

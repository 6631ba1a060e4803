use super::*;
use crate::model::{Framing, Level, Protocol};
use clap::ValueEnum;
use serde_json::{Value, json};
use std::fs;
use std::time::Duration;

fn environment() -> Environment {
    let inherited = [("HOME", "/home/me"), ("A", "a"), ("EMPTY", "")].map(|(name, it)| (name.into(), it.into())).into();
    Environment { inherited, current_dir: "/srv/app/src".into(), ..Environment::default() }
}

fn read(path: impl AsRef<Path>, text: &str) -> String {
    read_in(&environment(), path, text)
}

/// Each entry on a line: `name: words NAME=value in folder`, or why it does not run.
pub fn read_in(environment: &Environment, path: impl AsRef<Path>, text: &str) -> String {
    let line = |Listed { name, state }| match state {
        State::Ready(options) => {
            let env = options.env.iter().map(|(name, value)| format!("{name}={value}"));
            let cwd = options.cwd.iter().map(|cwd| format!("in {}", cwd.display()));
            format!("{name}: {}", options.command.iter().cloned().chain(env).chain(cwd).collect::<Vec<_>>().join(" "))
        }
        State::Skipped(why) => format!("{name}: {why}"),
        State::Broken(error) => format!("{name}: {error}"),
    };
    match parse_servers(path.as_ref(), text, environment) {
        Ok(servers) => servers.into_iter().map(line).collect::<Vec<_>>().join("\n"),
        Err(error) => error.to_string(),
    }
}

#[test]
fn each_host_is_told_by_its_content() {
    for (text, wanted) in [
        (r#"{"globalShortcut": "", "mcpServers": {"s": {"command": "x", "args": ["${A}"]}}}"#, "s: x ${A}"),
        (
            r#"{"mcpServers": {"s": {"command": "~/x", "args": ["${A}", "$A", "${EMPTY:-b}", "${env:A}", "${A%b}", 1]},
                "r": {"type": "http", "url": "${UNSET}"}, "w": {"serverUrl": "u"}, "d": {"command": "x", "disabled": true}}}"#,
            "s: /home/me/x a $A b a ${A%b} 1\nr: it is remote, not stdio\nw: it is remote, not stdio\nd: it is disabled",
        ),
        (
            r#"{"mcpServers": {"s": {"command": "user"}, "u": {"command": "u"}}, "projects": {
                "/srv/app": {"mcpServers": {"s": {"command": "near"}}, "disabledMcpServers": ["u"]},
                "/other": {"mcpServers": {"o": {"command": "far"}}}}}"#,
            "u: it is disabled\ns: near",
        ),
        (
            r#"// VS Code
            {"inputs": [{"id": "port", "default": "80"}], "servers": {"s": {"command": "${userHome}${/}x", "cwd": "b",
                "args": ["${workspaceFolderBasename}",], "env": {"P": "${input:port}", "N": 1, "A": null},},},}"#,
            "s: /usr/bin/env -u A /home/me/x src P=80 N=1 in /srv/app/src/b",
        ),
        (r#"{"mcp": {"servers": {"s": {"command": "${env:A}"}}}}"#, "s: a"),
        (
            r#"{"context_servers": {"old": {"command": {"path": "x", "args": ["${A}"], "env": {"B": "b"}}},
                "new": {"command": "y", "remote": true}, "ext": {"settings": {}}}}"#,
            "old: x ${A} B=b\nnew: y\next: an extension starts it, so it has no command",
        ),
        (
            "model = 'm'\n[mcp_servers.s]\ncommand = 'x'\nenv = { B = '$A' }\n[mcp_servers.d]\ncommand = 'x'\nenabled = false",
            "s: x B=$A\nd: it is disabled",
        ),
        (
            r#"{"mcp": {"excluded": ["d"]}, "mcpServers": {"s": {"command": "x", "args": ["$A/$1"]}, "d": {"command": "x"}}}"#,
            "s: x a/$1\nd: it is disabled",
        ),
        (r#"{"mcpServers": {"s": {"command": "x", "env": {"B": "$A"}}}}"#, "s: x B=a"),
        (
            r#"{"mcp": {"s": {"type": "local", "command": ["x", "{env:A}", "{A}"], "environment": {"B": "{env:A}"}}}}"#,
            "s: x a {A} B=a",
        ),
    ] {
        assert_eq!(read("config", text), wanted);
    }
}

#[test]
fn a_project_has_its_own_folder_and_files() {
    let project = tempfile::tempdir().unwrap();
    let root = project.path().canonicalize().unwrap();
    [".cursor", ".claude"].iter().for_each(|folder| fs::create_dir(root.join(folder)).unwrap());
    fs::write(root.join(".env"), "# c\r\nexport B = \"b\\\"\r\n#\" # c\r\nC=c#1 # c\r\n\r\nD='old'\r\nE=").unwrap();
    fs::write(root.join(".cursor/key"), "k\n").unwrap();
    let text = r#"{"mcpServers": {"s": {"command": "x", "envFile": ".env", "env": {"D": "${file:key}"}}}}"#;
    assert_eq!(read(root.join(".cursor/mcp.json"), text), format!("s: x B=b\"\n# C=c#1 E= D=k in {}", root.display()));
    fs::write(root.join(".cursor/key"), "k".repeat(5 << 20)).unwrap();
    assert!(read(root.join(".cursor/mcp.json"), text).ends_with("more than the limit of 4 MiB"));
    fs::write(root.join(".claude/settings.local.json"), r#"{"disabledMcpjsonServers": ["s"]}"#).unwrap();
    assert_eq!(read(root.join(".mcp.json"), text), "s: it is disabled");
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, wanted) in [
        ("{\"servers\": {\"s\": {\n\"command\": \"${env:B}\"}}}", "s: c:2: the variable B is not set"),
        ("{\"servers\": {\"s\": {\n\"command\": \"${input:api-key}\"}}}", "s: c:2: the host would ask for the input"),
        ("{\"servers\": {\"s\": {\"command\": \"x\",\n\"args\": \"a b\"}}}", "s: c:2: `args` has to be a list"),
        ("{\"servers\": {\n\"s\": {\"comand\": \"x\"}}}", "s: c:2: `s` has no `command`"),
        ("{\"servers\": {\"s\": {\n\"args\": [\"a\" \"b\"]}}}", "c:2: this is not JSON"),
        ("{\"name\": \"x\"}", "c:1: there is no `mcpServers`"),
        ("{\"mcpServers\": {}}", "c: this file names no server"),
        ("[servers.s]", "c:1: a halfclose config must start with `version = 1`"),
        ("\nversion = 2\nnew = 1", "c:2: this file is version 2"),
        ("version = 1\ngrace = 2", "c:2: `grace`: write a number and a unit"),
        ("version = 1\ngrace = '2M'", "c:2: `grace`: `M` means months; write `m` for minutes"),
        ("version = 1\n[servers.s]\ncommand = 'x y'", "s: c:3: `command` has to be a list"),
        ("version = 1\n[servers.s]\nfail_on = 'must'", "s: c:3: unknown key `fail_on`"),
        ("version = 1\n[servers.s]\ncommand = ['x']\nframing = 'lines'", "s: c:4: `framing` is for protocol"),
    ] {
        let found = read("c", text);
        assert!(found.starts_with(wanted), "{found}");
    }
}

const SAMPLE: &str = include_str!("../../../tests/samples/halfclose-v1.toml");
const WORK_SAMPLE: &str = include_str!("../../../tests/samples/halfclose-v1-work.toml");

#[test]
fn a_read_is_kept_and_a_conversation_lies_beside_its_config() {
    let servers = parse_servers(Path::new("dir/halfclose.toml"), WORK_SAMPLE, &environment()).unwrap();
    let State::Ready(options) = &servers[0].state else { panic!("{servers:?}") };
    assert_eq!(options.conversation.as_deref(), Some(Path::new("dir/work.jsonl")));
    assert_eq!(options.read, crate::config::values::request(r#"list={"limit":100}"#).ok());
}

const IN_PLACE_SAMPLE: &str = include_str!("../../../tests/samples/halfclose-v1-in-place.toml");

#[test]
fn a_server_can_take_back_the_files_consent_to_run_in_place() {
    let servers = parse_servers(Path::new("halfclose.toml"), IN_PLACE_SAMPLE, &environment()).unwrap();
    let in_place = |listed: &Listed| matches!(&listed.state, State::Ready(options) if options.in_place == Some(true));
    assert_eq!(Vec::from_iter(servers.iter().map(in_place)), [true, false]);
}

const STATE_SAMPLE: &str = include_str!("../../../tests/samples/halfclose-v1-state.toml");

#[test]
fn the_version_1_config_with_state_loads() {
    let servers = parse_servers(Path::new("ci/halfclose.toml"), STATE_SAMPLE, &environment()).unwrap();
    let [State::Ready(notes), State::Ready(editor)] = [&servers[0].state, &servers[1].state] else { panic!() };
    assert_eq!((notes.idle, notes.call_read_only), (Some(Duration::from_secs(30)), Some(true)));
    assert_eq!(notes.cwd, Some("{scratch}/data".into()));
    assert_eq!(notes.verify.as_ref().unwrap().cwd, Some("ci".into()));
    assert_eq!(editor.open, [Path::new("ci/main.go")]);
}

#[test]
fn the_version_1_config_loads() {
    let wanted = "search: halfclose specimen correct INDEX=index-of-/home/me PORT=8080 in ci\n\
                  plain: halfclose specimen --protocol jsonrpc in ci/..\nretired: it is disabled";
    assert_eq!(read("ci/halfclose.toml", SAMPLE), wanted);
    let servers = parse_servers(Path::new("ci/halfclose.toml"), SAMPLE, &environment()).unwrap();
    let [State::Ready(search), State::Ready(plain)] = [&servers[0].state, &servers[1].state] else { panic!() };
    assert_eq!([search.grace, plain.grace], [5, 3].map(|seconds| Some(Duration::from_secs(seconds))));
    assert_eq!(Vec::from_iter(search.allow.iter().map(ToString::to_string)), ["sigint:no-crash", "no-orphans"]);
    assert_eq!(search.calls[0].tool_name(), Some("slow"));
    assert_eq!((plain.fail_on, plain.protocol), (Some(Level::Must), Some(Protocol::Jsonrpc)));
    assert_eq!(plain.expected_failures, Some("ci/expected-failures-v1.yml".into()));
}

#[test]
fn the_schema_has_the_keys_and_choices_of_the_reader() {
    fn choices<T: ValueEnum + serde::Serialize>() -> Value {
        json!(T::value_variants())
    }
    let schema: Value = serde_json::from_str(include_str!("../../../schema/halfclose.schema.json")).unwrap();
    let keys = |table: &Value| table.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let server = &schema["$defs"]["server"]["properties"];
    assert_eq!(keys(&schema["properties"]), [&own::TOP_KEYS[..], &own::SHARED_KEYS].concat());
    assert_eq!(keys(server), [&own::SERVER_KEYS[..], &own::SHARED_KEYS].concat());
    assert_eq!(schema["properties"]["version"]["const"], own::VERSION);
    assert_eq!(server["protocol"]["enum"], choices::<Protocol>());
    assert_eq!(server["framing"]["enum"], choices::<Framing>());
    assert_eq!(schema["$defs"]["fail-on"]["enum"], choices::<Level>());
    let samples = [SAMPLE, STATE_SAMPLE, IN_PLACE_SAMPLE, WORK_SAMPLE].concat();
    assert!(keys(server).iter().all(|key| samples.contains(&format!("\n{key} = "))), "the samples use every key");
}

#[test]
fn a_first_config_gives_back_its_command_and_holds_no_secret() {
    let command = ["x", "${B} \"'\n", "--token", "abc", "--api-key=def", "db://me:swordfish@db"].map(String::from);
    let env = vec![("MODE".into(), "fast".into()), ("MY_SECRET".into(), "ghi".into())];
    let options = Options { command: command.iter().map(|word| verbatim(word)).collect(), env, ..Options::default() };
    let FirstConfig { text, needed } = first_config(&[("my server".into(), options)], &[], &environment());
    assert!(["abc", "=def", "ghi", "swordfish"].iter().all(|secret| !text.contains(secret)), "{text}");
    let inherited = needed.into_iter().zip(["def", "ghi", "swordfish", "abc"].map(String::from)).collect();
    // Every example that is commented out has to be valid too.
    let is_an_example = |line: &&str| line.split_once(" = ").is_some_and(|(key, _)| !key.contains(' '));
    let lines = text.lines().map(|line| line.strip_prefix("# ").filter(is_an_example).unwrap_or(line));
    let text = lines.collect::<Vec<_>>().join("\n");
    let servers = parse_servers(Path::new("c"), &text, &Environment { inherited, ..environment() }).unwrap();
    let State::Ready(options) = &servers[0].state else { panic!("{servers:?}") };
    assert_eq!((&options.command[..], options.env.len(), options.calls.len()), (&command[..], 2, 1));
}

#[test]
fn a_variable_that_is_expanded_is_a_secret_unless_it_is_a_path() {
    let folder = env!("CARGO_MANIFEST_DIR");
    let inherited = [("PLAIN", "made-up-0123"), ("FOLDER", folder)].map(|(name, it)| (name.into(), it.into())).into();
    let text = "version = 1\n[servers.s]\ncommand = ['x', '${PLAIN}', '${FOLDER}/y', '${UNSET:-a default}']";
    let servers = parse_servers(Path::new("c"), text, &Environment { inherited, ..environment() }).unwrap();
    let State::Ready(options) = &servers[0].state else { panic!("{servers:?}") };
    assert_eq!(options.secrets, [("PLAIN".into(), "made-up-0123".into())]);
}

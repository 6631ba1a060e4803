use crate::config::Environment;
use crate::config::servers::tests::read_in;
use std::fs;
use std::path::PathBuf;

/// A folder with `home` and the project `app`, in which halfclose runs.
struct Machine {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl Machine {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let machine = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        [("home/.profile", ""), ("app/README", "")]
            .iter()
            .chain(files)
            .for_each(|(name, text)| machine.write(name, text));
        machine
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("ROOT/", &format!("{}/", self.root.display()))).unwrap();
    }

    /// The servers of a config, with paths that start from the machine's folder.
    fn read(&self, name: &str, text: &str) -> String {
        self.write(name, text);
        let variables = [("HOME", &*self.root.join("home").display().to_string()), ("PATH", "/bin"), ("A", "a")]
            .map(|(name, value)| (name.into(), value.into()));
        let environment =
            Environment { inherited: variables.into(), current_dir: self.root.join("app"), ..Environment::default() };
        read_in(&environment, self.root.join(name), text).replace(&self.root.display().to_string(), "")
    }
}

const THREE: &str = r#"{"mcpServers": {"One": {"command": "x"}, "Two": {"command": "x"}, "Three": {"command": "x"}}}"#;

#[test]
fn geminis_global_switches_cover_a_project_whatever_the_case() {
    let machine = Machine::with(&[
        ("home/.gemini/mcp-server-enablement.json", r#"{"one": {"enabled": false}, "three": {"enabled": true}}"#),
        ("home/.gemini/settings.json", r#"{"mcp": {"excluded": ["TWO"], "allowed": []}}"#),
    ]);
    let off = "One: it is disabled\nTwo: it is disabled\nThree: x";
    assert_eq!(machine.read("app/.gemini/settings.json", THREE), format!("{off} in /app"));
    assert_eq!(machine.read("extension/gemini-extension.json", THREE), off);
    machine.write("app/.gemini/settings.json", r#"{"mcp": {"allowed": ["three", "one"]}}"#);
    assert_eq!(machine.read("home/.gemini/settings.json", THREE), off);
}

#[test]
fn a_gemini_extension_knows_its_folder_and_the_project() {
    let text = r#"{"name": "e", "mcpServers": {"s": {"command": "${extensionPath}${/}x", "args": ["${workspacePath}", "$A"]}}}"#;
    assert_eq!(Machine::with(&[]).read("e/gemini-extension.json", text), "s: /e/x /app a");
}

#[test]
fn claude_codes_switches_for_a_project_cover_its_file() {
    let projects = r#"{"projects": {"ROOT/app": {"disabledMcpjsonServers": ["One"], "disabledMcpServers": ["plugin:p:s"]},
        "ROOT/other": {"disabledMcpServers": ["Three"]}}}"#;
    let machine = Machine::with(&[
        ("home/.claude.json", projects),
        ("home/.claude/settings.json", r#"{"disabledMcpjsonServers": ["Two"]}"#),
        ("app/.claude/settings.json", ""),
    ]);
    assert_eq!(machine.read("app/.mcp.json", THREE), "One: it is disabled\nTwo: it is disabled\nThree: x in /app");
    assert_eq!(machine.read("other/.mcp.json", THREE), "One: x in /other\nTwo: it is disabled\nThree: it is disabled");
    assert_eq!(machine.read("p/.mcp.json", r#"{"s": {"command": "x"}}"#), "s: it is disabled");
    machine.write("home/.claude.json", "{");
    let error = machine.read("app/.mcp.json", THREE);
    assert!(
        error.starts_with("/app/.mcp.json: cannot tell which servers are switched off: /home/.claude.json:1"),
        "{error}"
    );
}

#[test]
fn a_claude_plugin_needs_no_wrapping_key_and_knows_its_folder() {
    let machine = Machine::with(&[]);
    let entry = r#"{"mcp": {"command": "${CLAUDE_PLUGIN_ROOT}/x", "args": ["${CLAUDE_PROJECT_DIR}"]}}"#;
    let wrapped = format!(r#"{{"name": "p", "mcpServers": {entry}}}"#);
    for (file, text) in [("p/.mcp.json", entry), ("p/.mcp.json", &wrapped), ("p/.claude-plugin/plugin.json", &wrapped)]
    {
        assert_eq!(machine.read(file, text), "mcp: /p/x /app CLAUDE_PLUGIN_ROOT=/p");
    }
}

#[test]
fn opencode_nests_its_entries_or_only_switches_them() {
    let machine = Machine::with(&[]);
    let nested = r#"{"mcp": {"timeout": {"startup": 1}, "old": {"command": ["y"]}, "servers": {
        "s": {"type": "local", "command": ["x", "{env:A}", "${A}"]}, "d": {"command": ["x"], "disabled": true}}}}"#;
    let user = "home/.config/opencode/opencode.json";
    assert_eq!(machine.read(user, nested), "s: x a ${A}\nd: it is disabled\nold: y");
    let switches = r#"{"mcp": {"s": {"enabled": false}, "old": {"enabled": true}}}"#;
    assert_eq!(machine.read("app/opencode.json", switches), "s: it is disabled\nold: another file has its command");
    assert_eq!(machine.read(user, nested), "s: it is disabled\nd: it is disabled\nold: y");
    assert_eq!(machine.read("c", r#"{"mcp": {"servers": {"type": "local", "command": ["x"]}}}"#), "servers: x");
}

#[test]
fn vs_code_appends_to_the_path_and_reads_a_loose_env_file() {
    let machine =
        Machine::with(&[("app/.env", "B: b:c=d\nset -a\nJUST_A_NAME\n[section]\nC=c#d\rexport\tD = 'e#f'\n")]);
    let entry = r#"{"s": {"command": "x", "envFile": ".env", "env": {"PATH": "/opt"}}}"#;
    let found = machine.read("app/.vscode/mcp.json", &format!(r#"{{"servers": {entry}}}"#));
    assert_eq!(found, "s: x B=b:c=d C=c D=e#f PATH=/bin:/opt in /app");
    let found = machine.read("app/.cursor/mcp.json", &format!(r#"{{"mcpServers": {entry}}}"#));
    assert_eq!(found, "s: x B=b:c=d C=c#d D=e#f PATH=/opt in /app");
}

#[test]
fn a_vs_code_workspace_file_has_servers_in_its_settings() {
    let text = r#"{"folders": [{"path": "../app"}, {"path": "../home", "name": "h"}], "settings": {"mcp": {
        "inputs": [{"id": "n", "default": "1"}],
        "servers": {"s": {"command": "${workspaceFolder}/x", "args": ["${workspaceFolder:h}", "${input:n}"]}}}}}"#;
    assert_eq!(Machine::with(&[]).read("w/all.code-workspace", text), "s: /app/x /home 1 in /app");
}

#[test]
fn an_ambiguous_file_names_the_cause() {
    let machine = Machine::with(&[]);
    for (text, wanted) in [
        (
            r#"{"mcpServers": {"s": {"command": "x", "disabled": "true"}}}"#,
            "s: /c:1: `disabled` has to be true or false",
        ),
        (r#"{"mcp": {"s": {"command": ["x"], "enabled": 0}}}"#, "s: /c:1: `enabled` has to be true or false"),
        (
            "{\"mcpServers\": {\"a\": {\"command\": \"x\"}},\n\"servers\": {\"b\": {\"command\": \"x\"}}}",
            "/c:2: `mcpServers` and `servers` both hold servers",
        ),
        (
            r#"{"servers": {"s": {"command": "C:\Users\me"}}}"#,
            r"/c:1: this is not JSON: a backslash in a string is written \\",
        ),
        (r#"{"servers": {"s": {"command": "C:\tools\node"}}}"#, r"s: /c:1: `command` looks like a Windows path"),
    ] {
        let found = machine.read("c", text);
        assert!(found.starts_with(wanted), "{found}");
    }
    for other in ["{}", r#"{"s": {"command": "x"}}"#] {
        assert_eq!(
            machine.read("c", &format!(r#"{{"mcpServers": {other}, "servers": {{"s": {{"command": "x"}}}}}}"#)),
            "s: x"
        );
    }
}

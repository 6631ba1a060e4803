use super::{Hold, Installed, installed};
use crate::config::servers::tests::read_in;
use crate::config::{Environment, State};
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

    fn environment(&self, variables: &[(&str, &str)]) -> Environment {
        let value = |text: &str| text.replace("ROOT/", &format!("{}/", self.root.display()));
        let inherited = variables.iter().map(|(name, text)| (name.to_string(), value(text))).collect();
        Environment { inherited, current_dir: self.root.join("app"), ..Environment::default() }
    }

    /// The servers of a config, with paths that start from the machine's folder.
    fn read(&self, name: &str, text: &str) -> String {
        self.write(name, text);
        let environment = self.environment(&[HOME, ("PATH", "/bin"), ("A", "a")]);
        read_in(&environment, self.root.join(name), text).replace(&self.root.display().to_string(), "")
    }

    fn installed(&self, variables: &[(&str, &str)]) -> Vec<Installed> {
        let (servers, errors) = installed(&self.environment(variables));
        assert!(errors.is_empty(), "{errors:?}");
        servers
    }

    fn holds(&self) -> Vec<Option<Hold>> {
        self.installed(&[HOME]).iter().map(|server| server.hold).collect()
    }
}

const HOME: (&str, &str) = ("HOME", "ROOT/home");
const ONE: &str = r#"{"mcpServers": {"s": {"command": "x"}}}"#;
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

#[cfg(target_os = "linux")]
#[test]
fn each_hosts_files_are_found_and_read_with_its_own_keys() {
    let opencode = r#"{"mcp": {"s": {"type": "local", "command": ["x"]}}}"#;
    let machine = Machine::with(&[
        ("app/.mcp.json", ONE),
        ("local/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json", ONE),
        ("local/Packages/Other_abc/LocalCache/Roaming/Claude/claude_desktop_config.json", ONE),
        ("home/.cline/data/settings/cline_mcp_settings.json", ONE),
        ("app/.opencode/opencode.json", opencode),
        ("opencode.jsonc", opencode),
        ("home/.config/devin/mcp_config.json", ONE),
        ("app/.devin/mcp_config.json", ONE),
        // VS Code reads `servers`.
        ("app/.vscode/mcp.json", ONE),
    ]);
    let hosts = || {
        let found = machine.installed(&[("USERPROFILE", "ROOT/home"), ("LOCALAPPDATA", "ROOT/local")]);
        found.iter().map(|server| server.host.name).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(hosts(), "Claude Code, Claude Desktop, Cline, opencode, opencode, Windsurf, Windsurf");
    machine.write("home/.copilot/mcp-config.json", ONE);
    machine.write("app/.git/HEAD", "");
    assert_eq!(hosts(), "Claude Code, Claude Desktop, Cline, Copilot, Copilot, opencode, Windsurf, Windsurf");
}

#[test]
fn a_files_only_entry_is_reported_when_it_has_no_command() {
    let machine = Machine::with(&[("home/.cursor/mcp.json", r#"{"mcpServers": {"s": {"args": ["x"]}}}"#)]);
    assert!(matches!(machine.installed(&[HOME])[0].listed.state, State::Broken(_)));
}

#[test]
fn a_switch_is_found_from_a_windows_home_and_under_a_windows_path() {
    let machine = Machine::with(&[
        ("app/.mcp.json", ONE),
        ("home/.claude/settings.json", r#"{"disabledMcpjsonServers": ["s"]}"#),
    ]);
    let found = machine.installed(&[("USERPROFILE", "ROOT/home")]);
    assert!(matches!(found[0].listed.state, State::Skipped(_)) && found[0].command == Some(vec!["x".into()]));
    let names = |text, folder: &str| super::places::names_the_folder(text, folder.as_ref());
    assert!(names("C:/Users/me/app", r"\\?\c:\Users\me\app") && !names("/srv/App", "/srv/app"));
}

#[test]
fn claude_code_lets_a_project_approve_itself_only_in_a_trusted_folder() {
    let waits = Some(Hold::Unapproved);
    let machine = Machine::with(&[
        ("app/.mcp.json", THREE),
        ("app/.claude/settings.json", r#"{"enableAllProjectMcpServers": true}"#),
    ]);
    assert_eq!(machine.holds(), [waits; 3]);
    machine.write("home/.claude.json", r#"{"projects": {"ROOT/app": {"enabledMcpjsonServers": ["Two"]}}}"#);
    assert_eq!(machine.holds(), [waits, None, waits]);
    machine.write("home/.claude.json", r#"{"projects": {"ROOT/app": {"hasTrustDialogAccepted": true}}}"#);
    assert_eq!(machine.holds(), [None; 3]);
}

#[test]
fn gemini_starts_nothing_outside_a_trusted_folder() {
    let machine = Machine::with(&[("home/.gemini/settings.json", ONE)]);
    for (rules, is_trusted) in [
        ("{}", false),
        (r#"{"ROOT/": "TRUST_FOLDER"}"#, true),
        (r#"{"ROOT/home": "TRUST_PARENT"}"#, true),
        (r#"{"ROOT/home": "TRUST_FOLDER"}"#, false),
        (r#"{"ROOT/app": "DO_NOT_TRUST", "ROOT/": "TRUST_FOLDER"}"#, false),
    ] {
        machine.write("home/.gemini/trustedFolders.json", rules);
        assert_eq!(machine.holds(), [(!is_trusted).then_some(Hold::Distrusted)], "{rules}");
    }
    let trusts_all = r#"{"security": {"folderTrust": {"enabled": false}}, "mcpServers": {"s": {"command": "x"}}}"#;
    machine.write("app/.gemini/settings.json", trusts_all);
    assert_eq!(machine.holds(), [Some(Hold::Distrusted); 2]);
    machine.write("home/.gemini/settings.json", trusts_all);
    assert_eq!(machine.holds(), [None; 2]);
}

#[test]
fn codex_trusts_a_folder_or_its_repository_whose_config_can_switch_a_server_off() {
    let user = "[mcp_servers.u]\ncommand = 'x'\n[projects.'ROOT/']\ntrust_level = 'trusted'";
    let machine = Machine::with(&[
        ("home/.codex/config.toml", user),
        ("app/.codex/config.toml", "[mcp_servers.p]\ncommand = 'x'"),
    ]);
    assert_eq!(machine.holds(), [None, Some(Hold::Distrusted)]);
    machine.write(".git/HEAD", "");
    assert_eq!(machine.holds(), [None, None]);
    machine.write("app/.codex/config.toml", "[mcp_servers.u]\nenabled = false");
    assert_eq!(machine.read("home/.codex/config.toml", user), "u: it is disabled");
}

#[cfg(target_os = "linux")]
#[test]
fn each_host_withholds_and_adds_its_own_variables() {
    let machine = Machine::with(&[
        ("home/.claude.json", ONE),
        ("home/.config/Claude/claude_desktop_config.json", ONE),
        ("home/.codex/config.toml", "[mcp_servers.s]\ncommand = 'x'\nenv_vars = ['MY_TOKEN', { name = 'DB' }]"),
        ("home/.gemini/settings.json", ONE),
    ]);
    let variables = [HOME, ("DB", "https://me:swordfish@db"), ("LANG", "C"), ("MY_TOKEN", "t"), ("PLAIN", "p")];
    let changes = machine.installed(&variables).into_iter().map(|server| {
        let State::Ready(options) = server.listed.state else { panic!("{:?}", server.listed) };
        options.env.into_iter().map(|(name, _)| format!("+{name}")).chain(options.unset).collect::<Vec<_>>().join(" ")
    });
    assert_eq!(changes.collect::<Vec<_>>(), ["+CLAUDE_PROJECT_DIR", "DB LANG MY_TOKEN PLAIN", "PLAIN", "DB MY_TOKEN"]);
}

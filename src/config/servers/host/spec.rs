//! All that is known of each host, in one table. Files are written as [`super::places`] reads them.
//!
//! A row rests on its host's documentation, except for these parts:
//!
//! - What Codex 0.177.4 and Gemini CLI 0.72.0 approve and pass on was seen in runs on Linux.
//! - Gemini CLI's switches, Cline's variables, and VS Code's `PATH` and `envFile` follow those hosts' sources.
//! - The switches of Claude Code and opencode also rest on public configs.
//! - Claude Desktop's variables come from a list in Codex's source, and its packaged path from a bug report.
//! - Devin Desktop's paths come from other vendors' documentation.
//! - The layout of a VS Code workspace file is unverified, and no list of variables has been confirmed on Windows.

use super::approval::Approval;
use super::inherited::{self, Inherits};
use crate::config::servers::variables::Syntax;

/// A program that starts servers.
#[derive(Debug)]
pub struct HostSpec {
    pub name: &'static str,
    /// The `host` of the built-in case that stops a server as it does, if its way is known.
    pub case: Option<&'static str>,
    /// Its configs for all of a user's projects.
    pub(super) user_files: &'static [&'static str],
    /// Its configs in the working folder.
    pub(super) project_files: &'static [&'static str],
    /// Whether it looks for those in the folders above too, up to the top of the repository.
    pub(super) searches_upwards: bool,
    /// The keys that lead to its table of servers.
    pub(super) tables: &'static [&'static [&'static str]],
    /// Keys at the top of its config that no other host's has.
    pub(super) own_keys: &'static [&'static str],
    pub(super) syntax: Syntax,
    /// The other files in which a user can switch a server off.
    pub(super) switch_files: &'static [&'static str],
    /// Whether an entry in a project's config can switch off the user's entry of that name.
    pub(super) projects_override: bool,
    pub(super) inherits: Inherits,
    /// The variables that it sets for a server, from [`super::location::Location::folders`].
    pub(super) exports: &'static [&'static str],
    pub(super) approval: Approval,
    /// The key of an entry that makes it run the server in a sandbox.
    pub(super) sandbox_key: Option<&'static str>,
}

impl PartialEq for HostSpec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub static HOSTS: [&HostSpec; 11] =
    [&CLAUDE_CODE, &CLAUDE_DESKTOP, &CLINE, &CODEX, &COPILOT, &CURSOR, &GEMINI, &OPENCODE, &VS_CODE, &WINDSURF, &ZED];

pub(super) const MCP_SERVERS: &[&str] = &["mcpServers"];

/// What most hosts do.
const USUAL: HostSpec = HostSpec {
    name: "another host",
    case: None,
    user_files: &[],
    project_files: &[],
    searches_upwards: false,
    tables: &[MCP_SERVERS],
    own_keys: &[],
    syntax: Syntax::Braces,
    switch_files: &[],
    projects_override: false,
    inherits: Inherits::All,
    exports: &[],
    approval: Approval::NotAsked,
    sandbox_key: None,
};

/// For a file given with `--config` that nothing ties to a host.
pub(super) static UNKNOWN: HostSpec = USUAL;

const CLAUDE_CODE_SPEC: HostSpec = HostSpec {
    name: "Claude Code",
    case: Some("claude-code"),
    user_files: &[CLAUDE_STATE],
    project_files: &[".mcp.json"],
    own_keys: &["projects"],
    switch_files: &[CLAUDE_STATE, CLAUDE_SETTINGS, ".claude/settings.json", ".claude/settings.local.json"],
    exports: &["CLAUDE_PROJECT_DIR"],
    approval: Approval::ClaudeCode,
    ..USUAL
};
pub(super) const CLAUDE_STATE: &str = "$CLAUDE_CONFIG_DIR/.claude.json or ~/.claude.json";
pub(super) const CLAUDE_SETTINGS: &str = "$CLAUDE_CONFIG_DIR/settings.json or ~/.claude/settings.json";
pub(super) static CLAUDE_CODE: HostSpec = CLAUDE_CODE_SPEC;

/// Its file lies outside the project, and is read only through `--config`.
pub(super) static CLAUDE_PLUGIN: HostSpec =
    HostSpec { name: "a plugin of Claude Code", user_files: &[], project_files: &[], ..CLAUDE_CODE_SPEC };

static CLAUDE_DESKTOP: HostSpec = HostSpec {
    name: "Claude Desktop",
    user_files: &[
        "{settings}/Claude/claude_desktop_config.json",
        "$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
    ],
    own_keys: &["globalShortcut"],
    syntax: Syntax::Literal,
    inherits: Inherits::Only(inherited::BY_THE_TYPESCRIPT_SDK),
    ..USUAL
};

static CLINE: HostSpec = HostSpec {
    name: "Cline",
    user_files: &[
        "~/.cline/data/settings/cline_mcp_settings.json",
        "{settings}/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ],
    inherits: Inherits::Only(inherited::BY_THE_TYPESCRIPT_SDK),
    ..USUAL
};

pub(super) const CODEX_CONFIG: &str = "$CODEX_HOME/config.toml or ~/.codex/config.toml";
pub(super) static CODEX: HostSpec = HostSpec {
    name: "Codex",
    case: Some("codex"),
    user_files: &[CODEX_CONFIG],
    project_files: &[".codex/config.toml"],
    tables: &[&["mcp_servers"]],
    syntax: Syntax::Literal,
    projects_override: true,
    inherits: Inherits::Only(inherited::BY_CODEX),
    approval: Approval::Codex,
    ..USUAL
};

static COPILOT: HostSpec = HostSpec {
    name: "Copilot",
    user_files: &["$COPILOT_HOME/mcp-config.json or ~/.copilot/mcp-config.json"],
    project_files: &[".mcp.json"],
    approval: Approval::Unreadable,
    ..USUAL
};

static CURSOR: HostSpec = HostSpec {
    name: "Cursor",
    user_files: &["~/.cursor/mcp.json"],
    project_files: &[".cursor/mcp.json"],
    approval: Approval::Unreadable,
    ..USUAL
};

pub(super) const GEMINI_SETTINGS: &str = "$GEMINI_CLI_HOME/.gemini/settings.json or ~/.gemini/settings.json";
pub(super) static GEMINI: HostSpec = HostSpec {
    name: "Gemini CLI",
    case: Some("gemini-cli"),
    user_files: &[GEMINI_SETTINGS],
    project_files: &[".gemini/settings.json"],
    own_keys: &["mcp", "general", "ui", "security", "selectedAuthType"],
    syntax: Syntax::Gemini,
    switch_files: &[
        "$GEMINI_CLI_HOME/.gemini/mcp-server-enablement.json or ~/.gemini/mcp-server-enablement.json",
        GEMINI_SETTINGS,
        ".gemini/settings.json",
    ],
    inherits: Inherits::AllButSecrets,
    approval: Approval::Gemini,
    ..USUAL
};

pub(super) static OPENCODE: HostSpec = HostSpec {
    name: "opencode",
    case: Some("opencode"),
    user_files: &["{config}/opencode/opencode.json", "{config}/opencode/opencode.jsonc", "$OPENCODE_CONFIG"],
    project_files: &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
    searches_upwards: true,
    // A file that is moving to version 2 has entries at both levels.
    tables: &[&["mcp", "servers"], &["mcp"]],
    syntax: Syntax::OpenCode,
    projects_override: true,
    ..USUAL
};

pub(super) static VS_CODE: HostSpec = HostSpec {
    name: "VS Code",
    case: Some("vscode"),
    user_files: &["{settings}/Code/User/mcp.json"],
    project_files: &[".vscode/mcp.json"],
    // Its settings may spell a path as one key.
    tables: &[
        &["mcp", "servers"],
        &["servers"],
        &["mcp.servers"],
        &["settings", "mcp", "servers"],
        &["settings", "mcp.servers"],
    ],
    approval: Approval::Unreadable,
    sandbox_key: Some("sandboxEnabled"),
    ..USUAL
};

/// Its newer name is Devin Desktop.
static WINDSURF: HostSpec = HostSpec {
    name: "Windsurf",
    user_files: &["~/.codeium/windsurf/mcp_config.json", "{config}/devin/mcp_config.json"],
    project_files: &[".devin/mcp_config.json"],
    approval: Approval::Unreadable,
    ..USUAL
};

pub(super) static ZED: HostSpec = HostSpec {
    name: "Zed",
    case: Some("zed"),
    user_files: &[if cfg!(windows) { "{settings}/Zed/settings.json" } else { "{config}/zed/settings.json" }],
    project_files: &[".zed/settings.json"],
    tables: &[&["context_servers"]],
    syntax: Syntax::Literal,
    approval: Approval::Unreadable,
    ..USUAL
};

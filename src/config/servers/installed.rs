//! Finds the configs that the hosts on this machine read.

use super::{Environment, Listed, Source, host, parse};
use crate::config::FileError;
use std::path::PathBuf;

/// A program that starts servers.
#[derive(Debug, PartialEq)]
pub struct InstalledHost {
    pub name: &'static str,
    /// The name of its way of stopping a server among the built-in cases, if that is known.
    pub stops_as: Option<&'static str>,
    /// Its files in the working folder.
    project_files: &'static [&'static str],
}

/// One server in one of a host's files.
pub struct Installed {
    pub host: &'static InstalledHost,
    pub file: PathBuf,
    pub listed: Listed,
    /// Its command and arguments, with their variables still in them.
    pub written: Option<host::Written>,
}

const fn known(name: &'static str, id: &'static str, project_files: &'static [&'static str]) -> InstalledHost {
    InstalledHost { name, stops_as: Some(id), project_files }
}

static CLAUDE_CODE: InstalledHost = known("Claude Code", "claude-code", &[".mcp.json"]);
static CLAUDE_DESKTOP: InstalledHost = InstalledHost { name: "Claude Desktop", stops_as: None, project_files: &[] };
static CODEX: InstalledHost = known("Codex", "codex", &[".codex/config.toml"]);
static CURSOR: InstalledHost = InstalledHost { name: "Cursor", stops_as: None, project_files: &[".cursor/mcp.json"] };
static GEMINI: InstalledHost = known("Gemini CLI", "gemini-cli", &[".gemini/settings.json"]);
static OPENCODE: InstalledHost = known("opencode", "opencode", &["opencode.json", "opencode.jsonc"]);
static VS_CODE: InstalledHost = known("VS Code", "vscode", &[".vscode/mcp.json"]);
static WINDSURF: InstalledHost = InstalledHost { name: "Windsurf", stops_as: None, project_files: &[] };
static ZED: InstalledHost = known("Zed", "zed", &[".zed/settings.json"]);

/// Each host, with the files that it reads for all of a user's projects.
fn user_files(environment: &Environment) -> [(&'static InstalledHost, Vec<Option<PathBuf>>); 9] {
    let folder = |variable| environment.get(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let inside = |folder: &Option<PathBuf>, name: &str| folder.as_ref().map(|folder| folder.join(name));
    let home = folder("HOME").or(folder("USERPROFILE"));
    let dot_config = folder("XDG_CONFIG_HOME").or(inside(&home, ".config"));
    let (settings, zed) = match std::env::consts::OS {
        "macos" => (inside(&home, "Library/Application Support"), inside(&dot_config, "zed")),
        "windows" => (folder("APPDATA"), inside(&folder("APPDATA"), "Zed")),
        _ => (dot_config.clone(), inside(&dot_config, "zed")),
    };
    let opencode = ["opencode/opencode.json", "opencode/opencode.jsonc"].map(|name| inside(&dot_config, name));
    [
        (&CLAUDE_CODE, vec![inside(&folder("CLAUDE_CONFIG_DIR").or(home.clone()), ".claude.json")]),
        (&CLAUDE_DESKTOP, vec![inside(&settings, "Claude/claude_desktop_config.json")]),
        (&CODEX, vec![inside(&folder("CODEX_HOME").or(inside(&home, ".codex")), "config.toml")]),
        (&CURSOR, vec![inside(&home, ".cursor/mcp.json")]),
        (&GEMINI, vec![inside(&folder("GEMINI_CLI_HOME").or(home.clone()), ".gemini/settings.json")]),
        (&OPENCODE, opencode.into_iter().chain([folder("OPENCODE_CONFIG")]).collect()),
        (&VS_CODE, vec![inside(&settings, "Code/User/mcp.json")]),
        (&WINDSURF, vec![inside(&home, ".codeium/windsurf/mcp_config.json")]),
        (&ZED, vec![inside(&zed, "settings.json")]),
    ]
}

/// The servers of the user and of the working folder. A file that cannot be read hides no other.
pub fn installed(environment: &Environment) -> (Vec<Installed>, Vec<FileError>) {
    let (mut servers, mut errors, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for (host, of_the_user) in user_files(environment) {
        let of_the_project = host.project_files.iter().map(|name| environment.current_dir.join(name));
        for file in of_the_user.into_iter().flatten().chain(of_the_project).filter(|file| file.exists()) {
            // In the home folder, a project's file is the user's.
            let identity = (host, crate::sys::files::resolved(&file));
            if !seen.contains(&identity) {
                seen.push(identity);
                read(host, file, environment).map_or_else(|error| errors.push(error), |found| servers.extend(found));
            }
        }
    }
    (servers, errors)
}

/// Most of these files hold other settings too, and many hold no server.
fn read(host: &'static InstalledHost, file: PathBuf, environment: &Environment) -> Result<Vec<Installed>, FileError> {
    let text = environment.read(&file)?;
    let source = Source { path: &file, text: &text };
    let root = if text.trim().is_empty() { None } else { Some(parse(source)?.0) };
    let Some(root) = root.filter(|root| host::has_servers(source, root, &environment.current_dir)) else {
        return Ok(Vec::new());
    };
    let install = |listed: Listed| {
        let written = host::written(source, &root, &environment.current_dir, &listed.name);
        Installed { host, file: file.clone(), listed, written }
    };
    Ok(host::servers(source, &root, environment)?.into_iter().map(install).collect())
}

//! Where a host's config lies, and the folders that follow from that.

use super::Host;
use crate::config::Environment;
use crate::config::servers::tree::Node;
use crate::sys::files::folder_of;
use std::fs::canonicalize;
use std::path::{Path, PathBuf};

const PROJECT_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".gemini", ".zed", ".codex"];
const PROJECT_FILES: [&str; 3] = [".mcp.json", "opencode.json", "opencode.jsonc"];
pub const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";

pub struct Location {
    /// The file, in its real folder.
    pub path: PathBuf,
    /// The project that the file belongs to. A file for all of a user's projects has none.
    pub project: Option<PathBuf>,
    /// The variables in which hosts name a folder.
    pub folders: Vec<(String, PathBuf)>,
    current_dir: PathBuf,
}

impl Location {
    pub fn of(path: &Path, root: &Node, host: Host, environment: &Environment) -> Self {
        let folder = canonicalize(folder_of(path)).unwrap_or_default();
        let path = folder.join(file_name(path));
        let roots = workspace_roots(root, &folder);
        let project = match host {
            Host::ClaudePlugin => None,
            Host::VsCode if !roots.is_empty() => Some(roots[0].1.clone()),
            _ => project_of(&path, environment),
        };
        let workspace = project.as_ref().unwrap_or(&environment.current_dir);
        let plugin =
            folder.ancestors().take(2).find(|folder| folder.join(".claude-plugin").is_dir()).unwrap_or(&folder);
        let named = [
            ("extensionPath", &*folder),
            ("workspacePath", workspace),
            (PLUGIN_ROOT, plugin),
            ("CLAUDE_PROJECT_DIR", workspace),
        ];
        let folders = named.into_iter().map(|(name, folder)| (name.into(), folder.into())).chain(roots).collect();
        Self { path, project, folders, current_dir: environment.current_dir.clone() }
    }

    /// The project that the servers work in.
    pub fn workspace(&self) -> &Path {
        self.project.as_ref().unwrap_or(&self.current_dir)
    }
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn project_of(path: &Path, environment: &Environment) -> Option<PathBuf> {
    let folder = path.parent()?;
    if PROJECT_FOLDERS.contains(&file_name(folder)) {
        let homes = ["HOME", "GEMINI_CLI_HOME"].map(|name| canonicalize(environment.get(name)?).ok());
        return folder.parent().map(Path::to_owned).filter(|project| !homes.contains(&Some(project.clone())));
    }
    (PROJECT_FILES.contains(&file_name(path)) && !folder.ends_with(".config/opencode")).then(|| folder.into())
}

/// The `folders` of a VS Code workspace file, each with the variable that names it.
fn workspace_roots(root: &Node, folder: &Path) -> Vec<(String, PathBuf)> {
    let roots = root.get("folders").map_or(&[][..], Node::items).iter().filter_map(|entry| {
        let path = folder.join(entry.get("path")?.as_text()?);
        let path = canonicalize(&path).unwrap_or(path);
        let name = entry.get("name").and_then(Node::as_text).unwrap_or(file_name(&path));
        Some((format!("workspaceFolder:{name}"), path))
    });
    roots.collect()
}

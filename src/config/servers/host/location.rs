//! Where a host's config lies, and the folders that follow from that.

use super::places::{self, file_name};
use super::spec::{CLAUDE_PLUGIN, HOSTS, HostSpec, VS_CODE};
use crate::config::Environment;
use crate::config::servers::tree::Node;
use crate::sys::files::folder_of;
use std::fs::canonicalize;
use std::path::{Path, PathBuf};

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
    /// For a file that the user named, whose project follows from where it lies.
    pub fn of(path: &Path, root: &Node, host: &HostSpec, environment: &Environment) -> Self {
        let folder = canonicalize(folder_of(path)).unwrap_or_default();
        let roots = workspace_roots(root, &folder);
        let project = match roots.first() {
            Some((_, first)) if *host == VS_CODE => Some(first.clone()),
            _ => project_of(&folder.join(file_name(path)), environment).filter(|_| *host != CLAUDE_PLUGIN),
        };
        Self::new(path, project, roots, environment)
    }

    pub fn new(
        path: &Path,
        project: Option<PathBuf>,
        roots: Vec<(String, PathBuf)>,
        environment: &Environment,
    ) -> Self {
        let folder = canonicalize(folder_of(path)).unwrap_or_default();
        let path = folder.join(file_name(path));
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

/// Any file in a folder such as `.vscode` is its project's, unless that folder holds the user's own settings.
fn project_of(path: &Path, environment: &Environment) -> Option<PathBuf> {
    let folder = path.parent()?;
    let user_files = HOSTS.iter().flat_map(|host| host.user_files);
    let mut user_files = user_files.flat_map(|place| places::paths(place, folder, environment));
    let is_the_users = user_files.any(|file| canonicalize(folder_of(&file)).is_ok_and(|users| users == folder));
    let is_at_home = environment.home().is_some_and(|home| canonicalize(home).ok().as_deref() == folder.parent());
    let project = HOSTS.iter().flat_map(|host| host.project_files).find_map(|place| match place.split_once('/') {
        Some((name, _)) => folder.parent().filter(|_| name == file_name(folder) && !is_the_users && !is_at_home),
        None => Some(folder).filter(|_| *place == file_name(path) && !folder.ends_with(".config/opencode")),
    });
    project.map(Path::to_owned)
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

//! Turns the files of the [table of hosts](super::spec) into paths on this machine.
//!
//! | A place starts with | and lies in |
//! |---|---|
//! | `~` | the home folder |
//! | `$NAME` | the folder in that variable |
//! | `{config}` | `$XDG_CONFIG_HOME` or `~/.config` |
//! | `{settings}` | the system's folder for the settings of applications |
//! | anything else | the project |
//!
//! Of `A or B`, the first whose variable is set counts. A `*` in a folder's name matches any text.

use super::spec::{HOSTS, HostSpec};
use crate::config::servers::tree::{Node, Source};
use crate::config::{Environment, FileError};
use crate::sys::files::{folder_of, resolved};
use std::path::{Path, PathBuf};
use wildmatch::WildMatch;

/// The paths that a place stands for. Unless it has a `*`, that is one at most, which need not exist.
pub fn paths(place: &str, project: &Path, environment: &Environment) -> Vec<PathBuf> {
    let start = |choice: &'_ str| {
        let (first, rest) = choice.split_once('/').unwrap_or((choice, ""));
        let folder = match (first, std::env::consts::OS) {
            ("~", _) => environment.home().map(PathBuf::from),
            ("{settings}", "macos") => paths("~/Library/Application Support", project, environment).pop(),
            ("{settings}", "windows") => paths("$APPDATA", project, environment).pop(),
            ("{settings}" | "{config}", _) => paths("$XDG_CONFIG_HOME or ~/.config", project, environment).pop(),
            _ => match first.strip_prefix('$') {
                Some(name) => environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from),
                None => Some(project.join(first)),
            },
        };
        Some(rest.split('/').filter(|name| !name.is_empty()).fold(vec![folder?], inside))
    };
    place.split(" or ").find_map(start).unwrap_or_default()
}

fn inside(folders: Vec<PathBuf>, name: &str) -> Vec<PathBuf> {
    if !name.contains('*') {
        return folders.into_iter().map(|folder| folder.join(name)).collect();
    }
    let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| WildMatch::new(name).matches(file_name(path))).collect()
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The folders from this one up to the top of its repository, or of the file system if it is in none.
pub fn up_to_the_repository(folder: &Path) -> Vec<&Path> {
    let depth = folder.ancestors().position(|folder| folder.join(".git").exists());
    folder.ancestors().take(depth.map_or(usize::MAX, |depth| depth + 1)).collect()
}

/// Whether a config's text names this folder. On Windows, hosts write either slash, and either case.
pub fn names_the_folder(text: &str, folder: &Path) -> bool {
    let plain = |path: &str| match path.trim_start_matches(r"\\?\") {
        windows if windows.get(1..2) == Some(":") => windows.replace('\\', "/").to_lowercase(),
        unix => unix.into(),
    };
    Path::new(&plain(text)) == Path::new(&plain(&folder.to_string_lossy()))
}

/// One file that a host reads its servers from.
#[derive(Clone)]
pub struct ConfigFile {
    pub host: &'static HostSpec,
    pub path: PathBuf,
    /// Whether it belongs to the working folder, and not to all of the user's projects.
    pub is_a_projects: bool,
}

/// The configs that exist for this user and the working folder.
pub fn config_files(environment: &Environment) -> Vec<ConfigFile> {
    let (here, mut found) = (&environment.current_dir, Vec::<ConfigFile>::new());
    for host in HOSTS {
        let of_the_user = Vec::from_iter(host.user_files.iter().flat_map(|place| paths(place, here, environment)));
        let is_in_use = of_the_user.iter().any(|path| folder_of(path).exists());
        let folders = if host.searches_upwards { up_to_the_repository(here) } else { vec![&**here] };
        let of_the_project = folders.iter().flat_map(|folder| host.project_files.iter().map(|name| folder.join(name)));
        let files = of_the_user.into_iter().map(|path| (path, false)).chain(of_the_project.map(|path| (path, true)));
        for (path, is_a_projects) in files.filter(|(path, _)| path.exists()) {
            // In the home folder, a project's file is the user's. One that hosts share is no sign that each is here.
            let mut same = found.iter().filter(|known| resolved(&known.path) == resolved(&path));
            if !same.any(|known| known.host == host || !is_in_use) {
                found.push(ConfigFile { host, path, is_a_projects });
            }
        }
    }
    found
}

/// A file of a host's settings, read whole.
pub struct SettingsFile {
    pub path: PathBuf,
    text: String,
    pub root: Node,
}

impl SettingsFile {
    /// `None` if it is missing or empty.
    pub fn read(path: PathBuf, environment: &Environment) -> Result<Option<Self>, FileError> {
        let text = if path.is_file() { environment.read(&path)? } else { String::new() };
        let root = (!text.trim().is_empty()).then(|| Source { path: &path, text: &text }.tree()).transpose()?;
        Ok(root.map(|root| Self { path, text, root }))
    }

    pub fn source(&self) -> Source<'_> {
        Source { path: &self.path, text: &self.text }
    }
}

//! Works out which folders a server may write to, so that its private copy covers them.
//!
//! Missing one costs no data, because all else is read-only in a copy. But the server's write then fails, and that can
//! look like its own fault unless `interference` knows the error. So this covers far more than a server needs.

use super::request::Server;
use crate::container;
use crate::sys::private_copy::{self, Layout, Store};
use crate::sys::{files, machine};
use crate::wire::redact::words_of_scripts;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

const TEMPORARY_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];
/// Inherited variables such as `SHELL` name programs in these, and no state.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/etc", "/bin", "/lib"];
/// The folders below a home in which programs keep their own.
const FOLDERS_OF_PROGRAMS: [&str; 6] = ["", ".cache", ".config", ".local", ".local/share", ".local/state"];
/// A file that is opened for writing is copied whole, so a smaller store is tried only after the others.
const ROOMY: u64 = 1 << 30;

/// The layouts to try, which differ in their store. Fails with what rules out a private copy.
pub fn candidates(server: &Server) -> Result<Vec<Layout>, String> {
    let mut stores = private_copy::stores()?;
    if container::has_a_mount(&server.command) {
        return Err("the container works on files that its engine reaches from outside any copy".into());
    }
    stores.sort_by_key(|store| (store.free_bytes < ROOMY, store.is_in_memory));
    let layout = of(server);
    Ok(stores.into_iter().map(|Store { folder, .. }| Layout { store: folder, ..layout.clone() }).collect())
}

/// The free space in the store of a layout.
pub fn free_bytes(layout: &Layout) -> Option<u64> {
    private_copy::stores().ok()?.into_iter().find(|store| store.folder == layout.store).map(|store| store.free_bytes)
}

/// The layout with the folders that a line of text names, if that adds any.
pub fn with_folders_in(layout: &Layout, line: &str) -> Option<Layout> {
    let named = absolute_paths_in(line).filter_map(|path| private_copy::folder_to_cover(path.as_ref()));
    let mut wider = layout.clone();
    wider.optional_folders.extend(named.filter(|folder| !layout.covers(folder)));
    (wider != *layout).then_some(wider)
}

/// The layout with every socket that it would cut off, if there is one.
pub fn with_every_socket(layout: &Layout) -> Option<Layout> {
    let mut wider = layout.clone();
    wider.sockets.extend(private_copy::live_sockets().into_iter().filter(|socket| layout.covers(socket)));
    (wider != *layout).then_some(wider)
}

fn of(server: &Server) -> Layout {
    let launch = server.launch();
    let own_cwd = env::current_dir().unwrap_or_default();
    let cwd = own_cwd.join(launch.cwd.clone().unwrap_or_default());
    let homes = Vec::from_iter(launch.variable("HOME").map(PathBuf::from).into_iter().chain(env::home_dir()));
    let temporary = launch.variable("TMPDIR").map(PathBuf::from).into_iter().chain([env::temp_dir()]);
    let usual = (homes.iter().chain([&own_cwd, &cwd]).cloned())
        .chain(server.verify.iter().filter_map(|verify| verify.cwd.clone()))
        .chain(temporary.chain(TEMPORARY_FOLDERS.map(PathBuf::from)));
    let folders = usual.filter_map(|it| it.canonicalize().ok()).filter(|it| private_copy::is_writable(it)).collect();

    let named = named_paths(server, &cwd, homes.first());
    let links = homes.iter().flat_map(|home| FOLDERS_OF_PROGRAMS.map(|inside| home.join(inside))).chain([cwd]);
    let links = links.flat_map(|folder| links_in(&folder));
    let optional_folders = named.iter().cloned().chain(links).filter_map(|it| private_copy::folder_to_cover(&it));
    let optional_folders = optional_folders.chain(private_copy::data_folders());
    let mut sockets = BTreeSet::from_iter(private_copy::live_sockets());
    sockets.retain(|socket| named.iter().any(|path| files::resolved(path) == *socket));
    let is_a_pipe = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| files::is_named_pipe(file.file_type()));
    sockets.extend(named.iter().map(|path| files::resolved(path)).filter(is_a_pipe));
    Layout { folders, optional_folders: optional_folders.collect(), sockets, ..Layout::default() }
}

/// What the command, its variables and the `--verify` command could mean as paths.
fn named_paths(server: &Server, cwd: &Path, home: Option<&PathBuf>) -> BTreeSet<PathBuf> {
    let verify = server.verify.iter().map(|verify| verify.command.clone());
    let given = server.command.iter().cloned().chain(words_of_scripts(&server.command)).chain(verify);
    let given = given.chain(server.env.iter().map(|(_, value)| value.clone()));
    let is_a_system_file = |value: &String| SYSTEM_FOLDERS.iter().any(|folder| Path::new(value).starts_with(folder));
    let inherited = machine::environment().filter(|(name, value)| !is_a_search_list(name, value));
    let inherited = inherited.map(|(_, value)| value).filter(|value| !is_a_system_file(value));
    let resolve = |path: &str| match (path.strip_prefix("~/"), home) {
        (Some(inside), Some(home)) => home.join(inside),
        _ => cwd.join(path),
    };
    let paths_in = |text: String| {
        let whole = [text.as_str(), text.split_once('=').map_or("", |(_, value)| value)];
        let whole = whole.into_iter().filter(|word| word.contains('/') || cwd.join(word).exists() && !word.is_empty());
        Vec::from_iter(whole.chain(absolute_paths_in(&text)).map(resolve))
    };
    given.chain(inherited).flat_map(paths_in).collect()
}

fn is_a_search_list(name: &str, value: &str) -> bool {
    name == "PATH" || value.contains(":/") && value.starts_with('/')
}

/// The paths inside a longer text, such as a URL, a line of JSON or an error message. One in quotes may have spaces.
fn absolute_paths_in(text: &str) -> impl Iterator<Item = &str> {
    let quoted = text.split(['"', '\'', '`']);
    let words = text.split(|c: char| c.is_whitespace() || "\"'`,;:=?()[]{}<>\\".contains(c));
    quoted.chain(words).filter(|path| path.starts_with('/'))
}

/// A link in the home or working folder often leads to data on another disk.
fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_urls_json_and_error_messages() {
        let has = |text: &str, path: &str| absolute_paths_in(text).any(|found| Path::new(found) == Path::new(path));
        assert!(has("sqlite:////srv/notes.db?mode=rw", "/srv/notes.db"));
        assert!(has(r#"{"store":"/srv/my notes"}"#, "/srv/my notes"));
        assert!(has("open /srv/a.json: read-only file system", "/srv/a.json"));
        assert_eq!(absolute_paths_in("and/or @scope/name").count(), 0);
    }
}

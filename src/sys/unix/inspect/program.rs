//! Which files a process runs.

use crate::sys::Pid;
use crate::sys::activity::{Invocation, Program};
use crate::sys::unix::listing;
use itertools::Itertools;
use procfs_core::process::{MMapPath, MemoryMaps};
use std::fs;
use std::path::{Path, PathBuf};

/// `started_in` stands in for its working folder where the system does not tell that.
pub fn program(pid: Pid, started_in: &Path) -> Option<Program> {
    let (executable, _) = listing::executable(pid)?;
    let words = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect_vec();
    let mut arguments = words(listing::arguments(pid)).into_iter();
    let (name, variables) = (arguments.next()?, words(listing::environment(pid)));
    let now_in = fs::read_link(format!("/proc/{pid}/cwd")).ok();
    let folders = now_in.into_iter().chain([started_in.to_owned()]).collect_vec();
    let search_path = variables.iter().find_map(|variable| variable.strip_prefix("PATH=")).unwrap_or_default();
    let places = if name.contains('/') { folders.clone() } else { std::env::split_paths(search_path).collect() };
    let invoked_as = places.iter().map(|place| place.join(&name)).find(|path| path.is_file());
    Some(Program { executable, invoked_as, arguments: arguments.collect(), folders, files: files_in_use(pid) })
}

/// The folder is that of `folder_of`. `None` if a part is not UTF-8, or if the process has written a title over its
/// arguments, which then no longer name its program. Also `None` if something has confined the process, because
/// starting it anew from its arguments would leave that out.
pub fn invocation(pid: Pid, folder_of: Pid) -> Option<Invocation> {
    (confinement(&pid.to_string()) == confinement("self")).then_some(())?;
    let folder = fs::read_link(format!("/proc/{folder_of}/cwd")).ok()?;
    let Program { executable, invoked_as, .. } = program(pid, &folder)?;
    same_file::is_same_file(invoked_as?, executable).ok().filter(|is_same| *is_same)?;
    let words = |bytes| Some(String::from_utf8(bytes).ok()?.split_terminator('\0').map(String::from).collect_vec());
    let pair = |word: &String| word.split_once('=').map(|(name, value)| (name.into(), value.into()));
    let variables = words(listing::environment(pid))?.iter().map(pair).collect::<Option<_>>()?;
    Some(Invocation { command: words(listing::arguments(pid))?, variables, folder })
}

/// What a sandbox changes about a process, and what stays after the sandbox has replaced itself with that process.
fn confinement(process: &str) -> impl PartialEq + use<> {
    const FIELDS: [&str; 6] = ["Uid:", "Gid:", "Groups:", "CapBnd:", "NoNewPrivs:", "Seccomp"];
    let links = ["ns/mnt", "ns/net", "ns/pid", "ns/user", "ns/ipc", "ns/uts", "root"];
    let text = |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default();
    let is_a_limit = |line: &&str| FIELDS.iter().any(|field| line.starts_with(field));
    (
        links.map(|name| fs::read_link(format!("/proc/{process}/{name}")).ok()),
        [text("status").lines().filter(is_a_limit).join("\n"), text("attr/current"), text("cgroup")],
    )
}

fn files_in_use(pid: Pid) -> Vec<PathBuf> {
    let maps = listing::parse::<MemoryMaps>(format!("/proc/{pid}/maps")).into_iter().flatten();
    let mapped = maps.filter_map(|map| if let MMapPath::Path(path) = map.pathname { Some(path) } else { None });
    let descriptors = listing::numbered_entries(&format!("/proc/{pid}/fd")).into_iter();
    let open = descriptors.filter_map(|fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok());
    mapped.chain(open).filter(|path| path.is_absolute()).unique().collect()
}

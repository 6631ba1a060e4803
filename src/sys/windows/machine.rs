//! What the checker needs from the machine: its size, its environment, this executable, and stop requests.

use super::handles::{self, check};
use super::{command_line, host, threads};
use crate::model::{SignalName, Status};
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use tokio::signal::windows;
use windows_sys::Win32::Foundation::{
    ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_ENOUGH_MEMORY, ERROR_NOT_ENOUGH_QUOTA,
    ERROR_OUTOFMEMORY,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

/// Set for this executable when it is run again. A test executable knows its role by this.
pub(super) const STARTED_AGAIN: &str = "HALFCLOSE_STARTED_AGAIN";

/// The words of `cmd.exe` that name no file.
const BUILT_IN: &str = "assoc call cd chdir copy del dir echo erase exit for if md mkdir move pushd rd rem ren rename \
                        rmdir set setlocal start type ver";

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn available_memory() -> Option<u64> {
    let mut memory = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: `memory` outlives the call, and states its size.
    check(unsafe { GlobalMemoryStatusEx(&mut memory) }).ok().map(|()| memory.ullAvailPhys)
}

/// What a server inherits.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(name, value)| (lossy(name), lossy(value)))
}

/// Says why this machine's list of processes cannot be trusted, if it cannot.
pub fn verify() -> Result<(), String> {
    match threads::of(|pid| pid == super::procs::own_pid()).is_empty() {
        true => Err("processes cannot be listed here; a sandbox may forbid it".into()),
        false => Ok(()),
    }
}

/// Whether a spawn failed for want of processes or memory, and not because of its command.
pub fn is_exhaustion(error: &io::Error) -> bool {
    let codes = [
        ERROR_NOT_ENOUGH_MEMORY,
        ERROR_OUTOFMEMORY,
        ERROR_NO_SYSTEM_RESOURCES,
        ERROR_COMMITMENT_LIMIT,
        ERROR_NOT_ENOUGH_QUOTA,
    ];
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

pub static THIS_EXECUTABLE: LazyLock<String> =
    LazyLock::new(|| std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned());

pub fn this_executable() -> Command {
    let mut command = Command::new(&*THIS_EXECUTABLE);
    command.env(STARTED_AGAIN, "1");
    command
}

/// Whether this process was started through [`this_executable`].
pub fn was_started_again() -> bool {
    std::env::var_os(STARTED_AGAIN).is_some()
}

/// A file that only the copies of this executable lock. A lock on the executable would keep others from reading it.
pub fn own_lock_file() -> io::Result<File> {
    File::options().create(true).truncate(false).write(true).open(format!("{}.lock", *THIS_EXECUTABLE))
}

/// The first thing that every process of ours does. It returns a status if this one was a helper of the back end.
pub fn enter() -> Option<ExitCode> {
    // A child would get these beside its own, and keep them open.
    handles::standard().into_iter().for_each(|stream| drop(handles::set_inheritable(stream, false)));
    let is_a_host = std::env::args_os().nth(1)? == host::FLAG;
    is_a_host.then(|| host::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

/// The words that run a user's script.
pub fn shell_command(script: &str) -> Vec<String> {
    let words = command_line::RUN_VERBATIM.into_iter().chain([script]).map(String::from);
    [command_line::interpreter().to_string_lossy().into_owned()].into_iter().chain(words).collect()
}

/// Whether a script that ended with this status could not be run at all. `cmd.exe` may give a plain 1 for a program
/// that it cannot find, so the first word is looked for.
pub fn could_not_run(script: &str, folder: Option<&Path>, status: Status) -> bool {
    let (folder, [path, extensions]) = (folder.unwrap_or(Path::new(".")), ["PATH", "PATHEXT"].map(std::env::var_os));
    let places = command_line::Places { folder, path: path.as_deref(), extensions: extensions.as_deref() };
    let is_missing = |word: &String| {
        let is_a_name = !word.contains(|c| "%()&|<>@^".contains(c));
        let is_built_in = BUILT_IN.split(' ').any(|built_in| word.eq_ignore_ascii_case(built_in));
        is_a_name && !is_built_in && !folder.join(word).exists() && places.find(word.as_ref()).is_err()
    };
    status == Status::Code(9009)
        || (status == Status::Code(1) && command_line::split(script).first().is_some_and(is_missing))
}

/// Starts listening at once; resolves to the first request to stop.
pub fn stop_request() -> io::Result<impl Future<Output = SignalName>> {
    let (mut ctrl_c, mut ctrl_break, mut close) = (windows::ctrl_c()?, windows::ctrl_break()?, windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = ctrl_c.recv() => SignalName::Int,
            _ = ctrl_break.recv() => SignalName::Int,
            _ = close.recv() => SignalName::Hup,
        }
    })
}

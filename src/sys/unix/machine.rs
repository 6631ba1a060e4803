//! What the checker needs from the machine: its size, its environment, this executable, and stop requests.

use super::{backend, listing};
use crate::model::{SignalName, Status};
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use tokio::signal::unix::{SignalKind, signal};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn available_memory() -> Option<u64> {
    listing::available_memory()
}

/// What a server inherits.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(name, value)| (lossy(name), lossy(value)))
}

/// Says why this machine's list of processes cannot be trusted, if it cannot.
pub fn verify() -> Result<(), String> {
    listing::verify()
}

/// Whether a spawn failed for want of processes, descriptors or memory, and not because of its command.
pub fn is_exhaustion(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}

/// Runs this executable; on Linux, even after its file was replaced by a newer build.
pub static THIS_EXECUTABLE: LazyLock<String> = LazyLock::new(|| match backend::chosen().portable {
    true => std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned(),
    false => "/proc/self/exe".into(),
});

/// What it is called when run that way. A test executable knows its role by this.
pub(super) const OWN_NAME: &str = "halfclose";

pub fn this_executable() -> Command {
    let mut command = Command::new(&*THIS_EXECUTABLE);
    command.arg0(OWN_NAME);
    command
}

/// Whether this process was started through [`this_executable`].
pub fn was_started_again() -> bool {
    std::env::args_os().next().is_some_and(|name| name == OWN_NAME)
}

/// A file that only the copies of this executable lock.
pub fn own_lock_file() -> io::Result<File> {
    File::open(&*THIS_EXECUTABLE)
}

/// The first thing that every process of ours does. It returns a status if this one was a helper of the back end.
/// Here those are forks, which never start anew.
pub fn enter() -> Option<ExitCode> {
    None
}

/// The words that run a user's script. A syntax error gives status 126, so that it cannot pass for a failed check.
pub fn shell_command(script: &str) -> Vec<String> {
    ["sh", "-c", r#"sh -n -c "$0" || exit 126; exec sh -c "$0""#, script].map(String::from).into()
}

/// Whether a script that ended with this status could not be run at all.
pub fn could_not_run(_script: &str, _folder: Option<&Path>, status: Status) -> bool {
    matches!(status, Status::Code(126 | 127))
}

/// Starts listening at once; resolves to the first signal that asks us to stop.
pub fn stop_request() -> io::Result<impl Future<Output = SignalName>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Under `nohup` the user has asked for hang-ups to be ignored.
    let mut hangup = (!is_ignored(libc::SIGHUP)).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => SignalName::Int,
            _ = terminate.recv() => SignalName::Term,
            Some(()) = async { hangup.as_mut()?.recv().await } => SignalName::Hup,
        }
    })
}

pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: a zeroed sigaction is valid, and a null new action only reads the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

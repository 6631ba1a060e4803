//! What the specimen server needs in order to misbehave the way real servers do.

use super::process::Process;
use super::{console, handles, pipes, statuses};
use crate::model::{SignalName, Status};
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS};

const POLL: Duration = Duration::from_millis(20);

/// Runs `handler` on another thread for each Ctrl-C, one call at a time.
pub fn on_signal(handler: impl Fn(SignalName) + Send + 'static) -> io::Result<()> {
    let handler = Mutex::new(handler);
    console::on_ctrl_c(move || handler.lock().iter().for_each(|handler| handler(SignalName::Int)))
}

/// Ends this process as it would end without a handler.
pub fn die_by(name: SignalName) -> ! {
    std::process::exit(statuses::code_of(Status::Signal(name)) as i32)
}

/// Starts a daemon that is as hard to trace as can be: no console, none of our streams, and no environment but what
/// the system needs.
pub fn start_daemon(mut command: Command) -> io::Result<()> {
    command.env_clear().envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP).spawn().map(drop)
}

/// Zero once the parent has ended, so that it changes then, as on Unix.
pub fn parent_pid() -> u32 {
    static PARENT: LazyLock<Option<Process>> = LazyLock::new(|| Process::own().ok()?.parent());
    PARENT.as_ref().filter(|parent| !parent.has_ended()).map_or(0, |parent| parent.pid as u32)
}

/// Gives the reader of stdout its EOF. Nothing may be written afterwards.
pub fn close_stdout() -> io::Result<()> {
    // SAFETY: the handle is open, and the caller no longer uses it.
    handles::check(unsafe { windows_sys::Win32::Foundation::CloseHandle(io::stdout().as_raw_handle()) }).map(drop)
}

pub fn stdin_is_a_socket() -> bool {
    false
}

/// Whether nobody holds the other end of an output any more. It writes nothing.
pub fn closes_within(output: impl AsHandle, timeout: Duration) -> bool {
    happens_within(timeout, || pipes::has_lost_its_peer(output.as_handle().as_raw_handle()))
}

/// A pipe cannot be asked while a write to it is blocked.
pub fn is_full(_: impl AsHandle) -> bool {
    false
}

/// Whether bytes or EOF arrive in time.
pub fn stdin_stirs_within(timeout: Duration) -> bool {
    happens_within(timeout, || pipes::unread_bytes(handles::standard()[0]) != Some(0))
}

fn happens_within(timeout: Duration, has_happened: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !has_happened() {
        let Some(left) = timeout.checked_sub(began.elapsed()) else { return false };
        std::thread::sleep(left.min(POLL.max(began.elapsed() / 10)));
    }
    true
}

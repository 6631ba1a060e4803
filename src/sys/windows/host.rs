//! The stand-in host: a parent that starts the server and then holds none of its streams, so that it can be killed.

use super::handles::{is_signalled_within, owned};
use super::process::Process;
use super::spawn::{Prepared, Setting};
use super::wait::FOR_EVER;
use super::{ChildEnd, Pid, console, machine};
use std::io::{self, BufRead, BufReader, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::Command;
use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, HANDLE};
use windows_sys::Win32::System::Threading::{PROCESS_SUSPEND_RESUME, PROCESS_TERMINATE};

pub const FLAG: &str = "--internal-host";

/// The command, and the handles that the host has inherited for it.
type Order = (Prepared, [usize; 3]);
/// The server's pid, or the code of an error.
type Answer = Result<Pid, i32>;

/// Returns the host and the server. `command` is given the pid of the host.
pub fn start(
    job: &OwnedHandle,
    command: impl FnOnce(Pid) -> Command,
    stdio: [ChildEnd; 3],
) -> io::Result<[Process; 2]> {
    let ((its_stdin, mut orders), (answers, its_stdout)) = (io::pipe()?, io::pipe()?);
    let ends = stdio.each_ref().map(ChildEnd::raw);
    let own = [its_stdin.as_raw_handle(), its_stdout.as_raw_handle(), its_stdout.as_raw_handle()];
    let setting = Setting { stdio: own, other_handles: &ends, job: Some(job), flags: 0 };
    let host = Prepared::of(machine::this_executable().arg(FLAG))?.start(setting)?;
    drop((stdio, its_stdin, its_stdout));

    let order: Order = (Prepared::of(&command(host.pid))?, ends.map(|end| end as usize));
    orders.write_all((serde_json::to_string(&order)? + "\n").as_bytes())?;
    let line = BufReader::new(answers).lines().next().transpose()?.unwrap_or_default();
    let answer: Answer = serde_json::from_str(&line)
        .map_err(|_| io::Error::other("the stand-in host died before it started the server"))?;
    // The host holds the server, and so its pid, until `orders` closes.
    let pid = answer.map_err(io::Error::from_raw_os_error)?;
    Ok([host, Process::open(pid, PROCESS_TERMINATE | PROCESS_SUSPEND_RESUME)?])
}

/// The whole life of a host. It leaves when the server does.
pub fn serve() -> io::Result<()> {
    // On Unix the host is outside the group that gets Ctrl-C.
    console::on_ctrl_c(|| ())?;
    let mut orders = io::stdin().lines();
    let (command, ends): Order = serde_json::from_str(&orders.next().transpose()?.unwrap_or_default())?;
    let stdio = ends.map(|end| end as HANDLE);
    let server = command.start(Setting { stdio, other_handles: &[], job: None, flags: 0 });
    // SAFETY: this process has inherited each of them, and has no other use for them.
    drop(stdio.map(|end| unsafe { owned(end) }));
    let code = |error: &io::Error| error.raw_os_error().unwrap_or(ERROR_INVALID_PARAMETER as i32);
    let answer: Answer = server.as_ref().map(|server| server.pid).map_err(code);
    writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?;
    orders.next();
    is_signalled_within(&server?.handle, FOR_EVER);
    Ok(())
}

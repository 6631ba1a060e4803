//! Looks inside a process. Windows tells what it runs, and not what its threads wait for.

use super::process::Process;
use super::{Pid, command_line};
use crate::model::SignalName;
use crate::sys::activity::{ChannelId, Invocation, IoCounts, Program, Socket, ThreadActivity};
use std::path::Path;

/// `started_in` stands in for its working folder.
pub fn program(pid: Pid, started_in: &Path) -> Option<Program> {
    let process = Process::open(pid, 0).ok()?;
    let mut words = command_line::split(&process.command_line()?).into_iter();
    // A virtual environment's `python.exe` starts the real one under its own name.
    let invoked_as = Some(started_in.join(words.next()?)).filter(|path| path.is_file());
    let (executable, folders) = (process.executable()?, vec![started_in.to_owned()]);
    Some(Program { executable, invoked_as, arguments: words.collect(), folders, files: Vec::new() })
}

pub fn invocation(_: Pid, _: Pid) -> Option<Invocation> {
    None
}

pub fn sees_no_address_or_lock(_: Pid) -> bool {
    false
}

pub fn threads(_: Pid) -> Vec<ThreadActivity> {
    Vec::new()
}

pub fn sockets(_: Pid) -> Vec<Socket> {
    Vec::new()
}

pub fn descriptor_count(_: Pid) -> usize {
    0
}

pub fn io_counts(_: Pid) -> IoCounts {
    IoCounts::default()
}

pub fn stdin_of(_: Pid) -> Option<ChannelId> {
    None
}

pub fn can_write_to(_: Pid, _: ChannelId) -> bool {
    false
}

pub fn catches(_: Pid, _: SignalName) -> bool {
    false
}

pub fn ignores(_: Pid, _: SignalName) -> bool {
    false
}

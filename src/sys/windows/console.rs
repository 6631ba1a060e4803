//! Ctrl-C, which goes to every process on a console.

use super::Pid;
use super::handles::check;
use std::io;
use std::sync::OnceLock;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, GenerateConsoleCtrlEvent, GetConsoleProcessList, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

static HANDLER: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

extern "system" fn handle(event: u32) -> BOOL {
    let is_a_key = [CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event);
    HANDLER.get().filter(|_| is_a_key).map(|handler| handler()).is_some().into()
}

/// Runs `handler` on a new thread for each Ctrl-C or Ctrl-Break, in place of the exit. Children do not inherit that.
pub fn on_ctrl_c(handler: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    HANDLER.set(Box::new(handler)).map_err(|_| io::Error::other("Ctrl-C has a handler already"))?;
    // SAFETY: `handle` lives as long as the process.
    check(unsafe { SetConsoleCtrlHandler(Some(handle), true.into()) })
}

/// Clears an inherited "ignore Ctrl-C", which would pass on to every server.
pub fn stop_ignoring_ctrl_c() {
    // SAFETY: without a handler, the call only changes a flag.
    unsafe { SetConsoleCtrlHandler(None, false.into()) };
}

/// Only for a process that was started on a console of its own, and has a handler.
pub fn send_ctrl_c() -> io::Result<()> {
    // SAFETY: the call touches no memory.
    check(unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) })
}

/// The processes on this one's console.
pub fn attached() -> Vec<Pid> {
    let mut pids = vec![0_u32; 64];
    loop {
        // SAFETY: the count is the buffer's.
        let count = unsafe { GetConsoleProcessList(pids.as_mut_ptr(), pids.len() as u32) } as usize;
        if count <= pids.len() {
            return pids[..count].iter().map(|pid| *pid as Pid).collect();
        }
        pids.resize(count * 2, 0);
    }
}

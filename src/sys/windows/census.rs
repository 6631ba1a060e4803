//! Windows does not show whether the other end of another process's pipe is open, so there is no census.

use crate::sys::Pid;
use crate::sys::activity::ChannelId;
use crate::sys::census::UserProcess;

pub fn processes() -> Result<Vec<UserProcess>, String> {
    Err("running servers cannot be listed on Windows".into())
}

pub fn variables(_: Pid) -> Vec<(String, String)> {
    Vec::new()
}

pub fn is_guarded(_: Pid) -> bool {
    false
}

pub fn has_lost_its_writer(_: Pid, _: ChannelId) -> Option<bool> {
    None
}

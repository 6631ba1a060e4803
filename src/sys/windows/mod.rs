//! Windows 10 and later. A job object holds the processes of a trial, and a hidden console carries its Ctrl-C.

pub mod backend;
pub mod census;
mod command_line;
mod console;
mod drain;
pub mod guard;
mod handles;
mod host;
pub mod inspect;
mod job;
pub mod limits;
pub mod lineage;
pub mod machine;
pub mod misbehave;
mod ntdll;
mod pipes;
mod process;
pub mod procs;
mod spawn;
mod statuses;
mod stdio;
mod supervisor_process;
mod threads;
mod wait;

use super::Pid;

pub use job::Job as NativeTree;
pub use procs::executable;
pub use stdio::{ChildEnd, Reader, Writer};
pub use supervisor_process::SupervisorProcess;
pub use wait::Waitable;

/// A pipe has no place among files here.
pub fn is_named_pipe(_: std::fs::FileType) -> bool {
    false
}

/// Lets the owner empty a folder, if that is possible.
pub fn make_writable(folder: &std::path::Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Some(mut permissions) = entry.metadata().ok().filter(|it| !it.is_symlink()).map(|it| it.permissions()) {
            #[expect(clippy::permissions_set_readonly_false, reason = "here it only clears an attribute")]
            permissions.set_readonly(false);
            let _ = std::fs::set_permissions(entry.path(), permissions);
        }
    }
}

/// A new file takes its folder's permissions here.
pub fn for_its_owner(options: &mut std::fs::OpenOptions) -> &mut std::fs::OpenOptions {
    options
}

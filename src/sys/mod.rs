//! Every operating-system call, and all `unsafe`. Nothing above this module knows that it is Linux.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("halfclose runs on Linux only; on Windows, use WSL");

pub mod guardian;
pub mod lineage;
pub mod machine;
pub mod mischief;
pub mod procs;
pub mod reaper;
pub mod runtime;
pub mod spawn;
pub mod stdio;
pub mod wait;

pub type Pid = i32;

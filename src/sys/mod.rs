//! Every operating-system call, and all `unsafe`. Nothing above this module knows which system it is.

#![allow(unsafe_code)]

pub mod backend;
pub mod files;
pub mod guardian;
pub mod limits;
pub mod lineage;
mod listing;
pub mod machine;
pub mod misbehave;
pub mod procs;
pub mod reaper;
mod signal_numbers;
mod signals;
pub mod spawn;
pub mod stdio;
mod tracker;
pub mod wait;

pub type Pid = i32;
pub use listing::executable;

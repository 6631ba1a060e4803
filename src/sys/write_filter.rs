//! The interface to a filter that stops a server before each change to a file, until it is let go. Only Linux has one.

use super::Pid;
use crate::model::Operation;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use super::platform::write_filter::{WriteFilter, forbid_unix_sockets};

/// A system call at which a thread waits.
pub struct Stopped {
    pub id: u64,
    pub thread: Pid,
    /// `None` if it changes no file, as a write to a pipe does not.
    pub change: Option<(Operation, PathBuf)>,
}

#[cfg(not(target_os = "linux"))]
pub fn forbid_unix_sockets() -> std::io::Result<()> {
    Err(std::io::Error::other("only Linux can"))
}

#[cfg(not(target_os = "linux"))]
pub enum WriteFilter {}

#[cfg(not(target_os = "linux"))]
impl WriteFilter {
    pub fn new() -> std::io::Result<Self> {
        Err(std::io::Error::other("only Linux can"))
    }

    pub fn put_on(&self, _: &mut std::process::Command) {}

    pub fn connect(&mut self) -> std::io::Result<()> {
        match *self {}
    }

    pub fn waitable(&self) -> Option<super::streams::Waitable<'_>> {
        match *self {}
    }

    pub fn next(&self) -> Option<Stopped> {
        match *self {}
    }

    pub fn release(&self, _: u64) {}
}
